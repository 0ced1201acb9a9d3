"""Select the stations whose readings most reduce the next forecast's expected squared error.

With P the state's covariance before the readings and W the stations' weights, station s removes

    gain(s) = Pr(s is up) · ‖W Z F P zₛᵀ‖² / (zₛ P zₛᵀ + Rₛ).

Stations are selected greedily, and P is conditioned on each. A block that does not contain s
treats its reading as a noisy reading of the block's mean.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from sparsesense.gaps import compute_observed_mean, station_means
from sparsesense.panel import Array, Indices, Mask, Panel
from sparsesense.planning.greedy import condition_covariance
from sparsesense.statespace.model import BlockStateSpaceModel
from sparsesense.statespace.online_filter import OnlineFilter

MAX_OUTAGE_AGE_STEPS = 200  # an older outage is uninformative
RECOVERY_WINDOW_STEPS = 20_000
CORRELATION_WINDOW_STEPS = 2000
BLOCK_MEAN = -1  # its index in a block's joint covariance


class SensorSelector:
    """Continues an `online_filter` that has processed `history`, and modifies its state.

    With `can_fail=False`, a missing reading is no outage: a mobile sensor can visit any cell.
    """

    def __init__(self, online_filter: OnlineFilter, history: Panel, can_fail: bool = True) -> None:
        self.model = model = online_filter.model
        self.block_filters = online_filter.block_filters
        self.has_readings = history.observed.sum(axis=0) > 0

        slopes = model.normalizer.compute_inverse_slope(station_means(history.values))
        weights = np.where(self.has_readings, slopes / slopes.max(), 0)
        self.projections = []  # for each block, the rows of Z, of W Z F, and the mean of Z
        # For each station, its index within each block that contains it.
        self.local_indices: list[dict[int, int]] = [{} for _ in history.stations]
        for index, (block, dynamics) in enumerate(zip(model.blocks, model.dynamics, strict=True)):
            design = dynamics.model.design
            forecast = weights[block.station_indices, None] * design @ dynamics.model.transition
            self.projections.append(np.vstack([design, forecast, design.mean(axis=0)]))
            for local_index, station in enumerate(block.station_indices):
                self.local_indices[station][index] = local_index

        self.squared_block_correlations = _compute_squared_block_correlations(model, history)
        self.recovery_probabilities = _estimate_recovery_probabilities(history.observed)
        if not can_fail:
            self.recovery_probabilities[:] = 1
        self.steps_since_outage = np.where(history.observed[-1], MAX_OUTAGE_AGE_STEPS, 0)

    def rank_columns(
        self, k: int, keep: Sequence[int] = (), exclude: Collection[int] = ()
    ) -> list[tuple[int, float]]:
        """Return `k` columns, `keep` first, with the fraction of error variance each removes."""
        blocks = self.model.blocks
        joint_covs = self._compute_joint_covariances()
        # The rows of the weighted forecasts of each block's core stations.
        forecast_rows = [slice(len(indices), len(indices) + size) for indices, size in blocks]
        total_variance = 1e-300
        for cov, rows in zip(joint_covs, forecast_rows, strict=True):
            total_variance += cov.diagonal()[rows].sum()

        availability = self.recovery_probabilities[self.steps_since_outage] * self.has_readings
        is_candidate = np.ones(len(availability), bool)
        is_candidate[list(exclude)] = False
        ranking = []
        for rank in range(k):
            gains, mean_r_squared = self._compute_gains(joint_covs, forecast_rows)
            scores = np.where(is_candidate, gains * availability, -1)
            station = keep[rank] if rank < len(keep) else int(scores.argmax())
            is_candidate[station] = False
            removed_variance = 0.0
            for block, (cov, rows) in enumerate(zip(joint_covs, forecast_rows, strict=True)):
                index = self.local_indices[station].get(block, BLOCK_MEAN)
                weight = availability[station]
                if index == BLOCK_MEAN:
                    weight *= (
                        mean_r_squared[station] * self.squared_block_correlations[station, block]
                    )
                joint_covs[block] = condition_covariance(cov, index, weight, min_variance=1e-12)
                removed_variance += (cov.diagonal() - joint_covs[block].diagonal())[rows].sum()
            ranking.append((station, float(removed_variance / total_variance)))
        return ranking

    def rank_stations(
        self, station_count: int, k: int, keep: Sequence[int], exclude: Collection[int]
    ) -> list[tuple[int, float]]:
        """Like `rank_columns`, but sum over each station's columns, of which an angle has two."""
        offsets = range(0, len(self.has_readings), station_count)
        keep_columns, exclude_columns = (
            [station + offset for station in stations for offset in offsets]
            for stations in (keep, exclude)
        )
        gains: dict[int, float] = defaultdict(float)
        for column, gain in self.rank_columns(k * len(offsets), keep_columns, exclude_columns):
            gains[column % station_count] += gain
        return list(gains.items())[:k]

    def observe_readings(self, stations: Indices, readings: Array) -> None:
        """Advance one step with the `readings` of `stations`; NaN means that one was down."""
        is_missing = np.isnan(readings)
        self.steps_since_outage = np.minimum(self.steps_since_outage + 1, MAX_OUTAGE_AGE_STEPS)
        self.steps_since_outage[stations] = np.where(is_missing, 0, MAX_OUTAGE_AGE_STEPS)
        self.has_readings[stations] |= ~is_missing
        # P depends on which readings arrived, not on their values.
        row = np.full((1, len(self.has_readings)), np.nan)
        row[0, stations] = np.where(is_missing, np.nan, 0)
        for block, block_filter in zip(self.model.blocks, self.block_filters, strict=True):
            block_filter.advance(row[:, block.station_indices])

    def _compute_joint_covariances(self) -> list[Array]:
        """Return each block's covariance of its next readings, weighted forecasts and mean."""
        joint_covs = []
        for block_filter, projection in zip(self.block_filters, self.projections, strict=True):
            model = block_filter.model
            cov = model.transition @ block_filter.state.cov @ model.transition.T + model.process_cov
            joint_cov = projection @ cov @ projection.T
            joint_cov[np.diag_indices(len(model.design))] += model.observation_variance
            joint_covs.append(joint_cov)
        return joint_covs

    def _compute_gains(
        self, joint_covs: list[Array], forecast_rows: list[slice]
    ) -> tuple[Array, Array]:
        """Return the (S,) variance that each reading removes, and its R² with its block's mean."""
        gains, mean_r_squared = np.empty((2, len(self.has_readings)))
        mean_gains = []  # the variance that reading each block's mean would remove there
        for block, cov, rows in zip(self.model.blocks, joint_covs, forecast_rows, strict=True):
            core = slice(block.core_size)
            variances = cov.diagonal()[core] + 1e-12
            mean_cov = cov[BLOCK_MEAN]
            mean_variance = mean_cov[BLOCK_MEAN] + 1e-12
            explained = np.square(cov[rows.start : BLOCK_MEAN, core]).sum(axis=0)
            gains[block.core_indices] = explained / variances
            mean_r_squared[block.core_indices] = mean_cov[core] ** 2 / (variances * mean_variance)
            mean_gains.append(np.square(mean_cov[rows]).sum() / mean_variance)
        gains += mean_r_squared * (self.squared_block_correlations @ mean_gains)
        return gains, mean_r_squared


