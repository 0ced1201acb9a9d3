"""Families of simulated quantities. Each returns (networks, stations, steps) in any unit.

They are rough physical models. Their parameters have wide ranges, so that the network learns to
infer the dynamics from a record, and not to recall one setting.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import softplus

from sparsesense.pretrained.training.sampler import (
    PHASE_COUNT,
    Sampler,
    solve_recurrence,
    standardize,
)


def simulate_weather(sampler: Sampler) -> Tensor:
    """Temperature, humidity or pressure: air masses, and solar heating that clouds reduce."""
    air_mass = sampler.sample_field((0.4, 4), (1, 2), sharing=3)
    clouds = sampler.sample_field((0.1, 1.5), sharing=2) + sampler.normal() * 0.5 * air_mass
    transmission = torch.sigmoid(sampler.uniform(0, 2) + sampler.uniform(0.3, 2) * clouds)
    heating = (sampler.sample_daylight() - sampler.uniform(0, 0.3)) * transmission
    heating = standardize(sampler.smooth(heating, sampler.sample_magnitudes(0.03, 0.4)))
    turbulence = sampler.sample_field((0.01, 0.25), (0.8, 1.5), sharing=-0.5)
    signal = (
        air_mass
        + heating * sampler.sample_magnitudes(0.2, 3, 0.85) * (1 if sampler.is_subdaily else 0.3)
        + turbulence * sampler.sample_magnitudes(0.03, 0.5) * (0.3 * clouds).exp()
        + sampler.sample_field((4, 40), sharing=3) * sampler.sample_magnitudes(0.2, 1.2)
        + sampler.sample_season() * sampler.log_uniform(0.5, 4)
    )
    if sampler.is_subdaily:
        tide = sampler.sample_cycle(2 * sampler.local_days, (3, 4))
        signal = signal + tide * sampler.sample_magnitudes(0.03, 0.2, 0.25)
    # Water and soil follow the air with a delay, and stay above freezing.
    inertia = sampler.sample_magnitudes(0.02, 1.5, 0.35) + 1e-4
    signal = standardize(sampler.smooth(signal, inertia))
    saturated = softplus(3 * (signal + sampler.uniform(0.3, 2))) * sampler.normal().sign()
    return torch.where(sampler.bernoulli(0.3) > 0, saturated, signal)


def simulate_activity(sampler: Sampler) -> Tensor:
    """Return a positive level of human activity, of mean 1, with weekends and holidays."""
    weekday = sampler.local_days.long() % 7
    holiday_draws = sampler.sample_daily_values(sampler.shared_shape)
    annual_draws = sampler.look_up_phases(
        torch.rand(*sampler.network_shape[:2], PHASE_COUNT), sampler.years
    )
    is_holiday = holiday_draws > sampler.uniform(1.9, 3)
    if not sampler.is_subdaily:
        is_holiday = (holiday_draws > 2.3) | (annual_draws < sampler.uniform(0, 0.025))
    saturday = (weekday == 5) * sampler.uniform(0.5, 1.1).clamp(max=1)
    day_off = torch.maximum(saturday, ((weekday == 6) | is_holiday).float())
    day_off = day_off * sampler.bernoulli(0.92)
    weekend_level = (sampler.uniform(-1.3, 0.4) + sampler.sample_station_offsets(0.6)).exp()
    if sampler.is_subdaily:
        jitter = sampler.sample_field((0.1, 1), (1.5, 2), 0) * sampler.log_uniform(0.001, 0.025)
        workday_table, other_table = _sample_day_table(sampler), _sample_day_table(sampler)
        weekend_table = workday_table.lerp(other_table, sampler.uniform(0.1, 1))
        cycles = sampler.local_days + jitter
        workday = sampler.look_up_phases(workday_table, cycles)
        # Habits change with the season and with school holidays.
        change = torch.sigmoid(2 * sampler.sample_field((7, 100), (1.2, 2)) - 1)
        change = change * sampler.sample_magnitudes(0.05, 0.6, 0.6).clamp(max=1)
        workday = workday.lerp(sampler.look_up_phases(other_table, cycles), change)
        weekend = sampler.look_up_phases(weekend_table, cycles) * weekend_level.sqrt()
        day_off = sampler.smooth(day_off, sampler.log_uniform(0.01, 0.15))
        activity = workday + day_off * (weekend - workday)
        weekly = sampler.sample_cycle(sampler.local_days / 7, (-0.3, 0.7), 2)
    else:
        activity = 1 + day_off * (weekend_level - 1)
        weekly = sampler.sample_cycle(weekday / 7, (0, 1), 2)
    log_factor = (
        weekly * sampler.sample_magnitudes(0.015, 0.2)
        + sampler.sample_season() * sampler.sample_magnitudes(0.02, 0.3)
        + sampler.sample_field((3, 300)) * sampler.sample_magnitudes(0.02, 0.25)
        + sampler.sample_daily_values(sampler.shape) * sampler.sample_magnitudes(0.01, 0.12, 0.7)
        + sampler.sample_regimes((10, 1000)) * sampler.sample_magnitudes(0.03, 0.4, 0.3)
    )
    activity = activity.clamp(min=0) * log_factor.exp()
    return activity / activity.mean(-1, keepdim=True)


def _sample_day_table(sampler: Sampler) -> Tensor:
    """Return a day's shape: a night level, a plateau and several peaks."""
    phases = torch.arange(PHASE_COUNT) / PHASE_COUNT
    opening = sampler.uniform(0.22, 0.4) + sampler.sample_station_offsets(0.03)
    length = sampler.uniform(0.3, 0.7) + sampler.sample_station_offsets(0.06)
    height = torch.cos(2 * math.pi * (phases - opening - length / 2)) - torch.cos(math.pi * length)
    table = torch.sigmoid(height * sampler.log_uniform(2, 25)) * sampler.log_uniform(0.15, 1.5)
    for earliest, latest in ((0.28, 0.4), (0.45, 0.6), (0.66, 0.85), (0, 1)):
        centre = sampler.uniform(earliest, latest) + sampler.sample_station_offsets(0.025)
        width = sampler.sample_magnitudes(0.02, 0.1)
        peak = torch.exp((torch.cos(2 * math.pi * (phases - centre)) - 1) / (6.3 * width) ** 2)
        size = sampler.sample_magnitudes(0.1, 1.5, 0.7) * sampler.sample_station_offsets(1).exp()
        table = table + peak * size
    table = table / table.mean(-1, keepdim=True)
    return table + sampler.sample_magnitudes(0.01, 3)


