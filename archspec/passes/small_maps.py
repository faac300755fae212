"""Run a convolution as one matrix product where most of its kernel only ever sees padding.

The result holds for the network's own input size alone. The state_dict stays as it is.
"""

from math import prod

from archspec.network import Layer, Network
from archspec.ops import Op
from archspec.ops.window import Window
from archspec.passes.rewrite import Rewrite, Substitute


def multiply_small_maps(network: Network) -> Rewrite:
    ops: dict[str, Op] = {}
    for path, (layer, *again) in network.calls.items():
        filters = layer.op.filters(layer.input)
        if again or not (filters and filters.as_stored and filters.groups == 1):
            continue
        if _pays(layer, filters.window):
            arguments = {
                "input": layer.input,
                "output": layer.output,
                "kernel": filters.window.kernel,
                "stride": filters.window.stride,
                "padding": filters.window.padding,
                "dilation": filters.window.dilation,
                "bias": filters.bias,
            }
            ops[path] = Substitute(module="SmallMapConv", arguments=arguments)
    return Rewrite.replacing(network, ops)


def _pays(layer: Layer, window: Window) -> bool:
    """Whether it is 2-D, its matrix is at most twice its kernel, and it sees the map at all."""
    if len(window.kernel) != 2 or window.padding is None:
        return False
    if prod(layer.input[1:]) * prod(layer.output[1:]) > 2 * prod(window.kernel):
        return False
    return all(
        any(
            0 <= place * window.stride[axis] + tap * window.dilation[axis] - padding < size
            for place in range(layer.output[axis + 1])
            for tap in range(window.kernel[axis])
        )
        for axis, (size, padding) in enumerate(zip(layer.input[1:], window.padding, strict=True))
    )
