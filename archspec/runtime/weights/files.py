"""Reading and writing files of weights, with what is known of their training. No code is run."""

import argparse
import json
import pickle
import re
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from archspec.diagnostics import ArchspecError
from archspec.runs import RunFolder, files, is_run
from archspec.runs.provenance import HEADER_KEY, Provenance
from archspec.runs.records import parse_json, parse_record
from archspec.runtime.weights import hub
from archspec.runtime.weights.configs import read_config
from archspec.runtime.weights.old_format import has_old_format, read_old_format
from archspec.runtime.weights.renaming import Stamp, stamp_on

_WRAPPERS = ("state_dict", "model_state_dict", "model_state", "model", "net", "weights")


@dataclass(frozen=True)
class Weights:
    source: str
    state: dict[str, Tensor]
    provenance: Provenance = field(default_factory=Provenance)
    stamp: Stamp | None = None  # of the built module whose state_dict this is
    run: Path | None = None  # the folder of the run that they are part of
    parts: tuple["Weights", ...] = ()  # the embedded specs' weights, if these were joined from them

    def without_tensors(self) -> "Weights":
        return replace(self, state={})

    def digest(self) -> str:
        """Return a checksum of the tensors. A path would not do: its file may move or change."""
        return f"{_checksum({key: t.cpu().contiguous() for key, t in self.state.items()}, {}):08x}"

    @property
    def classes(self) -> list[str] | None:
        return self.provenance.classes

    @property
    def preprocessing(self) -> dict[str, Any] | None:
        return self.provenance.preprocessing


def read_weights(source: str | Path) -> Weights:
    """Read a .safetensors or .pt file, a run, a downloaded repository, or `hf:owner/name`."""
    name, path = str(source), Path(source).expanduser()
    if name.startswith("hf:"):
        return _read_repository(name, hub.download(name.removeprefix("hf:")))
    if is_run(path):
        path = RunFolder.open(path).weights_file()
    if path.is_dir() and (repository := hub.find_in(path)):
        return _read_repository(name, repository)
    if not path.is_file():
        raise ArchspecError(
            f"there are no weights at {path}",
            help="give a .safetensors or .pt file, a run's folder, or hf:OWNER/NAME",
        )
    has_config = path.name in hub.WEIGHT_FILES and path.with_name(hub.CONFIG).is_file()
    if has_config and (repository := hub.find_in(path.parent)):
        return _read_repository(name, repository._replace(shards=[path]))

    weights = _read_file(name, path)
    real = path.resolve()
    if real.name not in (files.WEIGHTS, files.CHECKPOINT) or not is_run(real.parent):
        return weights
    if weights.provenance.spec is None:  # an old run has it only in the folder
        weights = replace(weights, provenance=RunFolder.open(real.parent).provenance())
    return replace(weights, run=real.parent)


def serialise(state: Mapping[str, Tensor], about: dict[str, Any], **metadata: str) -> bytes:
    """The content of a .safetensors file, with `about` and a checksum in its header."""
    # Copies, because the format refuses tensors that share memory, as a plugin's might.
    tensors = {
        key: tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for key, tensor in state.items()
    }
    header = json.dumps(about | {"checksum": _checksum(tensors, about)})
    return save(tensors, {HEADER_KEY: header, **metadata})


def imagenet_classes() -> list[str]:
    """Return ImageNet's class names, which 1,000 unnamed classes nearly always are."""
    from torchvision.models import ResNet18_Weights

    return list(ResNet18_Weights.DEFAULT.meta["categories"])


def read_torch_file(file: Path) -> Any:
    """Load tensors and plain data, and refuse any pickle that would run code."""
    try:
        if has_old_format(file):
            return read_old_format(file)
        _check_archive(file)
        # Training scripts often save their arguments. A Namespace only holds attributes.
        with torch.serialization.safe_globals([argparse.Namespace]):
            return torch.load(file, map_location="cpu", weights_only=True)
    except (PermissionError, FileNotFoundError, MemoryError):
        raise
    except Exception as error:  # a damaged pickle can fail in any way
        culprit = re.search(r"GLOBAL (\S+)", str(error))
        if isinstance(error, pickle.UnpicklingError) and culprit:
            raise ArchspecError(
                f"{file} holds the Python object {culprit[1]}, and loading it could run code",
                help="where you trust the file, load it yourself and save `model.state_dict()`",
            ) from None
        raise ArchspecError(f"{file} is damaged, or is not a file of PyTorch tensors") from None


def _check_archive(file: Path) -> None:
    """Verify the archive's checksums, which PyTorch usually writes but never reads."""
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            if any(entry.CRC for entry in archive.infolist()) and archive.testzip():
                raise zipfile.BadZipFile


def _read_repository(source: str, repository: hub.Repository) -> Weights:
    shards = [_read_file(source, file) for file in repository.shards]
    state = {key: tensor for shard in shards for key, tensor in shard.state.items()}
    provenance = shards[0].provenance
    if provenance == Provenance() and repository.config:
        provenance = read_config(repository.config, repository.preprocessor)
    return Weights(source, state, provenance)


def _read_file(source: str, file: Path) -> Weights:
    if file.suffix.lower() == ".safetensors":
        return _read_safetensors(source, file)
    content = read_torch_file(file)
    header = content.get(HEADER_KEY) if isinstance(content, Mapping) else None
    about = parse_json(header, file) if isinstance(header, str) else {}
    if isinstance(content, Mapping) and "position" in content and content.get("average"):
        content = content["average"]  # a run with `ema` validates and saves these
    while isinstance(content, Mapping):
        inner = [content[key] for key in _WRAPPERS if isinstance(content.get(key), Mapping)]
        if inner:
            content = inner[0]
        elif state := {str(k): v for k, v in content.items() if isinstance(v, Tensor)}:
            return Weights(source, state, parse_record(Provenance, about, file), stamp_on(content))
        else:
            break
    raise ArchspecError(f"{file} holds no state_dict", help="save `model.state_dict()`")


def _read_safetensors(source: str, file: Path) -> Weights:
    try:
        with safe_open(file, framework="pt") as opened:
            about = parse_json((opened.metadata() or {}).get(HEADER_KEY, "{}"), file)
            names = opened.keys()
            state = {name: opened.get_tensor(name) for name in names}
    except SafetensorError as error:
        raise ArchspecError(f"{file} is damaged, or is not a safetensors file: {error}") from None
    if "checksum" in about and about["checksum"] != _checksum(state, about):
        raise ArchspecError(
            f"{file} is damaged: its content does not match its checksum",
            help="if you changed it yourself, remove `checksum` from the JSON in its header",
        )
    return Weights(source, state, parse_record(Provenance, about, file))


def _checksum(state: Mapping[str, Tensor], about: dict[str, Any]) -> int:
    # An export's seal is filled in after this.
    covered = {key: value for key, value in about.items() if key not in ("checksum", "seal")}
    checksum = zlib.crc32(json.dumps(covered).encode())
    for key in sorted(state):
        checksum = zlib.crc32(state[key].flatten().view(torch.uint8).numpy().data, checksum)
    return checksum
