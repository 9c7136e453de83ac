"""Networks to ONNX and back. One half-precision file serves both inference and fine-tuning."""

import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxscript.optimizer
import torch
from onnx import helper, numpy_helper

_HALF = ".half"


def export(network: Any, path: Path) -> None:
    """A network takes a batch of square uint8 pictures, unless it has `examples` of its inputs.

    With `stride_px`, it takes planes of any size that is a multiple of that.
    """
    if hasattr(network, "examples"):
        examples = network.examples()
    else:
        shape = (2, network.size_px, network.size_px, getattr(network, "channels", 3))
        examples = {"pictures": torch.zeros(shape, dtype=torch.uint8)}
    free = (0, 2, 3) if hasattr(network, "stride_px") else (0,)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        # Unoptimised, the weights keep their names and batch norms. ONNX Runtime fuses them on loading.
        program = torch.onnx.export(
            network.eval(),
            tuple(examples.values()),
            input_names=list(examples),
            output_names=list(network.outputs),
            dynamic_shapes=[
                {axis: torch.export.Dim.DYNAMIC for axis in free if axis < x.ndim} for x in examples.values()
            ],
            opset_version=18,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    onnxscript.optimizer.inline(program.model)
    onnxscript.optimizer.fold_constants(program.model, input_size_limit=16)
    onnxscript.optimizer.remove_unused_nodes(program.model)
    model = program.model_proto
    graph = model.graph
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]  # stack traces, with the paths of this computer
    for weight in graph.initializer:
        if len(weight.dims) > 1 and weight.data_type == onnx.TensorProto.FLOAT:
            name = weight.name
            weight.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(weight).astype(np.float16), name + _HALF)
            )
            graph.node.insert(0, helper.make_node("Cast", [name + _HALF], [name], to=onnx.TensorProto.FLOAT))
    onnx.save(model, path)


def load_weights(network: torch.nn.Module, path: Path) -> None:
    """Fill `network` from an exported one, in every layer that they share."""
    stored = {w.name.removesuffix(_HALF): numpy_helper.to_array(w) for w in onnx.load(path).graph.initializer}
    for name, tensor in network.state_dict().items():
        if name in stored and stored[name].shape == tensor.shape:
            tensor.copy_(torch.tensor(stored[name]))
