"""Refuses work that cannot fit in memory, before any of it is allocated."""

from math import prod
from pathlib import Path

import psutil
import torch

from archspec.diagnostics import fault
from archspec.network import Network, Node
from archspec.ops import show

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available_bytes() -> int:
    """The least of what the machine has free, and what a container or `ulimit` allows."""
    process = psutil.Process()
    limits = [psutil.virtual_memory().available]
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        limits.append(int(limit) - process.memory_info().rss)
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        limits.append(cap - process.memory_info().vms)
    return min(limits)


def require_room_for_weights(network: Network) -> None:
    if network.parameters and torch.get_default_device().type == "cpu":
        largest = max(network.layers, key=lambda layer: layer.parameters)
        label = f"the largest layer has {largest.parameters:,} parameters"
        _require(network.parameters, "the weights need", largest, label)


def require_room_for_one_sample(network: Network) -> None:
    largest = max(network.root.walk(), key=lambda node: prod(node.input) + prod(node.output))
    label = f"takes {show(largest.input)} and gives {show(largest.output)}"
    _require(prod(largest.input) + prod(largest.output), "one sample needs", largest, label)


def require_room_for_a_step(network: Network, batch_size: int) -> None:
    """A rough count: the weights, their gradients, and every layer's output."""
    largest = max(network.layers, key=lambda layer: layer.parameters + prod(layer.output))
    values = 2 * network.parameters + batch_size * network.root.count_outputs()
    _require(values, f"a batch of {batch_size} needs about", largest, "the largest layer")


def _require(values: int, what: str, culprit: Node, label: str) -> None:
    needed, room = values * torch.get_default_dtype().itemsize, available_bytes()
    if needed > room:
        raise fault(
            "limit",
            f"{what} {needed / 1e9:,.1f} GB, but {room / 1e9:,.1f} GB of memory is free",
            culprit.span,
            label=label,
            help="`archspec inspect` shows where it goes, without building anything",
        )
