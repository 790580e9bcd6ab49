"""Makes the shipped lumen, wall and lettering models compute in 8 bits, which takes about half the time.

`python -m bladderwall.training.quantising lumen|wall|lettering TRAIN_SET MODEL.onnx` writes the model from the
weights in MODEL.npz, which it leaves as they are.
"""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, assert_never

import numpy as np
import onnx
import typer
from numpy.typing import NDArray
from onnx.helper import make_node
from onnx.numpy_helper import from_array, to_array

from bladderwall.models import Network
from bladderwall.training import lettering, lumen, wall
from bladderwall.training.examples import reference_examples
from bladderwall.training.loop import Batch
from bladderwall.training.networks import load_weights
from bladderwall.training.sweeps import all_sweeps

_BATCHES, _SIMULATED = 12, 40
_CENTILE = 99.999
"""Of a layer's values, those that its 256 levels span. The few beyond can be several times as large."""
_UNDECIDED = 4.0
"""Log odds."""
_GROUP = 4
"""The 8-bit convolutions take channels this many at a time."""


def quantise(source: Path, model: Path, batches: Sequence[NDArray[np.float32]]) -> None:
    """Write the network `source` as `model`, with the range of each layer taken from `batches`, all of one shape.

    Weights get 7 bits. A processor without VNNI adds each two products in 16 bits, which 8-bit weights can overflow.
    The last convolution stays as it is, since it places edges to a fraction of a pixel.
    """
    from onnxruntime import quantization  # only now, when `models` has turned its telemetry off

    network = onnx.load(source)
    _group_first_layer(network.graph)
    nodes = network.graph.node
    head = [node.op_type for node in nodes].index("DepthToSpace") - 1
    quantization.quantize_static(
        network,
        model,
        _Reader({network.graph.input[0].name: batch} for batch in batches),
        quant_format=quantization.QuantFormat.QOperator,
        per_channel=True,
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        nodes_to_exclude=[node.name for node in nodes[head:]],
        calibrate_method=quantization.CalibrationMethod.Percentile,
        extra_options={"CalibPercentile": _CENTILE, "CalibTensorRangeSymmetric": False},
    )
    _remove_offset(source, model, nodes[head].input[2], np.concatenate(batches))


def _remove_offset(source: Path, model: Path, bias_name: str, samples: NDArray[np.float32]) -> None:
    """Rounding lowers each map a little where it is undecided, which would shrink every outline."""
    exact, rounded = (Network(path).run(samples)[0].swapaxes(0, 1) for path in (source, model))
    offsets = [(ours - theirs)[np.abs(ours) < _UNDECIDED].mean() for ours, theirs in zip(exact, rounded, strict=True)]
    network = onnx.load(model)
    [bias] = (each for each in network.graph.initializer if each.name == bias_name)
    by_map = to_array(bias).reshape(len(offsets), -1) + np.array(offsets)[:, None]
    bias.CopyFrom(from_array(by_map.ravel(), bias_name))
    onnx.save(network, model)


class _Reader:
    """Inputs as onnxruntime asks for them."""

    def __init__(self, inputs: Iterator[dict[str, Any]]) -> None:
        self.get_next = lambda: next(inputs, None)


def _group_first_layer(graph: onnx.GraphProto) -> None:
    """The same first layer, taking four neighbouring pixels as four channels and giving two cells at once.

    On its one grey channel, it would take up to half of the whole network's time.
    """
    convolution, relu, *rest = graph.node
    stored = {each.name: each for each in graph.initializer}
    pixels, weights_name, bias_name = convolution.input
    weights, bias = to_array(stored[weights_name])[:, 0], to_array(stored[bias_name])
    # In a run of three groups, the two cells' kernels begin 3 and 5 pixels in.
    wide = np.concatenate([np.pad(weights, ((0, 0), (0, 0), (start, 2 * _GROUP - start))) for start in (3, 5)])
    stored[weights_name].CopyFrom(
        from_array(wide.reshape(len(wide), -1, 3, _GROUP).transpose(0, 3, 1, 2), weights_name)
    )
    stored[bias_name].CopyFrom(from_array(np.tile(bias, 2), bias_name))

    def regrouped(source: str, target: str, channels: int) -> list[onnx.NodeProto]:
        """These cost nothing, since 8-bit layers keep their channels last."""
        last, shape, split = (f"{target}_{step}" for step in ("last", "shape", "split"))
        graph.initializer.append(from_array(np.array([0, 0, -1, channels], np.int64), shape))
        return [
            make_node("Transpose", [source], [last], last, perm=(0, 2, 3, 1)),
            make_node("Reshape", [last, shape], [split], split),
            make_node("Transpose", [split], [target], target, perm=(0, 3, 1, 2)),
        ]

    first = [
        *regrouped(pixels, "groups", _GROUP),
        make_node("Conv", ["groups", weights_name, bias_name], ["sums"], "sums", strides=(2, 1), pads=(1, 1, 1, 1)),
        make_node("Relu", ["sums"], ["cells"], "cells"),
        *regrouped("cells", relu.output[0], len(bias)),
    ]
    del graph.node[:], graph.value_info[:]
    graph.node.extend([*first, *rest])


def main(role: Literal["lumen", "wall", "lettering"], train_set: Path, model: Path) -> None:
    """The ranges come from samples like those that the network learned from."""
    draw: Callable[[np.random.Generator], Batch]
    recipe: Any
    match role:
        case "lumen":
            learned = lumen.set_aside(list(reference_examples(train_set)))[0]
            recipe, draw = lumen, lumen.mixed_batches(learned, most_simulated=_SIMULATED)
        case "wall":
            recipe, draw = wall, wall.mixed_batches(list(reference_examples(train_set)), most_simulated=_SIMULATED)
        case "lettering":
            recipe, draw = lettering, lettering.LetteringBatches(all_sweeps(train_set)[0], _SIMULATED * 4)
        case _:
            assert_never(role)
    batches = [draw(np.random.default_rng(seed))[0] for seed in range(_BATCHES)]
    narrowest = min(batch.shape[-1] for batch in batches)
    network = recipe.new_network()
    load_weights(network, model)
    with TemporaryDirectory() as scratch:
        recipe.save(network, exact := Path(scratch, model.name))
        quantise(exact, model, [batch[..., :narrowest] for batch in batches])


if __name__ == "__main__":
    typer.run(main)
