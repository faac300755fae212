"""ONNX Runtime's static quantisation, and which nodes to leave out of it."""

from collections.abc import Collection
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx
from onnxruntime import quantization

Feed = dict[str, Any]  # one sample's arrays, by the names of the inputs

_WITH_WEIGHTS = ("Conv", "Gemm", "MatMul")
# These are quantised too, so that a tensor can stay in 8 bits from one convolution to the next.
_BETWEEN = ("Add", "Relu", "Clip", "Concat", "MaxPool", "AveragePool", "GlobalAveragePool")


class _Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: list[Feed]) -> None:
        self.feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self.feeds, None)


def quantize(source: Path, feeds: list[Feed], in_float: Collection[str]) -> onnx.ModelProto:
    """Weights get a scale for each channel. `in_float` names the nodes to leave as they are."""
    with TemporaryDirectory() as folder:
        quantization.quantize_static(
            source,
            out := Path(folder, "int8.onnx"),
            _Reader(feeds),
            op_types_to_quantize=[*_WITH_WEIGHTS, *_BETWEEN],
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            nodes_to_exclude=list(in_float),
            # A range is the mean of the samples' ranges, so that one outlier cannot stretch it.
            extra_options={"CalibMovingAverage": True},
        )
        return onnx.load(out)


def layers_of(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    return [node for node in model.graph.node if node.op_type in _WITH_WEIGHTS]


def endings(model: onnx.ModelProto) -> set[str]:
    """The nodes from each output back to its last layer. In 8 bits, it would have 256 values."""
    makers = {name: node for node in model.graph.node for name in node.output}
    found, pending = set(), [output.name for output in model.graph.output]
    while pending:
        node = makers.pop(pending.pop(), None)
        if node is not None:
            found.add(node.name)
            pending += [] if node.op_type in _WITH_WEIGHTS else node.input
    return found


def beginning(model: onnx.ModelProto, share: float) -> set[str]:
    """The nodes up to this share of its layers. Rounding does the most harm there."""
    layers, nodes = layers_of(model), [node.name for node in model.graph.node]
    count = ceil(share * len(layers))
    return set(nodes[: nodes.index(layers[count].name)] if count < len(layers) else nodes)
