"""The device, the precision that suits it, and its memory."""

import ctypes
import math
import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import torch

from archspec.diagnostics import ArchspecError, listing, plural, quote
from archspec.runtime.capacity import available_bytes
from archspec.runtime.rewriting import use_channels_last

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_CONTAINER_QUOTA = Path("/sys/fs/cgroup/cpu.max")
_MAX_CORES = 32


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: str

    @classmethod
    def choose(cls, device: str = "auto", precision: str = "auto") -> "Hardware":
        chosen = _device(device)
        if precision not in (choices := ["auto", *_DTYPES]):
            message = f"the precision is {listing(choices, 'or')}, not {quote(precision)}"
            raise ArchspecError(message)
        return cls(chosen, _fastest_precision(chosen) if precision == "auto" else precision)

    @property
    def dtype(self) -> torch.dtype:
        return _DTYPES[self.precision]

    @property
    def is_gpu(self) -> bool:
        return self.device.type == "cuda"

    def autocast(self) -> torch.autocast:
        reduced = self.precision != "fp32"
        return torch.autocast(self.device.type, self.dtype if reduced else None, enabled=reduced)

    def place(self, model: torch.nn.Module) -> torch.nn.Module:
        """Move the model here, with its 2-D filters laid out as the fast kernels want them."""
        return use_channels_last(model.to(self.device))

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Make it the current device, and let cuDNN time its kernels on the run's own shapes."""
        if not self.is_gpu:
            yield
            return
        with (
            torch.cuda.device(self.device),
            _temporarily_set(torch.backends.cudnn, "benchmark", True),
        ):
            yield

    @contextmanager
    def without_tf32(self) -> Iterator[None]:
        """By default a GPU rounds the inputs of fp32 convolutions and RNNs to 10 bits."""
        cudnn: Any = torch.backends.cudnn
        with (
            _temporarily_set(cudnn.conv, "fp32_precision", "ieee"),
            _temporarily_set(cudnn.rnn, "fp32_precision", "ieee"),
            _temporarily_set(torch.backends.cuda.matmul, "fp32_precision", "ieee"),
        ):
            yield

    @property
    def name(self) -> str:
        return torch.cuda.get_device_name(self.device) if self.is_gpu else platform.machine()

    def total_bytes(self) -> int:
        if self.is_gpu:
            return torch.cuda.mem_get_info(self.device)[1]
        return psutil.virtual_memory().total

    def free_bytes(self) -> int:
        if not self.is_gpu:
            return available_bytes() // _local_ranks()
        cached = torch.cuda.memory_reserved(self.device) - torch.cuda.memory_allocated(self.device)
        return torch.cuda.mem_get_info(self.device)[0] + cached

    def workers(self) -> int:
        """Return how many processes should load data. On a CPU they would only slow the network."""
        return usable_cores() - 1 if self.is_gpu else 0


def usable_cores() -> int:
    """This process's share of the cores that a scheduler or a container leaves it, up to 32."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if _CONTAINER_QUOTA.exists() and (quota := _CONTAINER_QUOTA.read_text().split())[0].isdigit():
        cores = min(cores or 1, math.ceil(int(quota[0]) / int(quota[1])))
    return max(1, min(_MAX_CORES, (cores or 1) // _local_ranks()))


def _local_ranks() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1))


@contextmanager
def _temporarily_set(owner: object, name: str, value: object) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


def _device(name: str) -> torch.device:
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not (match := re.fullmatch(r"auto|cuda(?::(\d{1,3}))?", name)):
        raise ArchspecError(f"the device is `auto`, `cpu`, `cuda` or `cuda:N`, not {quote(name)}")
    index = int(match[1] or os.environ.get("LOCAL_RANK", 0))
    count = torch.cuda.device_count()
    if index >= count:
        raise ArchspecError(f"there is no cuda:{index}: PyTorch sees {plural(count, 'GPU')}")
    return torch.device("cuda", index)


def _fastest_precision(device: torch.device) -> str:
    if device.type == "cuda":
        return "bf16" if torch.cuda.get_device_capability(device) >= (8, 0) else "fp16"
    return "bf16" if torch.cpu._is_avx512_bf16_supported() else "fp32"  # emulated, it is slower


@contextmanager
def memory_advice(advice: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        # The CPU allocator raises a plain RuntimeError.
        exhausted = re.search("can't allocate memory|not enough memory|bad_alloc", str(error))
        if exhausted or isinstance(error, torch.OutOfMemoryError | MemoryError):
            raise OutOfMemory("there is not enough memory", help=advice) from None
        raise


class OutOfMemory(ArchspecError):
    pass


def keep_freed_memory() -> None:
    """Stop glibc from handing each large tensor back to the system, only to fault it in again.

    This holds for the whole process, so the commands call it and the Python API does not.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4  # M_TRIM_THRESHOLD and M_MMAP_MAX in <malloc.h>
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(mmap_max, 0)
