"""The weights of the ensemble's members at each lead, from their errors in the backtest."""

from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np

from sparsesense.forecasting.members import MEMBERS, NETWORK_INDEX
from sparsesense.panel import Array
from sparsesense.pretrained.profiles import LEAD_COUNT

# The naive members can be selected by name, but add nothing to a combination.
PRIOR_WEIGHTS = {"kalman": 0.15, "boosted": 0.25, "pretrained": 0.6}
PRIOR_STD = 0.25
LOSS_NOISE = 0.6  # the relative standard error of a loss on one independent outcome
LEAD_BIN_COUNT = 10  # a bin has the leads with one ⌊log₂ lead⌋
MIN_WEIGHT = 0.05


def fit_weights(
    errors_by_lead: Iterable[tuple[int, Array]], step_count: int, is_squared_loss: bool
) -> Array:
    """Return the (bins, MEMBERS) weights, as a posterior mean over a grid.

    `errors_by_lead` has (MEMBERS, N) errors. The likelihood of a grid point falls with its loss
    relative to the best one. It falls faster with more independent outcomes, so a short record
    keeps the prior.
    """
    prior_mean = np.array([PRIOR_WEIGHTS.get(name, 0) for name in MEMBERS])
    fifths = np.array(list(product(*(range(6 if weight else 1) for weight in prior_mean))))
    grid = fifths[fifths.sum(axis=1) == 5] / 5
    prior = np.exp(-((grid - prior_mean) ** 2).sum(axis=1) / (2 * PRIOR_STD**2))
    losses = np.zeros((LEAD_BIN_COUNT, len(grid)))
    for lead, errors in errors_by_lead:
        combined = grid @ errors
        cell_losses = combined**2 if is_squared_loss else np.abs(combined)
        losses[int(np.log2(lead))] += cell_losses.sum(axis=1)
    weights_by_bin: list[Array] = []
    for log2_lead, loss in enumerate(losses):
        if loss.any() or not weights_by_bin:  # an untested lead keeps the weights before it
            noise = LOSS_NOISE / np.sqrt(step_count / 2**log2_lead)
            posterior = prior * np.exp(-((loss + 1e-30) / (loss.min() + 1e-30) - 1) / noise)
            weights = np.round(posterior @ grid / posterior.sum(), 2)
            weights[weights < MIN_WEIGHT] = 0
        if 2**log2_lead > LEAD_COUNT:  # the backtest cannot score the network here
            weights[MEMBERS.index("boosted")] += weights[NETWORK_INDEX]
            weights[NETWORK_INDEX] = 0
        weights_by_bin.append(weights / weights.sum())
    return np.array(weights_by_bin)


def interpolate_weights(weights: Array, leads: Sequence[int]) -> Array:
    """Return the (leads, MEMBERS) weights, which are linear in log lead between the bins."""
    centres = np.log2(1.5 * 2.0 ** np.arange(len(weights)) - 0.5)
    return np.array([np.interp(np.log2(leads), centres, column) for column in weights.T]).T
