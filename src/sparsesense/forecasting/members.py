"""The forecasts of the ensemble's members from the same origins, and their weighted combination."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from sparsesense.calibration.conformal import PointPredictions
from sparsesense.calibration.shapes import QuantileShapes
from sparsesense.forecasting.correction import ForecastCorrection
from sparsesense.forecasting.filter_history import FilterHistory, ForecastOrigins
from sparsesense.forecasting.predictions import to_point_predictions
from sparsesense.gaps import find_previous_rows
from sparsesense.kinds import Kind
from sparsesense.panel import Array, Indices, Panel
from sparsesense.pretrained.inference import MEAN_WEIGHTS, MEDIAN_INDEX
from sparsesense.pretrained.tokens import PROBABILITIES
from sparsesense.statespace.model import BlockStateSpaceModel
from sparsesense.statespace.online_filter import OnlineFilter, PredictiveMoments
from sparsesense.statespace.seasonality import get_season_length

MEMBERS = ("persistence", "seasonal_naive", "kalman", "boosted", "pretrained")
NETWORK_INDEX = MEMBERS.index("pretrained")
QUANTILE_Z_SCORES = np.array([NormalDist().inv_cdf(probability) for probability in PROBABILITIES])
# The weight of the filter's normal distribution in the mean of the quantiles. It also keeps them
# apart where the network predicts one value, such as no rain.
FILTER_WEIGHT = 0.1
# A gap is easy for this many steps, and while the filter's error is below this, in anomaly units.
MAX_FILLED_STEPS = 6
MAX_FILLED_STD = 0.5


class MemberForecasts(NamedTuple):
    leads: tuple[int, ...]
    values: Array  # (MEMBERS, origins, leads, S)
    scales: Array  # (origins, leads, S) the filter's standard deviation of the errors
    offsets: Array  # (origins, leads, S, PROBABILITIES) the network's quantiles less its value

    @classmethod
    def from_filter(
        cls,
        online_filter: OnlineFilter,
        anomalies: PredictiveMoments,
        origins: ForecastOrigins,
        correction: ForecastCorrection,
        target_folds: Indices | None = None,
    ) -> Self:
        """Forecast with the fitted members. `boosted` stands in for the network."""
        model, leads = online_filter.model, np.array(online_filter.horizons)
        convert = online_filter.to_means if correction.predicts_mean else online_filter.to_medians
        kalman = convert(anomalies, origins.panel.times[origins.rows])
        boosted = correction.forecast(online_filter, anomalies, origins, target_folds)
        # The naive forecasts use the filter's estimate in place of a missing reading.
        levels = np.broadcast_arrays(
            origins.history.levels[origins.rows, None],
            origins.get_seasonal_levels(leads, get_season_length(model.step_seconds), 1)[:, :, 0],
        )
        naive = model.normalizer.from_levels(np.array(levels))
        # Recent volatility predicts the next steps' errors well, and next week's poorly.
        volatility = origins.compute_volatility()[:, None] ** (0.8 / (1 + leads[:, None] / 16))
        scales = np.maximum(kalman.std * volatility, 1e-100)
        values = np.array([*naive, kalman.mean, boosted, boosted])
        return cls(online_filter.horizons, values, scales, scales[..., None] * QUANTILE_Z_SCORES)

    def set_network_forecasts(self, quantiles: Array, predicts_mean: bool) -> None:
        """Write the (origins, PROBABILITIES, L, S) `quantiles` of the first L leads."""
        quantiles = np.moveaxis(quantiles, 1, -1)
        values = quantiles @ MEAN_WEIGHTS if predicts_mean else quantiles[..., MEDIAN_INDEX]
        lead_count = values.shape[1]
        self.values[NETWORK_INDEX, :, :lead_count] = values
        self.offsets[:, :lead_count] = quantiles - values[..., None]

    def combine_members(
        self, weights: Array, kind: Kind, panel: Panel, origin_rows: Indices, uses_network: bool
    ) -> PointPredictions:
        """Apply (leads, MEMBERS) `weights`, and decode from `origin_rows` of `panel`.

        If `uses_network`, the quantiles are a weighted mean of the network's and the filter's.
        """
        values = np.einsum("mols,lm->ols", self.values, weights)
        scales, shapes = self.scales, None
        if uses_network:
            normal_offsets = self.scales[..., None] * QUANTILE_Z_SCORES
            offsets = self.offsets + FILTER_WEIGHT * (normal_offsets - self.offsets)
            # Where the network is certain, as at night, the other members cause the whole error.
            disagreement = (values - self.values[NETWORK_INDEX])[..., None] * QUANTILE_Z_SCORES
            offsets = np.copysign(np.hypot(offsets, disagreement), offsets)
            scales = np.sqrt(offsets**2 @ MEAN_WEIGHTS)
            if kind.allows_skewed_errors:  # the other kinds decode to another distribution
                quantiles = (offsets / scales[..., None]).reshape(-1, len(PROBABILITIES))
                shapes = QuantileShapes(QUANTILE_Z_SCORES, quantiles)
        kind = kind.starting_at(panel.times)
        decoded = kind.decode_forecasts(values, scales, panel.values, origin_rows)
        return to_point_predictions(*decoded, self.leads, kind, shapes)


def fill_network_input(history: FilterHistory, model: BlockStateSpaceModel) -> Array:
    """Return the (T, S) readings of `history`, with the filter's estimates in the easy gaps.

    The filter uses the neighbours better than the network does. Other gaps stay, so that the
    network knows how uncertain it is.
    """
    is_gap = np.isnan(history.readings)
    previous_rows = find_previous_rows(~is_gap)
    ages = np.arange(len(is_gap))[:, None] - previous_rows
    is_easy = (ages <= MAX_FILLED_STEPS) | (history.next_stds < MAX_FILLED_STD)
    is_filled = is_gap & is_easy & (previous_rows >= 0)
    return np.where(is_filled, model.normalizer.from_levels(history.levels), history.readings)


def select_member(name: str, leads: Sequence[int]) -> Array:
    """Return the (leads, MEMBERS) weights of one member alone."""
    return np.tile(np.equal(MEMBERS, name).astype(float), (len(leads), 1))
