"""Features of the readings around a gap, for predicting the state-space model's residual there.

Levels are anomalies, less the model's estimate for the cell. The linear features are alternative
estimates of the cell, or changes within the gap that the cell may share.
"""

from collections.abc import Callable, Iterator

import numpy as np

from sparsesense.boosting.trees import Feature
from sparsesense.gaps import (
    carry_forward,
    compute_observed_mean,
    find_next_rows,
    find_previous_rows,
    interpolate_gaps,
)
from sparsesense.imputation.local_regression import regress_locally
from sparsesense.panel import Array, Indices, Panel
from sparsesense.statespace.dynamics import Dynamics
from sparsesense.statespace.model import Posterior
from sparsesense.statespace.seasonality import DAY_SECONDS, compute_phase, get_season_length
from sparsesense.statespace.volatility import compute_decayed_sum

NEIGHBOUR_COUNT = 6
REGRESSOR_COUNT = 10
LOCAL_REGRESSION_PENALTIES = {12.0: 0.3, 72.0: 0.5, 400.0: 0.5}  # by time constant in steps
PERCENTILES = (0, 20, 50, 80, 100)
OUTAGE_FRACTION = 0.25  # a row with a lower fraction of its stations observed is a network outage


def find_similar_stations(dynamics: Dynamics) -> Indices:
    """Return each station's REGRESSOR_COUNT most similar others, repeated if there are too few."""
    fast_cov, slow_cov = dynamics.process_covs
    cov = fast_cov + 4 * slow_cov + np.diag(dynamics.observation_variance)
    difference_variances = cov.diagonal()[:, None] + cov.diagonal() - 2 * cov
    np.fill_diagonal(difference_variances, np.inf)
    ranks = np.arange(REGRESSOR_COUNT) % max(len(cov) - 1, 1)
    return np.argsort(difference_variances, axis=1, kind="stable")[:, ranks]


