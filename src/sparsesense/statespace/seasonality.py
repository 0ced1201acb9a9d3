"""Non-parametric seasonal profiles: the record's mean profile, and its recent changes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparsesense.gaps import compute_observed_mean, interpolate_gaps
from sparsesense.jit import jit_compile
from sparsesense.panel import Array, Indices, Panel

type Times = NDArray[np.datetime64]

DAY_SECONDS = 86_400.0
WEEK_SECONDS = 604_800.0
YEAR_SECONDS = 31_556_952.0
MIN_CYCLE_COUNT = 2.9
MIN_STEPS_PER_CYCLE = 2.9
MAX_SLOT_COUNT = 2016
ADAPTIVE_DECAY_CYCLES = 10.0  # the time constant of the adaptive profile
ADAPTIVE_PRIOR_COUNT = 2.0  # the weight of its zero prior, in cycles


def to_epoch_seconds(times: Times) -> Array:
    return (times - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def compute_phase(times: Times, period: float) -> Array:
    """Return the elapsed fraction, in [0, 1), of a `period` in seconds at each of `times`."""
    return to_epoch_seconds(times) % period / period


def compute_slot_indices(times: Times, period: float, slot_count: int) -> Indices:
    """Return each time's index among `slot_count` equal slots of `period`. Months are equal."""
    if period == YEAR_SECONDS:
        return times.astype("datetime64[M]").astype(np.intp) % 12 * slot_count // 12
    return (compute_phase(times, period) * slot_count + 1e-6).astype(np.intp) % slot_count


def count_slots(period: float, step_seconds: float) -> int:
    return min(round(period / step_seconds), MAX_SLOT_COUNT)


def get_season_length(step_seconds: float) -> int:
    """Return the steps in a day; for daily readings, a week; for weekly or monthly ones, a year."""
    step_seconds = step_seconds or DAY_SECONDS
    periods = (period for period in (DAY_SECONDS, WEEK_SECONDS) if 2 * step_seconds <= period)
    return max(round(next(periods, YEAR_SECONDS) / step_seconds), 1)


def find_repeated_periods(panel: Panel) -> list[float]:
    """Return the periods that `panel` resolves and repeats: of a day and a week, or of a year."""
    step_seconds = panel.step_seconds
    periods = (YEAR_SECONDS,) if step_seconds > 27 * DAY_SECONDS else (DAY_SECONDS, WEEK_SECONDS)
    max_period = len(panel) * step_seconds / MIN_CYCLE_COUNT
    return [
        period for period in periods if MIN_STEPS_PER_CYCLE * step_seconds <= period <= max_period
    ]


def fit_seasonal_profile(values: Array, times: Times, period: float, step_seconds: float) -> Array:
    """Return each slot's mean residual from the local level, with shape (slots, S).

    The profile is a sum of components: daily and then weekly, each first for the network and then
    for the station. Each component is shrunk by its sampling variance.
    """
    slot_count = count_slots(period, step_seconds)
    station_count = values.shape[1]
    slot_seconds = (np.arange(slot_count) + 0.5) * period / slot_count
    slot_centres = np.datetime64(0, "s") + slot_seconds.astype("timedelta64[s]")
    has_daily_component = (
        period == WEEK_SECONDS and step_seconds <= DAY_SECONDS / MIN_STEPS_PER_CYCLE
    )
    profile = np.zeros((slot_count, station_count))
    for component_period in (DAY_SECONDS, period) if has_daily_component else (period,):
        component_size = count_slots(component_period, step_seconds)
        slots = compute_slot_indices(times, component_period, component_size)
        window_steps = round(component_period / step_seconds)
        component = _estimate_slot_means(values, slots, component_size)
        for _ in range(2):  # backfitting: across gaps, the level and the profile need each other
            level = _compute_moving_mean(values - component[slots], window_steps)
            component = _estimate_slot_means(values - level, slots, component_size)
        values = values - component[slots]
        profile += component[compute_slot_indices(slot_centres, component_period, component_size)]
    return profile


