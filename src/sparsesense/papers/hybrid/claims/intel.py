"""The comparisons behind claims H4 and H5, from episodes of gaps in real readings.

The keyword parameters are the `options` of a claim's interpretations in
`config/claims_hybrid.yaml`.
"""

from collections.abc import Sequence
from itertools import product

from sparsesense.evaluation.bootstrap import Statistic
from sparsesense.evaluation.scores import Scores
from sparsesense.evaluation.verdicts import Comparison

DISPLAY_NAMES = {
    "hybrid": "the estimator with α = 0.5",
    "hybrid_tuned": "the hybrid estimator",
    "last": "the last value",
    "average": "the neighbours' average",
    "physical": "the physical model",
    "temporal": "the temporal model",
    "spatial": "the spatial model",
    "ake": "AKE",
}


def evaluate_accuracy_claim(
    scores: Scores,
    baselines: Sequence[str],
    method: str,
    also: Sequence[str] = (),
    pooled: bool = False,
) -> list[Comparison]:
    """H4: `method` has a lower MAE than every method in `baselines` and `also`.

    `scores` is keyed by variable, missing rate and method. With `pooled`, the effects are averaged
    over the missing rates.
    """
    name = _format_method(method)
    comparisons = []
    rivals = dict.fromkeys([*baselines, *also])
    for rival, variable in product(rivals, scores.list_distinct("variable")):
        effects = {}
        for rate in scores.list_distinct("missing_rate"):
            effect = scores[variable, rate, rival].compute_percent_change(
                scores[variable, rate, method]
            )
            effects[f"{variable} with {rate:.0%} missing"] = effect
        if pooled:
            mean = Statistic.from_function(lambda values: values.mean(axis=0), [*effects.values()])
            effects = {variable: mean}
        rival_name = _format_method(rival)
        statement = f"the error of {rival_name} is {{size}} {{direction}} than that of {name}"
        comparisons += [
            Comparison(f"{rival_name} against {name}", case, effect, f"{statement} on {case}")
            for case, effect in effects.items()
        ]
    return comparisons


def evaluate_error_growth_claim(scores: Scores, beyond: str | None = None) -> list[Comparison]:
    """H5: the MAE of `temporal` grows from the first round of an episode to the last.

    `scores` is keyed by variable, round and method. If `beyond` names a method, the MAE must grow
    by a larger factor than that method's.
    """
    last_round = max(scores.list_distinct("round"))

    def compute_growth_factor(method: str, variable: str) -> Statistic:
        errors = [scores[variable, last_round, method], scores[variable, 1, method]]
        return Statistic.from_function(lambda mae: mae[0] / mae[1], errors)

    comparisons = []
    for variable in scores.list_distinct("variable"):
        if beyond:
            growth_factor = compute_growth_factor("temporal", variable)
            effect = growth_factor.compute_percent_change(compute_growth_factor(beyond, variable))
            statement = (
                f"the temporal model's error on {variable} grows by a factor {{size}} "
                f"{{direction}} than that of {_format_method(beyond)}"
            )
        else:
            last_mae = scores[variable, last_round, "temporal"]
            effect = last_mae.compute_percent_change(scores[variable, 1, "temporal"])
            statement = (
                f"the temporal model's error on {variable} is {{size}} {{direction}} in round "
                f"{last_round} than in round 1"
            )
        subject = f"Growth of the error on {variable}"
        comparisons.append(Comparison(subject, f"round 1 to {last_round}", effect, statement))
    return comparisons


def _format_method(method: str) -> str:
    return DISPLAY_NAMES.get(method, method)
