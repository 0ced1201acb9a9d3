"""Properties of the Viterbi recursion on simulated residuals."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from sparsesense.faults import viterbi

STATION_COUNT = 4


def simulate_residuals(seed):
    """Return residuals with a spike, an offset, a drift and added noise, one at each station."""
    rng = np.random.default_rng(seed)
    residuals = rng.normal(0, 0.1, (300, STATION_COUNT))
    residuals[100:200, 1] += 4
    residuals[100:200, 2] += 0.05 * np.arange(100)
    residuals[100:200, 3] += rng.normal(0, 2, 100)
    residuals[3::7] = np.nan
    residuals[150, 0] = 8
    return residuals


def decode_faults(*chunks):
    paths, has_neighbours = viterbi.create_paths(STATION_COUNT), np.ones(STATION_COUNT, bool)
    phis, scale_slopes = np.full(STATION_COUNT, 0.2), np.zeros(STATION_COUNT)
    backpointers = []
    for residuals in chunks:
        scales, is_point_mass = np.full_like(residuals, 0.1), np.zeros(residuals.shape, bool)
        backpointers.append(
            viterbi.advance_paths(
                paths, residuals, scales, scales, is_point_mass, has_neighbours, phis, scale_slopes
            )
        )
    return viterbi.backtrack_faults(paths, np.concatenate(backpointers), has_neighbours)


@pytest.mark.parametrize("seed", range(5))
def test_decoding_returns_injected_fault_types(seed):
    faults = decode_faults(simulate_residuals(seed))
    assert faults[150].tolist() == [viterbi.SPIKE, viterbi.OFFSET, viterbi.DRIFT, viterbi.NOISE]
    assert not faults[:90].any()
    assert not faults[210:].any()


@pytest.mark.parametrize("seed", range(5))
def test_decoding_ignores_sign_and_chunk_boundaries(seed):
    residuals = simulate_residuals(seed)
    assert_array_equal(decode_faults(-residuals[:130], -residuals[130:]), decode_faults(residuals))


def test_density_matches_scipy_student_t():
    errors, variances = np.random.default_rng(0).lognormal(0, 3, (2, 50))
    actual = viterbi._compute_density.py_func(errors, variances)
    assert_allclose(actual * stats.t.pdf(0, 5), stats.t.pdf(errors, 5, scale=np.sqrt(variances)))
