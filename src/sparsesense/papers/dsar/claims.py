"""The comparisons behind the poster's claims. Each effect is one RMSE above another, in per cent.

The keyword parameters are the `options` of a claim's interpretations in
`config/claims_poster.yaml`. For D1–D3, `scores` is keyed by horizon, sparsity and method.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations, pairwise, product
from typing import Any

from sparsesense.evaluation.scores import Scores
from sparsesense.evaluation.verdicts import Comparison
from sparsesense.papers.dsar.comparisons import resolve_labels
from sparsesense.papers.dsar.labels import BASELINES

DISPLAY_NAMES = {
    "dsar_printed": "DSAR as printed",
    "ewiem": "EWIEM",
    "random": "Random",
    "static": "Static",
    "coverage": "Coverage",
    "spatial_coverage": "space-only Coverage",
} | {method: method.upper() for method in ("dsar", *BASELINES)}


def evaluate_baseline_claim(
    scores: Scores,
    horizon: int,
    method: str = "dsar",
    equal_terms: bool = False,
    also: Sequence[str] = (),
) -> list[Comparison]:
    """D1: `method` has a lower RMSE than every baseline, and than `also`, at every sparsity."""
    labels = resolve_labels(scores, [*BASELINES, *also], equal_terms)
    comparisons = []
    for rival, sparsity in product(labels, scores.list_distinct("sparsity")):
        rival_rmse = scores[horizon, sparsity, labels[rival]]
        effect = rival_rmse.compute_percent_change(scores[horizon, sparsity, method])
        comparisons.append(
            Comparison(
                _format_pair(rival, method),
                f"sparsity {sparsity:g}",
                effect,
                f"{_format_statement(rival, method)} {_format_sparsity(sparsity)}",
            )
        )
    return comparisons


def evaluate_sparsity_claim(scores: Scores, horizon: int) -> list[Comparison]:
    """D2: every method's RMSE increases from each sparsity to the next."""
    steps = pairwise(sorted(scores.list_distinct("sparsity")))
    return [
        Comparison(
            f"Rise in the error of {_format_method(method)}",
            f"sparsity {low:g} to {high:g}",
            scores[horizon, high, method].compute_percent_change(scores[horizon, low, method]),
            f"the error of {_format_method(method)} is {{size}} {{direction}} "
            f"{_format_sparsity(high)} than with {f'{low:.0%}' if low else 'none'} removed",
        )
        for method, (low, high) in product(("dsar", *BASELINES), steps)
    ]


def evaluate_ranking_claim(
    scores: Scores, published: Mapping[str, Any], horizon: int, equal_terms: bool = False
) -> list[Comparison]:
    """D3: the baselines rank as in `published`, the poster's Table I."""
    labels = resolve_labels(scores, BASELINES, equal_terms)
    comparisons = []
    for column, sparsity in enumerate(published["sparsities"]):
        if sparsity not in scores.list_distinct("sparsity"):
            continue
        published_rmse = {method: published["rmse"][method][column] for method in BASELINES}
        ranking = sorted(BASELINES, key=published_rmse.__getitem__)
        for better, worse in combinations(ranking, 2):
            worse_rmse = scores[horizon, sparsity, labels[worse]]
            comparisons.append(
                Comparison(
                    _format_pair(worse, better),
                    f"sparsity {sparsity:g}",
                    worse_rmse.compute_percent_change(scores[horizon, sparsity, labels[better]]),
                    f"{_format_statement(worse, better)} {_format_sparsity(sparsity)}",
                )
            )
    return comparisons


def evaluate_allocation_claim(
    scores: Scores,
    forecaster: str,
    rivals: Sequence[str],
    method: str = "ewiem",
    also: Sequence[str] = (),
) -> list[Comparison]:
    """D5: the strategy `method` has a lower RMSE than those in `rivals` and `also`, at every k.

    `scores` is keyed by forecaster, strategy and k.
    """
    return [
        Comparison(
            _format_pair(rival, method),
            f"k = {k}",
            scores[forecaster, rival, k].compute_percent_change(scores[forecaster, method, k]),
            f"{_format_statement(rival, method)} with {k} {'sensors' if k > 1 else 'sensor'}",
        )
        for rival, k in product([*rivals, *also], scores.list_distinct("k"))
    ]


def evaluate_topic_claim(
    ablation: Scores, horizon: int, method: str = "dsar", rivals: Sequence[str] = ("distance",)
) -> list[Comparison]:
    """D6: W from topics gives a lower RMSE than W from each source in `rivals`.

    `ablation` is keyed by horizon, sparsity and the label `<method> <weights>`.
    """
    comparisons = []
    for source, sparsity in product(rivals, ablation.list_distinct("sparsity")):
        source_rmse = ablation[horizon, sparsity, f"{method} {source}"]
        comparisons.append(
            Comparison(
                f"Weights from {source} against weights from topics",
                f"sparsity {sparsity:g}",
                source_rmse.compute_percent_change(ablation[horizon, sparsity, f"{method} topics"]),
                f"weights from {source} give an error {{size}} {{direction}} than weights from "
                f"topics {_format_sparsity(sparsity)}",
            )
        )
    return comparisons


def _format_method(method: str) -> str:
    return DISPLAY_NAMES.get(method, method)


def _format_pair(rival: str, method: str) -> str:
    return f"{_format_method(rival)} against {_format_method(method)}"


def _format_statement(rival: str, method: str) -> str:
    return (
        f"the error of {_format_method(rival)} is {{size}} {{direction}} than that of "
        f"{_format_method(method)}"
    )


def _format_sparsity(sparsity: float) -> str:
    return f"with {sparsity:.0%} of readings removed" if sparsity else "with no readings removed"
