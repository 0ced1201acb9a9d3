"""Paired comparisons between the methods and variants of the poster's studies."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

import numpy as np
import pandas as pd

from sparsesense.evaluation.bootstrap import Statistic
from sparsesense.evaluation.scores import DIFFERENCE_COLUMNS, MissingResultError, Scores
from sparsesense.evaluation.verdicts import estimate_effects
from sparsesense.papers.dsar.labels import BASELINES, EQUAL_TERMS_SUFFIX, POSTER_PAIR

OUTCOMES_BEST_TO_WORST = ("wins", "ties", "may lose", "loses")


def resolve_labels(scores: Scores, methods: Sequence[str], equal_terms: bool) -> dict[str, str]:
    """Map each of `methods` to its label in `scores`.

    With `equal_terms`, that is the label of the method's equal-terms variant. A method without
    such a variant is assumed to have DSAR's inputs already.
    """
    labels = scores.list_distinct("method")
    if equal_terms and not any(label.endswith(EQUAL_TERMS_SUFFIX) for label in labels):
        raise MissingResultError("the rows on equal terms")
    suffix = EQUAL_TERMS_SUFFIX if equal_terms else ""
    return {method: method + suffix if method + suffix in labels else method for method in methods}


def compare_with_poster_methods(
    scores: Scores, labels: Sequence[str], smallest_effect: float
) -> pd.DataFrame:
    """Compare each of `labels` with the poster's methods, at every horizon and sparsity.

    An equal-terms variant is compared with their equal-terms variants. `outcome` is the worst
    outcome against any of them, so `wins` means that all their RMSEs are shown to be higher by
    more than `smallest_effect`, in per cent. A significant loss of any size counts as a loss.
    """
    cases = list(dict.fromkeys(key[:2] for key in scores))
    rows = []
    for label in labels:
        resolved = resolve_labels(scores, ("dsar", *BASELINES), label.endswith(EQUAL_TERMS_SUFFIX))
        baselines = [name for name in resolved.values() if name in scores.list_distinct("method")]
        effects = {
            (baseline, case): scores[*case, baseline].compute_percent_change(scores[*case, label])
            for case, baseline in product(cases, baselines)
        }
        pair_outcomes = _classify_effects(list(effects.values()), smallest_effect)
        outcome_by_pair = dict(zip(effects, pair_outcomes, strict=True))
        for case in cases:
            outcomes = (outcome_by_pair[baseline, case] for baseline in baselines)
            outcome = max(outcomes, key=OUTCOMES_BEST_TO_WORST.index)
            best = min(baselines, key=lambda baseline: scores[*case, baseline].value)
            rmse = scores[*case, label].value
            difference = scores.estimate_difference((*case, label), (*case, best))
            rows.append((label, *case, rmse, best, scores[*case, best].value, *difference, outcome))
    columns = ["method", "horizon", "sparsity", "rmse", "best_rival", "rival_rmse"]
    return pd.DataFrame(rows, columns=[*columns, *DIFFERENCE_COLUMNS, "outcome"])


def _classify_effects(effects: Sequence[Statistic], smallest_effect: float) -> Iterator[str]:
    for effect, estimate in zip(effects, estimate_effects(effects), strict=True):
        if estimate.low > smallest_effect:
            yield "wins"
        elif estimate.high < 0:
            yield "loses"
        elif effect.to_estimate().high < 0:  # in its individual interval only
            yield "may lose"
        else:
            yield "ties"


def compare_with_first_variant(
    scores: Scores, methods: Mapping[str, str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Compare each variant of an ablation with the first variant of the same method.

    `methods` maps each variant's label to its method. The first table has the RMSE differences,
    and the second the changes in per cent.
    """
    first_variants = {method: variant for variant, method in reversed(list(methods.items()))}
    references = [(*key[:-1], first_variants[methods[key[-1]]]) for key in scores]

    def add_labels(table: pd.DataFrame) -> pd.DataFrame:
        table = table.rename(columns={"method": "variant"})
        table.insert(2, "method", table["variant"].map(methods))
        return table.assign(reference=table["method"].map(first_variants))

    differences = add_labels(scores.tabulate_differences(references))
    return differences, add_labels(scores.tabulate_changes(references))


def compare_with_ewiem(scores: Scores) -> pd.DataFrame:
    """Tabulate each pair's change in RMSE relative to EWIEM with the same forecaster.

    If a forecaster was not run with EWIEM, the reference is `POSTER_PAIR`.
    """
    dsar, ewiem = POSTER_PAIR
    ewiem_forecasters = {forecaster for forecaster, strategy, _ in scores if strategy == ewiem}
    references = {name: name if name in ewiem_forecasters else dsar for name, _, _ in scores}
    changes = scores.tabulate_changes([(references[name], ewiem, k) for name, _, k in scores])
    return changes.assign(reference=changes["forecaster"].map(references))


def count_required_sensors(scores: Scores, strategy: str, sensors: Sequence[int]) -> pd.DataFrame:
    """Find the smallest k at which `POSTER_PAIR` has at most the RMSE of another pair.

    There is a row for each pair that uses `strategy`, at each k in `sensors`. `k_needed` is
    infinite if no evaluated k is sufficient.
    """
    poster_scores = {key[2]: score for key, score in scores.items() if key[:2] == POSTER_PAIR}
    rows = []
    for key, target in scores.items():
        if poster_scores and key[1] == strategy and key[2] in sensors:
            differences = {k: score.subtract(target) for k, score in poster_scores.items()}
            # Column 0 is the point estimate, and the other columns are bootstrap resamples.
            sufficient_counts = [
                np.where(np.r_[difference.value, difference.draws] <= 0, k, np.inf)
                for k, difference in differences.items()
            ]
            required_count, *resampled_counts = np.min(sufficient_counts, axis=0)
            probabilities = [(1 - target.level) / 2, (1 + target.level) / 2]
            bounds = np.quantile(resampled_counts, probabilities, method="inverted_cdf")
            rows.append((*key, target.value, required_count, *bounds))
    return pd.DataFrame(rows, columns=[*scores.columns, "rmse", "k_needed", "ci_low", "ci_high"])
