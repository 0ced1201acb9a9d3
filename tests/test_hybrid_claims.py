"""The verdicts on claims H1–H13, computed from synthetic results."""

from itertools import product
from pathlib import Path

import pandas as pd
import pytest

from sparsesense.evaluation.bootstrap import Bootstrap
from sparsesense.evaluation.scores import MissingResultError
from sparsesense.evaluation.verdicts import evaluate_claim, evaluate_claims, judge_comparisons
from sparsesense.papers.hybrid.claims import intel, phones, success
from sparsesense.papers.hybrid.phones.success import compute_success_curves
from sparsesense.papers.hybrid.settings import STUDIES, Success
from sparsesense.papers.hybrid.studies.error_ratios import compute_mae_ratios
from sparsesense.papers.hybrid.studies.intel import compute_grouped_mae
from sparsesense.papers.hybrid.studies.phones import compute_grouped_error_rate
from sparsesense.report.studies.catalogue import read_claims

BOOTSTRAP = Bootstrap(resamples=200, level=0.95, seed=0)
REPRODUCED = "reproduced"
NOT_REPRODUCED = "not reproduced"
INCONCLUSIVE = "inconclusive"


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({}, [REPRODUCED, NOT_REPRODUCED, REPRODUCED]),
        ({"accept_query": 0.19}, [REPRODUCED, REPRODUCED, REPRODUCED]),
        ({"accept_query": 0.01}, [NOT_REPRODUCED, NOT_REPRODUCED, REPRODUCED]),
        (
            {"participatory_match": 0.1, "opportunistic_match": 0.05},
            [REPRODUCED, NOT_REPRODUCED, NOT_REPRODUCED],
        ),
    ],
)
def test_success_verdicts_follow_parameters(overrides, expected):
    table1 = {"accept_query": 0.3, "have_sensor": 0.8, "user_adapt": 0.2}
    matches = {"participatory_match": 0.02, "opportunistic_match": 0.01}
    settings = Success(
        parameters=table1 | matches | overrides,
        most_phones=49,
        opportunistic_matches=[0.02, 0.005],
        plateau={"level": 0.8, "tolerance": 0.05, "phones": 5},
        ceiling=0.5,
    )
    evaluators = success.build_claim_evaluators(compute_success_curves(settings), settings)
    assert [
        evaluate_claim(evaluator, {}, 1).verdict for evaluator in evaluators.values()
    ] == expected


def get_verdict(comparisons):
    return judge_comparisons(comparisons, smallest_effect=1).verdict


def build_scores(x_column, mae_by_method):
    """Build scores from each method's MAE at x = 1 and x = 2, plus noise with a mean of zero."""
    rows = [
        ("light", x, method, episode, mae + 0.1 * (-1) ** (episode + x + len(method)), 1)
        for method, maes in mae_by_method.items()
        for (x, mae), episode in product(enumerate(maes, 1), range(20))
    ]
    errors = pd.DataFrame(rows, columns=["variable", x_column, "method", "episode", "error", "n"])
    return compute_grouped_mae(
        errors.assign(seed=0), ["variable", x_column, "method"], 1, BOOTSTRAP
    )


H4_CASES = [([2, 3], REPRODUCED), ([2, 1], NOT_REPRODUCED), ([2, 2.01], INCONCLUSIVE)]


@pytest.mark.parametrize(("ake", "expected"), H4_CASES)
def test_h4_compares_only_listed_baselines(ake, expected):
    scores = build_scores("missing_rate", {"hybrid": [1, 2], "ake": ake, "last": [0.5, 0.5]})
    assert get_verdict(intel.evaluate_accuracy_claim(scores, ["ake"], "hybrid")) == expected


@pytest.mark.parametrize("ake", [ake for ake, _ in H4_CASES])
def test_h4_also_option_adds_baselines(ake):
    scores = build_scores("missing_rate", {"hybrid": [1, 2], "ake": ake, "last": [0.5, 0.5]})
    assert (
        get_verdict(intel.evaluate_accuracy_claim(scores, ["ake"], "hybrid", also=["last"]))
        == NOT_REPRODUCED
    )


@pytest.mark.parametrize(("pooled", "expected"), [(False, NOT_REPRODUCED), (True, REPRODUCED)])
def test_h4_pooled_option_averages_over_missing_rates(pooled, expected):
    scores = build_scores("missing_rate", {"hybrid": [1, 2], "ake": [3, 1]})
    comparisons = intel.evaluate_accuracy_claim(scores, ["ake"], "hybrid", pooled=pooled)
    assert get_verdict(comparisons) == expected


def test_h4_without_baseline_raises_error_with_name():
    scores = build_scores("missing_rate", {"hybrid": [1, 2]})
    with pytest.raises(MissingResultError, match="method ake"):
        intel.evaluate_accuracy_claim(scores, ["ake"], "hybrid")


def test_mae_ratio_averages_ratios_over_missing_rates():
    scores = build_scores("missing_rate", {"hybrid": [2, 8], "kalman": [1, 2]})
    table = compute_mae_ratios(scores, ["kalman", "boosted"])
    assert table["variable"].tolist() == ["all", "light"]
    assert table["ratio"].tolist() == pytest.approx([0.375] * 2)


@pytest.mark.parametrize(
    ("maes", "expected"),
    [([1, 2], REPRODUCED), ([2, 1], NOT_REPRODUCED), ([1, 1.01], INCONCLUSIVE)],
)
def test_h5_verdict_follows_error_growth(maes, expected):
    scores = build_scores("round", {"temporal": maes})
    assert get_verdict(intel.evaluate_error_growth_claim(scores)) == expected


