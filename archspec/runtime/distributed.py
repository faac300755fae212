"""The processes that train together under torchrun. Without it there is one, of rank zero."""

import os
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from archspec.diagnostics import ArchspecError


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    size: int = 1
    group: Any = None  # gloo, so that small messages never queue behind a GPU's work

    @property
    def is_zero(self) -> bool:
        return self.rank == 0

    def sum(self, values: Tensor) -> Tensor:
        """The sum over all processes of a tensor on the CPU."""
        if self.size > 1:
            dist.all_reduce(values, group=self.group)
        return values

    def broadcast_buffers(self, model: torch.nn.Module) -> None:
        """Weights stay in step, but each process gathers its own batch norm statistics."""
        if self.size > 1:
            for buffer in model.buffers():
                dist.broadcast(buffer, src=0)

    def from_rank_zero[Result](self, work: Callable[[], Result]) -> Result:
        """Rank zero does the work, and every process gets its result or its error."""
        if self.size == 1:
            return work()
        message = [_pickle_outcome(work) if self.is_zero else b""]
        dist.broadcast_object_list(message, src=0, group=self.group)
        result: Result = _unpickle_or_raise(message[0])
        return result

    def from_each[Result](self, work: Callable[[], Result]) -> list[Result]:
        """Every process does the work, and gets the results of all, or the first error."""
        if self.size == 1:
            return [work()]
        messages = [b""] * self.size
        dist.all_gather_object(messages, _pickle_outcome(work), group=self.group)
        return [_unpickle_or_raise(message) for message in messages]


ALONE = Ranks()


def _pickle_outcome(work: Callable[[], object]) -> bytes:
    try:
        return pickle.dumps(work())
    except (ArchspecError, OSError) as error:
        return pickle.dumps(error)


def _unpickle_or_raise(message: bytes) -> Any:
    if isinstance(result := pickle.loads(message), Exception):
        raise result
    return result


@contextmanager
def join_ranks() -> Iterator[Ranks]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 and not dist.is_initialized():
        yield ALONE
        return
    ours = not dist.is_initialized()
    if ours:  # a resumed run learns its device only from rank zero, so both kinds must work
        has_nccl = torch.cuda.is_available() and dist.is_nccl_available()
        dist.init_process_group("cpu:gloo,cuda:nccl" if has_nccl else "gloo")
    try:
        # The others may wait here for hours while one downloads a large data set.
        group = dist.new_group(backend="gloo", timeout=timedelta(hours=12))
        yield Ranks(dist.get_rank(), dist.get_world_size(), group)
    finally:
        if ours:
            dist.destroy_process_group()
