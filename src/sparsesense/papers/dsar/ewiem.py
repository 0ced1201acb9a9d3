"""The poster's exponential-weights inference-error minimisation (EWIEM, eq. 2).

Order = λ₁ TU + λ₂ IF + λ₃ AT
ℓᵢ = RMSE(Order, k) · sim(Order, Orderᵢ, k),   λᵢ ← λᵢ exp(−η ℓᵢ), normalised
"""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat

from sparsesense.gaps import interpolate_gaps, station_means
from sparsesense.methods import Strategy
from sparsesense.panel import Array, Indices, Panel

EXPERTS = ("temporal uncertainty", "inference freshness", "alertness")  # TU, IF, AT
HAZARD_QUANTILES = (0, 0.5, 0.75, 0.9, 0.97, 1)


@dataclass(kw_only=True)
class Ewiem(Strategy):
    reads_forecast: ClassVar[bool] = True

    learning_rate: NonNegativeFloat = 0.03  # η
    uncertainty_steps: Annotated[int, Field(ge=2)] = 6  # TU is the variance of this many forecasts
    # The lower bound of each hazard class. None selects the history's HAZARD_QUANTILES.
    hazard_levels: Annotated[tuple[float, ...], Field(min_length=2)] | None = None

    def fit(self, history: Panel) -> None:
        filled = interpolate_gaps(history.values, station_means(history.values))
        self.thresholds = np.unique(self.hazard_levels or np.quantile(filled, HAZARD_QUANTILES))
        # Dividing the RMSE by the standard deviation of one-step changes makes η dimensionless.
        self.change_std = float(np.diff(filled, axis=0, prepend=filled[:1]).std()) or 1.0
        self.recent_forecasts = np.empty((0, filled.shape[1]))
        self.steps_since_selection = np.zeros(filled.shape[1])
        self.cumulative_losses = np.zeros(len(EXPERTS))
        self.weights = np.full(len(EXPERTS), 1 / len(EXPERTS))  # λ
        self.rng = np.random.default_rng(self.seed)

    @property
    def expert_weights(self) -> dict[str, float]:
        return dict(zip(EXPERTS, self.weights, strict=True))

    def choose(self, k: int, forecast: Array | None) -> Indices:
        if forecast is None:
            raise TypeError("ewiem requires a forecast of shape (S,), but forecast is None")
        previous_forecasts = self.recent_forecasts[1 - self.uncertainty_steps :]
        self.recent_forecasts = np.vstack([previous_forecasts, forecast])
        alertness = np.interp(forecast, self.thresholds, np.arange(len(self.thresholds)))
        scores = np.array(
            [self.recent_forecasts.var(axis=0), self.steps_since_selection, alertness]
        )
        # Scale each expert's scores to [0, 1] across the stations.
        scores -= scores.min(axis=1, keepdims=True)
        scores /= np.maximum(scores.max(axis=1, keepdims=True), 1e-300)
        # Break ties randomly, so that the order of stations in the input has no effect.
        permutation = self.rng.permutation(len(forecast))
        combined_scores = self.weights @ scores  # eq. 2
        ranking = permutation[np.argsort(-combined_scores[permutation], kind="stable")[:k]]
        self.expert_rankings = permutation[
            np.argsort(-scores[:, permutation], kind="stable")[:, :k]
        ]
        self.steps_since_selection += 1
        self.steps_since_selection[ranking] = 0
        return ranking

    def observe(self, station_indices: Indices, readings: Array) -> None:
        errors = (readings - self.recent_forecasts[-1, station_indices])[~np.isnan(readings)]
        if len(errors):
            rmse = np.sqrt(errors @ errors / len(errors)) / self.change_std
            similarities = compute_rank_similarity(station_indices, self.expert_rankings)
            max_similarity = len(station_indices) * (len(station_indices) + 1) / 2
            self.cumulative_losses += rmse * similarities / max_similarity
            # Computing λ from cumulative losses lets a weight recover after it underflows to 0.
            excess_losses = self.cumulative_losses - self.cumulative_losses.min()
            weights = np.exp(-self.learning_rate * excess_losses)
            self.weights = weights / weights.sum()


def compute_rank_similarity(ranking: Indices, other_rankings: Indices) -> Array:
    """Return the (n,) similarities of the (k,) `ranking` to the (n, k) `other_rankings`.

    sim(A, B, k) = Σᵢ i · [A[i] = B[i]], as printed: only exact matches of position count, and
    later positions count more.
    """
    return (other_rankings == ranking) @ np.arange(1.0, len(ranking) + 1)
