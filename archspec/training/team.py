"""The processes that train together under torchrun. Without it, a team of one."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from archspec.diagnostics import ArchspecError

Result = TypeVar("Result")


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1
    group: Any = None  # gloo, so that small messages never queue behind a GPU's work

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def sum(self, values: Tensor) -> Tensor:
        """The sum over all processes of a tensor on the CPU."""
        if self.size > 1:
            dist.all_reduce(values, group=self.group)
        return values

    def copy_from_leader(self, model: torch.nn.Module) -> None:
        """Weights stay in step, but each process gathers its own batch norm statistics."""
        if self.size > 1:
            for buffer in model.buffers():
                dist.broadcast(buffer, src=0)

    def lead(self, work: Callable[[], Result]) -> Result:
        """The first process does the work, and every process gets its result or its error."""
        if self.size == 1:
            return work()
        outcome: list[Any] = [None]
        if self.leads:
            try:
                outcome = [work()]
            except (ArchspecError, OSError) as error:
                outcome = [error]
        dist.broadcast_object_list(outcome, src=0, group=self.group)
        result: Result = outcome[0]
        if isinstance(result, Exception):
            raise result
        return result


@contextmanager
def joined(device: torch.device) -> Iterator[Team]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 and not dist.is_initialized():
        yield Team()
        return
    ours = not dist.is_initialized()
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if ours:
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        # The others wait here while the leader downloads or checks a large data set.
        group = dist.new_group(backend="gloo", timeout=timedelta(hours=12))
        yield Team(dist.get_rank(), dist.get_world_size(), group)
    finally:
        if ours:
            dist.destroy_process_group()
