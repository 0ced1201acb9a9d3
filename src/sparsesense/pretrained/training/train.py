"""Train the network on simulated networks, on a GPU if there is one, and resume from a checkpoint.

python -m sparsesense.pretrained.training.train CHECKPOINT [--rounds N] [--batch-size N] [--seed N]

Each round simulates new networks from its own seed, and passes over them `EPOCH_COUNT` times.
"""

import argparse
import random
import time
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from sparsesense.pretrained.patches import PATCH_STEPS
from sparsesense.pretrained.profiles import LEAD_COUNT
from sparsesense.pretrained.tokens import (
    HISTORY_STEPS,
    MIN_SCALE,
    PROBABILITIES,
    STATION_COUNT,
    TOKEN_COUNT,
    build_tokens,
)
from sparsesense.pretrained.training.muon import Muon
from sparsesense.pretrained.training.network import Network
from sparsesense.pretrained.training.simulator import FAMILIES, Family, simulate_networks

ROUND_COUNT = 58
BATCH_SIZE = 3  # networks
EPOCH_COUNT = 3
LEARNING_RATE = 2.5e-3
WARM_UP_STEPS = 200


class Examples(NamedTuple):
    """The `Tokens` that the network reads, and what its loss needs, by network and station."""

    features: Tensor
    shapes: Tensor
    offsets: Tensor
    log_dispersion: Tensor
    volatility: Tensor
    relations: Tensor
    targets: Tensor  # (reading − last) / scale
    scale: Tensor  # 0 for a token that is not scored


def simulate_examples(family: Family, network_count: int) -> Examples:
    networks = simulate_networks(family, network_count)
    tokens = build_tokens(
        torch,
        networks.values[..., :HISTORY_STEPS],
        networks.covariate,
        networks.days[..., :HISTORY_STEPS],
        networks.steps_per_day,
        TOKEN_COUNT,
    )
    future = networks.truth.unfold(-1, LEAD_COUNT, PATCH_STEPS)[..., -TOKEN_COUNT:, :]
    return Examples(
        tokens.features.half(),
        tokens.shapes.half(),
        tokens.offsets,
        tokens.log_dispersion.half(),
        tokens.volatility,
        tokens.relations.half(),
        (future - tokens.last[..., None]) / tokens.scale[..., None],
        tokens.scale * (tokens.scale > 1.01 * MIN_SCALE),
    )


def shuffle_stations(network_count: int) -> tuple[Tensor, Tensor]:
    """Split the networks into parts, down to single stations, and shuffle the parts.

    A batch then has more independent series. Returns the order of all stations, and a number that
    identifies the part of each.
    """
    part_counts = STATION_COUNT ** (1.1 * torch.rand(network_count, 1) - 0.25).clamp(min=0)
    parts = (torch.rand(network_count, STATION_COUNT) * part_counts.round()).long()
    part_ids = torch.randperm(parts.numel()).view_as(parts).gather(1, parts)
    sorted_ids, order = part_ids.flatten().sort()
    return order, sorted_ids


def compute_loss(
    network: Network, pool: Examples, indices: Tensor, part_ids: Tensor, probabilities: Tensor
) -> Tensor:
    """Return the mean logarithm of each station's quantile loss, at the stations `indices`.

    The logarithm makes a relative improvement count equally at predictable and noisy stations.
    """
    device = probabilities.device
    examples = Examples(*(field[indices].float() for field in pool))
    columns = indices[:, None, None, :, None] % STATION_COUNT
    relations = examples.relations.take_along_dim(columns, -2)
    station_bias = torch.where(part_ids[:, None] == part_ids[..., None], 0.0, -1e4)
    with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
        state = network.compute_state(
            examples.features,
            examples.shapes,
            examples.log_dispersion,
            relations,
            slice(None),
            station_bias,
        )
    quantiles = network.compute_quantiles(
        state.float(),
        examples.shapes,
        examples.offsets,
        examples.log_dispersion,
        examples.volatility,
    )
    errors = examples.targets[..., None, :] - quantiles
    losses = torch.maximum(probabilities * errors, (probabilities - 1) * errors)
    losses = (losses / (probabilities * (1 - probabilities)).sqrt()).mean(-2)
    lead_weights = 1 / (torch.arange(LEAD_COUNT, device=device) + 6)
    token_losses = (losses * lead_weights).sum(-1) / lead_weights.sum() * examples.scale
    token_counts = (examples.scale > 0).sum(-1)
    station_losses = token_losses.sum(-1) / token_counts.clamp(min=1)
    return ((station_losses + 0.003).log() * token_counts).sum() / token_counts.sum()


