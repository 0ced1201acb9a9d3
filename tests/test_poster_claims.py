"""The poster's verdicts, and the comparisons between its methods."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from sparsesense.evaluation.bootstrap import Bootstrap
from sparsesense.evaluation.scores import compute_rmse_scores
from sparsesense.evaluation.verdicts import evaluate_claims
from sparsesense.papers.dsar import claims
from sparsesense.papers.dsar.comparisons import (
    compare_with_first_variant,
    compare_with_poster_methods,
    count_required_sensors,
)
from sparsesense.papers.dsar.figures import allocation
from sparsesense.papers.dsar.labels import ALLOCATION_KEYS, FORECASTING_KEYS
from sparsesense.report.studies import ablation
from sparsesense.report.studies.catalogue import read_claims

BOOTSTRAP = Bootstrap(resamples=200, level=0.95, seed=0)
CONFIG = yaml.safe_load((Path(__file__).parents[1] / "config/poster.yaml").read_bytes())
PUBLISHED = CONFIG["poster"]["published_table"]
SPARSITIES = PUBLISHED["sparsities"]
CONTROLS = {(1, 0.5, "dsar random topics"): 21, (1, 0.5, "dsar word counts"): 19}


def build_scores(rmse, key_columns):
    """Build scores with the given RMSEs, from blocks with a common scale and 1% noise."""
    rng = np.random.default_rng(0)
    block_scales = rng.uniform(0.2, 1.8, 40)
    tables = []
    for key, value in rmse.items():
        squares = block_scales * rng.normal(1, 0.01, 40)
        squares *= value**2 / squares.mean()
        labels = dict(zip(key_columns, key, strict=True))
        tables.append(pd.DataFrame(labels | {"block": range(40), "squares": squares, "n": 1}))
    return compute_rmse_scores(pd.concat(tables).assign(seed=0), key_columns, BOOTSTRAP)


def evaluate_interpretations(evaluators):
    """Return the findings for all configured interpretations of the claims in `evaluators`."""
    interpretations = {
        claim.id: claim.model_dump()["readings"]
        for claim in read_claims(Path(__file__).parents[1] / "config")
        if claim.id in evaluators
    }
    return evaluate_claims(evaluators, interpretations, smallest_effect=1).set_index(
        ["id", "reading"]
    )


def evaluate_forecasting_claims(overrides):
    """Evaluate D1–D3 and D6 on the published RMSEs. An override of None removes a result."""
    rmse = {
        (1, sparsity, method): value
        for method, values in PUBLISHED["rmse"].items()
        for sparsity, value in zip(SPARSITIES, values, strict=True)
    }
    rmse |= {(1, 0.5, "dsar topics"): 20, (1, 0.5, "dsar distance"): 21} | overrides
    ablation_rmse = {key: rmse.pop(key) for key in list(rmse) if key[2].startswith("dsar ")}
    scores = build_scores({key: value for key, value in rmse.items() if value}, FORECASTING_KEYS)
    ablation_scores = build_scores(ablation_rmse, FORECASTING_KEYS)
    return evaluate_interpretations(
        {
            "D1": partial(claims.evaluate_baseline_claim, scores),
            "D2": partial(claims.evaluate_sparsity_claim, scores),
            "D3": partial(claims.evaluate_ranking_claim, scores, PUBLISHED),
            "D6": partial(claims.evaluate_topic_claim, ablation_scores),
        }
    )


@pytest.mark.parametrize(
    ("overrides", "changed_verdicts"),
    [
        ({}, {}),
        ({(1, 0.9, "dsar"): 92}, {"D1": "not reproduced"}),
        ({(1, 0.9, "dsar"): 88.24}, {"D1": "inconclusive"}),
        ({(1, 0.9, "dsar"): 88.8}, {"D1": "not reproduced"}),  # significant, but under 1%
        ({(1, 0.9, "svr"): 180}, {"D2": "not reproduced"}),
        ({(1, 0, "kkf"): 63.5}, {"D3": "not reproduced"}),
        ({(1, 0.5, "dsar distance"): 19.8}, {"D6": "not reproduced"}),
        ({(1, 0.5, "dsar distance"): 20.2}, {"D6": "inconclusive"}),
        ({(1, 0, "kkf"): None}, dict.fromkeys(["D1", "D2", "D3"], "not run")),
        ({(6, 0, "dsar"): 999}, {}),
    ],
)
def test_forecasting_verdicts_follow_rmse(overrides, changed_verdicts):
    expected = dict.fromkeys(["D1", "D2", "D3", "D6"], "reproduced") | changed_verdicts
    findings = evaluate_forecasting_claims(overrides).xs("for forecasts 1 hour ahead", level=1)
    assert findings["verdict"].to_dict() == expected


LOW_EQUAL_TERMS_RMSE = {(1, sparsity, "starmax on equal terms"): 1 for sparsity in SPARSITIES}
LOW_PRINTED_RMSE = {(1, sparsity, "dsar_printed"): 1 for sparsity in SPARSITIES}


@pytest.mark.parametrize(
    ("overrides", "claim", "interpretation", "expected"),
    [
        ({}, "D1", "on equal terms", "not run"),
        (LOW_EQUAL_TERMS_RMSE, "D1", "on equal terms", "not reproduced"),
        (LOW_PRINTED_RMSE, "D1", "with eq. 1 as printed", "reproduced"),
        (CONTROLS, "D6", "for forecasts 1 hour ahead", "reproduced"),
        (CONTROLS, "D6", "against the controls too", "not reproduced"),
    ],
)
def test_interpretation_selects_matching_rows(overrides, claim, interpretation, expected):
    findings = evaluate_forecasting_claims(overrides)
    assert findings.loc[(claim, interpretation), "verdict"] == expected


def test_d1_reason_names_lost_comparison():
    findings = evaluate_forecasting_claims({(1, 0.9, "dsar"): 92})
    assert findings.loc[("D1", "for forecasts 1 hour ahead"), "reason"] == (
        "The error of ARIMA is 3.1% lower than that of DSAR with 90% of readings removed, "
        "contrary to the claim."
    )


@pytest.mark.parametrize(("rmse", "expected"), [(19.5, "wins"), (19.9, "ties"), (20.1, "loses")])
def test_poster_comparison_requires_smallest_effect_only_to_win(rmse, expected):
    scores = build_scores({(1, 0, "dsar"): 20, (1, 0, "kalman"): rmse}, FORECASTING_KEYS)
    assert compare_with_poster_methods(scores, ["kalman"], 1)["outcome"].tolist() == [expected]


def test_poster_comparison_uses_best_baseline_with_same_inputs():
    rmse = {"dsar": 20, "starmax": 15, "starmax on equal terms": 21, "persistence": 1}
    rmse |= {"boosted": 17, "boosted on equal terms": 18}
    scores = build_scores({(1, 0.5, name): value for name, value in rmse.items()}, FORECASTING_KEYS)
    table = compare_with_poster_methods(scores, ["boosted", "boosted on equal terms"], 1)
    assert table[["best_rival", "outcome"]].to_numpy().tolist() == [
        ["starmax", "loses"],
        ["dsar", "wins"],
    ]


@pytest.mark.parametrize(
    ("coverage", "expected"), [(21, "reproduced"), (20.2, "inconclusive"), (19, "not reproduced")]
)
def test_allocation_finding_follows_rmse(coverage, expected):
    strategy_rmse = {"ewiem": 20, "random": 22, "static": 25, "coverage": 22, "round_robin": 1}
    rmse = {("dsar", name, k): value for name, value in strategy_rmse.items() for k in (1, 2)}
    scores = build_scores(rmse | {("dsar", "coverage", 2): coverage}, ALLOCATION_KEYS)
    findings = evaluate_interpretations({"D5": partial(claims.evaluate_allocation_claim, scores)})
    assert findings["verdict"].tolist() == [expected, "not run", "not run", "not run"]
    reports_loss = findings["reason"].iloc[0].startswith("The error of Coverage is 5.0% lower")
    assert reports_loss == (expected == "not reproduced")


@pytest.fixture(scope="module")
def required_sensors():
    rmse = {("dsar", "ewiem", k): value for k, value in enumerate([40, 30, 25, 22], 1)}
    rmse |= {("kalman", "variance", k): value for k, value in enumerate([27, 22.001, 20, 9], 1)}
    return count_required_sensors(build_scores(rmse, ALLOCATION_KEYS), "variance", [1, 2, 3])


def test_count_required_sensors_returns_smallest_sufficient_k(required_sensors):
    assert required_sensors["k_needed"].tolist() == [3, 4, np.inf]


def test_required_sensors_table_formats_pairs_and_intervals(required_sensors):
    formatted = allocation.format_required_sensors_table(required_sensors, 4)
    assert formatted["pair"][0] == "kalman (ours) + variance (ours)"
    assert formatted.iloc[:2, -1].tolist() == ["3 (3 to 3)", "4 (4 to over 4)"]


@pytest.fixture(scope="module")
def ablation_tables():
    rmse = {"full": 10, "other": 20, "reduced": 13}
    scores = build_scores({(1, 0.5, name): value for name, value in rmse.items()}, FORECASTING_KEYS)
    methods = {"full": "kalman", "other": "dsar", "reduced": "kalman"}
    return compare_with_first_variant(scores, methods)


def test_ablation_compares_with_first_variant_of_same_method(ablation_tables):
    differences, changes = ablation_tables
    assert differences["difference"].tolist() == pytest.approx([0, 0, 3])
    assert changes.set_index("variant")["change"].to_dict() == {"reduced": pytest.approx(30)}


def test_ablation_table_marks_our_variants(ablation_tables):
    differences, _ = ablation_tables
    formatted = ablation.format_ablation_table(differences, {"step_unit": "h"})
    assert formatted["variant"].tolist() == ["full (ours)", "other", "reduced (ours)"]


def test_ablation_plot_omits_variant_equal_to_reference():
    changes = pd.DataFrame(
        {"variant": ["identical", "reduced"], "change": [0, 3], "ci_low": [0, 3], "ci_high": [0, 3]}
    ).assign(horizon=1, sparsity=0.5, method="kalman", reference="kalman")
    figure = ablation.plot_ablation(changes, {"title": "", "step_unit": "h"})
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == ["reduced"]
