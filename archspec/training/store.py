"""Writing a run's folder. A file is replaced whole or not at all."""

import base64
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import torch
from filelock import FileLock, Timeout
from safetensors.torch import save
from torch import nn

from archspec.analysis import run_folder as files
from archspec.data import Loader
from archspec.data.loader import Request
from archspec.diagnostics import ArchspecError
from archspec.report.run_page import write_run_page
from archspec.runtime.weight_files import METADATA_KEY
from archspec.training import figures
from archspec.training.scores import Scores

_LOCK = ".lock"
_PARTIAL = ".partial"
_FIRST_FILES = (files.SAMPLES, files.SPEC, files.RECIPE, files.CHECKPOINT, files.METRICS)
_MISTAKES = 24


def refuse_to_overwrite(folder: Path) -> None:
    if files.is_run(folder):
        raise ArchspecError(
            f"{folder} already holds a run",
            help=f"choose another folder, or continue it with `archspec train --resume {folder}`",
        )
    names = {path.name for path in folder.iterdir()} if folder.is_dir() else set()
    if _LOCK in names:  # left by a start that was cut off before its first step
        names = {name for name in names - {_LOCK, *_FIRST_FILES} if not name.endswith(_PARTIAL)}
    if names or folder.is_file():
        raise ArchspecError(f"{folder} exists and is not an empty folder", help="choose another")


class Store:
    def __init__(self, folder: Path, manifest: dict[str, Any]) -> None:
        self.folder = folder
        self.manifest = manifest

    def write(self, name: str, content: str | bytes) -> None:
        data = content.encode() if isinstance(content, str) else content
        self._replace(name, lambda file: file.write(data))

    def update(self, **facts: Any) -> None:
        self.manifest |= facts
        self.write(files.MANIFEST, json.dumps(self.manifest, indent=2) + "\n")

    def save_checkpoint(self, state: dict[str, Any]) -> None:
        self._replace(files.CHECKPOINT, lambda file: torch.save(state, file))

    def save_metrics(self, history: list[dict[str, Any]]) -> None:
        self.write(files.METRICS, "".join(json.dumps(row) + "\n" for row in history))

    def save_best(self, model: nn.Module, epoch: int, scores: Scores, loader: Loader) -> None:
        """The weights carry their class names and preprocessing, so a copy is usable alone."""
        about = {key: self.manifest[key] for key in ("classes", "preprocessing")}
        state = {key: tensor.cpu().contiguous() for key, tensor in model.state_dict().items()}
        mistakes = [_mistake(index, scores, loader) for index in scores.worst(_MISTAKES)]
        details = {"confusion": scores.confusion(), "mistakes": mistakes}
        self.write(files.WEIGHTS, save(state, {METADATA_KEY: json.dumps(about)}))
        self.write(files.VALIDATION, json.dumps({"epoch": epoch, **scores.as_dict(), **details}))

    def draw(self) -> None:
        run = files.RunFolder(self.folder, self.manifest)
        if (metrics := run.metrics()) and (best := run.validation()):
            self.write(files.CURVES, figures.curves(metrics))
            self.write(files.CONFUSION, figures.confusion_matrix(best["confusion"], run.classes))
            write_run_page(self.folder)

    def log_to_tensorboard(self, row: dict[str, Any]) -> None:
        from torch.utils.tensorboard import SummaryWriter

        with SummaryWriter(self.folder / "tensorboard") as writer:
            for key in row.keys() - {"epoch", "step"}:
                writer.add_scalar(key, row[key], row["epoch"])

    def discard(self) -> None:
        """Remove a run that has learnt nothing, so that its folder is free for the next try."""
        for name in (files.MANIFEST, *_FIRST_FILES):
            (self.folder / name).unlink(missing_ok=True)

    def _replace(self, name: str, write: Callable[[IO[bytes]], object]) -> None:
        partial = self.folder / f".{name}{_PARTIAL}"
        try:
            with partial.open("wb") as file:
                write(file)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.folder / name)
        except (OSError, RuntimeError) as error:  # torch.save hides the OSError behind its own
            cause = error if isinstance(error, OSError) else error.__context__
            reason = getattr(cause, "strerror", None) or error
            raise ArchspecError(
                f"could not write {self.folder / name}: {reason}",
                help="what was saved before is intact; make room, then run again with --resume"
                if files.is_run(self.folder)
                else "make room, or choose another folder",
            ) from None
        finally:
            partial.unlink(missing_ok=True)


def lock(folder: Path) -> FileLock:
    """Claim the folder until the lock is released, or this process ends in any way."""
    folder.mkdir(parents=True, exist_ok=True)
    held = FileLock(folder / _LOCK, blocking=False)
    try:
        held.acquire()
    except Timeout:
        raise ArchspecError(f"another process is training in {folder}") from None
    return held


def _mistake(index: int, scores: Scores, loader: Loader) -> dict[str, Any]:
    image = loader.load(Request(torch.tensor([index]))).images[0]
    return {
        "image": loader.samples.name(index),
        "true": int(scores.labels[index]),
        "predicted": int(scores.predicted[index]),
        "probability": float(scores.probability[index]),
        "thumbnail": base64.b64encode(figures.thumbnail(image)).decode(),
    }