def simulate_demand(sampler: Sampler) -> Tensor:
    """Counts of people or vehicles, or the load of one building or of many."""
    activity = simulate_activity(sampler)
    shortest = max(0.01, 0.3 * sampler.step_days)
    weather = sampler.sample_field((shortest * 10, 4), sharing=2.5)
    fluctuation = sampler.sample_field((shortest, shortest * 15), (0.7, 1.5), sharing=-1.5)
    is_household = sampler.bernoulli(0.3)
    log_factor = weather * sampler.sample_magnitudes(0.015, 0.2) * (1 + is_household)
    fluctuation_size = sampler.sample_magnitudes(0.015, 0.2) * (1 - is_household)
    fluctuation_size = fluctuation_size + is_household * sampler.sample_magnitudes(0.25, 0.8)
    demand = activity * (log_factor + fluctuation * fluctuation_size).clamp(max=3).exp()
    events = sampler.smooth(sampler.sample_events((1, 60)), sampler.log_uniform(0.01, 0.12))
    event_size = sampler.sample_magnitudes(0.01, 0.2, 0.5) * sampler.steps_per_day
    demand = demand + events.clamp(min=0) * event_size * activity.sqrt()
    counts = torch.poisson((demand * sampler.sample_magnitudes(1, 1000)).clamp(max=1e6))
    return torch.where(sampler.bernoulli(0.5) > 0, counts, demand)


def simulate_congestion(sampler: Sampler) -> Tensor:
    """Road speed, which falls when demand exceeds capacity; or occupancy, which then rises."""
    load = simulate_activity(sampler)
    load = load / load.amax(-1, keepdim=True).sqrt()
    disturbance = sampler.sample_field((0.01, 0.15), sharing=-0.5)
    load = standardize(load * (disturbance * sampler.sample_magnitudes(0.03, 0.25)).exp())
    incidents = sampler.smooth(sampler.sample_events((1, 20)), sampler.log_uniform(0.01, 0.06))
    excess = load + incidents * sampler.steps_per_day * sampler.log_uniform(0.01, 0.1)
    capacity = sampler.uniform(0.3, 2) + sampler.sample_station_offsets(0.8)
    congestion = torch.sigmoid((excess - capacity) * sampler.log_uniform(1.5, 8))
    congestion = sampler.smooth(congestion, sampler.log_uniform(0.002, 0.03))
    noise = sampler.sample_field((0.002, 0.03), (0.6, 1.2), sharing=-2)
    noise = (
        noise * sampler.sample_magnitudes(0.015, 0.15) * (sampler.uniform(-0.4, 0.3) * load).exp()
    )
    signal = congestion + load * sampler.sample_magnitudes(0.02, 0.3) + noise
    return signal * (1 - 2 * sampler.bernoulli(0.7))


