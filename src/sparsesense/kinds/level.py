"""`Kind`, which is both the interface of all kinds and an unbounded level; and bounded levels."""

from typing import ClassVar, Self

import numpy as np

from sparsesense.panel import Array, Indices, Mask, Panel

type Interval = tuple[Array, Array, Array]  # values, lower, upper


class Kind:
    name: ClassVar = "level"
    # What `aggregate_readings` gives for a longer period, except that an amount is summed.
    statistic: ClassVar = "mean"
    low: ClassVar[float] = -np.inf
    high: ClassVar[float] = np.inf
    # Whether a longer step holds the sum of the shorter ones.
    is_additive: ClassVar = False
    # Whether one value can exceed another, which a direction cannot.
    is_ordered: ClassVar = True
    # Whether errors may grow with the value.
    allows_skewed_errors: ClassVar = True
    # Whether `decode_forecasts` sums over leads, and so needs the mean of each, not the median.
    is_cumulative: ClassVar = False
    # The only valid imputer, if there is just one.
    imputer: ClassVar[str | None] = None
    # The faults to detect.
    fault_types: ClassVar[tuple[str, ...]] = ("spike", "stuck", "offset", "drift", "noise", "clock")

    def starting_at(self, times: np.ndarray) -> Self:
        """Return this kind for readings whose first row is at the first of `times`.

        The other methods take arrays without times, so call this first if rows are steps in time.
        """
        return self

    def aggregate_readings(
        self, cells: Indices, values: Array, times: np.ndarray, cell_count: int
    ) -> Array:
        """Reduce (N,) readings to one value for each of `cell_count` cells; NaN for none."""
        with np.errstate(invalid="ignore"):
            return np.bincount(cells, values, cell_count) / np.bincount(cells, minlength=cell_count)

    def find_invalid_readings(self, readings: Array) -> Mask:
        """Return the mask of (T, S) readings that a working sensor of this kind cannot give."""
        return np.zeros(readings.shape, bool)

    def encode(self, panel: Panel) -> Panel:
        """Return the panel that methods work on, with one or more columns for each station."""
        return panel

    def decode(self, values: Array, scales: Array, readings: Array) -> tuple[Array, Array]:
        """Invert `encode` for the filled `values` of (T, S) `readings` and their error `scales`."""
        return values, scales

    def decode_forecasts(
        self, values: Array, scales: Array, readings: Array, origins: Indices
    ) -> tuple[Array, Array]:
        """Decode (origins, leads, columns) forecasts. `origins` are rows of `readings`."""
        return self.decode(values, scales, readings)

    def compute_error(self, truth: Array, values: Array) -> Array:
        """Return the signed difference `truth` − `values`."""
        return truth - values

    def is_at_bound(self, values: Array) -> Mask:
        """Return where `values` are at `low` or `high`; errors there have another distribution."""
        return (values <= self.low) | (values >= self.high)

    def constrain_interval(self, interval: Interval, readings: Array) -> Interval:
        """Make an interval for the last rows of (T, S) `readings` consistent with the readings."""
        return interval

    def constrain_sample_path(self, path: Array, readings: Array) -> Array:
        """Make a sample of the last rows of (T, S) `readings` consistent with the readings."""
        return self.constrain_interval((path, path, path), readings)[0]


class Positive(Kind):
    name = "positive"
    low = 0.0


class Percent(Kind):
    name = "percent"
    low, high = 0.0, 100.0


class LastValueKind(Kind):
    """The base of kinds whose value in a cell is its latest reading."""

    statistic = "last reading"
    allows_skewed_errors = False
    fault_types = ()

    def aggregate_readings(
        self, cells: Indices, values: Array, times: np.ndarray, cell_count: int
    ) -> Array:
        order = np.lexsort((values, times, cells))
        latest = order[np.diff(cells[order], append=-1) != 0]
        aggregated = np.full(cell_count, np.nan)
        aggregated[cells[latest]] = values[latest]
        return aggregated
