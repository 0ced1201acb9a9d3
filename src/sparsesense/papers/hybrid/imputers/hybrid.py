"""The hybrid paper's estimator (eqs. 2–5), with the published α = 0.5."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from sparsesense.methods import Settings
from sparsesense.panel import Array
from sparsesense.papers.hybrid.estimator.equations import estimate_missing_readings
from sparsesense.papers.hybrid.estimator.imputer import (
    PAIR_COUNT_CANDIDATES,
    CountCandidates,
    NeighbourImputer,
)

type Fraction = Annotated[float, Field(ge=0, le=1)]
type AlphaCandidates = Annotated[tuple[Fraction, ...], Field(min_length=1)]


@dataclass(kw_only=True)
class Hybrid(NeighbourImputer):
    alphas: AlphaCandidates = (0.5,)  # the weight of the spatial term
    pairs: CountCandidates = PAIR_COUNT_CANDIDATES
    participatory_share: Fraction = 0.2  # from the paper's Table 3; `seed` selects the stations

    def get_candidates(self) -> dict[str, Sequence[float]]:
        return super().get_candidates() | {"pairs": self.pairs, "alphas": self.alphas}

    def count_participatory_stations(self, station_count: int) -> int:
        return round(self.participatory_share * station_count)

    def estimate_readings(self, readings: Array, settings: Settings) -> Array:
        return estimate_missing_readings(
            readings,
            self.network,
            self.initial_values,
            alpha=settings["alphas"],
            neighbours=settings["neighbours"],
            pairs=settings["pairs"],
        )
