"""Eq. 1: the probability that at least one of N phones answers a query."""

import numpy as np
import pandas as pd

from sparsesense.panel import Array
from sparsesense.papers.hybrid.settings import Success, SuccessParameters


def compute_participatory_success(parameters: SuccessParameters, phone_counts: Array) -> Array:
    """Return 1 − (1 − P_accept · P_sensor · (P_match + (1 − P_match) · P_adapt))^N."""
    match = parameters.participatory_match
    adapted_match = match + (1 - match) * parameters.user_adapt
    single_success = parameters.accept_query * parameters.have_sensor * adapted_match
    return 1 - (1 - single_success) ** phone_counts


def compute_opportunistic_success(parameters: SuccessParameters, phone_counts: Array) -> Array:
    """Return 1 − (1 − P_sensor · P_match)^N."""
    return 1 - (1 - parameters.have_sensor * parameters.opportunistic_match) ** phone_counts


def compute_success_curves(settings: Success) -> pd.DataFrame:
    """Tabulate Figure 2: `success` by `approach`, `context_match` and `phones`."""
    parameters = settings.parameters
    phone_counts = np.arange(1.0, settings.most_phones + 1)
    participatory = compute_participatory_success(parameters, phone_counts)
    curves = {("participatory", parameters.participatory_match): participatory}
    matches = {parameters.opportunistic_match, *settings.opportunistic_matches}
    for match in sorted(matches, reverse=True):
        variant = parameters.model_copy(update={"opportunistic_match": match})
        curves["opportunistic", match] = compute_opportunistic_success(variant, phone_counts)
    rows = [
        (*key, phone_count, success)
        for key, curve in curves.items()
        for phone_count, success in enumerate(curve, 1)
    ]
    return pd.DataFrame(rows, columns=["approach", "context_match", "phones", "success"])
