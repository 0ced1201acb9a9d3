"""A quantity that accumulates during a step, such as rain or a count; often exactly zero."""

import numpy as np

from sparsesense.kinds.level import Positive
from sparsesense.panel import Array


class Amount(Positive):
    name = "amount"
    statistic = "sum"
    is_additive = True

    def decode(self, values: Array, scales: Array, readings: Array) -> tuple[Array, Array]:
        """Round small values to zero if `readings` has zeros, which a smooth model never gives."""
        positives = readings[readings > 0]
        zero_count = np.count_nonzero(readings == 0)
        if not zero_count:
            return values, scales
        if not len(positives):
            threshold = np.inf
        elif zero_count > len(positives):
            threshold = np.quantile(positives, 0.1)
        else:
            threshold = positives.min() / 2
        return np.where(values < threshold, 0.0, values), scales