def simulate_pollution(sampler: Sampler) -> Tensor:
    """A box model, dc/dt = emission − ventilation·c, with plumes; or ozone, which c consumes."""
    wind = sampler.sample_field((0.15, 1.5), (1, 2), sharing=3)
    wind = wind + sampler.uniform(0, 0.6) * softplus(3 * (wind - 0.7))  # fronts clear the air
    daylight = sampler.sample_daylight()
    mixing = sampler.smooth(daylight, sampler.log_uniform(0.02, 0.2))
    mixing = mixing / mixing.mean(-1, keepdim=True)
    ventilation = (wind * sampler.uniform(0.4, 1.4)).exp() / sampler.log_uniform(0.1, 2)
    ventilation = ventilation * (1 + sampler.sample_magnitudes(0.03, 1.5) * mixing)
    source = sampler.sample_field((0.05, 2), sharing=1) * sampler.uniform(0.1, 0.7)
    source = source + sampler.sample_field((3, 60)) * sampler.uniform(0.05, 0.5)
    source = source + sampler.sample_season() * sampler.uniform(0, 0.5)
    emission = simulate_activity(sampler) ** sampler.uniform(0, 0.9).square() * source.exp()
    decays = torch.exp(-ventilation * sampler.step_days)
    concentration = solve_recurrence(decays, emission * (1 - decays) / ventilation)
    concentration = concentration / concentration.mean(-1, keepdim=True)
    # Smoke comes in episodes of days, during which the wind moves its plume between stations.
    episodes = sampler.sample_field((1, 15), sharing=1) + 0.5 * sampler.sample_field((0.05, 0.5))
    smoke = softplus(3 * (episodes - sampler.uniform(0.3, 1.8))) ** sampler.uniform(1, 2)
    concentration = concentration * (1 + smoke * sampler.sample_magnitudes(0.3, 5, 0.25))
    sunshine = (
        mixing * (sampler.sample_field((0.3, 4), sharing=3) * sampler.uniform(0.1, 0.5)).exp()
    )
    ozone = softplus(
        3 * (sampler.uniform(0.2, 1.5) + sunshine * sampler.uniform(0.3, 1.5))
        - 3 * concentration.sqrt() * sampler.uniform(0.3, 1.5)
    )
    concentration = concentration + sampler.sample_magnitudes(0.02, 0.5)
    concentration = torch.where(sampler.bernoulli(0.2) > 0, ozone, concentration)
    local = sampler.sample_field((0.01, 0.2), (0.7, 1.4), sharing=-1)
    return concentration * (local * sampler.sample_magnitudes(0.04, 0.35)).exp()


def simulate_sunlight(sampler: Sampler) -> Tensor:
    """Solar power or illuminance, with shading, clouds, clipping and sometimes lamps."""
    clear_sky = sampler.sample_daylight() ** sampler.uniform(0.7, 1.6)
    shading = sampler.sample_cycle(sampler.local_days, (0.5, 2), 3)
    clear_sky = clear_sky * (shading * sampler.sample_magnitudes(0.03, 0.7, 0.7)).clamp(max=2).exp()
    clouds = sampler.sample_field((0.15, 2), sharing=3) * sampler.uniform(0.7, 2.5)
    clouds = clouds + sampler.sample_field((0.005, 0.08), (0.7, 1.3)) * sampler.uniform(0.2, 1.3)
    clouds = clouds + sampler.sample_season() * sampler.uniform(0, 1)
    signal = clear_sky * (0.1 + 0.9 * torch.sigmoid(sampler.uniform(0, 3.5) + clouds))
    signal = torch.minimum(signal, signal.amax(-1, keepdim=True) * sampler.uniform(0.6, 2))
    return signal + _sample_switch(sampler) * sampler.sample_magnitudes(0.05, 1, 0.25)


def _sample_switch(sampler: Sampler) -> Tensor:
    """Return 0 or 1: equipment that people or a timer switch on."""
    schedule = standardize(simulate_activity(sampler))
    randomness = sampler.sample_field((0.03, 0.6), (1.3, 2), 0.5) * sampler.log_uniform(0.1, 2)
    return (schedule + randomness > sampler.uniform(-0.5, 1.3)).float()


