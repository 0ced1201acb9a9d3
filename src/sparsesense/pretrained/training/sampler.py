"""Random parameters and random processes, from which the simulator builds its signals.

Every tensor broadcasts to (networks, stations, steps). Durations are in days.
"""

import math

import torch
from torch import Tensor

from sparsesense.pretrained.profiles import LEAD_COUNT
from sparsesense.pretrained.tokens import HISTORY_STEPS, STATION_COUNT

STEP_COUNT = HISTORY_STEPS + LEAD_COUNT
FFT_SIZE = 5120  # above STEP_COUNT, so that a series does not wrap around to its start
PHASE_COUNT = 576  # in the table of a cycle
YEAR_DAYS = 365.25


def standardize(series: Tensor) -> Tensor:
    std, mean = torch.std_mean(series, -1, keepdim=True)
    return (series - mean) / (std + 1e-6)


def solve_recurrence(decays: Tensor, inputs: Tensor) -> Tensor:
    """Return y[t] = decays[t]·y[t − 1] + inputs[t], with a memory of 1,024 steps."""
    decays, outputs = (tensor.clone() for tensor in torch.broadcast_tensors(decays, inputs))
    for exponent in range(10):
        lag = 2**exponent
        outputs[..., lag:] += decays[..., lag:] * outputs[..., :-lag]
        decays[..., lag:] = decays[..., lag:] * decays[..., :-lag]
    return outputs


