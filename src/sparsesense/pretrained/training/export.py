"""Convert a checkpoint to the ONNX file that the package ships.

python -m sparsesense.pretrained.training.export CHECKPOINT OUTPUT
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import torch

from sparsesense.pretrained.tokens import NETWORK_INPUTS
from sparsesense.pretrained.training.network import Network
from sparsesense.pretrained.training.simulator import FAMILIES
from sparsesense.pretrained.training.train import simulate_examples

MIN_HALF_PRECISION_SIZE = 1000  # smaller tensors, which include constants, stay in float32


def export_network(checkpoint_path: Path, output_path: Path) -> None:
    checkpoint = torch.load(checkpoint_path, map_location="cpu")
    network = Network(checkpoint["feature_count"]).eval()
    network.load_state_dict(checkpoint["states"][0])
    examples = simulate_examples(FAMILIES[0], 1)
    inputs = tuple(getattr(examples, name).float() for name in NETWORK_INPUTS)
    stations, tokens, outputs = torch.export.dims("stations", "tokens", "outputs")
    axes = {1: stations, 2: tokens}
    shapes = [axes | {3: stations} if name == "relations" else axes for name in NETWORK_INPUTS]
    program = torch.onnx.export(
        network,
        (*inputs, torch.arange(2)),
        input_names=[*NETWORK_INPUTS, "output_indices"],
        output_names=["quantiles"],
        dynamic_shapes=[*shapes, {0: outputs}],
        opset_version=20,
    )
    model = program.model_proto
    _store_half_precision(model.graph)
    # The exporter records stack traces, which hold the paths of the source files.
    for item in (model.graph, *model.graph.node, *model.graph.input, *model.graph.output):
        del item.metadata_props[:]
    del model.graph.value_info[:]
    onnx.save(model, output_path)


def _store_half_precision(graph: onnx.GraphProto) -> None:
    """Halve the file's size. The runtime converts the weights back to float32 when it loads."""
    for tensor in graph.initializer:
        weights = onnx.numpy_helper.to_array(tensor)
        if weights.dtype == np.float32 and weights.size >= MIN_HALF_PRECISION_SIZE:
            name, stored_name = tensor.name, f"{tensor.name}.float16"
            tensor.CopyFrom(onnx.numpy_helper.from_array(weights.astype(np.float16), stored_name))
            cast = onnx.helper.make_node("Cast", [stored_name], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, cast)


if __name__ == "__main__":
    export_network(*map(Path, sys.argv[1:]))