def simulate_building(sampler: Sampler) -> Tensor:
    """Indoor temperature, humidity or CO₂: slow responses to weather, equipment and occupants."""
    outdoor = sampler.smooth(simulate_weather(sampler), sampler.sample_magnitudes(0.05, 2))
    switch = _sample_switch(sampler)
    fast = sampler.smooth(switch, sampler.sample_magnitudes(0.01, 0.2))
    slow = sampler.smooth(switch, sampler.sample_magnitudes(0.2, 2))
    sunlight = sampler.smooth(sampler.sample_daylight(), sampler.sample_magnitudes(0.01, 0.3))
    sunlight = sunlight * (0.4 * sampler.sample_field((0.2, 2), sharing=3)).exp()
    bursts = sampler.smooth(sampler.sample_events((0.3, 5)), sampler.sample_magnitudes(0.01, 0.15))
    signal = (
        standardize(outdoor) * sampler.sample_magnitudes(0.3, 3)
        + (fast + slow * sampler.uniform(0, 3)) * sampler.sample_magnitudes(0.2, 3, 0.85)
        + standardize(sunlight) * sampler.sample_magnitudes(0.1, 1.5, 0.7)
        + standardize(bursts) * sampler.sample_magnitudes(0.03, 0.5, 0.6)
        + sampler.sample_field((0.03, 1), (1.2, 2), 0) * sampler.sample_magnitudes(0.03, 0.5)
    )
    signal = sampler.smooth(signal, sampler.log_uniform(0.001, 0.03))
    return signal * (1 - 2 * sampler.bernoulli(0.25))


def simulate_wind(sampler: Sampler) -> Tensor:
    """Wind speed, or the output of turbines."""
    eastward = sampler.sample_field((0.2, 2), (0.9, 1.7)) + sampler.uniform(0, 1.2)
    northward = sampler.sample_field((0.2, 2), (0.9, 1.7))
    daily = sampler.sample_cycle(sampler.local_days, (1.5, 3), 1) * sampler.is_subdaily
    gusts = sampler.sample_field((0.005, 0.15), (0.7, 1.3), sharing=-1)
    log_factor = (
        daily * sampler.sample_magnitudes(0.02, 0.35)
        + gusts * sampler.sample_magnitudes(0.04, 0.35)
        + sampler.sample_season() * sampler.uniform(0, 0.2)
    )
    speed = (eastward**2 + northward**2 + sampler.uniform(0, 0.7)).sqrt() * log_factor.exp()
    power = torch.sigmoid(sampler.uniform(1.2, 2.5) * (standardize(speed) - sampler.uniform(0, 1)))
    return torch.where(sampler.bernoulli(0.5) > 0, (power - 0.04).clamp(0, 0.92), speed)


def simulate_rain(sampler: Sampler) -> Tensor:
    """Precipitation: a censored field, which is 0 most of the time."""
    storms = sampler.sample_field((0.15, 1.2), (0.9, 1.6), sharing=2.5)
    showers = sampler.sample_field((0.01, 0.1), (0.7, 1.3), 0) * sampler.uniform(0.2, 0.7)
    threshold = sampler.uniform(0.1, 1) + 0.6 * sampler.is_subdaily
    excess = storms + showers + sampler.sample_season() * sampler.uniform(0, 0.5) - threshold
    return excess.clamp(min=0) ** sampler.uniform(1.1, 2.2)


def _sample_changing_cycle(sampler: Sampler, cycles: Tensor, decay: tuple[float, float]) -> Tensor:
    """Return a cycle whose shape may change over several days."""
    first, second = (sampler.sample_cycle(cycles, decay, 1.5) for _ in range(2))
    weight = sampler.sample_field((2, 40), (1.3, 2.2), 0) * sampler.is_subdaily
    return first + second * weight * sampler.sample_magnitudes(0.1, 2, 0.5)