def test_h5_reason_gives_growth():
    comparisons = intel.evaluate_error_growth_claim(build_scores("round", {"temporal": [1, 2]}))
    assert "100% higher in round 2 than in round 1" in judge_comparisons(comparisons, 1).reason


def test_h5_beyond_option_requires_faster_growth():
    scores = build_scores("round", {"temporal": [1, 2], "last": [1, 3]})
    assert get_verdict(intel.evaluate_error_growth_claim(scores, beyond="last")) == NOT_REPRODUCED


# Error rates for which every claim holds, by varied parameter. x ∈ {0, 1, 2} is that parameter,
# r is 1 for the random deployment, and h is 1 for the hybrid approach.
ERROR_RATE_FUNCTIONS = {
    "round": lambda x, r, h: 10 + r - 3 * h + (2 - h) * x,
    "missing_rate": lambda x, r, h: 10 + (2 - h) * x - (2 - r) * h,
    "phones": lambda x, r, h: 10 - 3 * x,
    "alpha": lambda x, r, h: 10 + (1 + r) * x,
}


def evaluate_phone_claims(**overrides):
    """Return the findings of all interpretations, with some error rate functions replaced."""
    runs = {}
    for name, study in STUDIES.items():
        compute_rate = (ERROR_RATE_FUNCTIONS | overrides).get(study.varied_parameter, lambda *_: 1)
        rows = [
            (["uniform", "random"][r], 0.2 * h, x, seed, compute_rate(x, r, h) + seed)
            for x, r, h, seed in product(range(3), range(2), range(2), range(10))
        ]
        columns = ["deployment", "participatory_share", study.x_column, "seed", "error_rate"]
        runs[name] = pd.DataFrame(rows, columns=columns)
    rows = [
        ("uniform", name, seed, error_rate)
        for name, error_rate in (("hybrid", 2), ("copying", 1))
        for seed in (0, 1)
    ]
    baseline_runs = pd.DataFrame(rows, columns=["deployment", "estimate", "seed", "error_rate"])
    scores = compute_grouped_error_rate(baseline_runs, ["deployment", "estimate"], BOOTSTRAP)
    interpretations = {
        claim.id: claim.model_dump()["readings"]
        for claim in read_claims(Path(__file__).parents[1] / "config")
        if claim.study == "phones"
    }
    evaluators = phones.PhoneClaims(runs, scores, 0.2, BOOTSTRAP).evaluators
    return evaluate_claims(evaluators, interpretations, smallest_effect=1)


def test_h6_interpretation_includes_simple_estimates():
    findings = evaluate_phone_claims().set_index("reading")
    reason = findings.loc["if the hybrid must also beat three simple estimates", "reason"]
    assert reason.startswith("The error of copying is 50% lower")


def test_simulator_effects_are_in_per_cent_of_error():
    # The seeds add 4.5 to each mean error rate.
    expected = {
        "H6": 100 * 4 / 13.5,
        "H7": 100 * 1 / 16.5,
        "H9": 100 * 1 / 15.5,
        "H10": 100 * 2 / 14.5,
        "H11": 100 * 6 / 14.5,
        "H12": 100 * 2 / 15.5,
        "H13": 100 * 1 / 13.5,
    }
    actual = evaluate_phone_claims().groupby("id")["effect"].first().to_dict()
    assert actual == pytest.approx(expected)


@pytest.mark.parametrize(
    ("overrides", "changed_verdicts"),
    [
        ({}, {}),
        (
            {"round": lambda x, r, h: 10 + r + 3 * h + (2 - h) * x},
            {"H6": NOT_REPRODUCED, "H9": NOT_REPRODUCED},
        ),
        ({"round": lambda x, r, h: 10 - r - 3 * h + (2 - h) * x}, {"H7": NOT_REPRODUCED}),
        ({"round": lambda x, r, h: 10 - 3 * h + (2 - h) * x}, {"H7": NOT_REPRODUCED}),
        ({"alpha": lambda x, r, h: 10 + (1 + r / 100) * x}, {"H12": NOT_REPRODUCED}),  # under 1%
        ({"round": lambda x, r, h: 10 + r - 3 * h + (2 + h) * x}, {"H9": NOT_REPRODUCED}),
        ({"missing_rate": lambda x, r, h: 10 + (2 + h) * x - (2 - r) * h}, {"H10": NOT_REPRODUCED}),
        ({"missing_rate": lambda x, r, h: 10 - (2 + h) * x - (2 - r) * h}, {"H10": NOT_REPRODUCED}),
        ({"phones": lambda x, r, h: 10 + (2 * r * h - 1) * x}, {"H11": NOT_REPRODUCED}),
        ({"phones": lambda x, r, h: 10 - 0.5 * x}, {"H11": NOT_REPRODUCED}),  # under `least_fall`
        ({"alpha": lambda x, r, h: 10 + (2 - r) * x}, {"H12": NOT_REPRODUCED}),
        ({"missing_rate": lambda x, r, h: 10 + (2 - h) * x - (2 + r) * h}, {"H13": NOT_REPRODUCED}),
    ],
)
def test_simulator_verdicts_follow_error_rates(overrides, changed_verdicts):
    expected = (
        dict.fromkeys(["H6", "H7", "H9", "H10", "H11", "H12", "H13"], REPRODUCED) | changed_verdicts
    )
    assert evaluate_phone_claims(**overrides).groupby("id")["verdict"].first().to_dict() == expected
