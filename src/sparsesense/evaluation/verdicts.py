"""The verdict on a claim from its comparisons, and the sentence that explains it."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from math import nan
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from sparsesense.evaluation.bootstrap import Estimate, Statistic, compute_simultaneous_intervals
from sparsesense.evaluation.scores import MissingResultError


class Verdict(StrEnum):
    REPRODUCED = "reproduced"
    NOT_REPRODUCED = "not reproduced"
    INCONCLUSIVE = "inconclusive"
    NOT_CHECKABLE = "not checkable"
    NOT_RUN = "not run"


class Outcome(StrEnum):
    """Where the interval of one comparison's effect lies."""

    AS_CLAIMED = "as claimed"  # above the required effect
    UNCLEAR = "unclear"  # it includes the required effect
    TOO_SMALL = "too small"  # below the required effect, but not below zero
    REVERSED = "reversed"  # below zero


class Comparison(NamedTuple):
    """One difference that a claim says is positive.

    `statement` is a clause with the fields `{size}`, such as `2.5%`, and `{direction}`.
    """

    subject: str  # what is compared; a row of the claim's summary table
    case: str  # the condition, such as `sparsity 0.5`
    effect: Statistic  # in per cent
    statement: str
    directions: tuple[str, str] = ("higher", "lower")  # for a positive and a negative effect
    claimed_effect: float = 0.0  # in per cent, if the claim itself states a minimum


class Finding(NamedTuple):
    verdict: Verdict
    reason: str  # one sentence
    measured: str = ""
    # Those of the deciding comparison, in per cent. NaN if the claim is not comparative.
    effect: float = nan
    ci_low: float = nan
    ci_high: float = nan
    comparisons: Sequence[Mapping[str, Any]] = ()  # rows with the keys `COMPARISON_COLUMNS`


COMPARISON_COLUMNS = ["subject", "case", "outcome", "effect", "ci_low", "ci_high"]
FINDING_COLUMNS = ["id", "reading", *Finding._fields]

# It takes an interpretation's `options`. A claim that is not comparative returns its finding.
type Evaluator = Callable[..., Sequence[Comparison] | Finding]


def evaluate_claims(
    evaluators: Mapping[str, Evaluator],
    interpretations: Mapping[str, Sequence[Mapping[str, Any]]],
    smallest_effect: float,
) -> pd.DataFrame:
    """Return a finding for each interpretation of each claim. Both are keyed by claim id."""
    rows = []
    for claim_id, claim_interpretations in interpretations.items():
        for interpretation in claim_interpretations:
            finding = evaluate_claim(
                evaluators[claim_id], interpretation["options"], smallest_effect
            )
            rows.append((claim_id, interpretation["label"], *finding))
    return pd.DataFrame(rows, columns=FINDING_COLUMNS)


def evaluate_claim(
    evaluator: Evaluator, options: Mapping[str, Any], smallest_effect: float
) -> Finding:
    """Call `evaluator` with `options`. The verdict is `not run` if a result is missing."""
    try:
        result = evaluator(**options)
        return result if isinstance(result, Finding) else judge_comparisons(result, smallest_effect)
    except MissingResultError as error:
        reason = f"The config leaves out {error}."
        return Finding(Verdict.NOT_RUN, reason, reason)


def judge_comparisons(comparisons: Sequence[Comparison], smallest_effect: float) -> Finding:
    """Decide whether every effect exceeds `smallest_effect`, which is in per cent.

    The deciding comparison has the lowest effect among those that determine the verdict.
    """
    if not comparisons:
        raise MissingResultError("every case that the claim concerns")
    required_effect = max(smallest_effect, *(entry.claimed_effect for entry in comparisons))
    estimates = estimate_effects([comparison.effect for comparison in comparisons])
    outcomes = [classify_effect(estimate, required_effect) for estimate in estimates]

    refuting_outcomes = {Outcome.TOO_SMALL, Outcome.REVERSED}
    if refuting_outcomes & set(outcomes):
        verdict, deciding_outcomes = Verdict.NOT_REPRODUCED, refuting_outcomes
    elif Outcome.UNCLEAR in outcomes:
        verdict, deciding_outcomes = Verdict.INCONCLUSIVE, {Outcome.UNCLEAR}
    else:
        verdict, deciding_outcomes = Verdict.REPRODUCED, {Outcome.AS_CLAIMED}
    candidates = [index for index, outcome in enumerate(outcomes) if outcome in deciding_outcomes]
    deciding_index = min(candidates, key=lambda index: estimates[index].value)

    reason = _format_reason(verdict, comparisons[deciding_index], len(comparisons), required_effect)
    counts = Counter(outcomes)
    totals = join_words(f"{counts[outcome]} {outcome}" for outcome in Outcome if counts[outcome])
    rows = [
        dict(zip(COMPARISON_COLUMNS, (entry.subject, entry.case, outcome, *estimate), strict=True))
        for entry, outcome, estimate in zip(comparisons, outcomes, estimates, strict=True)
    ]
    return Finding(verdict, reason, f"Comparisons: {totals}.", *estimates[deciding_index], rows)


def estimate_effects(effects: Sequence[Statistic]) -> list[Estimate]:
    """Return each effect with its individual lower bound and its simultaneous upper bound.

    A claim needs every lower bound to be high, so those need no multiplicity correction. One low
    upper bound refutes it, so those must hold for all `effects` at once.
    """
    simultaneous_intervals = compute_simultaneous_intervals(effects)
    return [
        effect.to_estimate()._replace(high=float(simultaneous.high))
        for effect, simultaneous in zip(effects, simultaneous_intervals, strict=True)
    ]


def classify_effect(estimate: Estimate, required_effect: float) -> Outcome:
    if estimate.low > required_effect:
        return Outcome.AS_CLAIMED
    if estimate.high < 0:
        return Outcome.REVERSED
    if estimate.high < required_effect:
        return Outcome.TOO_SMALL
    return Outcome.UNCLEAR


def write_findings(findings: pd.DataFrame, path: str | Path) -> None:
    Path(path).write_text(json.dumps(findings.to_dict("records"), indent=2), encoding="utf-8")


def read_findings(path: str | Path) -> pd.DataFrame:
    return pd.DataFrame(json.loads(Path(path).read_bytes()), columns=FINDING_COLUMNS)


def format_percent(value: float, sign: str = "-") -> str:
    """Format with one decimal below 10, and else none. `sign` is that of a format spec."""
    decimals = 1 if abs(value) < 9.95 else 0
    return f"{value:{sign}z.{decimals}f}%".replace("-", "−")


def join_words(words: Iterable[object], conjunction: str = "and") -> str:
    *leading, last = map(str, words)
    return f"{', '.join(leading)} {conjunction} {last}" if leading else last


def _format_reason(
    verdict: Verdict, deciding: Comparison, comparison_count: int, required_effect: float
) -> str:
    effect = deciding.effect.value
    positive_direction, negative_direction = deciding.directions
    sentence = deciding.statement.format(
        size=format_percent(abs(effect)),
        direction=positive_direction if effect >= 0 else negative_direction,
    )
    if verdict == Verdict.INCONCLUSIVE:
        sentence += f", but the true effect may be above or below the required {required_effect:g}%"
    elif verdict == Verdict.NOT_REPRODUCED and effect < 0:
        sentence += ", contrary to the claim"
    elif verdict == Verdict.NOT_REPRODUCED:
        sentence += f", short of the required {required_effect:g}%"
    elif comparison_count > 1:
        sentence = f"even in the closest case, {sentence}"
    return f"{sentence[0].upper()}{sentence[1:]}."