def simulate_runoff(sampler: Sampler) -> Tensor:
    """River flow, water level or solute concentration, from rain and snowmelt in reservoirs."""
    rain = simulate_rain(sampler)
    rain = rain / (rain.mean(-1, keepdim=True) + 1e-4)
    season = sampler.sample_season()
    wetness = sampler.smooth(rain, sampler.log_uniform(3, 60)).clamp(min=0.01)
    inflow = rain * wetness ** sampler.uniform(0, 1) * (season * sampler.uniform(0, 0.9)).exp()
    warmth = sampler.sample_field((1, 6), sharing=3) * 0.5 + 1.5 * season
    melt = softplus(3 * (warmth - 1)) * (0.3 + 2 * sampler.sample_daylight())
    inflow = inflow + melt * sampler.sample_magnitudes(0.2, 4, 0.35)
    recession = sampler.sample_magnitudes(0.2, 8)
    flow = (
        sampler.smooth(inflow, recession) * sampler.sample_magnitudes(0.1, 3, 0.85)
        + sampler.smooth(inflow, recession * sampler.log_uniform(3, 12))
        + sampler.smooth(inflow, sampler.sample_magnitudes(30, 200)) * sampler.uniform(0.1, 2)
    )
    flow = sampler.smooth(flow, recession * sampler.sample_magnitudes(0.03, 1)).clamp(min=1e-3)
    daily = _sample_changing_cycle(sampler, sampler.local_days, (1.5, 3)) * sampler.is_subdaily
    daily_amplitude = sampler.sample_magnitudes(0.003, 0.2, 0.8)
    log_flow = (
        flow.log()
        + daily
        * daily_amplitude
        * (sampler.sample_field((1, 20)) * sampler.uniform(0.1, 0.6)).exp()
        + sampler.sample_field((0.3, 20), sharing=0) * sampler.sample_magnitudes(0.01, 0.2)
        + sampler.sample_regimes((2, 60)) * sampler.sample_magnitudes(0.02, 0.3, 0.25)
    )
    is_flow = sampler.bernoulli(0.5) > 0
    power = torch.where(is_flow, sampler.uniform(0.9, 1.5), sampler.uniform(-0.5, 0.7))
    return (log_flow * power).clamp(max=8).exp()


def simulate_generic(sampler: Sampler) -> Tensor:
    """A random sum of processes at all time scales, through a random link function."""
    step = sampler.step_days
    medium = sampler.sample_field((3 * step, 150 * step), (0.8, 2.4))
    slow = sampler.sample_field((100 * step, 5000 * step), (0.9, 2.2))
    fast = sampler.sample_field((0.2 * step, 6 * step), (0.6, 1.6), sharing=-0.5)
    modulation = sampler.sample_field((10 * step, 500 * step))
    calendar = sampler.local_days if sampler.is_subdaily else sampler.years
    cycle = _sample_changing_cycle(sampler, calendar, (0.7, 3))
    cycle = cycle + sampler.normal() * 0.4 * softplus(2 * cycle)
    # A cycle that the calendar does not have, such as a tide or a thermostat's.
    frequency = 1 / sampler.log_uniform(4, 400)
    free_cycles = sampler.steps * frequency + slow * sampler.log_uniform(0.01, 1)
    free_cycle = sampler.sample_cycle(free_cycles, (1, 4), 1.5)
    shots = sampler.sample_events((15 * step, 600 * step))
    shots = sampler.smooth(shots, sampler.sample_magnitudes(step, 100 * step))
    shots = standardize(sampler.smooth(shots, sampler.log_uniform(0.1 * step, 5 * step)))
    resets = sampler.bernoulli(sampler.log_uniform(0.002, 0.05), sampler.shape)
    ramps = standardize(solve_recurrence(0.998 * (1 - resets), (0.5 * modulation).exp()))
    trend = sampler.normal() * sampler.steps / 1000
    envelope = (modulation * sampler.log_uniform(0.03, 0.6)).exp()
    signal = (
        medium * sampler.sample_magnitudes(0.1, 1.5)
        + slow * sampler.sample_magnitudes(0.1, 5, 0.8)
        + fast * envelope * sampler.sample_magnitudes(0.02, 1, 0.85)
        + cycle * envelope * sampler.sample_magnitudes(0.15, 4, 0.7)
        + free_cycle * envelope * sampler.sample_magnitudes(0.3, 4, 0.2)
        + shots * sampler.sample_magnitudes(0.3, 4, 0.2)
        + ramps * sampler.sample_magnitudes(0.5, 5, 0.07)
        + sampler.sample_regimes((20 * step, 2000 * step)) * sampler.sample_magnitudes(0.2, 4, 0.2)
        + trend * sampler.sample_magnitudes(0.2, 10, 0.2)
    )
    signal = standardize(signal)
    shifted = sampler.uniform(0.7, 3) * (signal + sampler.uniform(-1, 1.3))
    links = [
        (signal.clamp(max=5) * sampler.uniform(0.2, 1.3)).exp(),
        softplus(shifted),
        shifted.clamp(min=0),
        torch.sigmoid(shifted),
        torch.poisson(softplus(shifted) * sampler.log_uniform(0.2, 50)),
        (shifted * sampler.uniform(0.1, 0.5)).round().clamp(-1, 1),
    ]
    selection = sampler.uniform(0, 1.8 * len(links)).floor()
    for index, linked in enumerate(links):
        signal = torch.where(selection == index, linked, signal)
    return signal * (1 - 2 * sampler.bernoulli(0.15))
