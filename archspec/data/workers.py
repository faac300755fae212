"""Processes that load data. They start once, and never outlive the process that started them."""

import copy
import multiprocessing
import os
import pickle
import re
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait
from typing import Any, Self

import torch

from archspec.diagnostics import ArchspecError

_AHEAD = 2  # items that wait for each worker
_PATIENCE = 5  # seconds, for work that is under way when the workers are closed

_owners: Sequence[Any] = ()  # in a worker: its copies of the objects that it works for


class Workers:
    """Each worker gets one copy of the `owners`. With a count of 0, the caller does the work."""

    def __init__(self, count: int = 0, owners: Sequence[object] = ()) -> None:
        self.count = count
        self.owners = list(owners)
        self._pending: set[futures.Future[Any]] = set()
        self._pool = None
        if count:
            stopped, self._stop = multiprocessing.Pipe(duplex=False)
            self._pool = futures.ProcessPoolExecutor(
                count, _context(), _start, (self.owners, stopped)
            )

    def map[Owner, Item, Result](
        self, method: Callable[[Owner, Item], Result], owner: Owner, items: Iterable[Item]
    ) -> Iterator[Result]:
        """`method(owner, item)` for each item, in order."""
        if self._pool is None:
            yield from (method(owner, item) for item in items)
            return
        index = next(n for n, known in enumerate(self.owners) if known is owner)
        queue: deque[futures.Future[Result]] = deque()
        with _explaining_failure():
            for item in items:
                future = self._pool.submit(_work, method, index, item)
                queue.append(future)
                self._pending.add(future)
                future.add_done_callback(self._pending.discard)
                if len(queue) > _AHEAD * self.count:
                    yield queue.popleft().result()
            while queue:
                yield queue.popleft().result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool is not None:
            futures.wait(self._pending.copy(), timeout=_PATIENCE)
            self._stop.send_bytes(b"stop")  # a shutdown alone would wait for one that is stuck
            self._pool.shutdown()


def start_method() -> str:
    """How workers start: as the program has chosen, or else by a fork where that is safe.

    Python's own default would have each import PyTorch again, and be sent a copy of the data.
    """
    usual = "fork" if sys.platform == "linux" else "spawn"
    return multiprocessing.get_start_method(allow_none=True) or usual


def _context() -> Any:
    """When one worker dies, the pool terminates the rest and waits. They must not ignore that."""
    usual: Any = multiprocessing.get_context(start_method())

    def killed_when_terminated(**arguments: Any) -> Any:
        process = usual.Process(**arguments)
        process.terminate = process.kill
        return process

    context = copy.copy(usual)
    context.Process = killed_when_terminated
    return context


def _start(owners: Sequence[object], stopped: Connection) -> None:
    global _owners
    _owners = owners
    torch.set_num_threads(1)
    # Ctrl-C and a scheduler's SIGTERM reach every process, but the trainer needs its workers
    # until it has saved.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(stopped,), daemon=True).start()


def _exit_with_parent(stopped: Connection) -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    wait([stopped, parent.sentinel])
    os._exit(0)


def _work[Item, Result](method: Callable[[Any, Item], Result], index: int, item: Item) -> Result:
    return method(_owners[index], item)


@contextmanager
def _explaining_failure() -> Iterator[None]:
    try:
        yield
    except BrokenProcessPool:
        help = (
            "it may have run out of memory or of shared memory (`docker run --shm-size`), so try "
            "fewer --workers, or 0"
        )
        if start_method() != "fork":
            help += '. A script must start training under `if __name__ == "__main__":`'
        raise ArchspecError("a process that loads data ended without a word", help=help) from None
    except pickle.PicklingError as error:
        message = f"the data cannot be sent to the processes that load it: {error}"
        raise ArchspecError(message, help="use --workers 0") from None
    except RuntimeError as error:
        if not re.search(r"shared memory|</torch_", str(error)):
            raise
        raise ArchspecError(
            "shared memory is full, and the processes that load data pass their batches through it",
            help="give it more room, as with `docker run --shm-size 8g`, or use --workers 0",
        ) from None
