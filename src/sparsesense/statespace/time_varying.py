"""Time-varying dynamics: the correlations and lags between stations change with the weather."""

import numpy as np

from sparsesense.kalman.filtering import PiecewiseModel
from sparsesense.panel import Array
from sparsesense.statespace.dynamics import Dynamics
from sparsesense.statespace.estimation import (
    Segment,
    SufficientStatistics,
    compute_sufficient_statistics,
    update_parameters,
)
from sparsesense.statespace.volatility import compute_decayed_sum

SMOOTHER_SEGMENT_STEPS = 48
FILTER_SEGMENT_STEPS = 12  # shorter, because the filter uses only earlier segments
DECAY_WEIGHTS = {24.0: 0.7, 288.0: 0.3}  # of the statistics, by time constant in steps
PRIOR_STEPS = 35.0


def fit_local_dynamics(dynamics: Dynamics, record: Segment, use_smoother: bool) -> PiecewiseModel:
    """Update `dynamics` once for each segment of `record`, with the statistics near it."""
    segment_steps = SMOOTHER_SEGMENT_STEPS if use_smoother else FILTER_SEGMENT_STEPS
    state = dynamics.initial_state
    segment_statistics = []
    for start in range(0, len(record.anomalies), segment_steps):
        segment = record.select_rows(slice(start, start + segment_steps))
        statistics, state = compute_sufficient_statistics(dynamics, segment, state)
        segment_statistics.append(statistics)

    def sum_nearby(stacked: Array) -> Array:
        flat = stacked.reshape(len(stacked), -1)
        if not use_smoother:  # a segment's own readings are in the future
            flat = np.vstack([np.zeros_like(flat[:1]), flat[:-1]])
        sums = [
            weight * compute_decayed_sum(flat, time_constant / segment_steps, use_smoother)
            for time_constant, weight in DECAY_WEIGHTS.items()
        ]
        return np.sum(sums, axis=0).reshape(stacked.shape)

    fields = (sum_nearby(np.array(field)) for field in zip(*segment_statistics, strict=True))
    models = [
        update_parameters(dynamics, statistics, dynamics, PRIOR_STEPS).model
        for statistics in map(SufficientStatistics, *fields, strict=True)
    ]
    return PiecewiseModel(models, segment_steps)
