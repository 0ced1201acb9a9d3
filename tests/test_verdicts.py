"""The verdict on a claim's comparisons, and its sentence."""

import numpy as np
import pytest
from scipy.stats import norm

from sparsesense.evaluation.bootstrap import Bootstrap, Statistic, compute_simultaneous_intervals
from sparsesense.evaluation.verdicts import (
    Comparison,
    evaluate_claims,
    format_percent,
    judge_comparisons,
    read_findings,
    write_findings,
)

BOOTSTRAP = Bootstrap(resamples=4000, level=0.95, seed=0)


def simulate_statistics(values):
    """Return independent normal statistics with a standard error of 1."""
    noise = np.random.default_rng(0).standard_normal((len(values), 20_000))
    return [Statistic(value, value + row, 0.95) for value, row in zip(values, noise, strict=True)]


def test_simultaneous_intervals_match_sidak_if_independent():
    half_width = norm.ppf((1 + 0.95 ** (1 / 20)) / 2)
    np.testing.assert_allclose(
        compute_simultaneous_intervals(simulate_statistics([0] * 20))[3],
        [0, -half_width, half_width],
        atol=0.06,
    )


def test_simultaneous_intervals_match_individual_if_identical():
    np.testing.assert_allclose(
        compute_simultaneous_intervals(simulate_statistics([0]) * 20)[3],
        [0, -1.96, 1.96],
        atol=0.05,
    )


def build_comparisons(values, claimed_effect=0):
    return [
        Comparison(
            "B",
            f"k = {k}",
            effect,
            f"B is {{size}} {{direction}} at k = {k}",
            claimed_effect=claimed_effect,
        )
        for k, effect in enumerate(simulate_statistics(values))
    ]


@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        ([-2.4], "not reproduced"),
        ([-2.4] + [9] * 19, "inconclusive"),
        ([-3.4] + [9] * 19, "not reproduced"),
        ([2.4] * 20, "reproduced"),
        ([1.5, 9], "inconclusive"),
    ],
)
def test_verdict_requires_simultaneous_interval_to_refute(values, verdict):
    assert judge_comparisons(build_comparisons(values), smallest_effect=0).verdict == verdict


@pytest.mark.parametrize(
    ("values", "verdict", "reason"),
    [
        ([13], "reproduced", "B is 13% higher at k = 0."),
        ([20, 13], "reproduced", "Even in the closest case, B is 13% higher at k = 1."),
        ([20, 5], "not reproduced", "B is 5.0% higher at k = 1, short of the required 10%."),
        ([-5, 5], "not reproduced", "B is 5.0% lower at k = 0, contrary to the claim."),
        (
            [20, 11],
            "inconclusive",
            "B is 11% higher at k = 1, but the true effect may be above or below the required 10%.",
        ),
    ],
)
def test_verdict_and_reason_follow_smallest_effect(values, verdict, reason):
    finding = judge_comparisons(build_comparisons(values), smallest_effect=10)
    assert (finding.verdict, finding.reason) == (verdict, reason)


def test_claimed_effect_raises_required_effect():
    finding = judge_comparisons(build_comparisons([13], claimed_effect=20), smallest_effect=1)
    assert finding.reason.endswith("short of the required 20%.")


def test_finding_lists_outcome_of_each_comparison():
    finding = judge_comparisons(build_comparisons([20, 10, 5, -5, 30]), smallest_effect=10)
    outcomes = [row["outcome"] for row in finding.comparisons]
    assert outcomes == ["as claimed", "unclear", "too small", "reversed", "as claimed"]
    assert finding.measured == "Comparisons: 2 as claimed, 1 unclear, 1 too small and 1 reversed."


@pytest.mark.parametrize("seed", range(20))
def test_reported_interval_alone_determines_verdict(seed):
    rng = np.random.default_rng(seed)
    effects = [
        Statistic(value, rng.normal(value, std, 500), 0.95)
        for value, std in zip(rng.normal(3, 3, 3), rng.uniform(0.1, 2, 3), strict=True)
    ]
    finding = judge_comparisons([Comparison("", "", effect, "x") for effect in effects], 1)
    assert (finding.ci_low > 1) == (finding.verdict == "reproduced")
    assert (finding.ci_high < 1) == (finding.verdict == "not reproduced")


def test_findings_file_keeps_comparisons_and_missing_effects(tmp_path):
    interpretations = [{"label": "x", "options": {"values": values}} for values in ([5, 9], [])]
    findings = evaluate_claims({"X1": build_comparisons}, {"X1": interpretations}, 1)
    write_findings(findings, tmp_path / "findings.json")
    actual = read_findings(tmp_path / "findings.json")
    assert actual["verdict"].tolist() == ["reproduced", "not run"]
    np.testing.assert_array_equal(actual["effect"], [5, np.nan])
    assert actual["comparisons"][0] == findings["comparisons"][0]


@pytest.mark.parametrize(
    ("value", "expected"), [(-0.04, "+0.0%"), (-1.26, "−1.3%"), (9.96, "+10%"), (185.2, "+185%")]
)
def test_format_percent_rounds_by_magnitude(value, expected):
    assert format_percent(value, "+") == expected


def test_two_way_bootstrap_includes_seed_variance():
    by_seed = np.array([1.0, 2, 6])
    sums = np.repeat(by_seed[:, None], 30, axis=1)  # every block agrees, so time adds no noise
    mean = BOOTSTRAP.estimate_two_way_mean(sums, np.ones_like(sums))
    assert mean.value == pytest.approx(3)
    assert mean.draws.std() == pytest.approx(by_seed.std(ddof=1) / np.sqrt(3), rel=0.05)
