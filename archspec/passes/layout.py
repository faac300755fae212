"""Keep channels-last tensors, which training and scoring use for speed, from layers they break.

PyTorch 2.14 corrupts memory on a CPU with AVX-512 in the backward pass of a channels-last 1×1
convolution that has a stride and fewer input channels than a vector register holds. A plugin may
contain such a convolution, or call `view` on its input.
"""

from math import prod

from archspec.network import Layer, Network
from archspec.passes.rewrite import Rewrite

_VECTOR_WIDTH = 16  # floats in an AVX-512 register


def avoid_channels_last(network: Network) -> Rewrite:
    paths = {layer.path for layer in network.layers if layer.op.opaque or _is_at_risk(layer)}
    return Rewrite(network, contiguous=frozenset(paths))


def _is_at_risk(layer: Layer) -> bool:
    filters = layer.op.filters(layer.input)
    if filters is None:
        return False
    strided_pointwise = prod(filters.window.kernel) == 1 and prod(filters.window.stride) > 1
    return strided_pointwise and layer.input[0] // filters.groups < _VECTOR_WIDTH
