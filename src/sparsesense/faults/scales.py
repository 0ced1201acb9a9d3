"""Robust estimates of each station's centre and scale."""

import numpy as np

from sparsesense.faults.reference import compute_column_quantiles
from sparsesense.panel import Array

SHORT_RECORD_STEPS = 400  # one fault segment can be most of a shorter record
MAX_INTERMITTENT_FRACTION = 0.6  # of readings that differ from the centre


def estimate_scales(values: Array) -> tuple[Array, Array, Array]:
    """Return the (S,) centre, scale, and minimum innovation scale as a fraction of the scale."""
    p10, p25, centre, p75, p90 = compute_column_quantiles(values, [0.1, 0.25, 0.5, 0.75, 0.9])
    # For a normal distribution, p90 − p10 is 2.56 standard deviations.
    scale = np.minimum((p90 - p10) / 2.56, np.where(p75 > p25, 2 * (p75 - p25), np.inf))

    # If many readings equal the centre, as for rain, the others set the scale. For an exponential
    # distribution, the 90th percentile is about 1.5 times the root mean square.
    deviations = np.where(values == centre, np.nan, np.abs(values - centre))
    reading_counts = np.maximum(np.count_nonzero(~np.isnan(values), axis=0), 1)
    varying_fraction = np.count_nonzero(deviations > 0, axis=0) / reading_counts
    intermittent_scale = np.sqrt(varying_fraction) * compute_column_quantiles(deviations, 0.9) / 1.5
    is_intermittent = varying_fraction < MAX_INTERMITTENT_FRACTION
    scale = np.where(is_intermittent, np.maximum(scale, intermittent_scale), scale)

    changes = np.abs(np.diff(values, axis=0, prepend=np.nan))
    resolution = compute_column_quantiles(np.where(changes > 0, changes, np.nan), 0.02)
    scale = np.maximum.reduce([scale, resolution, np.full_like(scale, np.median(scale) / 4)])
    scale += 1e-9 * np.abs(centre) + 1e-12

    network_scale, network_centre = np.median(scale), np.median(centre)
    is_homogeneous = (
        np.median(np.abs(np.log(scale / network_scale))) < 0.2
        and np.median(np.abs(centre - network_centre)) < network_scale / 2
    )
    if len(values) < SHORT_RECORD_STEPS and values.shape[1] > 9 and is_homogeneous:
        centre = centre.clip(network_centre - network_scale / 2, network_centre + network_scale / 2)
        centre = centre.clip(p10, p90)
        scale = np.minimum(scale, 1.2 * network_scale)
    return centre, scale, np.maximum(resolution / scale / 2, 0.002)
