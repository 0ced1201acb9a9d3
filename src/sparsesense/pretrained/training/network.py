"""A transformer with causal attention over time, and attention across stations.

The encoder's blocks process every token. The decoder's blocks read the past only through one set of
keys and values from the encoder (Sun et al. 2024, "You only cache once"). A forecast therefore runs
them on its last token alone.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sparsesense.pretrained.profiles import LEAD_COUNT, PROFILE_COUNT
from sparsesense.pretrained.tokens import OFFSET_COUNT, PROBABILITIES, RELATION_COUNT

WIDTH = 128
ENCODER_HIDDEN_WIDTHS = (384, 384)
DECODER_HIDDEN_WIDTHS = (384, 384)
HEAD_WIDTH = 32
HEAD_COUNT = WIDTH // HEAD_WIDTH
# The outputs that vary slowly with the lead: coefficients of the shapes, of the offsets, of the
# volatility, of the dispersion and of the level; the logarithm of the distance below the minimum
# that a quantile may reach; and the logarithms of the distances between quantiles.
OUTPUT_SIZES = (PROFILE_COUNT, OFFSET_COUNT, 1, 1, 1, 1, len(PROBABILITIES) - 1)
KNOT_LEADS = (1, 2, 4, 7, 12, 18, 26, 40, 64, 96)  # those outputs are linear between these leads
POOLED_LEAD_COUNT = 4  # the embedding gets the first leads of a shape, and means of this many


class KeyValueProjection(nn.Module):
    """The keys and values of attention over time."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.RMSNorm(WIDTH)
        self.projection = nn.Linear(WIDTH, 2 * WIDTH, bias=False)

    def forward(self, state: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        key, value = self.projection(self.norm(state)).chunk(2, -1)
        return _rotate_pairs(_split_heads(key), positions), _split_heads(value)


class Block(nn.Module):
    def __init__(self, hidden_width: int) -> None:
        super().__init__()
        self.time_norm, self.station_norm, self.hidden_norm = (nn.RMSNorm(WIDTH) for _ in range(3))
        self.time_query = nn.Linear(WIDTH, WIDTH, bias=False)
        self.time_output = nn.Linear(WIDTH, WIDTH, bias=False)
        self.station_input = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.relation_weights = nn.Parameter(torch.randn(HEAD_COUNT, 1, 1, RELATION_COUNT) / 2)
        self.station_output = nn.Linear(WIDTH + HEAD_COUNT * RELATION_COUNT, WIDTH, bias=False)
        self.hidden_input = nn.Linear(WIDTH, hidden_width, bias=False)
        self.hidden_output = nn.Linear(hidden_width, WIDTH, bias=False)
        for layer in (self.time_output, self.station_output, self.hidden_output):
            nn.init.zeros_(layer.weight)

    def forward(
        self,
        state: Tensor,
        positions: Tensor,
        keys_values: tuple[Tensor, Tensor],
        relations: Tensor,
        station_bias: Tensor | None,
    ) -> Tensor:
        """Update the (networks, stations, tokens, WIDTH) `state` of the tokens at `positions`."""
        state = state + self._attend_over_time(self.time_norm(state), positions, *keys_values)
        state = state + self._attend_across_stations(
            self.station_norm(state), relations, station_bias
        )
        hidden = self.hidden_input(self.hidden_norm(state))
        return state + self.hidden_output(functional.gelu(hidden))

    def _attend_over_time(
        self, state: Tensor, positions: Tensor, key: Tensor, value: Tensor
    ) -> Tensor:
        query = _rotate_pairs(_split_heads(self.time_query(state)), positions)
        is_past = torch.arange(key.shape[-2], device=key.device) <= positions[:, None]
        attended = functional.scaled_dot_product_attention(query, key, value, is_past)
        return self.time_output(attended.transpose(1, 2).reshape(state.shape))

    def _attend_across_stations(
        self, state: Tensor, relations: Tensor, bias: Tensor | None
    ) -> Tensor:
        """`relations` bias the attention logits, and their attended means join the output."""
        heads = self.station_input(state).unflatten(-1, (3, HEAD_COUNT, HEAD_WIDTH))
        query, key, value = heads.permute(3, 0, 2, 4, 1, 5)
        relations = relations.transpose(1, 2)[:, :, None]
        logits = query @ key.transpose(-1, -2) / HEAD_WIDTH**0.5
        logits = logits + 2 * (relations * self.relation_weights).sum(-1)
        if bias is not None:
            logits = logits + bias[:, None, None]
        weights = logits.softmax(-1)
        attended = weights.to(value.dtype) @ value
        attended_relations = (weights[..., None] * relations).sum(-2).to(value.dtype)
        parts = [part.permute(0, 3, 1, 2, 4).flatten(-2) for part in (attended, attended_relations)]
        return self.station_output(torch.cat(parts, -1))


class Network(nn.Module):
    def __init__(self, feature_count: int) -> None:
        super().__init__()
        self.feature_count = feature_count
        pooled_count = POOLED_LEAD_COUNT + LEAD_COUNT // POOLED_LEAD_COUNT
        input_count = feature_count + PROFILE_COUNT * (pooled_count + 1) + pooled_count
        self.padding = -input_count % 8  # a GPU's fast kernels need a multiple of 8
        leads = np.arange(1, LEAD_COUNT + 1)
        basis = [np.interp(leads, KNOT_LEADS, unit) for unit in np.eye(len(KNOT_LEADS))]
        self.basis = nn.Buffer(torch.tensor(np.array(basis)).float(), persistent=False)
        identity = torch.eye(LEAD_COUNT)
        means = identity.unflatten(-1, (-1, POOLED_LEAD_COUNT)).mean(-1)
        self.pooling = nn.Buffer(
            torch.cat([identity[:, :POOLED_LEAD_COUNT], means], -1), persistent=False
        )
        self.embedding = nn.Sequential(
            nn.Linear(input_count + self.padding, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH)
        )
        self.encoder = nn.ModuleList(map(Block, ENCODER_HIDDEN_WIDTHS))
        self.decoder = nn.ModuleList(map(Block, DECODER_HIDDEN_WIDTHS))
        self.projections = nn.ModuleList(KeyValueProjection() for _ in range(len(self.encoder) + 1))
        self.norm = nn.RMSNorm(WIDTH)
        self.head = nn.Linear(WIDTH, LEAD_COUNT + sum(OUTPUT_SIZES) * len(KNOT_LEADS))
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(
        self,
        features: Tensor,
        shapes: Tensor,
        offsets: Tensor,
        log_dispersion: Tensor,
        volatility: Tensor,
        relations: Tensor,
        output_indices: Tensor,
    ) -> Tensor:
        """Return (…, PROBABILITIES, LEAD_COUNT) quantiles of (reading − last) / scale.

        The tokens at `output_indices` are forecast. The other arguments are fields of `Tokens`.
        """
        state = self.compute_state(features, shapes, log_dispersion, relations, output_indices)
        fields = shapes, offsets, log_dispersion, volatility
        return self.compute_quantiles(state, *(field[:, :, output_indices] for field in fields))

    def compute_state(
        self,
        features: Tensor,
        shapes: Tensor,
        log_dispersion: Tensor,
        relations: Tensor,
        output_indices: Tensor | slice,
        station_bias: Tensor | None = None,
    ) -> Tensor:
        """Return the final state of the tokens at `output_indices`.

        `station_bias` (networks, stations, stations) is added to the attention logits, so that
        training can separate a network into smaller ones.
        """
        amplitudes = shapes.abs().mean(-1) + 0.01
        inputs = [
            features,
            (shapes @ self.pooling / amplitudes[..., None]).clamp(-6, 6).flatten(-2) / 2,
            amplitudes.log() / 2,
            log_dispersion @ self.pooling / 2,
        ]
        state = self.embedding(functional.pad(torch.cat(inputs, -1), (0, self.padding))).float()
        positions = torch.arange(features.shape[2], device=features.device)
        for block, projection in zip(self.encoder, self.projections, strict=False):
            state = block(state, positions, projection(state, positions), relations, station_bias)
        shared_keys_values = self.projections[-1](state, positions)
        state, relations = state[:, :, output_indices], relations[:, :, output_indices]
        for block in self.decoder:
            state = block(
                state, positions[output_indices], shared_keys_values, relations, station_bias
            )
        return self.norm(state)

    def compute_quantiles(
        self,
        state: Tensor,
        shapes: Tensor,
        offsets: Tensor,
        log_dispersion: Tensor,
        volatility: Tensor,
    ) -> Tensor:
        outputs = self.head(state)
        shifts = outputs[..., :LEAD_COUNT]
        knots = outputs[..., LEAD_COUNT:].unflatten(-1, (-1, len(KNOT_LEADS)))
        curves = (knots @ self.basis).split(OUTPUT_SIZES, -2)
        shape_weights, offset_weights, volatility_weights, *spread_curves = curves
        dispersion_power, level_power, log_margin, log_gaps = spread_curves

        volatility = volatility[..., None, None]
        minimum = offsets[..., -1:, None]
        median = (shape_weights * shapes).sum(-2) + (offset_weights * offsets[..., None]).sum(-2)
        median = ((median + shifts / 2)[..., None, :] + volatility_weights * volatility) / 2
        # The spread can follow the past errors at this phase, and the height above the minimum.
        log_height = ((median.detach() - minimum).clamp(0, 30) + 0.05).log()
        log_gaps = log_gaps + (0.5 + dispersion_power / 2) * log_dispersion[..., None, :]
        log_gaps = log_gaps + level_power * log_height / 2
        gaps = log_gaps.clamp(-10, 6).exp() * volatility.sqrt() / 4
        middle = len(PROBABILITIES) // 2
        lower, upper = [median], [median]
        for index in range(middle):
            lower.insert(0, lower[0] - gaps[..., index, None, :])
            upper.append(upper[-1] + gaps[..., middle + index, None, :])
        # With a small margin, several quantiles can equal the minimum, as for rain.
        floor = minimum - (1 + 2 * log_margin).clamp(max=6).exp()
        return torch.maximum(torch.cat(lower + upper[1:], -2), floor)


def _split_heads(state: Tensor) -> Tensor:
    """Return (networks · stations, HEAD_COUNT, tokens, HEAD_WIDTH)."""
    return state.flatten(0, 1).unflatten(-1, (HEAD_COUNT, HEAD_WIDTH)).transpose(1, 2)


def _rotate_pairs(heads: Tensor, positions: Tensor) -> Tensor:
    """Apply the rotary position embedding to (…, tokens, HEAD_WIDTH) `heads`."""
    exponents = torch.arange(0, HEAD_WIDTH, 2, device=heads.device) / HEAD_WIDTH
    angles = positions[:, None] * 200**-exponents
    first, second = heads.chunk(2, -1)
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([first * cos - second * sin, first * sin + second * cos], -1).to(heads.dtype)
