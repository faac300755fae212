"""Reading files from before PyTorch 1.6, such as torchvision's DenseNets.

PyTorch itself reads them only in a way that can run code. Here their pickles can make nothing but
plain data, and the tensors are cut from the file's bytes afterwards.
"""

import pickle
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any, NamedTuple

import torch
from torch import Tensor

_START = pickle.dumps(torch.serialization.MAGIC_NUMBER, protocol=2)
_COUNT_BYTES = 8  # before each storage, for its length
_DTYPES = {
    "DoubleStorage": torch.float64,
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ShortStorage": torch.int16,
    "CharStorage": torch.int8,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}


class _View(NamedTuple):
    """Where a tensor's values are."""

    storage: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(stream, encoding="utf-8")
        self.dtypes: dict[str, torch.dtype] = {}  # of each storage

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "argparse", "Namespace":
                return SimpleNamespace
            case "torch" | "torch.cuda", _ if name in _DTYPES:
                return name
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return lambda key, offset, shape, strides, *_: _View(key, shape, strides, offset)
            case ("torch._utils", "_rebuild_parameter") | ("torch.nn.parameter", "Parameter"):
                return lambda view, *_: view
        raise pickle.UnpicklingError(f"GLOBAL {module}.{name} is not allowed")

    def persistent_load(self, identifier: Any) -> Any:
        _, kind, key, _device, _count, part = identifier
        if part is not None:
            raise pickle.UnpicklingError("a storage is a part of another")
        self.dtypes[key] = _DTYPES[kind]
        return key


def has_old_format(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(len(_START)) == _START


def read_old_format(file: Path) -> Any:
    """What was saved, with the tensors of its dictionaries. A damaged file may raise anything."""
    with file.open("rb") as stream:
        for _header in ("magic number", "version", "platform"):
            _Unpickler(stream).load()
        saved = (unpickler := _Unpickler(stream)).load()
        keys = _Unpickler(stream).load()
        storages = {key: _read_storage(stream, unpickler.dtypes[key]) for key in keys}
    for table in _dictionaries(saved):
        for key, view in table.items():
            if isinstance(view, _View):
                table[key] = storages[view.storage].as_strided(*view[1:])
    return saved


def _read_storage(stream: IO[bytes], dtype: torch.dtype) -> Tensor:
    storage = torch.empty(int.from_bytes(stream.read(_COUNT_BYTES), "little"), dtype=dtype)
    if stream.readinto(storage.view(torch.uint8).numpy()) != storage.nbytes:  # type: ignore[attr-defined]
        raise EOFError
    return storage


def _dictionaries(saved: Any) -> Iterator[dict[Any, Any]]:
    """Each one once, though a pickle may nest them in a cycle."""
    waiting, seen = [saved], set()
    while waiting:
        if isinstance(value := waiting.pop(), dict) and id(value) not in seen:
            seen.add(id(value))
            waiting += value.values()
            yield value
