"""The base classes of all methods, whose dataclass fields are settings; and a settings search."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from sparsesense.gaps import compute_random_walk_scales
from sparsesense.panel import Array, Indices, Panel

type Settings = dict[str, Any]


@dataclass(kw_only=True)
class Method(ABC):
    # `registry.create_method` validates settings against the fields, and rejects unknown ones.
    __pydantic_config__: ClassVar = {"extra": "forbid"}

    seed: int = 0

    @abstractmethod
    def fit(self, history: Panel) -> None:
        """Fit the parameters, and select any hyperparameters, from `history` only."""


@dataclass(kw_only=True)
class Imputer(Method):
    # Whether estimates may use later readings. A method that supports both modes defaults to
    # True. One that needs later readings narrows the type to Literal[True].
    looks_ahead: bool = False

    @abstractmethod
    def fill(self, panel: Panel) -> Array:
        """Return (T, S) finite values: the readings unchanged, and an estimate in every gap.

        `panel` has the stations and step of the history, and may include it. Calls do not
        affect one another.
        """

    def fill_with_spread(self, panel: Panel) -> tuple[Array, Array]:
        """Return `fill(panel)` and the (T, S) relative scale of its errors, before calibration."""
        return self.fill(panel), compute_random_walk_scales(panel.values, self.looks_ahead)


@dataclass(kw_only=True)
class Forecaster(Method):
    horizons: tuple[int, ...] = (1,)

    @abstractmethod
    def update(self, readings: Panel) -> Array:
        """Take the next T rows; return (T, horizons, S) finite forecasts, one set after each row.

        The first call continues from the end of the history. The result must not depend on how
        the rows are split over calls: batch scoring passes a year, and the closed loop one row.
        """


@dataclass(kw_only=True)
class Strategy(Method):
    # If False, `choose` is given None, and the forecaster can take all the rows in one call.
    reads_forecast: ClassVar[bool] = False

    @abstractmethod
    def choose(self, k: int, forecast: Array | None) -> Indices:
        """Return `k` distinct stations to read in the next step, given its (S,) `forecast`."""

    def observe(self, stations: Indices, readings: Array) -> None:
        """Update from the (k,) `readings` of the selected `stations`; NaN for one that was down."""


def search_settings(
    initial: Settings,
    options: Mapping[str, Sequence[Any]],
    compute_error: Callable[[Settings], float],
    margins: Mapping[str, float] | None = None,
    passes: int = 1,
) -> Settings:
    """Improve `initial` by coordinate search, for `passes` passes or until one changes nothing.

    An option is accepted only if it lowers the error by its setting's fraction in `margins`, so a
    tie keeps the current value. `compute_error` is called once for each distinct combination.
    """
    cache: list[tuple[Settings, float]] = []  # a list, because settings are not hashable

    def get_error(settings: Settings) -> float:
        if all(settings != cached for cached, _ in cache):
            cache.append((settings, compute_error(settings)))
        return next(error for cached, error in cache if cached == settings)

    best = initial
    for _ in range(passes):
        previous_best = best
        for name, values in options.items():
            threshold = get_error(best) * (1 - (margins or {}).get(name, 0))
            trial = min((best | {name: value} for value in values), key=get_error)
            best = trial if get_error(trial) < threshold else best
        if best == previous_best:
            break
    return best
