"""Train depthwise convolutions in fp32 where a CPU has no fast kernel for them in bf16.

oneDNN has one only for 3×3 filters without stride or dilation. For the others it falls back on
a backward pass that is 2 to 30 times slower than that of fp32.
"""

from archspec.network import Layer, Network
from archspec.passes.rewrite import Rewrite

_FAST_KERNEL = 3


def widen_slow_depthwise(network: Network) -> Rewrite:
    paths = {layer.path for layer in network.layers if _is_slow(layer)}
    return Rewrite(network, in_fp32=frozenset(paths))


def _is_slow(layer: Layer) -> bool:
    filters = layer.op.filters(layer.input)
    if filters is None or not 1 < filters.groups == layer.input[0]:
        return False
    window = filters.window
    is_plain = max(window.stride) == 1 and max(window.extent) <= _FAST_KERNEL
    return not is_plain or min(layer.input[1:]) < _FAST_KERNEL
