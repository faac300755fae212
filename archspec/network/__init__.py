"""Expands a spec into the checked tree, where every node has a path, a span, shapes and costs."""

from archspec.network.check import Analysis, check, load, loads
from archspec.network.network import Network
from archspec.network.tree import (
    Block,
    Embedded,
    Input,
    Layer,
    Merge,
    Node,
    Repeat,
    Residual,
    Reuse,
    Sequence,
    Skipped,
    Use,
)

__all__ = [
    "Analysis",
    "Block",
    "Embedded",
    "Input",
    "Layer",
    "Merge",
    "Network",
    "Node",
    "Repeat",
    "Residual",
    "Reuse",
    "Sequence",
    "Skipped",
    "Use",
    "check",
    "load",
    "loads",
]
