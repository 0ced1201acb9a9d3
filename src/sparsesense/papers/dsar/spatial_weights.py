"""Spatial weight matrices. W[s, j] is the weight of station j in the prediction for station s."""

from collections.abc import Iterator, Sequence

import numpy as np

from sparsesense.panel import Array, Indices, Panel
from sparsesense.papers.dsar.topics import TopicModel, compute_hellinger_distances


def compute_weights(distances: Array, sharpness: float) -> Array:
    """Convert (…, S, S) topic or physical distances to weights whose rows sum to 1.

    W[s, j] ∝ exp(−sharpness · d[s, j] / mean d)
    """
    mean = distances.mean(axis=(-2, -1), keepdims=True)
    relative = distances / np.where(mean > 0, mean, 1)
    weights = np.exp(-sharpness * (relative - relative.min(axis=-1, keepdims=True)))
    return weights / weights.sum(axis=-1, keepdims=True)


def compute_fixed_weights(source: str, panel: Panel, sharpness: float) -> Array:
    """Return the (S, S) weights for a `source` of `distance`, `uniform` or `identity`."""
    if source == "identity":
        return np.eye(len(panel.stations))
    return compute_weights(panel.distances(), sharpness if source == "distance" else 0.0)


class TopicDistances:
    """Online topic distances between the stations of each block.

    The mixtures θ of one window are noisy, so the Hellinger distances H are smoothed exponentially
    from one refresh to the next:

    dᵢ[s, j] ← memory · dᵢ[s, j] + (1 − memory) · H(θₛ(t), θⱼ(t − i + 1))

    Lag i compares the latest window of s with the window of j that ends at the reading which Wᵢ
    weights, so a station that leads s gains weight at longer lags. A pair's distance is not
    updated while either station is inactive (see `find_active_stations`).
    """

    def __init__(
        self,
        model: TopicModel,
        previous_rows: Array,
        order: int,
        memory: float,
        use_word_counts: bool = False,
    ):
        """`previous_rows` is (T ≥ 1, S) the filled rows before those of the first `update`."""
        self.model = model
        self.order = order
        self.memory = memory
        self.use_word_counts = use_word_counts
        self.buffer_length = len(model.vocabulary.slots) + order
        self.buffer = previous_rows[-self.buffer_length :]
        self.smoothing_states: dict[int, Array] = {}

    def update(
        self, filled: Array, refresh_rows: Indices, blocks: Sequence[Indices]
    ) -> Iterator[Array]:
        """Append the (T, S) `filled` rows, and return each block's (R, p, S, S) distances.

        The distances at each of the R `refresh_rows` depend only on earlier rows. `blocks` holds
        the station indices of each block.
        """
        values = np.concatenate([self.buffer, filled])
        end_rows = refresh_rows + len(self.buffer) - 1
        self.buffer = values[-self.buffer_length :].copy()
        if not len(refresh_rows):
            return (np.empty((0, self.order, len(block), len(block))) for block in blocks)
        lagged_end_rows = (end_rows[:, None] - np.arange(self.order)).ravel()
        mixtures = self.model.compute_mixtures(values, lagged_end_rows, self.use_word_counts)
        mixtures = mixtures.reshape(len(end_rows), self.order, *mixtures.shape[1:])
        return (
            self._smooth_distances(block_index, mixtures[:, :, block])
            for block_index, block in enumerate(blocks)
        )

    def _smooth_distances(self, block_index: int, mixtures: Array) -> Array:
        """Return a block's (R, p, S, S) smoothed distances from its (R, p, S, K) mixtures."""
        distances = compute_hellinger_distances(mixtures[:, :1], mixtures)
        # The moving average starts at zero. Dividing by that of a constant 1 removes the bias.
        weighted_sum, total_weight = self.smoothing_states.setdefault(
            block_index, np.zeros((2, *distances.shape[1:]))
        )
        default_distances = 1 - np.eye(distances.shape[-1])  # for pairs never active together
        for current in distances:
            step_size = np.where(np.isnan(current), 0, 1 - self.memory)
            weighted_sum += step_size * (np.nan_to_num(current) - weighted_sum)
            total_weight += step_size * (1 - total_weight)
            current[:] = default_distances
            np.divide(weighted_sum, total_weight, out=current, where=total_weight > 0)
        return distances