class Sampler:
    """Draws for a batch of networks with one step length. Parameters are drawn per network."""

    def __init__(self, network_count: int, steps_per_day: float) -> None:
        self.steps_per_day = steps_per_day
        self.step_days = 1 / steps_per_day
        self.is_subdaily = steps_per_day > 1
        self.network_shape = (network_count, 1, 1)
        self.station_shape = (network_count, STATION_COUNT, 1)
        self.shared_shape = (network_count, 1, STEP_COUNT)
        self.shape = (network_count, STATION_COUNT, STEP_COUNT)
        self.steps = torch.arange(STEP_COUNT)
        first_step = (self.uniform(0, 7) * steps_per_day).floor()
        self.days = (first_step + self.steps) / steps_per_day  # since the start of a Monday
        # Some networks are stamped in another time zone, and a few have other weekend days.
        zone_offset = self.uniform(-0.5, 0.5) * self.bernoulli(0.3) * self.is_subdaily
        weekday_offset = self.uniform(0, 7).floor() * self.bernoulli(0.1)
        # Daylight saving time shifts local time against the stamps.
        clock_change = self.normal().sign() / 24 * self.bernoulli(0.1) * self.is_subdaily
        zone_offset = zone_offset + clock_change * (self.steps > self.uniform(0, STEP_COUNT))
        self.local_days = self.days + zone_offset + weekday_offset + 7.0001
        self.years = self.days / YEAR_DAYS + self.uniform(0, 1)
        self.frequencies = 2 * math.pi * torch.fft.rfftfreq(FFT_SIZE) * steps_per_day

        positions = torch.randn(network_count, STATION_COUNT, 2)
        weights = torch.exp(-torch.cdist(positions, positions) / self.log_uniform(0.2, 4))
        self.spatial_weights = weights / weights.norm(dim=-1, keepdim=True)
        # Weather crosses the network, so stations follow one another with a delay.
        self.delays = positions[..., :1] * self.log_uniform(0.001, 0.12) * self.bernoulli(0.6)

    def uniform(self, low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(self.network_shape)

    def log_uniform(self, low: float, high: float) -> Tensor:
        return self.uniform(math.log(low), math.log(high)).exp()

    def normal(self) -> Tensor:
        return torch.randn(self.network_shape)

    def bernoulli(
        self, probability: Tensor | float, shape: tuple[int, ...] | None = None
    ) -> Tensor:
        return (torch.rand(shape or self.network_shape) < probability).float()

    def sample_station_offsets(self, max_std: float) -> Tensor:
        return torch.randn(self.station_shape) * self.uniform(0.1 * max_std, max_std)

    def sample_magnitudes(self, low: float, high: float, probability: float = 1) -> Tensor:
        """Return a log-uniform value that varies by station, or 0 with 1 − `probability`."""
        magnitude = self.log_uniform(low, high) * self.bernoulli(probability)
        return magnitude * self.sample_station_offsets(0.5).exp()

    def sample_noise(self) -> Tensor:
        """Return white noise, with tails from normal to heavy."""
        return torch.randn(self.shape) * (torch.randn(self.shape) * self.uniform(0, 0.7)).exp()

    def sample_field(
        self,
        durations: tuple[float, float],
        smoothness: tuple[float, float] = (0.9, 2),
        sharing: float = 1.5,
    ) -> Tensor:
        """Return a Gaussian field of about unit variance, with the spectrum (1 + ω²τ²)^−ν.

        τ is drawn from `durations` and ν from `smoothness`. `sharing` is the mean logit of the
        fraction of variance that is correlated between stations.
        """
        duration, exponent = self.log_uniform(*durations), self.uniform(*smoothness)

        def compute_amplitudes(time_constant: Tensor) -> Tensor:
            amplitudes = (1 + (self.frequencies * time_constant) ** 2) ** (-exponent / 2)
            return amplitudes / amplitudes.norm(dim=-1, keepdim=True) * FFT_SIZE / 2

        shape = (*self.station_shape[:2], len(self.frequencies), 2)
        mixed = self.spatial_weights @ torch.randn(shape).flatten(-2)
        common = torch.view_as_complex(mixed.view(shape)) * self._compute_delay_response()
        local = torch.view_as_complex(torch.randn(shape))
        fraction = torch.sigmoid(sharing + 1.6 * self.normal())
        local_duration = duration * self.log_uniform(0.15, 1.5)
        spectrum = common * (fraction.sqrt() * compute_amplitudes(duration))
        spectrum += local * ((1 - fraction).sqrt() * compute_amplitudes(local_duration))
        return torch.fft.irfft(spectrum, FFT_SIZE)[..., :STEP_COUNT]

    def smooth(self, series: Tensor, duration: Tensor | float) -> Tensor:
        """Apply a causal exponential filter of unit gain and the time constant `duration`."""
        decay = torch.exp(-self.step_days / torch.as_tensor(duration))
        response = (1 - decay) / (1 - decay * torch.exp(-1j * self.frequencies * self.step_days))
        mean = series.mean(-1, keepdim=True)
        spectrum = torch.fft.rfft(series - mean, FFT_SIZE) * response
        return torch.fft.irfft(spectrum, FFT_SIZE)[..., :STEP_COUNT] + mean

    def sample_events(self, intervals: tuple[float, float]) -> Tensor:
        """Return log-normal impulses, partly shared, whose mean interval is in `intervals`."""
        probability = self.step_days / self.log_uniform(*intervals)
        sizes = (0.8 * torch.randn(self.shared_shape)).exp()
        shared = self.bernoulli(probability, self.shared_shape) * sizes * self.bernoulli(0.7)
        local = self.bernoulli(probability * self.log_uniform(0.05, 1), self.shape)
        return (shared + local) * (torch.randn(self.shape) * self.uniform(0.1, 0.9)).exp()

    def sample_regimes(self, durations: tuple[float, float]) -> Tensor:
        """Return standard normal levels that each last a random time, at each station or all."""
        is_shared = self.bernoulli(0.35) > 0
        draws = torch.rand(self.shape)
        draws = torch.where(is_shared, draws[:, :1], draws)
        indices = (draws < self.step_days / self.log_uniform(*durations)).cumsum(-1)
        levels = torch.randn(self.shape)
        levels = torch.where(is_shared, 0.9 * levels[:, :1] + 0.4 * levels, levels)
        return levels.gather(-1, indices.clamp(max=STEP_COUNT - 1))

    def sample_cycle(
        self, cycles: Tensor, decay: tuple[float, float], diversity: float = 0.5
    ) -> Tensor:
        """Return a unit-variance function of `cycles` mod 1. Harmonic k has the size k^−decay."""
        harmonics = torch.arange(1, 17)
        angles = 2 * math.pi * harmonics[:, None] * torch.arange(PHASE_COUNT) / PHASE_COUNT
        coefficients = torch.randn(*self.station_shape[:2], 2 * len(harmonics))
        shared = torch.randn_like(coefficients[:, :1])
        coefficients = shared + coefficients * self.log_uniform(diversity / 10, diversity)
        coefficients = coefficients * harmonics.repeat(2) ** -self.uniform(*decay)
        table = standardize(coefficients @ torch.cat([angles.cos(), angles.sin()]))
        return self.look_up_phases(table, cycles)

    def look_up_phases(self, table: Tensor, cycles: Tensor) -> Tensor:
        """Evaluate a (…, PHASE_COUNT) `table` at `cycles` mod 1."""
        indices = (cycles * PHASE_COUNT).floor().long() % PHASE_COUNT
        return table.expand(*self.shape[:2], -1).gather(-1, indices.expand(self.shape))

    def sample_season(self) -> Tensor:
        return self.sample_cycle(self.years, (2, 4), 0.3)

    def sample_daylight(self) -> Tensor:
        """Return the sine of the sun's elevation, at least 0; for long steps, its daily mean."""
        declination = 0.41 * torch.sin(2 * math.pi * self.years)
        latitude = self.uniform(0.1, 1.05)
        if not self.is_subdaily:
            return torch.cos(latitude - declination).clamp(min=0.05) ** 1.5 / 3
        noon = 0.5 + self.uniform(-0.04, 0.08) + self.sample_station_offsets(0.012)
        hour_angle = 2 * math.pi * (self.local_days - noon)
        elevation = latitude.cos() * declination.cos() * hour_angle.cos()
        return (elevation + latitude.sin() * declination.sin()).clamp(min=0)

    def sample_daily_values(self, shape: tuple[int, ...]) -> Tensor:
        """Return standard normal values that are constant within each local day."""
        indices = self.local_days.long() % STEP_COUNT
        return torch.randn(shape).gather(-1, indices.expand(shape))

    def _compute_delay_response(self) -> Tensor:
        return torch.exp(-1j * self.frequencies * self.delays)
