"""ONNX Runtime's static quantisation, and which layers it is likely to harm."""

from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from onnxruntime import quantization

from archspec.inference.onnx_file import start_session

Feed = dict[str, Any]  # one sample's arrays, by the names of the inputs

_WITH_WEIGHTS = ("Conv", "Gemm", "MatMul")
# These are quantised too, so that a tensor can stay in 8 bits from one convolution to the next.
_BETWEEN = ("Add", "Relu", "Clip", "Concat", "MaxPool", "AveragePool", "GlobalAveragePool")
_LEVELS = 255
_MOST_MEASURED = 16  # samples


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


def by_sensitivity(model: onnx.ModelProto, feeds: list[Feed]) -> list[str]:
    """The names of its layers, first those whose input or output loses most in 8 bits."""
    layers = layers_of(model)
    known = {value.name for value in (*model.graph.input, *model.graph.initializer)}
    names = list({name for node in layers for name in (node.input[0], node.output[0])} - known)
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = start_session(probe.SerializeToString())

    noise = dict.fromkeys(names, 0.0)
    for feed in feeds[:_MOST_MEASURED]:
        for name, values in zip(names, session.run(names, feed), strict=True):
            noise[name] += _rounding_noise(values[0])

    def harm(node: onnx.NodeProto) -> float:
        return max(noise.get(node.input[0], 0), noise.get(node.output[0], 0))

    return [node.name for node in sorted(layers, key=harm, reverse=True)]


def _rounding_noise(values: Any) -> float:
    """As a part of a channel's power, on average. All channels share a step, so weak ones drown."""
    step = (max(values.max(), 0) - min(values.min(), 0)) / _LEVELS
    power = np.square(values.reshape(len(values), -1) if values.ndim > 1 else values[None]).mean(1)
    power = power[power > 0]
    return float(np.minimum(step**2 / 12 / power, 1).mean()) if power.size else 0.0
