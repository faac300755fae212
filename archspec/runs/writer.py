"""Writing a run's folder. Each file is replaced whole or not at all."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any

from filelock import FileLock, Timeout

from archspec.diagnostics import ArchspecError
from archspec.runs import files
from archspec.runs.folder import RunFolder, is_run
from archspec.runs.records import Manifest, Record
from archspec.runs.seals import seal
from archspec.saving import DRAFT_PREFIX, replacing
from archspec.syntax import parse_yaml

_LOCK = ".lock"
_BEFORE_FIRST_STEP = (
    files.SAMPLES,
    files.SPEC,
    files.RECIPE,
    files.SPLIT,
    files.CHECKPOINT,
    files.METRICS,
)


def refuse_to_overwrite(folder: Path) -> None:
    if is_run(folder):
        raise ArchspecError(
            f"{folder} already holds a run",
            help=f"choose another folder, or continue it with `archspec train --resume {folder}`",
        )
    names = {path.name for path in folder.iterdir()} if folder.is_dir() else set()
    if _LOCK in names:  # left by a start that was cut off before its first step
        names -= {_LOCK, *_BEFORE_FIRST_STEP}
        names = {name for name in names if not name.startswith(DRAFT_PREFIX)}
    if names or folder.is_file():
        raise ArchspecError(f"{folder} exists and is not an empty folder", help="choose another")


def lock(folder: Path) -> FileLock:
    """Claim the folder until the lock is released, or this process ends in any way."""
    folder.mkdir(parents=True, exist_ok=True)
    held = FileLock(folder / _LOCK, timeout=0)
    try:
        held.acquire()
    except Timeout:
        raise ArchspecError(f"another process is training in {folder}") from None
    for name in files.ALL:  # a process that was killed as it wrote left its draft
        for draft in folder.glob(f"{DRAFT_PREFIX}*-{name}"):
            draft.unlink()
    return held


class RunWriter:
    def __init__(self, path: Path, manifest: Manifest) -> None:
        self.path = path
        self.manifest = manifest

    @property
    def folder(self) -> RunFolder:
        return RunFolder(self.path, self.manifest)

    def update(self, **facts: Any) -> None:
        """Change these fields of the manifest, and write it."""
        self.manifest = self.manifest.model_copy(update=facts)
        self._seal(files.MANIFEST, self.manifest.model_dump())
        self.write(files.MANIFEST, json.dumps(self.manifest.model_dump(), indent=2) + "\n")

    def write_sealed(self, name: str, text: str) -> None:
        """Write YAML that must stay as it is. The next `update` records its seal."""
        self.write(name, text)
        self._seal(name, parse_yaml(text, name).plain())

    def write_records(self, name: str, records: Iterable[Record]) -> None:
        """Write a line of JSON for each."""
        self.write(name, "".join(_line(record) for record in records))

    def write(self, name: str, content: str | bytes) -> None:
        data = content.encode() if isinstance(content, str) else content
        self.stream(name, lambda file: file.write(data))

    def stream(self, name: str, write: Callable[[IO[bytes]], object]) -> None:
        help = "make room, or choose another folder"
        if is_run(self.path):
            help = "what was saved before is intact; make room, then run again with --resume"
        with replacing(self.path / name, help) as draft, draft.open("wb") as file:
            write(file)

    def discard(self) -> None:
        """Remove a run that has learnt nothing, so that its folder is free for the next try."""
        for name in (files.MANIFEST, *_BEFORE_FIRST_STEP):
            (self.path / name).unlink(missing_ok=True)

    def _seal(self, name: str, content: Any) -> None:
        seals = self.manifest.seals | {name: seal(name, content)}
        self.manifest = self.manifest.model_copy(update={"seals": seals})


def _line(record: Record) -> str:
    """Return a record as a line of JSON, without the unset fields, which are other tasks'."""
    return json.dumps(record.model_dump(exclude_unset=True)) + "\n"
