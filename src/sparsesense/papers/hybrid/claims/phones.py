"""The comparisons behind claims H6–H13, on the phone simulation. They are paired by seed.

The evaluators' parameters are the `options` of a claim's interpretations in
`config/claims_hybrid.yaml`. Every effect is a difference of error rates, in per cent of an error
rate. That includes a difference between two ranges, trends or gains.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise, product

import numpy as np
import pandas as pd

from sparsesense.evaluation.bootstrap import Bootstrap, Statistic
from sparsesense.evaluation.scores import Scores
from sparsesense.evaluation.verdicts import Comparison, Evaluator
from sparsesense.panel import Array
from sparsesense.papers.hybrid.phones.crowd import DEPLOYMENTS
from sparsesense.papers.hybrid.settings import STUDIES
from sparsesense.papers.hybrid.studies.phones import RUN_KEYS

LOWERS_OR_RAISES = ("lowers", "raises")


class PhoneClaims:
    """The evaluators of the claims. The parameter `study` of each is a key of `runs`.

    Args:
        runs: The table of `simulate_study` for each study.
        baseline_scores: Error rates from `simulate_baselines`, keyed by deployment and estimate.
        hybrid_share: The participatory share of the hybrid approach.
    """

    def __init__(
        self,
        runs: Mapping[str, pd.DataFrame],
        baseline_scores: Scores,
        hybrid_share: float,
        bootstrap: Bootstrap,
    ):
        self.baseline_scores = baseline_scores
        self.bootstrap = bootstrap
        self.approach_shares = {"opportunistic": 0.0, "hybrid": hybrid_share}
        # For each study, a row per seed and a column per (deployment, participatory share, x).
        self.error_rates = {
            study: rows.pivot(
                index="seed", columns=[*RUN_KEYS, STUDIES[study].x_column], values="error_rate"
            ).sort_index(axis=1)
            for study, rows in runs.items()
        }
        self.evaluators: dict[str, Evaluator] = {
            "H6": self.evaluate_approach_claim,
            "H7": self.evaluate_deployment_claim,
            "H9": self.evaluate_stability_claim,
            "H10": self.evaluate_missing_rate_claim,
            "H11": self.evaluate_phone_count_claim,
            "H12": self.evaluate_alpha_claim,
            "H13": self.evaluate_gain_claim,
        }

    def evaluate_approach_claim(
        self, study: str, simple_estimates: bool = False
    ) -> list[Comparison]:
        """H6: the hybrid has a lower error than opportunistic sensing.

        With `simple_estimates`, it must also beat each estimate of `baseline_scores`.
        """
        effects = {}
        for deployment in DEPLOYMENTS:
            gain = self._compute_gain(study, deployment).mean(axis=1)
            hybrid_error = self._get_rates(study, deployment, "hybrid").mean(axis=1)
            effects["opportunistic sensing", deployment] = self._estimate_effect(gain, hybrid_error)
        if simple_estimates:
            for (deployment, name), score in self.baseline_scores.items():
                if name != "hybrid":
                    hybrid_score = self.baseline_scores[deployment, "hybrid"]
                    effects[name, deployment] = score.compute_percent_change(hybrid_score)
        return [
            Comparison(
                f"{rival} against hybrid sensing",
                deployment,
                effect,
                f"the error of {rival} is {{size}} {{direction}} than that of hybrid sensing in "
                f"the {deployment} deployment",
            )
            for (rival, deployment), effect in effects.items()
        ]

    def evaluate_deployment_claim(self, study: str, approaches: Sequence[str]) -> list[Comparison]:
        """H7: for each of `approaches`, the uniform deployment has the lower error."""
        comparisons = []
        for approach in approaches:
            random = self._get_rates(study, "random", approach).mean(axis=1)
            uniform = self._get_rates(study, "uniform", approach).mean(axis=1)
            comparisons.append(
                Comparison(
                    f"Random against uniform deployment, {approach} sensing",
                    approach,
                    self._estimate_effect(random - uniform, uniform),
                    f"the error of {approach} sensing is {{size}} {{direction}} in the random "
                    "deployment than in the uniform one",
                )
            )
        return comparisons

    def evaluate_stability_claim(self, study: str, stepwise: bool) -> list[Comparison]:
        """H9: the error's mean and standard deviation over rounds fall with the share.

        With `stepwise`, they must fall between every two consecutive participatory shares.
        Otherwise their linear trends must be negative.
        """
        comparisons = []
        statistics = {"mean": pd.DataFrame.mean, "standard deviation": pd.DataFrame.std}
        for (name, aggregate), deployment in product(statistics.items(), DEPLOYMENTS):
            rates = self.error_rates[study][deployment]
            shares = rates.columns.unique(0)
            curves = pd.DataFrame({share: aggregate(rates[share], axis=1) for share in shares})
            if stepwise:
                decreases = {
                    (low, high): curves[low] - curves[high] for low, high in pairwise(shares)
                }
            else:
                decreases = {(shares[0], shares[-1]): -_compute_trend(curves)}
            comparisons += [
                Comparison(
                    f"Fall in the error's {name} over rounds",
                    f"{deployment}, {low:.0%} to {high:.0%} participatory",
                    self._estimate_effect(decrease, rates.mean(axis=1)),
                    f"going from {low:.0%} to {high:.0%} participatory phones {{direction}} the "
                    f"error's {name} by {{size}} of the mean error",
                    LOWERS_OR_RAISES,
                )
                for (low, high), decrease in decreases.items()
            ]
        return comparisons

    def evaluate_missing_rate_claim(self, study: str) -> list[Comparison]:
        """H10: the error rises with the missing rate, and faster without participants."""
        comparisons = []
        for deployment in DEPLOYMENTS:
            curves = {
                f"the error of {approach} sensing": self._get_rates(study, deployment, approach)
                for approach in self.approach_shares
            }
            curves["the hybrid's advantage"] = self._compute_gain(study, deployment)
            mean_error = self._get_rates(study, deployment, "hybrid").mean(axis=1)
            comparisons += [
                Comparison(
                    f"Rise in {name}",
                    deployment,
                    self._estimate_effect(_compute_trend(rates), mean_error),
                    f"going from the lowest to the highest missing rate {{direction}} {name} by "
                    "{size} of the hybrid's error",
                    ("raises", "lowers"),
                )
                for name, rates in curves.items()
            ]
        return comparisons

    def evaluate_phone_count_claim(self, study: str, least_fall: float) -> list[Comparison]:
        """H11: over the range of phone counts, the error falls by over `least_fall`.

        `least_fall` is a fraction of the error at the smallest phone count.
        """
        comparisons = []
        for approach, deployment in product(self.approach_shares, DEPLOYMENTS):
            rates = self._get_rates(study, deployment, approach)
            fewest, most = rates.columns[[0, -1]]
            comparisons.append(
                Comparison(
                    f"Fall in the error of {approach} sensing",
                    deployment,
                    self._estimate_effect(rates[fewest] - rates[most], rates[fewest]),
                    f"going from {fewest:g} to {most:g} phones {{direction}} the error of "
                    f"{approach} sensing by {{size}} in the {deployment} deployment",
                    LOWERS_OR_RAISES,
                    claimed_effect=100 * least_fall,
                )
            )
        return comparisons

    def evaluate_alpha_claim(self, study: str, relative: bool) -> list[Comparison]:
        """H12: the error's range over α is smaller in the uniform deployment.

        Both ranges are in per cent of the uniform deployment's mean error. With `relative`, each is
        in per cent of its own deployment's mean error.
        """

        def compute_effect(errors: Array) -> Array:
            random, uniform = np.split(errors, 2)
            random_scale = (random if relative else uniform).mean(axis=0)
            random_range = np.ptp(random, axis=0) / random_scale
            uniform_range = np.ptp(uniform, axis=0) / uniform.mean(axis=0)
            return 100 * (random_range - uniform_range)

        comparisons = []
        for approach in self.approach_shares:
            errors = [
                self.bootstrap.estimate_mean(rates)
                for deployment in ("random", "uniform")
                for _, rates in self._get_rates(study, deployment, approach).items()
            ]
            comparisons.append(
                Comparison(
                    f"Range over α, random against uniform deployment, {approach} sensing",
                    approach,
                    Statistic.from_function(compute_effect, errors),
                    f"the error of {approach} sensing varies {{direction}} with α in the random "
                    "deployment than in the uniform one, by {size} of the error",
                    ("more", "less"),
                )
            )
        return comparisons

    def evaluate_gain_claim(self, study: str) -> list[Comparison]:
        """H13: the hybrid's gain is larger in the uniform deployment."""
        uniform_gain = self._compute_gain(study, "uniform").mean(axis=1)
        random_gain = self._compute_gain(study, "random").mean(axis=1)
        hybrid_error = self._get_rates(study, "uniform", "hybrid").mean(axis=1)
        comparison = Comparison(
            "The hybrid's advantage, uniform against random deployment",
            "mean over missing rates",
            self._estimate_effect(uniform_gain - random_gain, hybrid_error),
            "participatory phones help {direction} in the uniform deployment than in the random "
            "one, by {size} of the error",
            ("more", "less"),
        )
        return [comparison]

    def _get_rates(self, study: str, deployment: str, approach: str) -> pd.DataFrame:
        """Return the error rates by seed and x."""
        return self.error_rates[study][deployment, self.approach_shares[approach]]

    def _compute_gain(self, study: str, deployment: str) -> pd.DataFrame:
        """Return the opportunistic minus the hybrid error rate, by seed and x."""
        opportunistic = self._get_rates(study, deployment, "opportunistic")
        return opportunistic - self._get_rates(study, deployment, "hybrid")

    def _estimate_effect(self, differences: pd.Series, errors: pd.Series) -> Statistic:
        """Estimate 100 · mean(differences) / mean(errors). Both have a value for each seed."""
        means = [self.bootstrap.estimate_mean(values) for values in (differences, errors)]
        return Statistic.from_function(lambda pair: 100 * pair[0] / pair[1], means)


def _compute_trend(curves: pd.DataFrame) -> pd.Series:
    """Return the increase of each row's least-squares line from the first column to the last."""
    x = curves.columns.to_numpy(float)
    return pd.Series(np.polyfit(x, curves.to_numpy().T, 1)[0] * np.ptp(x))
