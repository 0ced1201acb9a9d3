"""The local volatility of the network and of each station, relative to the history."""

import numpy as np

from sparsesense.gaps import compute_absolute_changes, compute_observed_mean
from sparsesense.jit import jit_compile
from sparsesense.panel import Array

NETWORK_TIME_CONSTANT = 3.0  # in steps
STATION_TIME_CONSTANT = 8.0
FACTOR_RANGE = (0.15, 6.0)


def estimate_mean_changes(anomalies: Array) -> Array:
    """Return each station's mean absolute change per step, with shape (S,), bounded above zero."""
    mean_changes = compute_observed_mean(compute_absolute_changes(anomalies), axis=0)
    return mean_changes + 0.1 * mean_changes.mean() + 1e-9


def compute_volatility_factors(
    anomalies: Array, mean_changes: Array, use_smoother: bool
) -> tuple[Array, Array]:
    """Return the network's (T, 1) factor, and the stations' (T, S) factors that multiply it."""

    def compute_local_mean(totals: Array, counts: Array, time_constant: float) -> Array:
        # A prior of one mean change returns the factor to 1 inside a long gap.
        total = compute_decayed_sum(totals, time_constant, use_smoother) + 1
        count = compute_decayed_sum(counts.astype(float), time_constant, use_smoother) + 1
        return np.clip(total / count, *FACTOR_RANGE)

    ratios = compute_absolute_changes(anomalies) / mean_changes
    observed = ~np.isnan(ratios)
    network_factor = compute_local_mean(
        np.nansum(ratios, axis=1)[:, None], observed.sum(axis=1)[:, None], NETWORK_TIME_CONSTANT
    )
    station_ratios = np.nan_to_num(ratios / network_factor)
    return network_factor, compute_local_mean(station_ratios, observed, STATION_TIME_CONSTANT)


@jit_compile
def compute_decayed_sum(values: Array, time_constant: float, is_two_sided: bool) -> Array:
    """Return Σ exp(−|t − u| / time_constant) · values[u], over all rows u or those up to t."""
    decay = np.exp(-1 / time_constant)
    sums = values.copy()
    for t in range(1, len(values)):
        for column in range(values.shape[1]):
            sums[t, column] += decay * sums[t - 1, column]
    if is_two_sided:
        later_sums = np.zeros(values.shape[1])
        for t in range(len(values) - 2, -1, -1):
            for column in range(values.shape[1]):
                later_sums[column] = decay * (later_sums[column] + values[t + 1, column])
                sums[t, column] += later_sums[column]
    return sums
