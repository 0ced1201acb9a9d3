"""Simulated sensor networks: a signal, the errors and gaps of its sensors, and a covariate."""

import math
import random
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from sparsesense.pretrained.patches import PATCH_STEPS
from sparsesense.pretrained.profiles import LEAD_COUNT
from sparsesense.pretrained.tokens import HISTORY_STEPS, MAX_GAP_STEPS, TOKEN_COUNT
from sparsesense.pretrained.training import signals
from sparsesense.pretrained.training.sampler import YEAR_DAYS, Sampler, standardize

# Steps per day. A value that is listed more often is drawn more often.
SUBDAILY = (24,) * 7 + (48, 96, 96, 144, 288)
ANY_STEP = (*SUBDAILY, 1, 1, 1, 1, 4, 8)
UNUSUAL = (12 / YEAR_DAYS, 4 / YEAR_DAYS, 1 / YEAR_DAYS, 1 / 7, 1 / 7, 2, 4.8, 12, 720, 1440, 8640)


class Family(NamedTuple):
    simulate: Callable[[Sampler], Tensor]
    steps_per_day: tuple[float, ...]
    weight: int  # its number of batches in each round of training


FAMILIES = (
    Family(signals.simulate_generic, ANY_STEP, 7),
    Family(signals.simulate_generic, UNUSUAL, 3),
    Family(signals.simulate_weather, ANY_STEP, 7),
    Family(signals.simulate_pollution, (24,) * 7 + (1, 1, 1, 96, 288), 8),
    Family(signals.simulate_demand, ANY_STEP, 7),
    Family(signals.simulate_congestion, (24, 48, 96, 144, 288, 288), 3),
    Family(signals.simulate_building, (24, 48, 96, 144, 144, 288, 288, 1440), 4),
    Family(signals.simulate_sunlight, (*SUBDAILY, 288, 1), 2),
    Family(signals.simulate_wind, (*SUBDAILY, 1), 2),
    Family(signals.simulate_rain, (1, 1, 24, 96), 1),
    Family(signals.simulate_runoff, (1, 1, 1, 24, 96, 96), 4),
)


class SimulatedNetworks(NamedTuple):
    """Each tensor broadcasts to (networks, stations, HISTORY_STEPS + LEAD_COUNT)."""

    truth: Tensor  # what each sensor would read, standardised
    values: Tensor  # `truth` with gaps
    covariate: Tensor  # an estimate of `truth` that is known in advance; mostly NaN
    days: Tensor
    steps_per_day: float


def simulate_networks(family: Family, network_count: int) -> SimulatedNetworks:
    sampler = Sampler(network_count, random.choice(family.steps_per_day))
    signal = _augment_signal(sampler, standardize(family.simulate(sampler)))
    truth = standardize(_add_sensor_errors(sampler, signal)).nan_to_num(0, 0, 0)
    values = torch.where(_sample_gaps(sampler), math.nan, truth)
    covariate = _sample_covariate(sampler, signal)
    return SimulatedNetworks(truth, values, covariate, sampler.days, sampler.steps_per_day)


def _augment_signal(sampler: Sampler, signal: Tensor) -> Tensor:
    """Distort some signals, so that the network does not rely on the families' exact forms."""
    other_signal = signal.roll(1, 0)
    signal = signal + other_signal * sampler.sample_magnitudes(0.1, 1, 0.12)
    is_unrelated = sampler.bernoulli(sampler.bernoulli(0.1) * 0.3, sampler.station_shape) > 0
    signal = torch.where(is_unrelated, other_signal, signal)
    power = sampler.log_uniform(0.5, 2) ** sampler.bernoulli(0.25)
    height = signal - signal.amin(-1, keepdim=True)
    return standardize((height + 0.05) ** power)


def _add_sensor_errors(sampler: Sampler, signal: Tensor) -> Tensor:
    step = sampler.step_days
    minimum = signal.amin(-1, keepdim=True)
    # A signal at its minimum, such as no rain, is read exactly by most sensors.
    has_noise = (signal > minimum + 1e-4) | (sampler.bernoulli(0.15) > 0)
    errors = sampler.sample_noise() * sampler.sample_magnitudes(0.003, 0.2, 0.6)
    is_faulty = sampler.bernoulli(sampler.uniform(0, 0.5).square(), sampler.station_shape)
    spikes = sampler.bernoulli(sampler.log_uniform(2e-4, 5e-3), sampler.shape)
    spikes = spikes * torch.randn(sampler.shape) * sampler.log_uniform(0.5, 6)
    offsets = sampler.sample_regimes((200 * step, 4000 * step))
    faults = spikes + offsets * sampler.sample_magnitudes(0.05, 1, 0.4)
    readings = signal + (errors + faults * is_faulty) * has_noise
    # A blocked or switched-off sensor reads its minimum for a while.
    is_off = sampler.sample_regimes((10 * step, 600 * step)) > sampler.uniform(1.5, 2.8)
    readings = torch.where(is_off & (is_faulty * sampler.bernoulli(0.15) > 0), minimum, readings)
    resolution = sampler.log_uniform(0.005, 0.25)
    rounded = ((readings - minimum) / resolution).round() * resolution + minimum
    return torch.where(sampler.bernoulli(0.35) > 0, rounded, readings)


