"""Tests of the mask patterns and the gap helpers."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sparsesense import gaps, masks

ALL_OBSERVED = np.ones((20_000, 10), bool)
OBSERVED = ~masks.sample_mask("station_outages", ALL_OBSERVED, 0.03, seed=9)
SERIES = np.array([[np.nan, 1, np.nan, np.nan, 7, np.nan]]).T


@pytest.mark.parametrize("pattern", masks.PATTERNS)
@pytest.mark.parametrize("rate", [0, 0.2, 0.9])
def test_sample_mask_covers_rate(pattern, rate):
    mask = masks.sample_mask(pattern, OBSERVED, rate, seed=1)
    assert mask[OBSERVED].mean() == pytest.approx(rate, abs=0.04)


@pytest.mark.parametrize("pattern", masks.PATTERNS)
@pytest.mark.parametrize("rate", [0, 0.2, 0.9])
def test_sample_mask_depends_only_on_seed(pattern, rate):
    first, repeated, other = (
        masks.sample_mask(pattern, OBSERVED, rate, seed) for seed in (1, 1, 2)
    )
    assert_array_equal(first, repeated)
    assert (first != other).any() == (rate > 0)


def test_station_outages_have_mean_length():
    mask = masks.sample_mask("station_outages", ALL_OBSERVED, 0.2, seed=0)
    outage_count = (mask[1:] & ~mask[:-1]).sum()
    assert mask.sum() / outage_count == pytest.approx(masks.MEAN_OUTAGE_STEPS, rel=0.1)


def test_network_outages_mask_whole_rows():
    mask = masks.sample_mask("network_outages", ALL_OBSERVED, 0.2, seed=0)
    assert_array_equal(mask.all(axis=1), mask.any(axis=1))


def test_shifted_mask_copies_existing_gaps():
    observed = OBSERVED[:500]
    mask = masks.sample_mask("shifted", observed, 1e-6, seed=0)
    assert any((mask == np.roll(~observed, shift, axis=0)).all() for shift in range(1, 500))


def test_sample_from_gap_pattern_thins_whole_gaps():
    observed = np.tile((np.arange(4000) % 20 >= 7)[:, None], 3)
    observed[2000:] = True
    mask = masks.sample_from_gap_pattern(observed, 0.05, np.random.default_rng(0))
    assert not (mask & ~observed).any()
    assert mask.sum() / observed.sum() == pytest.approx(0.05, abs=0.02)
    assert set(gaps.compute_gap_lengths(~mask[2020:-20]).ravel()) == {0, 7}


def test_sample_from_gap_pattern_repeats_rare_gaps():
    observed = ALL_OBSERVED.copy()
    observed[5000:5100] = False
    for max_copy_count in (1, 4):
        rng = np.random.default_rng(0)
        mask = masks.sample_from_gap_pattern(observed, 0.2, rng, max_copy_count)
        assert mask.all(axis=1).sum() == pytest.approx(100 * max_copy_count, abs=5)
        assert mask[observed].mean() == pytest.approx(0.2, abs=0.02)


def test_compute_gap_lengths_includes_edge_gaps():
    assert gaps.compute_gap_lengths(~np.isnan(SERIES)).ravel().tolist() == [1, 0, 2, 2, 0, 1]


def test_carry_forward_repeats_latest_reading():
    assert gaps.carry_forward(SERIES, np.zeros(1)).ravel().tolist() == [0, 1, 1, 1, 7, 7]


def test_interpolate_gaps_extends_edge_readings():
    assert gaps.interpolate_gaps(SERIES, np.zeros(1)).ravel().tolist() == [1, 1, 3, 5, 7, 7]


def test_compute_absolute_changes_divides_by_root_of_interval():
    assert gaps.compute_absolute_changes(SERIES)[4, 0] == pytest.approx(6 / np.sqrt(3))
