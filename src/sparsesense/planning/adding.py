"""Add stations where they most reduce the map's mean error over an area."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sparsesense.kinds import Kind
from sparsesense.mapping.covariance import Sites
from sparsesense.mapping.kriging import Kriging
from sparsesense.mapping.spatial_model import (
    TRAINING_CELLS,
    SpatialModel,
    encode_components,
    sample_rows,
)
from sparsesense.panel import Array, Mask, Panel, compute_distances
from sparsesense.planning.greedy import GaussianPrior, condition_covariance, select_sites_to_add


def find_covered_points(station_points: Array, points: Array) -> Mask:
    """Return which (P, 2) `points` are in the stations' convex hull.

    If the hull has at most 5% of them, return the 10% that are nearest to a station instead.
    """
    from scipy.spatial import Delaunay, QhullError  # a slow import, which only plans need

    try:
        is_in_hull = Delaunay(station_points).find_simplex(points) >= 0
    except QhullError:  # the stations are collinear
        is_in_hull = np.zeros(len(points), bool)
    distances = compute_distances(points, station_points).min(axis=1)
    return is_in_hull if is_in_hull.mean() > 0.05 else distances <= np.quantile(distances, 0.1)


def select_additions(
    models: Sequence[SpatialModel], sites: Sequence[Sites], is_open: Mask, count: int, allowed: Mask
) -> list[int]:
    """Return the indices of `count` allowed sites. The error is averaged over all sites.

    `models` and `sites` have an entry for each quantity, and the quantities have equal weights.
    """
    priors = []
    for model, model_sites in zip(models, sites, strict=True):
        cov = _compute_posterior_covariance(model, model_sites, is_open)
        priors.append(GaussianPrior(cov, np.full(len(cov), 1 / np.sqrt(cov.diagonal()).sum())))
    return select_sites_to_add(priors, count, allowed)


def estimate_mae_after_additions(
    model: SpatialModel, sites: Sites, is_open: Mask, added: Sequence[int]
) -> Array:
    """Return the (1 + len(added),) MAE over `sites`, at present and after each new station.

    Kriging gives the relative errors, and the MAE at held-out stations gives their scale.
    """
    station_cov = model.components[0].compute_station_covariances().sum(axis=0)
    leave_one_out_stds = np.linalg.inv(station_cov).diagonal() ** -0.5
    cov = _compute_posterior_covariance(model, sites, is_open)
    mean_stds = [np.sqrt(cov.diagonal()).mean()]
    for site in added:
        cov = condition_covariance(cov, site)
        mean_stds.append(np.sqrt(cov.diagonal().clip(0)).mean())
    return np.array(mean_stds) * model.expected_mae / leave_one_out_stds.mean()


def refit_covariance(model: SpatialModel, panel: Panel, kind: Kind) -> SpatialModel:
    """Return `model` with its first component refitted to `panel`, if that has readings."""
    values = encode_components(panel.columns(model.station_indices), kind, model.transform)[0]
    if np.isnan(values).all():
        return model
    kriging = Kriging.fit(values, sample_rows(values, TRAINING_CELLS), model.station_sites)
    return replace(model, components=[kriging])


def _compute_posterior_covariance(model: SpatialModel, sites: Sites, is_open: Mask) -> Array:
    """Return the (P, P) covariance of readings at `sites`, given those of the open stations."""
    kriging = model.components[0].select_stations(np.flatnonzero(is_open[model.station_indices]))
    cov = kriging.compute_cross_covariances(sites, sites).sum(axis=0)
    np.fill_diagonal(cov, kriging.compute_variances(sites).sum(axis=0))
    cross_cov = kriging.compute_cross_covariances(kriging.sites, sites).sum(axis=0)
    station_cov = kriging.compute_station_covariances().sum(axis=0)
    return cov - cross_cov.T @ np.linalg.solve(station_cov, cross_cov)
