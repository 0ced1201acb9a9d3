"""Fit the weights of the classifier that tells faults from real events.

./run python benchmarks/fault_classifier.py MIRROR NETWORKS

The examples are the anomalous segments of each real network: unmodified, with simulated faults, and
with simulated events. The seeds differ from those of `faults.py`, which scores the result.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from networks import load_every_network
from results_page import publish_result
from scipy.optimize import minimize

from sparsesense.evaluation.faults import inject_events, inject_faults
from sparsesense.faults import classifier
from sparsesense.faults.detector import FaultDetector
from sparsesense.faults.segments import Segments
from sparsesense.faults.viterbi import FAULT_NAMES, NOISE, SPIKE, STUCK
from sparsesense.report.tables import to_markdown

FEATURES = list(classifier.SegmentFeatures._fields)
FAULT_FRACTION, EVENT_FRACTION = 0.03, 0.01
FAULT_LENGTH_RANGE = (4, 96)  # wider than the scored range, so that short faults count too
FLUCTUATION_SCALE = 0.15
SEED = 0
CUT_COUNT = 30  # records that end within a fault or an event, for each network
CONTEXT_STEPS = 60
SPIKE_WEIGHT = 0.1  # the simulation has far more spikes than a real network
PENALTY = 3.0


def describe_segments(detector, panel, is_faulty):
    """Return a row for each anomalous segment of `panel`, with its features and its label."""
    anomalies = detector.anomaly_model.find_anomalies(panel)
    segments, features = detector.describe_anomalies(anomalies)
    return pd.DataFrame(features._asdict()).assign(
        fault=segments.faults,
        length=segments.lengths,
        station=segments.stations[segments.first_cells],
        is_fault=segments.compute_means(is_faulty[segments.cells]) > 0.45,
    )


def distort_faults(panel, faulty, codes, rng):
    """Make half of the faults in `faulty` irregular, as real ones are.

    Their size fluctuates, and their noise gets a bias.
    """
    segments = Segments.from_faults(codes, panel.observed)
    errors = (faulty.values - panel.values)[segments.cells]
    biases = np.sqrt(segments.compute_means(errors**2)) * rng.uniform(-2, 2, len(segments.faults))
    biases[segments.faults != NOISE] = 0
    fluctuations = np.convolve(rng.normal(size=len(errors)), np.ones(9) / 3, "same")
    distorted = (errors + biases[segments.ids]) * np.exp(FLUCTUATION_SCALE * fluctuations)
    is_distorted = (rng.random(len(segments.faults)) < 0.5) & (segments.faults != STUCK)
    values = faulty.values.copy()
    values[segments.cells] += np.where(is_distorted[segments.ids], distorted - errors, 0)
    return faulty.with_values(values)


def collect_examples(panel):
    """Return the segments of `panel` in its three versions, and in records that end within one."""
    rng = np.random.default_rng(SEED)
    faulty, codes = inject_faults(panel, FAULT_FRACTION, SEED, FAULT_LENGTH_RANGE)
    faulty = distort_faults(panel, faulty, codes, rng)
    eventful, is_event = inject_events(panel, EVENT_FRACTION, SEED)
    no_fault = np.zeros_like(is_event)
    tables = [describe_segments(FaultDetector.fit(panel), panel, no_fault)]
    for version, labels, is_faulty in ((faulty, codes, codes > 0), (eventful, is_event, no_fault)):
        detector = FaultDetector.fit(version)
        tables.append(describe_segments(detector, version, is_faulty))
        injected = Segments.from_faults(labels.astype(np.int8), version.observed)
        long_ids = np.flatnonzero((injected.lengths > 1) & (injected.faults != STUCK))
        for segment_id in rng.choice(long_ids, CUT_COUNT):
            first, last = injected.first_cells[segment_id], injected.last_cells[segment_id]
            cell = min(first + int(rng.exponential(0.3 * (last - first))), last)
            start, stop = max(injected.rows[first] - CONTEXT_STEPS, 0), injected.rows[cell] + 1
            table = describe_segments(detector, version.rows(start, stop), is_faulty[start:stop])
            tables.append(
                table[(table["is_ongoing"] > 0) & (table["station"] == injected.stations[cell])]
            )
    examples = pd.concat(tables, ignore_index=True)
    # Each network counts about equally, and a long segment counts for more than a short one.
    weights = np.sqrt(examples["length"].clip(upper=100)) * 1e5 / max(panel.observed.sum(), 3e4)
    is_spike = examples["is_fault"] & (examples["fault"] == SPIKE)
    return examples.assign(weight=weights * np.where(is_spike, SPIKE_WEIGHT, 1))


def fit_logistic_regression(examples):
    """Return the intercept and the non-negative weights that minimize the penalized log loss."""
    design = np.c_[np.ones(len(examples)), examples[FEATURES]]
    labels, weights = examples["is_fault"].to_numpy(), examples["weight"].to_numpy()

    def compute_loss(coefficients):
        log_odds = design @ coefficients
        slopes = np.r_[0, coefficients[1:]]
        loss = weights @ (np.logaddexp(0, log_odds) - labels * log_odds)
        gradient = (weights * (classifier.to_probability(log_odds) - labels)) @ design
        return loss + PENALTY * slopes @ slopes / 2, gradient + PENALTY * slopes

    bounds = [(None, None)] + [(0, None)] * len(FEATURES)
    return minimize(compute_loss, np.zeros(design.shape[1]), jac=True, bounds=bounds).x


def sum_misclassified_weights(examples, coefficients):
    """Return the weighted count of `examples` on the wrong side of a probability of 0.5."""
    is_predicted = coefficients[0] + examples[FEATURES] @ coefficients[1:] > 0
    return examples["weight"] @ (is_predicted != examples["is_fault"])


def fit_classifier(networks):
    """Write the weights, and return a table of their errors, in sample and cross-validated."""
    examples = pd.concat(
        collect_examples(panel).assign(source=name.replace("_", " ").split()[0])
        for name, panel in networks
    ).replace({"source": {"AQI-36": "Beijing"}})  # these two share stations
    models, rows = {}, []
    for fault, table in examples.groupby("fault"):
        coefficients = fit_logistic_regression(table)
        fault_fraction = np.average(table["is_fault"], weights=table["weight"])
        values = np.r_[fault_fraction, coefficients].round(3).tolist()
        keys = ["fault_fraction", "intercept", *FEATURES]
        models[FAULT_NAMES[fault]] = dict(zip(keys, values, strict=True))
        held_out_error = sum(
            sum_misclassified_weights(
                held_out, fit_logistic_regression(table[table["source"] != source])
            )
            for source, held_out in table.groupby("source")
        )
        total = table["weight"].sum()
        rows.append(
            {
                "resembles": FAULT_NAMES[fault],
                "segments": len(table),
                "all called faults": 1 - fault_fraction,
                "fitted": sum_misclassified_weights(table, coefficients) / total,
                "source held out": held_out_error / total,
            }
        )
    weights_path = Path(classifier.__file__).with_name(classifier.WEIGHTS_FILENAME)
    weights_path.write_text(json.dumps(models, indent=2) + "\n")
    caption = (
        "The weighted fraction of anomalous segments that are misclassified: with no classifier, "
        "with the shipped weights, and with weights fitted without the network's source."
    )
    return to_markdown(pd.DataFrame(rows).round(3), caption)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    table = fit_classifier(load_every_network(*map(Path, sys.argv[1:])))
    publish_result("fault_classifier.py", table)
