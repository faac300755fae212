"""Measured time: one forward pass of the built module, in evaluation and in fp32."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from statistics import median
from typing import Any

import torch
from torch import nn

from archspec.diagnostics import plural
from archspec.network import Network, Node
from archspec.report.inspection import Timings
from archspec.runtime.capacity import require_room_for_one_sample
from archspec.runtime.device import Hardware, memory_advice
from archspec.runtime.loading import instantiate
from archspec.runtime.verification import example_inputs

_WARM_UP_SECONDS = 0.1
_SECONDS = 0.4
_LEAST_PASSES = 5


class Timer:
    def __init__(self, device: str = "auto", batch_size: int = 1) -> None:
        self.hardware, self.batch_size = Hardware.choose(device, "fp32"), batch_size

    @property
    def method(self) -> str:
        hardware = self.hardware
        threads = plural(torch.get_num_threads(), "CPU thread")
        where = hardware.name if hardware.is_gpu else threads
        return f"the median of a forward pass at batch {self.batch_size:,} in fp32, on {where}"

    def latency(self, network: Network) -> float:
        """In milliseconds."""
        with self._running(network) as (_, forward):
            return median(self._passes(forward, _SECONDS, _LEAST_PASSES))

    def stages(self, network: Network, nodes: Iterable[Node]) -> Timings:
        """The time of each of these nodes, and of the whole, which is measured without hooks."""
        modules = {node: list(_modules_of(node)) for node in nodes}
        paths = {module.path for own in modules.values() for module in own}
        calls: dict[str, list[Node]] = defaultdict(list)  # a reused module runs several times
        for node in network.root.walk():
            if node.is_module and node.path in paths:
                calls[node.path].append(node)

        with self._running(network) as (model, forward):
            total = median(self._passes(forward, _SECONDS, _LEAST_PASSES))
            with self._watching(model, paths) as durations:
                self._passes(forward, _SECONDS, _LEAST_PASSES)
        medians = {
            node: median(durations[path][turn :: len(own)])
            for path, own in calls.items()
            for turn, node in enumerate(own)
        }
        times = {node: sum(medians[module] for module in own) for node, own in modules.items()}
        return Timings(times, total, self.method)

    @contextmanager
    def _running(self, network: Network) -> Iterator[tuple[nn.Module, Callable[[], Any]]]:
        require_room_for_one_sample(network)
        device = self.hardware.device
        with memory_advice("time a smaller batch or --input"), self.hardware.in_use():
            with torch.random.fork_rng([]):
                model = instantiate(network).to(device).eval()
            inputs = [tensor.to(device) for tensor in example_inputs(network, self.batch_size)]
            with torch.inference_mode():
                self._passes(forward := partial(model, *inputs), _WARM_UP_SECONDS, 2)
                yield model, forward

    @contextmanager
    def _watching(self, model: nn.Module, paths: set[str]) -> Iterator[dict[str, list[float]]]:
        durations: dict[str, list[float]] = defaultdict(list)
        starts: list[float] = []

        def before(*_: Any) -> None:
            starts.append(self._now())

        def after(path: str, *_: Any) -> None:
            durations[path].append(self._now() - starts.pop())

        with ExitStack() as hooks:
            for path in paths:
                module = model.get_submodule(path)
                hooks.enter_context(module.register_forward_pre_hook(before))
                hooks.enter_context(module.register_forward_hook(partial(after, path)))
            yield durations

    def _passes(self, forward: Callable[[], Any], seconds: float, least: int) -> list[float]:
        durations: list[float] = []
        end = self._now() + 1000 * seconds
        while (start := self._now()) < end or len(durations) < least:
            forward()
            durations.append(self._now() - start)
        return durations

    def _now(self) -> float:
        if self.hardware.is_gpu:
            torch.cuda.synchronize(self.hardware.device)
        return 1000 * time.perf_counter()


def _modules_of(node: Node) -> Iterator[Node]:
    """The node if it is a module, and else the outermost modules within it."""
    if node.is_module:
        yield node
    else:
        for child in node.children:
            yield from _modules_of(child)
