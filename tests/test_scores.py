"""Pooled errors and their paired bootstrap intervals."""

import numpy as np
import pandas as pd
import pytest

from sparsesense.evaluation.bootstrap import Bootstrap
from sparsesense.evaluation.scores import compute_block_errors, compute_rmse_scores
from sparsesense.papers.hybrid.studies.intel import compute_grouped_mae

BOOTSTRAP = Bootstrap(resamples=200, level=0.95, seed=0)


def test_rmse_pools_cells_and_seeds():
    truth = np.array([[0, np.nan], [0, 0], [0, 0]])
    runs = [compute_block_errors(np.full((3, 2), e), truth, 2, method="m", seed=e) for e in (1, 7)]
    (row,) = compute_rmse_scores(pd.concat(runs), ["method"], BOOTSTRAP).to_table().itertuples()
    assert (row.rmse, row.n) == (5, 5)


def test_block_errors_reject_non_finite_forecasts():
    values = np.array([[0, np.nan], [0, 0], [0, 0]])
    with pytest.raises(ValueError, match="not finite"):
        compute_block_errors(values, values, 2)


def test_difference_cancels_shared_noise():
    shared_error = np.random.default_rng(0).uniform(0, 100, 30)
    errors = pd.concat(
        pd.DataFrame(
            {"method": method, "episode": range(30), "error": shared_error + offset, "n": 1}
        )
        for method, offset in (("a", 0), ("b", 0.5))
    )
    scores = compute_grouped_mae(errors.assign(seed=0), ["method"], 3, BOOTSTRAP)
    assert (scores.to_table()["ci_high"] - scores.to_table()["ci_low"]).min() > 5
    assert scores.estimate_difference(("b",), ("a",)) == pytest.approx((0.5, 0.5, 0.5))


def test_interval_over_seeds_matches_normal_interval():
    values = pd.Series(np.random.default_rng(0).normal(3, 2, 400))
    mean = Bootstrap(resamples=2000, level=0.95, seed=0).estimate_mean(values).to_estimate()
    expected = values.mean() + 1.96 * values.sem() * np.array([0, -1, 1])
    np.testing.assert_allclose(mean, expected, atol=0.02)
