"""`Panel`, the type that carries readings between data sets, methods and studies."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]

EARTH_RADIUS_KM = 6371.0


@dataclass(frozen=True, slots=True)
class Panel:
    """Readings of one quantity on a regular grid of T times and S stations."""

    values: Array  # (T, S), NaN for a gap
    times: NDArray[np.datetime64]  # (T,)
    stations: tuple[str, ...]
    coordinates: Array | None = None  # (S, 2) or (S, 3) Cartesian, in any one unit of length
    covariates: Array | None = None  # (T, S, C), such as weather; may have gaps
    covariate_names: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.values)

    @property
    def observed(self) -> Mask:
        return ~np.isnan(self.values)

    @property
    def step_seconds(self) -> float:
        """The mean length of the first 48 steps, since months differ in length."""
        times = self.times[:49]
        return float((times[-1] - times[0]) / np.timedelta64(1, "s")) / max(len(times) - 1, 1)

    def with_values(self, values: Array) -> Panel:
        """Return the same grid with other (T, S) `values`."""
        return replace(self, values=values)

    def hide(self, mask: Mask) -> Panel:
        """Return a copy with NaN wherever `mask`, broadcast to (T, S), is True."""
        return self.with_values(np.where(mask, np.nan, self.values))

    def rows(self, start: int | None, stop: int | None) -> Panel:
        """Return a view of the rows `start:stop`."""
        rows = slice(start, stop)
        covariates = None if self.covariates is None else self.covariates[rows]
        return replace(
            self, values=self.values[rows], times=self.times[rows], covariates=covariates
        )

    def append_rows(self, other: Panel) -> Panel:
        """Return these rows followed by those of `other`, which has the same stations."""
        covariates = None if self.covariates is None else np.r_[self.covariates, other.covariates]
        values, times = np.r_[self.values, other.values], np.r_[self.times, other.times]
        return replace(self, values=values, times=times, covariates=covariates)

    def columns(self, indices: Indices) -> Panel:
        """Return the stations at `indices`; the panel itself if that is all of them in order."""
        if np.array_equal(indices, np.arange(len(self.stations))):
            return self
        return replace(
            self,
            values=np.ascontiguousarray(self.values[:, indices]),
            stations=tuple(self.stations[index] for index in indices),
            coordinates=None if self.coordinates is None else self.coordinates[indices],
            covariates=None if self.covariates is None else self.covariates[:, indices],
        )

    def distances(self) -> Array:
        """Return the (S, S) distances. Without coordinates, all stations are one unit apart."""
        if self.coordinates is None:
            return 1.0 - np.eye(len(self.stations))
        return compute_distances(self.coordinates, self.coordinates)

    def save(self, path: str | Path) -> None:
        """Write a NumPy `.npz` archive with an array for each field that is set."""
        fields: dict[str, Any] = {name: getattr(self, name) for name in self.__slots__}
        np.savez(path, **{name: field for name, field in fields.items() if field is not None})

    @classmethod
    def load(cls, path: str | Path) -> Panel:
        with np.load(path) as archive:
            fields = dict(archive)
        for name in ("stations", "covariate_names"):
            fields[name] = tuple(fields[name].tolist())
        return cls(**fields)


def compute_distances(first: Array, second: Array) -> Array:
    """Return the (P, Q) Euclidean distances between (P, D) and (Q, D) points."""
    from scipy.spatial.distance import cdist  # a slow import, which most commands do not need

    return cdist(first, second)


def to_cartesian_km(latitude: Array, longitude: Array) -> Array:
    """Convert degrees to (S, 3) points, whose distances hold at the poles and the date line too."""
    lat, lon = np.radians(latitude), np.radians(longitude)
    directions = [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
    return EARTH_RADIUS_KM * np.column_stack(directions)
