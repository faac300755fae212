"""Two ops of your own: a class with a shape rule, and a function that keeps the shape.

archspec build examples/plugin/blur_net.yaml --plugin examples/plugin/blur.py
"""

from math import comb
from typing import Literal

import torch
from torch import nn

import archspec


def blurred_shape(shape, stride):
    if len(shape) != 3:
        raise ValueError("it needs a 2-D feature map")
    channels, height, width = shape
    return channels, (height - 1) // stride + 1, (width - 1) // stride + 1


@archspec.op(shape=blurred_shape)
class BlurPool(nn.Module):
    """Blurs each channel before it subsamples, so that a shifted input gives a similar output."""

    def __init__(self, in_channels: int, stride: int = 2, taps: Literal[3, 5, 7] = 3):
        super().__init__()
        row = torch.tensor([comb(taps - 1, k) / 2 ** (taps - 1) for k in range(taps)])
        self.register_buffer("kernel", row.outer(row).repeat(in_channels, 1, 1, 1), False)
        self.stride, self.padding, self.groups = stride, taps // 2, in_channels

    def forward(self, x):
        return nn.functional.conv2d(x, self.kernel, None, self.stride, self.padding, 1, self.groups)


@archspec.op
def squared_relu(x, scale: float = 1.0):
    """ReLU, squared."""
    return scale * x.relu().square()
