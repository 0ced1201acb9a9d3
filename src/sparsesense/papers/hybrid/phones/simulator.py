"""A simulation of the sensing rounds of Algorithm 1."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sparsesense.panel import Array
from sparsesense.papers.hybrid.estimator.equations import blend, compute_terms
from sparsesense.papers.hybrid.estimator.neighbours import Gaps, Network, find_gaps
from sparsesense.papers.hybrid.phones import crowd
from sparsesense.papers.hybrid.phones.phenomenon import PhenomenonField
from sparsesense.papers.hybrid.settings import Scenario

# The scenario fields that the first stage of a run does not depend on.
LATER_STAGE_FIELDS = {
    "participatory_share",
    "missing_rate",
    "neighbours",
    "sensor_error",
    "exposure_error",
    "pairs",
    "alpha",
}


class SimulationRun(NamedTuple):
    field: PhenomenonField
    network: Network
    gaps: Gaps
    truth: Array  # (T, S) the field's value at each phone
    readings: Array  # (T, S) the values that the phones send (line 11); NaN if missing
    filled: Array  # (T, S) the readings and estimates that the sink receives (List_d, line 9)

    def compute_error_rates(self, estimates: Array | None = None) -> Array:
        """Return the (T − 1,) means of |Ê − V| / V over the missing readings of rounds 1, 2, …

        `estimates` is (G,) the values to score, by default those in `filled`.
        """
        rounds, nodes, _, _ = self.gaps
        if estimates is None:
            estimates = self.filled[rounds, nodes]
        truth = self.truth[rounds, nodes]
        relative_errors = np.abs(estimates - truth) / truth
        return np.bincount(rounds, relative_errors)[1:] / np.bincount(rounds)[1:]


class Simulator:
    """The simulation runs of one seed, which share their field, movement, noise and missing areas.

    Each stage of a run is cached under the settings that it depends on.
    """

    def __init__(self, seed: int):
        self.seed = seed
        self.cache: dict[tuple, Any] = {}

    def run(self, scenario: Scenario, deployment: str) -> SimulationRun:
        """Simulate all rounds of `scenario` in a `deployment` from `crowd.DEPLOYMENTS`."""

        def sample_inputs() -> tuple[PhenomenonField, tuple[Array, Array], Array]:
            field_rng, movement_rng, noise_rng, _ = np.random.default_rng(self.seed).spawn(4)
            return (
                PhenomenonField.from_rng(scenario.phenomenon, scenario.field_size, field_rng),
                crowd.sample_movement(scenario, movement_rng),
                noise_rng.standard_normal((scenario.rounds + 1, scenario.phones)),
            )

        key = tuple(
            value for name, value in vars(scenario).items() if name not in LATER_STAGE_FIELDS
        )
        field, movement, noise = self._get_or_compute(key, sample_inputs)

        def deploy_network() -> tuple[Network, Array, Array]:
            network = crowd.deploy_phones(scenario, deployment, *movement)
            minutes = scenario.interval_minutes * np.arange(scenario.rounds + 1.0)
            outage_rng = np.random.default_rng(self.seed).spawn(4)[3]
            outage_distances = crowd.sample_outage_distances(scenario, network, outage_rng)
            return network, field.compute_values(network.coordinates, minutes), outage_distances

        key += (deployment, scenario.participatory_share)
        network, truth, outage_distances = self._get_or_compute(key, deploy_network)

        def select_gaps() -> Gaps:
            observed = crowd.build_observed_mask(outage_distances, scenario.missing_count)
            return find_gaps(observed, network, scenario.neighbours)

        key += (scenario.missing_rate, scenario.neighbours)
        gaps = self._get_or_compute(key, select_gaps)

        def measure_field() -> tuple[Array, Array, Array]:
            exposure_errors = np.where(network.participatory, 0, scenario.exposure_error)
            readings = truth * (1 + np.hypot(scenario.sensor_error, exposure_errors) * noise)
            readings[gaps.rounds, gaps.nodes] = np.nan
            return readings, *compute_terms(readings, gaps, scenario.pairs)

        key += (scenario.sensor_error, scenario.exposure_error, scenario.pairs)
        readings, change, spatial = self._get_or_compute(key, measure_field)

        filled = blend(readings, gaps, readings[0], change, spatial, scenario.alpha)
        return SimulationRun(field, network, gaps, truth, readings, filled)

    def _get_or_compute[T](self, key: tuple, compute: Callable[[], T]) -> T:
        if key not in self.cache:
            self.cache[key] = compute()
        return self.cache[key]
