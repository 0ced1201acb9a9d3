"""Error rates of the phone simulation, in per cent, by seed, deployment and participatory share."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from sparsesense.evaluation.bootstrap import Bootstrap, Statistic
from sparsesense.evaluation.scores import Scores
from sparsesense.papers.hybrid.phones.baselines import compute_baseline_estimates
from sparsesense.papers.hybrid.phones.crowd import DEPLOYMENTS
from sparsesense.papers.hybrid.phones.simulator import Simulator
from sparsesense.papers.hybrid.settings import Scenario, Study

RUN_KEYS = ["deployment", "participatory_share"]


def simulate_study(
    study: Study,
    scenario: Scenario,
    sweep_values: Sequence[float],
    participatory_shares: Sequence[float],
    seeds: range,
) -> pd.DataFrame:
    """Tabulate `error_rate` by seed, deployment, participatory share and `study.x_column`.

    If the study varies a setting, it takes each of `sweep_values`, and the error rate is the mean
    over rounds. A study by round ignores `sweep_values`.
    """
    by_round = study.varied_parameter == "round"
    sweep = [{}] if by_round else [{study.varied_parameter: value} for value in sweep_values]
    variants = [
        study.build_scenario(scenario, participatory_share, overrides)
        for participatory_share, overrides in product(participatory_shares, sweep)
    ]
    rates = np.array(
        [
            simulator.run(variant, deployment).compute_error_rates()
            for simulator in map(Simulator, seeds)
            for deployment, variant in product(DEPLOYMENTS, variants)
        ]
    )
    x_values = range(1, scenario.rounds + 1) if by_round else sweep_values
    index = pd.MultiIndex.from_product(
        [seeds, DEPLOYMENTS, participatory_shares, x_values],
        names=["seed", *RUN_KEYS, study.x_column],
    )
    rates = rates.ravel() if by_round else rates.mean(axis=1)
    return pd.DataFrame({"error_rate": 100 * rates}, index).reset_index()


def simulate_baselines(scenario: Scenario, seeds: range) -> pd.DataFrame:
    """Tabulate `error_rate` by seed, deployment and `estimate` (`hybrid` or a baseline's label)."""
    rows = []
    for seed, deployment in product(seeds, DEPLOYMENTS):
        run = Simulator(seed).run(scenario, deployment)
        baseline_estimates = compute_baseline_estimates(run, scenario.pairs)
        for name, estimates in ({"hybrid": None} | baseline_estimates).items():
            rows.append((seed, deployment, name, 100 * run.compute_error_rates(estimates).mean()))
    return pd.DataFrame(rows, columns=["seed", "deployment", "estimate", "error_rate"])


def compute_grouped_error_rate(
    runs: pd.DataFrame, columns: list[str], bootstrap: Bootstrap
) -> Scores:
    """Compute the mean `error_rate` by `columns`, resampling seeds."""

    def estimate_mean(rows: pd.DataFrame) -> tuple[Statistic, float]:
        seed_means = rows.groupby("seed")["error_rate"].mean()
        return bootstrap.estimate_mean(seed_means), len(seed_means)

    return Scores(runs, columns, "error_rate", estimate_mean)