def build_gap_features(
    panel: Panel,
    posterior: Posterior,
    neighbours: Indices,
    cells: tuple[Indices, Indices],
    use_smoother: bool,
) -> Iterator[Feature]:
    """Yield (N,) features for `cells`, the rows and stations of gaps in one block's `panel`."""
    rows, stations = cells
    observed = panel.observed
    step_count, station_count = observed.shape
    mean = posterior.mean
    estimate = mean[cells]
    anomalies = np.where(observed, mean, np.nan)
    residuals = np.nan_to_num(posterior.residual)
    reading_weights = observed.astype(float)

    def look_up(array: Array, rows: Indices, columns: Indices | int = stations) -> Array:
        """Return array[rows, columns], with NaN for rows outside the panel."""
        is_inside = (rows >= 0) & (rows < step_count)
        return np.where(is_inside, array[np.clip(rows, 0, step_count - 1), columns], np.nan)

    def compute_local_mean(array: Array, time_constant: float) -> Array:
        total = compute_decayed_sum(array, time_constant, use_smoother)[cells]
        count = compute_decayed_sum(reading_weights, time_constant, use_smoother)[cells]
        return total / (count + 0.05)

    # The rows of the readings at the edges of each cell's gap.
    edges = {"before": find_previous_rows(observed)[cells]}
    if use_smoother:
        edges["after"] = find_next_rows(observed)[cells]
    interpolate_cells = _build_interpolator(cells, step_count, *edges.values())

    yield Feature("estimate", estimate)
    yield Feature("log_std", np.log(posterior.std[cells]))
    yield Feature("log_volatility", np.log(posterior.volatility[cells]))
    day_angles = 2 * np.pi * compute_phase(panel.times, DAY_SECONDS)
    yield Feature("time_of_day_sin", np.sin(day_angles)[rows])
    yield Feature("time_of_day_cos", np.cos(day_angles)[rows])

    # The station's readings at the edges of the gap, and the other stations' changes since then.
    network_mean = mean.mean(axis=1, keepdims=True)
    local_mean = mean[:, neighbours[:, :3]].mean(axis=2)
    observed_counts = observed.sum(axis=1, keepdims=True)
    is_network_up = observed_counts > OUTAGE_FRACTION * station_count
    sides = [("before", -1, find_previous_rows)]
    if use_smoother:
        sides.append(("after", 1, find_next_rows))
    for side, direction, find_rows in sides:
        edge = edges[side]
        edge_reading = look_up(mean, edge)
        edge_network_mean = look_up(network_mean, edge, 0)
        outage_edge = find_rows(is_network_up)[rows, 0]
        yield Feature(f"log_distance_{side}", np.log(np.abs(edge - rows)))
        yield Feature(f"log_outage_distance_{side}", np.log1p(np.abs(outage_edge - rows)))
        yield Feature(f"edge_reading_{side}", edge_reading - estimate)
        yield Feature(f"edge_residual_{side}", look_up(residuals, edge))
        yield Feature(f"local_change_{side}", look_up(local_mean, edge) - local_mean[cells])
        yield Feature(f"network_change_{side}", edge_network_mean - network_mean[rows, 0])
        for lag in (1, 3):
            outer_rows = edge + direction * lag
            yield Feature(f"station_slope_{lag}_{side}", look_up(mean, outer_rows) - edge_reading)
            network_slope = look_up(network_mean, outer_rows, 0) - edge_network_mean
            yield Feature(f"network_slope_{lag}_{side}", network_slope)
        for lag in (1, 2, 4):
            local_change = look_up(local_mean, rows + direction * lag) - local_mean[cells]
            yield Feature(f"local_change_{lag}_{side}", local_change)
        for name, lag in (("step", 1), ("season", get_season_length(panel.step_seconds))):
            yield Feature(f"{name}_change_{side}", look_up(mean, rows + direction * lag) - estimate)
    yield Feature("linear_interpolation", interpolate_cells(anomalies) - estimate, is_linear=True)
    for time_constant in (3.0, 24.0):
        suffix = f"{time_constant:g}"
        yield Feature(f"mean_residual_{suffix}", compute_local_mean(residuals, time_constant))
        magnitude = compute_local_mean(np.abs(residuals), time_constant)
        yield Feature(f"mean_absolute_residual_{suffix}", magnitude)
        offset = compute_local_mean(np.nan_to_num(anomalies - local_mean), time_constant)
        adjusted = offset + local_mean[cells] - estimate
        yield Feature(f"local_mean_adjusted_{suffix}", adjusted, is_linear=True)

    # The network at this step.
    yield Feature("observed_fraction", observed_counts[rows, 0] / station_count)
    yield Feature("network_mean", network_mean[rows, 0] - estimate)
    yield Feature("network_std", mean.std(axis=1)[rows])
    # A stalled feed repeats the readings of many stations at once.
    changes = np.diff(panel.values, axis=0, prepend=np.nan)
    is_repeated = np.where(np.isnan(changes), np.nan, changes == 0)
    repeated_fraction = compute_observed_mean(is_repeated, axis=1, prior_count=1)[:, None]
    for lag in (-1, 0, 1, 2) if use_smoother else (-1, 0):
        yield Feature(f"repeated_fraction_{lag}", look_up(repeated_fraction, rows + lag, 0))
    for percent, values in zip(PERCENTILES, np.percentile(mean, PERCENTILES, axis=1), strict=True):
        yield Feature(f"network_percentile_{percent}", values[rows] - estimate)

    # Each neighbour's value; that value adjusted by its offset, interpolated across the gap; and
    # its changes.
    adjusted_values = []
    for rank, neighbour_indices in enumerate(neighbours.T[:NEIGHBOUR_COUNT], 1):
        columns = neighbour_indices[stations]
        value = mean[rows, columns]
        adjusted = value + interpolate_cells(anomalies - mean[:, neighbour_indices]) - estimate
        adjusted_values.append(adjusted)
        yield Feature(f"neighbour_{rank}", value - estimate)
        yield Feature(f"neighbour_{rank}_adjusted", adjusted, is_linear=True)
        yield Feature(f"neighbour_{rank}_residual", posterior.residual[rows, columns])
        for side, direction, _ in sides:
            change = look_up(mean, rows + direction, columns) - value
            yield Feature(f"neighbour_{rank}_change_{side}", change)
    yield Feature("neighbour_median_adjusted", np.median(adjusted_values, axis=0), is_linear=True)
    neighbour_values = mean[rows[:, None], neighbours[stations, :5]]
    yield Feature("neighbour_median", np.median(neighbour_values, axis=1) - estimate)
    fits = regress_locally(
        anomalies, mean, neighbours, stations, LOCAL_REGRESSION_PENALTIES, use_smoother
    )
    for time_constant, fitted in zip(LOCAL_REGRESSION_PENALTIES, fits, strict=True):
        adjusted = fitted[cells] + interpolate_cells(anomalies - fitted) - estimate
        yield Feature(f"regression_{time_constant:g}", fitted[cells] - estimate, is_linear=True)
        yield Feature(f"regression_{time_constant:g}_adjusted", adjusted, is_linear=True)

    if panel.covariates is not None:
        fill_gaps = interpolate_gaps if use_smoother else carry_forward  # they have other gaps
        for index, covariate in enumerate(np.moveaxis(panel.covariates, 2, 0)):
            yield Feature(f"covariate_{index}", covariate[cells])
            visible = np.where(observed, covariate, np.nan)
            change = covariate[cells] - fill_gaps(visible, np.zeros(station_count))[cells]
            yield Feature(f"covariate_{index}_change", change, is_linear=True)


def _build_interpolator(
    cells: tuple[Indices, Indices], step_count: int, before: Indices, after: Indices | None = None
) -> Callable[[Array], Array]:
    """Return a function that interpolates a (T, S) array at `cells`, between two rows for each.

    With only one of `before` and `after` inside the array, the result is the value there, and with
    neither it is 0.
    """
    rows, stations = cells
    after = np.full_like(before, step_count) if after is None else after
    first = np.where(before < 0, after, before)
    last = np.where(after < step_count, after, first)
    fractions = (rows - first) / np.maximum(last - first, 1)
    has_reading = first < step_count

    def interpolate_cells(array: Array) -> Array:
        start, end = array[first % step_count, stations], array[last % step_count, stations]
        return np.where(has_reading, start + fractions * (end - start), 0)

    return interpolate_cells