def _sample_gaps(sampler: Sampler) -> Tensor:
    """Return the mask of missing readings."""
    step, steps = sampler.step_days, sampler.steps
    is_missing = sampler.bernoulli(0.8) * sampler.uniform(0, 0.98) ** 3 > torch.rand(sampler.shape)
    outages = sampler.sample_field((3 * step, 200 * step), (1.5, 2), sharing=-2)
    is_missing |= outages > sampler.uniform(0.7, 3.5)
    # Some stations report only at every few steps, or only at some times of day.
    interval = sampler.uniform(2, 7).floor()
    is_slow = sampler.bernoulli(sampler.bernoulli(0.04) * 0.7, sampler.station_shape) > 0
    is_missing |= is_slow & (steps % interval > 0)
    closed_fraction = sampler.uniform(0.2, 0.6) * sampler.bernoulli(0.03) * sampler.is_subdaily
    is_missing |= (sampler.local_days + 0.1) % 1 < closed_fraction
    # An outage of the whole network teaches the leads beyond LEAD_COUNT.
    context_start = HISTORY_STEPS - TOKEN_COUNT * PATCH_STEPS
    outage_start = sampler.uniform(context_start + PATCH_STEPS, HISTORY_STEPS)
    outage_length = sampler.uniform(0, 1.3 * MAX_GAP_STEPS) * sampler.bernoulli(0.15)
    is_missing |= (steps >= outage_start) & (steps < outage_start + outage_length)
    # A record that starts in the first token has each shorter record as a prefix.
    start = torch.where(
        sampler.bernoulli(0.3) > 0,
        sampler.uniform(context_start, context_start + PATCH_STEPS),
        sampler.uniform(0, context_start) * sampler.bernoulli(0.4),
    )
    is_late = sampler.bernoulli(sampler.bernoulli(0.15) * 0.3, sampler.station_shape)
    station_start = is_late * torch.rand(sampler.station_shape) * HISTORY_STEPS
    return is_missing | (steps < torch.maximum(start, station_start))


def _sample_covariate(sampler: Sampler, signal: Tensor) -> Tensor:
    """Imitate a regression on weather forecasts or schedules, from accurate to useless."""
    step = sampler.step_days
    unexplained = sampler.smooth(signal, sampler.log_uniform(20 * step, 500 * step))
    estimate = signal - unexplained * sampler.uniform(0, 1) * sampler.bernoulli(0.5)
    errors = sampler.sample_field((step, 40 * step), sharing=0) * sampler.log_uniform(0.1, 2.5)
    magnitude = (signal - signal.amin(-1, keepdim=True) + 0.1) ** sampler.uniform(0, 0.7)
    estimate = estimate * sampler.bernoulli(0.9) + errors * magnitude
    estimate = sampler.smooth(estimate, sampler.log_uniform(0.1 * step, 3 * step))
    estimate = standardize(estimate)
    slope = (estimate * signal).mean(-1, keepdim=True).abs() * sampler.uniform(0.7, 1.3)
    estimate = estimate * (slope + 0.1) + sampler.sample_station_offsets(0.2)
    # A regression from another season has a bias, a gain and a daily cycle that are wrong.
    drift = sampler.sample_field((100 * step, 2000 * step), (1.5, 2))
    estimate = estimate * (drift.roll(1, 0) * sampler.uniform(0, 0.4)).exp()
    cycle = sampler.sample_cycle(sampler.local_days, (1, 3)) * sampler.is_subdaily
    estimate = estimate + drift * sampler.sample_magnitudes(0.05, 0.8, 0.6)
    estimate = estimate + cycle * sampler.sample_magnitudes(0.03, 0.4, 0.5)
    start = (HISTORY_STEPS - TOKEN_COUNT * PATCH_STEPS - 400) * sampler.bernoulli(0.4)
    end = HISTORY_STEPS + LEAD_COUNT - sampler.uniform(0, 1500) * sampler.bernoulli(0.15)
    is_known = (sampler.bernoulli(0.22) > 0) & (start <= sampler.steps) & (sampler.steps < end)
    return torch.where(is_known, estimate, math.nan)
