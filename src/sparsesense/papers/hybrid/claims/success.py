"""Claims H1–H3, on the curves of eq. 1. These are exact, so their intervals have zero width."""

import pandas as pd

from sparsesense.evaluation.bootstrap import Statistic
from sparsesense.evaluation.scores import MissingResultError
from sparsesense.evaluation.verdicts import Comparison, Evaluator, Finding, Verdict
from sparsesense.papers.hybrid.settings import Success


def build_claim_evaluators(curves: pd.DataFrame, settings: Success) -> dict[str, Evaluator]:
    """Map each claim's id to its evaluator. `curves` is the table of `compute_success_curves`."""
    success = curves.pivot(index="phones", columns=["approach", "context_match"], values="success")
    max_phones = settings.most_phones
    participatory = success["participatory", settings.parameters.participatory_match]

    def evaluate_comparison_claim() -> list[Comparison]:
        opportunistic = success["opportunistic", settings.parameters.opportunistic_match]
        effects = 100 * (participatory / opportunistic - 1)
        return [
            Comparison(
                "Participatory against opportunistic success",
                f"N = {phone_count}",
                Statistic.from_constant(effect),
                "a participatory query is {size} {direction} likely to succeed than an "
                f"opportunistic one with {phone_count} phones",
                ("more", "less"),
            )
            for phone_count, effect in effects.items()
        ]

    def evaluate_plateau_claim() -> Finding:
        plateau = settings.plateau
        tail = participatory.tail(plateau.phones)
        return _build_exact_finding(
            ((tail - plateau.level).abs() < plateau.tolerance).all(),
            f"The paper's formula gives {tail.iloc[-1]:.0%} with {max_phones} phones, and "
            "approaches certainty with more.",
            f"{tail.iloc[0]:.1%} at N = {tail.index[0]} and {tail.iloc[-1]:.1%} at "
            f"N = {tail.index[-1]}.",
        )

    def evaluate_ceiling_claim() -> Finding:
        max_match = settings.parameters.participatory_match / 2
        opportunistic = success["opportunistic"]
        maxima = opportunistic.loc[:, opportunistic.columns <= max_match].max()
        if maxima.empty:
            raise MissingResultError(f"every opportunistic context match up to {max_match:g}")
        return _build_exact_finding(
            maxima.max() < settings.ceiling,
            f"With up to {max_phones} phones, at most {maxima.max():.0%} of such queries succeed.",
            f"At most {maxima.max():.1%}, for N ≤ {max_phones} and a context match of "
            f"{max_match:.1%} or less.",
        )

    return {
        "H1": evaluate_comparison_claim,
        "H2": evaluate_plateau_claim,
        "H3": evaluate_ceiling_claim,
    }


def _build_exact_finding(holds: bool, reason: str, measured: str) -> Finding:
    return Finding(Verdict.REPRODUCED if holds else Verdict.NOT_REPRODUCED, reason, measured)
