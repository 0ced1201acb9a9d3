"""Greedy searches for the sites whose readings best predict the others, under a Gaussian prior."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparsesense.panel import Array, Mask


class GaussianPrior(NamedTuple):
    """One quantity at P sites. Its loss is Σ loss_weights · conditional standard deviation."""

    cov: Array  # (P, P)
    loss_weights: Array  # (P,)


def select_sites_to_close(priors: Sequence[GaussianPrior], count: int, allowed: Mask) -> list[int]:
    """Return `count` allowed sites, each of which adds the least loss given the earlier ones.

    Given all other sites, the closed sites C have the covariance (Q_CC)⁻¹, where Q = cov⁻¹.
    """
    precisions = [np.linalg.inv(prior.cov) for prior in priors]
    closed: list[int] = []
    for _ in range(count):
        losses = np.zeros(len(allowed))
        for precision, (_, weights) in zip(precisions, priors, strict=True):
            # Block inversion gives the variances after closing each further site.
            closed_cov = np.linalg.inv(precision[np.ix_(closed, closed)])
            slopes = closed_cov @ precision[closed]
            schur_complements = precision.diagonal() - (precision[closed] * slopes).sum(axis=0)
            variances = 1 / schur_complements.clip(1e-100)
            closed_variances = closed_cov.diagonal()[:, None] + slopes**2 * variances
            losses += weights * np.sqrt(variances)
            losses += weights[closed] @ np.sqrt(closed_variances)
        losses[closed] = np.inf
        closed.append(int(np.where(allowed, losses, np.inf).argmin()))
    return closed


def select_sites_to_add(priors: Sequence[GaussianPrior], count: int, allowed: Mask) -> list[int]:
    """Return `count` allowed sites, each of which lowers the loss most given the earlier ones."""
    covs = [prior.cov.copy() for prior in priors]
    added: list[int] = []
    for _ in range(count):
        losses = np.zeros(len(allowed))
        for cov, prior in zip(covs, priors, strict=True):
            variances = cov.diagonal().clip(1e-100)
            conditional_variances = variances[:, None] - cov**2 / variances
            losses += prior.loss_weights @ np.sqrt(conditional_variances.clip(0))
        losses[added] = np.inf
        added.append(int(np.where(allowed, losses, np.inf).argmin()))
        covs = [condition_covariance(cov, added[-1]) for cov in covs]
    return added


def condition_covariance(
    cov: Array, index: int, weight: float = 1.0, min_variance: float = 1e-100
) -> Array:
    """Return the covariance given the variable at `index`.

    A `weight` below 1 removes only that fraction, for a reading that is noisy or may not arrive.
    """
    return cov - np.outer(weight * cov[index], cov[index]) / max(cov[index, index], min_variance)