def _compute_squared_block_correlations(model: BlockStateSpaceModel, history: Panel) -> Array:
    """Return the (S, blocks) squared correlation of mean changes with the station's block.

    It is 0 for the blocks that contain the station.
    """
    anomalies = model.normalizer.transform(history.rows(-CORRELATION_WINDOW_STEPS, None))
    changes = np.diff(anomalies, axis=0)
    means = np.array(
        [compute_observed_mean(changes[:, block.station_indices], axis=1) for block in model.blocks]
    )
    means /= np.linalg.norm(means, axis=1, keepdims=True) + 1e-300
    squared_correlations = np.empty((len(history.stations), len(means)))
    for block, row in zip(model.blocks, (means @ means.T) ** 2, strict=True):
        squared_correlations[block.core_indices] = row
    for index, block in enumerate(model.blocks):
        squared_correlations[block.station_indices, index] = 0
    return squared_correlations


def _estimate_recovery_probabilities(observed: Mask) -> Array:
    """Return Pr(up at t + d + 1 | down at t) for each d, followed by the marginal Pr(up)."""
    is_up = observed[-RECOVERY_WINDOW_STEPS:, observed.any(axis=0)]
    is_down = ~is_up
    marginal = (is_up.sum() + 1) / (is_up.size + 1)
    conditionals = [
        ((is_down[:-lag] & is_up[lag:]).sum() + marginal) / (is_down[:-lag].sum() + 1)
        for lag in range(1, MAX_OUTAGE_AGE_STEPS + 1)
    ]
    return np.array([*conditionals, marginal])
