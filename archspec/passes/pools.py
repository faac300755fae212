"""Put pools into forms that ONNX has: windows of one size that end within the padding."""

from archspec.network import Layer, Network
from archspec.ops import Op
from archspec.passes.rewrite import Rewrite, Substitute


def simplify_pools(network: Network) -> Rewrite:
    ops = {layer.path: op for layer in network.layers if (op := _simpler(layer))}
    return Rewrite.replacing(network, ops)


def _simpler(layer: Layer) -> Op | None:
    """Each substitute takes any input size, since the layer may be reused on another."""
    pooling = layer.op.pooling(layer.input)
    if pooling is None:
        return None
    if pooling.window is None:
        if all(size % count == 0 for size, count in zip(layer.input, layer.output, strict=True)):
            return None
        uneven = {"reduction": pooling.reduction, "sizes": layer.output[1:]}
        return Substitute(module="UnevenPool", arguments=uneven)
    if not pooling.overhangs:
        return None
    arguments = {
        "reduction": pooling.reduction,
        "kernel": pooling.window.kernel,
        "stride": pooling.window.stride,
        "padding": pooling.window.padding,
        "counts_padding": pooling.counts_padding,
    }
    return Substitute(module="OverhangingPool", arguments=arguments)