def create_optimizers(network: Network) -> list[torch.optim.Optimizer]:
    """Return Muon for the hidden matrices, and AdamW for the other parameters."""
    matrices, others = [], []
    for name, parameter in network.named_parameters():
        if parameter.ndim == 2 and not name.startswith("head"):
            matrices.append(parameter)
        else:
            others.append(parameter)
    return [
        Muon(matrices, weight_decay=0.05),
        torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0.01, fused=True),
    ]


def train_network(checkpoint_path: Path, round_count: int, batch_size: int, seed: int) -> None:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    families = [family for family in FAMILIES for _ in range(family.weight)]
    steps_per_round = EPOCH_COUNT * len(families)
    settings = {"round_count": round_count, "batch_size": batch_size, "seed": seed}
    torch.set_flush_denormal(True)  # subnormal numbers slow a CPU several times
    torch.manual_seed(seed)
    network = Network(simulate_examples(FAMILIES[0], 1).features.shape[-1]).to(device)
    optimizers = create_optimizers(network)
    first_round = 0
    if checkpoint_path.exists():
        checkpoint = torch.load(checkpoint_path, map_location=device)
        if checkpoint["settings"] != settings:
            raise SystemExit(
                f"{checkpoint_path} has {checkpoint['settings']}; delete it to restart"
            )
        for component, state in zip([network, *optimizers], checkpoint["states"], strict=True):
            component.load_state_dict(state)
        first_round = checkpoint["completed_rounds"]
    loss_function = torch.compile(compute_loss, dynamic=False)
    probabilities = torch.tensor(PROBABILITIES, device=device)[:, None]

    for round_index in range(first_round, round_count):
        start_time = time.monotonic()
        random.seed(f"{seed} {round_index}")
        torch.manual_seed(random.getrandbits(63))
        with device:
            batches = [simulate_examples(family, batch_size) for family in families]
            # One overflow in a simulation must not end the training.
            fields = (torch.cat(field).nan_to_num_(0, 0, 0) for field in zip(*batches, strict=True))
            pool = Examples(*(field.flatten(0, 1) for field in fields))
            del batches
            epochs = [shuffle_stations(batch_size * len(families)) for _ in range(EPOCH_COUNT)]
        order, parts = (
            torch.cat(field).view(-1, batch_size, STATION_COUNT)
            for field in zip(*epochs, strict=True)
        )
        losses = []
        first_step = round_index * steps_per_round
        for step, (indices, part_ids) in enumerate(zip(order, parts, strict=True), first_step):
            # The rate rises, stays constant, and falls linearly over the last 70% of the steps.
            remaining_fraction = 1 - step / (round_count * steps_per_round)
            factor = min((step + 1) / WARM_UP_STEPS, 1, remaining_fraction / 0.7)
            loss = loss_function(network, pool, indices, part_ids, probabilities)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
            for optimizer in optimizers:
                optimizer.param_groups[0]["lr"] = LEARNING_RATE * factor
                optimizer.step()
            network.zero_grad()
            losses.append(loss.detach())
        del pool
        mean_loss = torch.stack(losses).mean()
        if not mean_loss.isfinite():
            raise FloatingPointError(f"the loss of round {round_index + 1} is {mean_loss}")

        checkpoint = {
            "settings": settings,
            "feature_count": network.feature_count,
            "completed_rounds": round_index + 1,
            "states": [component.state_dict() for component in (network, *optimizers)],
        }
        temporary_path = checkpoint_path.with_suffix(".partial")
        torch.save(checkpoint, temporary_path)
        temporary_path.replace(checkpoint_path)
        seconds = time.monotonic() - start_time
        print(f"round {round_index + 1}: loss {mean_loss:.4f}, {seconds:.1f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--rounds", type=int, default=ROUND_COUNT)
    parser.add_argument("--batch-size", type=int, default=BATCH_SIZE)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    train_network(arguments.checkpoint, arguments.rounds, arguments.batch_size, arguments.seed)
