"""The locations, roles and missing readings of the simulated phones."""

from functools import cache, reduce

import numpy as np
from numpy.random import Generator

from sparsesense.panel import Array, Mask
from sparsesense.papers.hybrid.estimator.neighbours import Network
from sparsesense.papers.hybrid.settings import Scenario

DEPLOYMENTS = ("uniform", "random")


def sample_movement(scenario: Scenario, rng: Generator) -> tuple[Array, Array]:
    """Sample the (S, 2) homes of the random deployment, and the (T, S, 2) offsets from home.

    The offsets follow a stationary Ornstein–Uhlenbeck process, and apply to both deployments.
    """
    random_homes = rng.uniform(0, scenario.field_size, (scenario.phones, 2))
    rho = np.exp(-scenario.interval_minutes / scenario.wander_minutes)
    offsets = rng.normal(0, scenario.wander_metres, (scenario.rounds + 1, scenario.phones, 2))
    for row in range(1, len(offsets)):
        # x(n) = ρ x(n−1) + √(1 − ρ²) ε(n)
        offsets[row] = rho * offsets[row - 1] + np.sqrt(1 - rho**2) * offsets[row]
    return random_homes, offsets


def deploy_phones(
    scenario: Scenario, deployment: str, random_homes: Array, offsets: Array
) -> Network:
    """Build the network. Only opportunistic phones move, and they stay inside the field."""
    field_size = scenario.field_size
    if deployment == "uniform":
        homes = field_size * build_unit_grid(scenario.phones)
        participatory = _select_evenly(scenario.participatory_count, scenario.phones, field_size)
    else:
        homes = random_homes
        participatory = np.arange(scenario.phones) < scenario.participatory_count
    is_mobile = np.repeat(~participatory[:, None], 2, axis=1)
    return Network(np.clip(homes + offsets * is_mobile, 0, field_size), participatory)


def sample_outage_distances(scenario: Scenario, network: Network, rng: Generator) -> Array:
    """Return each phone's (T, S) squared distance to the nearest centre of a missing area.

    Each round has its own random centres. The distance is infinite for participatory phones.
    """
    east, north = np.ascontiguousarray(np.moveaxis(network.coordinates, -1, 0))
    centres = rng.uniform(0, scenario.field_size, (scenario.missing_areas, 2, len(east), 1))
    distances = reduce(np.minimum, ((east - x) ** 2 + (north - y) ** 2 for x, y in centres))
    distances[:, network.participatory] = np.inf
    return distances


def build_observed_mask(outage_distances: Array, missing_count: int) -> Mask:
    """Return a (T, S) mask that is False for each round's `missing_count` nearest phones.

    Round 0 is fully observed.
    """
    observed = np.ones(outage_distances.shape, dtype=bool)
    nearest = np.argpartition(outage_distances, missing_count - 1, axis=1)[:, :missing_count]
    np.put_along_axis(observed, nearest, False, axis=1)
    observed[0] = True
    return observed


@cache
def build_unit_grid(point_count: int) -> Array:
    """Return (point_count, 2) points in the unit square, in rows whose lengths differ by ≤ 1."""
    row_count = max(round(point_count**0.5), 1)
    lengths = np.diff(np.arange(row_count + 1) * point_count // row_count)
    east = np.concatenate([(np.arange(length) + 0.5) / length for length in lengths])
    return np.column_stack([east, np.repeat((np.arange(row_count) + 0.5) / row_count, lengths)])


@cache
def _select_evenly(selected_count: int, phone_count: int, field_size: float) -> Mask:
    """Return an (S,) mask that selects the nearest unselected home to each coarse grid point."""
    targets = field_size * build_unit_grid(selected_count)
    homes = field_size * build_unit_grid(phone_count)
    selected = np.zeros(phone_count, dtype=bool)
    for distances in np.linalg.norm(targets[:, None] - homes, axis=-1):
        selected[np.where(selected, np.inf, distances).argmin()] = True
    return selected
