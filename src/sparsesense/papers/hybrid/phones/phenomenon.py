"""The simulated quantity that the phones measure: a smooth, drifting field with hot spots."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from sparsesense.panel import Array
from sparsesense.papers.hybrid.settings import Phenomenon

WAVE_COUNT = 8
MAX_EXPONENT = 30  # exp(−30) is negligible, and arithmetic near underflow is slow


@dataclass(frozen=True)
class PhenomenonField:
    settings: Phenomenon
    size: float  # the side of the square field, in metres
    wave_vectors: Array  # (2, WAVE_COUNT)
    phases: Array  # (WAVE_COUNT,)
    hot_spot_centres: Array  # (H, 2) at minute 0
    velocity: Array  # (2,) in metres per minute

    @classmethod
    def from_rng(cls, settings: Phenomenon, size: float, rng: Generator) -> PhenomenonField:
        """Sample a random field."""
        angle = rng.uniform(0, 2 * np.pi)
        return cls(
            settings,
            size,
            # Random Fourier features of a Gaussian covariance with length scale `length_metres`.
            wave_vectors=rng.normal(0, 1 / settings.length_metres, (2, WAVE_COUNT)),
            phases=rng.uniform(0, 2 * np.pi, WAVE_COUNT),
            hot_spot_centres=rng.uniform(0, size, (settings.hot_spots, 2)),
            velocity=settings.drift_metres_per_minute * np.array([np.cos(angle), np.sin(angle)]),
        )

    def compute_values(self, coordinates: Array, minutes: Array) -> Array:
        """Return the (T, S) values at the (T, S, 2) `coordinates` and the (T,) `minutes`."""
        settings = self.settings
        # NumPy's cosine is much faster in single precision, at a relative error of about 1e-5.
        east, north = (
            (coordinates[..., axis] - minutes[:, None] * self.velocity[axis]).astype(np.float32)
            for axis in range(2)
        )
        waves = zip(*self.wave_vectors.tolist(), self.phases.tolist(), strict=True)
        wave_sum = sum(np.cos(kx * east + ky * north + phase) for kx, ky, phase in waves)
        values = settings.level * np.exp(settings.variation * (2 / WAVE_COUNT) ** 0.5 * wave_sum)
        for centre in self.hot_spot_centres.tolist():
            offsets = east - centre[0], north - centre[1]
            # The boundary is periodic: a hot spot that leaves the field enters on the other side.
            squared_distances = sum((x - self.size * np.rint(x / self.size)) ** 2 for x in offsets)
            exponent = squared_distances / (2 * settings.hot_spot_metres**2)
            values += settings.hot_spot_height * np.exp(-np.minimum(exponent, MAX_EXPONENT))
        return values.astype(float)
