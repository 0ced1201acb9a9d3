"""The main studies' tests of the claims, applied to the errors on each replication network."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from sparsesense.config.replication import DISTANCE_LABEL, Replication
from sparsesense.evaluation.bootstrap import Bootstrap
from sparsesense.evaluation.scores import Scores, compute_rmse_scores
from sparsesense.evaluation.verdicts import Evaluator, Finding, evaluate_claim
from sparsesense.papers.dsar import claims as poster_claims
from sparsesense.papers.dsar.labels import ALLOCATION_KEYS, FORECASTING_KEYS, POSTER_PAIR
from sparsesense.papers.hybrid.claims import intel as hybrid_claims
from sparsesense.papers.hybrid.studies.intel import compute_grouped_mae
from sparsesense.report.studies.catalogue import Claim
from sparsesense.report.studies.claims_table import build_missing_data_finding

ERROR_COLUMNS = ["network", "task", "case", "method", "error", "ci_low", "ci_high"]


class NetworkStudy(NamedTuple):
    """One study on one network."""

    network: str  # its title
    dataset: str
    study: str  # as in `Claim.study`
    error_paths: Sequence[str]  # empty if the data set is unavailable
    ablation_path: str | None  # the errors for D6, if they are not among `error_paths`
    block_episodes: int


class ReplicationTables(NamedTuple):
    findings: pd.DataFrame  # by claim and network
    our_findings: pd.DataFrame  # likewise, with our method in the place of the paper's
    errors: pd.DataFrame  # with `ERROR_COLUMNS`


def evaluate_replication(
    studies: Iterable[NetworkStudy],
    claims: Sequence[Claim],
    settings: Replication,
    baselines: Sequence[str],
    bootstrap: Bootstrap,
    smallest_effect: float,
) -> ReplicationTables:
    """Judge each of `claims`, under its first interpretation, in each of `studies` that tests it.

    `baselines` are the rivals in claim H4.
    """
    findings: dict[str, list[tuple]] = {claim.id: [] for claim in claims}
    our_findings: dict[str, list[tuple]] = {claim.id: [] for claim in claims}
    errors: list[tuple] = []
    for study in studies:
        study_claims = [claim for claim in claims if claim.study == study.study]
        if not study.error_paths:
            for claim in study_claims:
                finding = build_missing_data_finding(study.dataset)
                findings[claim.id].append((claim.id, study.network, *finding))
            continue
        scores, evaluators = _score_study(study, baselines, bootstrap)
        errors += _list_errors(study, scores, settings)
        for claim in study_claims:
            options = claim.readings[0].options
            finding = evaluate_claim(evaluators[claim.id], options, smallest_effect)
            findings[claim.id].append((claim.id, study.network, *finding))
            if our_options := _substitute_our_method(claim.id, options, settings):
                finding = evaluate_claim(evaluators[claim.id], our_options, smallest_effect)
                row = (claim.id, study.network, our_options["method"], *finding)
                our_findings[claim.id].append(row)
    return ReplicationTables(
        _build_table(findings, ["claim", "network"]),
        _build_table(our_findings, ["claim", "network", "method"]),
        pd.DataFrame(errors, columns=ERROR_COLUMNS),
    )


def _score_study(
    study: NetworkStudy, baselines: Sequence[str], bootstrap: Bootstrap
) -> tuple[Scores, dict[str, Evaluator]]:
    """Return the study's main scores, and the evaluator of each of its claims."""
    errors = pd.concat(map(pd.read_parquet, study.error_paths))
    if study.study == "forecasting":
        scores = compute_rmse_scores(errors, FORECASTING_KEYS, bootstrap)
        if study.ablation_path:
            ablation_errors = pd.read_parquet(study.ablation_path)
        else:
            ablation_errors = errors.replace({"method": {"dsar": "dsar topics"}})
        ablation = compute_rmse_scores(ablation_errors, FORECASTING_KEYS, bootstrap)
        return scores, {
            "D1": partial(poster_claims.evaluate_baseline_claim, scores),
            "D2": partial(poster_claims.evaluate_sparsity_claim, scores),
            "D6": partial(poster_claims.evaluate_topic_claim, ablation),
        }
    if study.study == "allocation":
        scores = compute_rmse_scores(errors, ALLOCATION_KEYS, bootstrap)
        return scores, {"D5": partial(poster_claims.evaluate_allocation_claim, scores)}
    by_rate, by_round = (
        compute_grouped_mae(errors, ["variable", x, "method"], study.block_episodes, bootstrap)
        for x in ("missing_rate", "round")
    )
    return by_rate, {
        "H4": partial(hybrid_claims.evaluate_accuracy_claim, by_rate, baselines),
        "H5": partial(hybrid_claims.evaluate_error_growth_claim, by_round),
    }


def _substitute_our_method(
    claim_id: str, options: Mapping[str, Any], settings: Replication
) -> dict[str, Any] | None:
    """Return `options` with our method as the subject, and the paper's as another rival.

    Return None for a claim that does not say that a method is the best.
    """
    ours = settings.our_methods
    dsar, ewiem = POSTER_PAIR
    methods = {
        "D1": (ours.forecaster, dsar),
        "D5": (ours.strategy, ewiem),
        "H4": (ours.imputer, "hybrid_tuned"),
    }
    if claim_id not in methods:
        return None
    our_method, paper_method = methods[claim_id]
    rivals = [*options.get("also", ()), options.get("method", paper_method)]
    return {**options, "method": our_method, "also": rivals}


def _list_errors(study: NetworkStudy, scores: Scores, settings: Replication) -> Iterator[tuple]:
    """Yield the rows of `ERROR_COLUMNS` for the replication's methods and cases."""
    for key, score in scores.items():
        if study.study == "forecasting":
            horizon, sparsity, method = key
            is_listed = horizon in settings.horizons
            case = f"horizon {horizon}, sparsity {sparsity:g}"
            task = "forecasting (RMSE)"
        elif study.study == "allocation":
            forecaster, method, k = key
            is_listed = forecaster == POSTER_PAIR[0]
            case = f"k = {k}"
            task = "selecting stations (RMSE)"
        else:
            variable, rate, method = key
            is_listed = rate in settings.missing_rates
            case = f"{variable}, {rate:.0%} missing"
            task = "filling (MAE)"
        if is_listed and method in [*settings.list_methods(study.study), DISTANCE_LABEL]:
            yield study.network, task, case, method, *score.to_estimate()


def _build_table(rows_by_claim: Mapping[str, list[tuple]], key_columns: list[str]) -> pd.DataFrame:
    rows = [row for claim_rows in rows_by_claim.values() for row in claim_rows]
    return pd.DataFrame(rows, columns=[*key_columns, *Finding._fields])
