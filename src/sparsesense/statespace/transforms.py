"""A power transform that stabilises the variance of a quantity with a long upper tail."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sparsesense.panel import Array


@dataclass(frozen=True)
class PowerTransform:
    """g(x) = sign(x) ((1 + |x| / scale)^p − 1) / p"""

    power: float  # p: 1 only rescales x, 0.5 is like a square root and 0 like a logarithm
    scale: float

    @classmethod
    def fit(cls, values: Array, power: float) -> Self:
        """Set `scale` to a tenth of the mean magnitude of `values`."""
        magnitudes = np.abs(values[~np.isnan(values)])
        return cls(power, 0.1 * float(magnitudes.sum() / max(len(magnitudes), 1)) or 1.0)

    def transform(self, values: Array) -> Array:
        if self.power == 1:
            return values / self.scale
        magnitudes = np.abs(values) / self.scale
        if self.power == 0:
            return np.copysign(np.log1p(magnitudes), values)
        return np.copysign(((1 + magnitudes) ** self.power - 1) / self.power, values)

    def inverse_transform(self, transformed: Array) -> Array:
        if self.power == 1:
            return transformed * self.scale
        if self.power == 0:
            magnitudes = np.expm1(np.minimum(np.abs(transformed), 50))
        else:
            magnitudes = (1 + self.power * np.abs(transformed)) ** (1 / self.power) - 1
        return np.copysign(magnitudes, transformed) * self.scale

    def compute_inverse_slope(self, values: Array) -> Array:
        """Return dx/dg at the untransformed `values`."""
        return self.scale * (1 + np.abs(values) / self.scale) ** (1 - self.power)
