"""The subsets of segments on which the dynamics are estimated."""

import numpy as np

from sparsesense.statespace.estimation import Segment, _subsample_segments


def count_sampled_segments(anomalies):
    segments = [Segment(values, np.ones_like(values)) for values in np.split(anomalies, 8)]
    return [len(subset) for subset in _subsample_segments(segments, (4, 4, 2, 1))]


def test_early_iterations_skip_segments_despite_station_without_readings():
    anomalies = np.zeros((80, 3))
    anomalies[:, 0] = np.nan
    assert count_sampled_segments(anomalies) == [2, 2, 4, 8]


def test_every_iteration_reads_station_that_opened_late():
    anomalies = np.zeros((80, 3))
    anomalies[:70, 0] = np.nan
    assert count_sampled_segments(anomalies) == [8, 8, 8, 8]
