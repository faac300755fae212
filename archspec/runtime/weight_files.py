"""Finding and reading weights, with what is known of how they were trained. No code is run."""

import argparse
import pickle
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from archspec.analysis.run_folder import RunFolder, is_run, parse_json
from archspec.diagnostics import ArchspecError

METADATA_KEY = "archspec"  # in a safetensors header: JSON with `classes` and `preprocessing`

_HUB_WEIGHTS, _HUB_CONFIG = "model.safetensors", "config.json"
_WRAPPERS = ("state_dict", "model_state_dict", "model_state", "model", "net", "weights")


@dataclass(frozen=True)
class Weights:
    source: str
    state: dict[str, Tensor]
    classes: list[str] | None = None
    preprocessing: dict[str, Any] | None = None  # fields of `archspec.data.Preprocessing`


def read_weights(source: str | Path) -> Weights:
    """Read a .safetensors or .pt file, a run, a downloaded repository, or `hf:owner/name`."""
    name = str(source)
    file = _download(name.removeprefix("hf:")) if name.startswith("hf:") else _locate(Path(source))
    state, about = (
        _read_safetensors(file) if file.suffix == ".safetensors" else (_read_pt(file), {})
    )
    if not about and file.name == _HUB_WEIGHTS and file.with_name(_HUB_CONFIG).is_file():
        return _with_timm_config(name, state, file.with_name(_HUB_CONFIG))
    return Weights(name, state, about.get("classes"), about.get("preprocessing"))


def imagenet_classes() -> list[str]:
    """What 1,000 unnamed classes nearly always are."""
    from torchvision.models import ResNet18_Weights

    return list(ResNet18_Weights.DEFAULT.meta["categories"])


def read_torch_file(file: Path) -> Any:
    """Load tensors and plain data, and refuse any pickle that would run code."""
    try:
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


def _locate(path: Path) -> Path:
    path = path.expanduser()
    if is_run(path):
        return RunFolder.open(path).weights_file()
    file = path / _HUB_WEIGHTS if path.is_dir() else path
    if not file.is_file():
        raise ArchspecError(
            f"there are no weights at {path}",
            help="give a .safetensors or .pt file, a run's folder, or hf:OWNER/NAME",
        )
    return file


def _download(repository: str) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    name, _, revision = repository.partition("@")
    try:
        file = Path(hf_hub_download(name, _HUB_WEIGHTS, revision=revision or None))
    except Exception as error:  # the hub's errors have no common base across its versions
        raise ArchspecError(
            f"could not get {_HUB_WEIGHTS} of hf:{repository}: {str(error).strip()[:200]}",
            help="check the name and the connection; a private model needs `hf auth login`",
        ) from None
    with suppress(EntryNotFoundError):  # then they are bare weights, like any other file
        hf_hub_download(name, _HUB_CONFIG, revision=revision or None)
    return file


def _read_safetensors(file: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safe_open(file, framework="pt") as opened:
            about = parse_json((opened.metadata() or {}).get(METADATA_KEY, "{}"), file)
            names = opened.keys()
            return {name: opened.get_tensor(name) for name in names}, about
    except SafetensorError as error:
        raise ArchspecError(f"{file} is damaged, or is not a safetensors file: {error}") from None


def _read_pt(file: Path) -> dict[str, Tensor]:
    content = read_torch_file(file)
    while isinstance(content, Mapping):
        inner = [content[key] for key in _WRAPPERS if isinstance(content.get(key), Mapping)]
        if inner:
            content = inner[0]
        elif state := {str(k): v for k, v in content.items() if isinstance(v, Tensor)}:
            return state
        else:
            break
    raise ArchspecError(f"{file} holds no state_dict", help="save `model.state_dict()`")


def _with_timm_config(source: str, state: dict[str, Tensor], file: Path) -> Weights:
    config = parse_json(file.read_bytes(), file)
    trained = config.get("pretrained_cfg", config)
    if not isinstance(trained, dict) or not {"mean", "std"} <= trained.keys():
        return Weights(source, state)
    preprocessing = {
        "mean": trained["mean"],
        "std": trained["std"],
        "interpolation": trained.get("interpolation", "bilinear"),
        "fit": "stretch" if trained.get("crop_mode") == "squash" else "crop",
        "centre": trained.get("crop_pct", 0.875),
    }
    names = config.get("label_names")
    classes = [str(name) for name in names] if isinstance(names, list) else None
    return Weights(source, state, classes, preprocessing)
