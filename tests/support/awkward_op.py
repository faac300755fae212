"""A plugin with all that a rewrite could trip over. The `awkward` fixture registers it."""

import random

import torch
from torch import nn


class Awkward(nn.Module):
    """A convolution for the faulty kernel, a buffer that it reads, and Python's dice."""

    def __init__(self, in_channels):
        super().__init__()
        self.conv = nn.Conv2d(in_channels, in_channels, 1, stride=2)
        self.norm = nn.BatchNorm2d(in_channels)
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x):
        y = x.reshape(len(x), x.size(1), 1, -1).repeat(1, 1, 2, 2)
        y = self.norm(self.conv(y)).reshape(x.shape)
        if self.training:
            self.calls += 1
            y = y * (1 + random.random())
        return y / (1 + self.calls)
