"""The device, the precision that suits it, and its memory."""

import ctypes
import os
import platform
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch

from archspec.diagnostics import ArchspecError, listing, plural, quote
from archspec.runtime.capacity import available_bytes
from archspec.runtime.rewriting import use_channels_last

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: str

    @classmethod
    def choose(cls, device: str = "auto", precision: str = "auto") -> "Hardware":
        chosen = _device(device)
        if precision not in (choices := ["auto", *_DTYPES]):
            raise ArchspecError(
                f"the precision is {listing(choices, 'or')}, not {quote(precision)}"
            )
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

    def in_use(self) -> AbstractContextManager[Any]:
        """Make it the current device, which NCCL goes by."""
        return torch.cuda.device(self.device) if self.is_gpu else nullcontext()

    def free_bytes(self) -> int:
        if self.is_gpu:
            return torch.cuda.mem_get_info(self.device)[0]
        return available_bytes() // _local_ranks()

    def workers(self) -> int:
        """Loading processes. On a CPU they would only take cores from the network."""
        return min(8, (os.cpu_count() or 1) // _local_ranks() - 1) if self.is_gpu else 0


def _local_ranks() -> int:
    return min(int(os.environ.get("LOCAL_WORLD_SIZE", 1)), os.cpu_count() or 1)


def _device(name: str) -> torch.device:
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not (match := re.fullmatch(r"auto|cuda(?::(\d{1,3}))?", name)):
        raise ArchspecError(f"the device is `auto`, `cpu`, `cuda` or `cuda:N`, not {quote(name)}")
    index, count = int(match[1] or os.environ.get("LOCAL_RANK", 0)), torch.cuda.device_count()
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
        trim_threshold, mmap_max = -1, -4
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(mmap_max, 0)
