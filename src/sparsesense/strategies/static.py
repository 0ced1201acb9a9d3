"""Always select the stations that explained most of the network's variance in the history."""

from dataclasses import dataclass

import numpy as np

from sparsesense.gaps import station_means
from sparsesense.methods import Strategy
from sparsesense.panel import Array, Indices, Panel
from sparsesense.planning.greedy import condition_covariance


@dataclass(kw_only=True)
class Static(Strategy):
    def fit(self, history: Panel) -> None:
        # A gap is filled with the mean, so a station that is often down explains less.
        anomalies = np.nan_to_num(history.values - station_means(history.values))
        cov = anomalies.T @ anomalies
        min_variance = 1e-9 * cov.max() or 1.0
        ranking: list[int] = []
        for _ in history.stations:
            # Conditioning on s removes Σⱼ C[j, s]² / C[s, s] of the variance.
            variances = np.maximum(cov.diagonal(), min_variance)
            gains = (cov**2).sum(axis=0) / variances
            gains[ranking] = -1
            best = int(gains.argmax())
            cov = condition_covariance(cov, best, min_variance=min_variance)
            ranking.append(best)
        self.ranking = np.array(ranking)

    def choose(self, k: int, forecast: Array | None) -> Indices:
        return self.ranking[:k].copy()
