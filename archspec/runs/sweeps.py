"""`sweep.json`: what a sweep's folder holds besides its runs. Several machines may share it."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field

from archspec.diagnostics import ArchspecError
from archspec.runs import files
from archspec.runs.folder import is_run
from archspec.runs.records import parse_json, parse_record
from archspec.saving import DRAFT_PREFIX, save_text

FORMAT = 1
_LOCKS = ".locks"


class Failure(BaseModel):
    reason: str
    diverged: bool  # it would diverge again, so it is not retried


class Entry(BaseModel):
    """One variant. Its runs differ only in their seeds."""

    name: str  # what its runs' folders start with
    settings: dict[str, Any]  # its value on each of the sweep's axes
    latency_ms: float | None = None
    timing: str = ""  # a sentence on how that was measured
    parameters: int
    macs: int
    seeds: list[int] = Field(default_factory=list)
    failures: dict[int, Failure] = Field(default_factory=dict)  # by seed

    def folder_name(self, seed: int) -> str:
        return f"{self.name}-seed{seed}"


class SweepRecord(BaseModel):
    format: int = FORMAT
    data: str = ""  # a digest of its samples and labels
    recipe: dict[str, Any] = Field(default_factory=dict)  # as it was chosen at the start
    variants: dict[str, Entry] = Field(default_factory=dict)  # by a digest of what is trained
    latencies: dict[str, float] = Field(default_factory=dict)  # by a digest of the network
    time_batch_size: int = 1  # at which those were measured
    misfits: dict[str, str] = Field(default_factory=dict)  # why a point was not trained, by name


def is_sweep(path: Path) -> bool:
    return (path / files.SWEEP).is_file()


class SweepFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()

    def require_usable(self) -> None:
        """Refuse a folder that is no sweep's yet and holds anything that a sweep did not leave."""
        names = [path.name for path in self.path.iterdir()] if self.path.is_dir() else []
        foreign = [name for name in names if name != _LOCKS and not name.startswith(DRAFT_PREFIX)]
        if (foreign and not is_sweep(self.path)) or self.path.is_file():
            what = "holds a run" if is_run(self.path) else "is neither empty nor a sweep's folder"
            raise ArchspecError(f"{self.path} {what}", help="choose another folder")

    def read(self) -> SweepRecord:
        if not is_sweep(self.path):
            return SweepRecord()
        file = self.path / files.SWEEP
        stored = parse_json(file.read_bytes(), file)
        if stored.get("format") != FORMAT:
            raise ArchspecError(f"{file} has a format that this version cannot read")
        return parse_record(SweepRecord, stored, file)

    @contextmanager
    def editing(self) -> Iterator[SweepRecord]:
        """Yield the record under a lock, and save it afterwards unless an error is raised."""
        with self._lock(files.SWEEP):
            record = self.read()
            yield record
            save_text(self.path / files.SWEEP, json.dumps(record.model_dump(), indent=2) + "\n")

    @contextmanager
    def claim(self, run_name: str) -> Iterator[bool]:
        """Whether this process has the run to itself. The claim ends with the process."""
        lock = self._lock(run_name)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            yield False
            return
        try:
            yield True
        finally:
            lock.release()

    def _lock(self, name: str) -> FileLock:
        (self.path / _LOCKS).mkdir(parents=True, exist_ok=True)
        return FileLock(self.path / _LOCKS / name)