def _compute_moving_mean(values: Array, window_steps: int) -> Array:
    """Return the centred (T, S) moving mean. The window shifts inward at the ends."""
    step_count, station_count = values.shape
    sums = np.cumulative_sum(
        interpolate_gaps(values, np.zeros(station_count)), axis=0, include_initial=True
    )
    last_start = max(step_count - window_steps, 0)
    starts = np.clip(np.arange(step_count) - window_steps // 2, 0, last_start)
    stops = np.minimum(starts + window_steps, step_count)
    return (sums[stops] - sums[starts]) / (stops - starts)[:, None]


class SlotStatistics(NamedTuple):
    counts: Array  # (slots, S) of the readings
    means: Array  # (slots, S); 0 in a slot without readings
    residual_squares: Array  # (S,) the sum of the squared deviations from `means`

    @classmethod
    def from_values(cls, values: Array, slots: Indices, slot_count: int) -> SlotStatistics:
        return cls(*_summarize_slots(np.ascontiguousarray(values), slots, slot_count))

    def shrink_means(self) -> Array:
        """Return the James–Stein estimate of each column's mean in each slot."""
        counts, means = self.counts, self.means
        degrees_of_freedom = np.maximum((counts - 1).clip(0).sum(axis=0), 1)
        noise_variance = self.residual_squares / degrees_of_freedom
        excess = np.where(counts > 0, means**2 - noise_variance / np.maximum(counts, 1), np.nan)
        signal_variances = counts * compute_observed_mean(excess, axis=0).clip(0)
        return means * signal_variances / (signal_variances + noise_variance + 1e-300)


@jit_compile
def _summarize_slots(values: Array, slots: Indices, slot_count: int) -> tuple[Array, Array, Array]:
    """Return the fields of `SlotStatistics` in one pass, by Welford's recursion."""
    station_count = values.shape[1]
    counts, means = np.zeros((slot_count, station_count)), np.zeros((slot_count, station_count))
    residual_squares = np.zeros(station_count)
    for t, slot in enumerate(slots):
        for s in range(station_count):
            if not np.isnan(values[t, s]):
                residual = values[t, s] - means[slot, s]
                counts[slot, s] += 1
                means[slot, s] += residual / counts[slot, s]
                residual_squares[s] += residual * (values[t, s] - means[slot, s])
    return counts, means, residual_squares


def _estimate_slot_means(values: Array, slots: Indices, slot_count: int) -> Array:
    """Return (slots, S) means: a multiple of the network's profile, plus the station's own."""
    values = values - compute_observed_mean(values, axis=0)
    has_reading = ~np.isnan(values).all(axis=1, keepdims=True)
    network_means = np.where(has_reading, compute_observed_mean(values, axis=1)[:, None], np.nan)
    network_profile = SlotStatistics.from_values(network_means, slots, slot_count).shrink_means()
    statistics = SlotStatistics.from_values(values, slots, slot_count)
    counts, means, _ = statistics
    # Each station's gain on the network's profile, with a prior of 1 that weighs 10 readings.
    squares = np.sum(counts * network_profile**2, axis=0)
    prior_weight = 10 * (squares.sum() + 1e-12) / (counts.sum() + 1)
    cross_products = np.sum(counts * network_profile * means, axis=0)
    shared = network_profile * (cross_products + prior_weight) / (squares + prior_weight)
    return shared + statistics._replace(means=means - shared).shrink_means()


class AdaptiveSeasonalProfile(NamedTuple):
    """The state of Holt and Winters's recursion, which tracks recent changes of the profile.

    `sums` and `counts` decay exponentially, and have a row for each step of the next season.
    """

    sums: Array  # (rows, S)
    counts: Array  # (rows, S)
    level: Array  # (S,)

    @classmethod
    def create_empty(cls, season_length: int, station_count: int) -> AdaptiveSeasonalProfile:
        shape = season_length, station_count
        return cls(np.zeros(shape), np.zeros(shape), np.zeros(station_count))

    def append_rows(self, anomalies: Array) -> AdaptiveSeasonalProfile:
        """Return a copy with T more rows, filled in by the recursion over (T, S) `anomalies`."""
        sums = np.concatenate([self.sums, np.empty(anomalies.shape)])
        counts = np.concatenate([self.counts, np.empty(anomalies.shape)])
        extended = AdaptiveSeasonalProfile(sums, counts, self.level.copy())
        _run_holt_winters(np.ascontiguousarray(anomalies), *extended)
        return extended

    def drop_rows(self, row_count: int) -> AdaptiveSeasonalProfile:
        sums, counts = self.sums[row_count:].copy(), self.counts[row_count:].copy()
        return self._replace(sums=sums, counts=counts)

    @property
    def values(self) -> Array:
        """The profile at each row, estimated from earlier seasons only."""
        return self.sums / (self.counts + ADAPTIVE_PRIOR_COUNT)


def compute_adaptive_profile(anomalies: Array, season_length: int, use_smoother: bool) -> Array:
    """Return the (T, S) adaptive profile from earlier seasons, and later ones if `use_smoother`.

    A row's own season is excluded, so that a reading and a gap are treated alike.
    """
    step_count, station_count = anomalies.shape
    empty = AdaptiveSeasonalProfile.create_empty(season_length, station_count)
    profile = empty.append_rows(anomalies)
    if use_smoother:
        backward = empty.append_rows(anomalies[::-1])
        profile.sums[:step_count] += backward.sums[:step_count][::-1]
        profile.counts[:step_count] += backward.counts[:step_count][::-1]
    return profile.values[:step_count]


@jit_compile
def _run_holt_winters(anomalies: Array, sums: Array, counts: Array, level: Array) -> None:
    """Update the last three arguments in place. A gap causes no decay, however long it is."""
    season_length = len(sums) - len(anomalies)
    smoothing_factor = min(3 / season_length, 0.4)
    decay = np.exp(-1 / ADAPTIVE_DECAY_CYCLES)
    for t in range(len(anomalies)):
        for s in range(len(level)):
            total, count = sums[t, s], counts[t, s]
            if not np.isnan(anomalies[t, s]):
                residual = anomalies[t, s] - level[s]
                level[s] += smoothing_factor * (residual - total / (count + ADAPTIVE_PRIOR_COUNT))
                total = decay * total + residual
                count = decay * count + 1
            sums[t + season_length, s] = total
            counts[t + season_length, s] = count


def compute_recent_level(anomalies: Array, window_steps: int, initial_level: Array) -> Array:
    """Return the (T + 1, S) exponential moving mean before each row, and after the last."""
    return _smooth_exponentially(np.ascontiguousarray(anomalies), 1 / window_steps, initial_level)


@jit_compile
def _smooth_exponentially(anomalies: Array, smoothing_factor: float, initial_level: Array) -> Array:
    step_count, station_count = anomalies.shape
    levels = np.empty((step_count + 1, station_count))
    levels[0] = initial_level
    for t in range(step_count):
        # A station with no reading takes the mean residual of the others.
        total = 0.0
        count = 1e-9
        for s in range(station_count):
            if not np.isnan(anomalies[t, s]):
                total = total + anomalies[t, s] - levels[t, s]
                count += 1
        for s in range(station_count):
            residual = anomalies[t, s] - levels[t, s]
            if np.isnan(residual):
                residual = total / count
            levels[t + 1, s] = levels[t, s] + smoothing_factor * residual
    return levels
