"""Adaptive pools in a form that ONNX has. Its own pools take only windows of one size."""

import copy

import torch
from torch import Tensor, nn

from archspec.network import Layer, Network
from archspec.ops.pooling import AdaptivePool


class _Windows(nn.Module):
    """Pools one axis at a time, window by window."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.sizes, self.is_max = layer.output[1:], layer.kind == "adaptive_max_pool"

    def forward(self, x: Tensor) -> Tensor:
        reduce = torch.amax if self.is_max else torch.mean
        for dim, count in enumerate(self.sizes, start=2):
            size = x.size(dim)
            edges = [(k * size // count, -(-(k + 1) * size // count)) for k in range(count)]
            x = torch.stack([reduce(x.narrow(dim, a, b - a), dim) for a, b in edges], dim)
        return x


def with_plain_windows(model: nn.Module, network: Network) -> nn.Module:
    """`model` or, if any adaptive pool has uneven windows, a copy that computes the same."""
    uneven = [
        layer
        for layer in network.layers
        if isinstance(layer.op, AdaptivePool)
        and any(size % count for size, count in zip(layer.input, layer.output, strict=True))
    ]
    if uneven:
        shared = {id(tensor): tensor for tensor in model.parameters()}
        model = copy.deepcopy(model, shared)
    for layer in uneven:
        model.set_submodule(layer.path, _Windows(layer).eval())
    return model
