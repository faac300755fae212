"""Listing folders in a fixed order, and keeping track of what is not used."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from archspec.data.images import SUFFIXES
from archspec.diagnostics import ArchspecError, plural
from archspec.runs import files
from archspec.runs.split import Role

_CLUTTER = ("__macosx", "__pycache__", "@eadir", "thumbs.db", "desktop.ini")
_SPLIT_WORDS = {
    **dict.fromkeys(["train", "training", "trn"], Role.TRAIN),
    **dict.fromkeys(["val", "valid", "validation", "validate", "dev"], Role.VAL),
    **dict.fromkeys(["test", "testing", "tst", "eval", "evaluation", "holdout"], Role.TEST),
}
_GLUED = re.compile(r"(train|training|val|valid|validation|test|testing)(set|data|images|imgs)")
_SHOWN = 3


def split_named(name: str) -> Role | None:
    """The split that a name such as `val`, `training_set`, `seg_test` or `Train2017` stands for."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    words = [glued[1] if (glued := _GLUED.fullmatch(word)) else word for word in words]
    roles = {_SPLIT_WORDS[word] for word in words if word in _SPLIT_WORDS}
    return roles.pop() if len(roles) == 1 else None


def is_image(path: str) -> bool:
    return path.lower().endswith(SUFFIXES)


def refuse_a_run(folder: Path) -> None:
    if _is_run(folder):
        raise ArchspecError(f"{folder} is a training run, not data", help="give a folder of images")


@dataclass
class Lister:
    """Lists folders without hidden files and system clutter, and records what else is left out."""

    left_out: dict[str, list[str]] = field(default_factory=dict)  # paths, by the reason
    _listed: dict[str, tuple[list[str], list[str]]] = field(default_factory=dict)

    def leave_out(self, path: str, reason: str) -> None:
        self.left_out.setdefault(reason, []).append(path)

    def entries(self, folder: str) -> tuple[list[str], list[str]]:
        """Return the paths of a folder's subfolders and of its files, without training runs."""
        if folder not in self._listed:
            self._listed[folder] = self._list(folder)
        folders, others = self._listed[folder]
        return list(folders), list(others)

    def _list(self, folder: str) -> tuple[list[str], list[str]]:
        with os.scandir(folder) as found:
            kept = [e for e in found if e.name[0] != "." and e.name.lower() not in _CLUTTER]
        folders, others = [], []
        for entry in sorted(kept, key=lambda entry: entry.name):
            if not entry.is_dir():
                others.append(entry.path)
            elif _is_run(Path(entry.path)):
                self.leave_out(entry.path, "a training run")
            else:
                folders.append(entry.path)
        return folders, others

    def images(self, folder: str) -> list[str]:
        """The image files in and below a folder."""
        found = []
        for path in self.files(folder):
            if is_image(path):
                found.append(path)
            else:
                self.leave_out(path, "not an image")
        return found

    def files(self, folder: str, above: frozenset[str] = frozenset()) -> Iterator[str]:
        real = os.path.realpath(folder)
        if real in above:  # a link back to a folder that is being read
            return
        folders, others = self.entries(folder)
        inner = set(folders)
        for path in sorted(folders + others):
            if path in inner:
                yield from self.files(path, above | {real})
            else:
                yield path


def left_out_notes(left_out: dict[str, list[str]]) -> list[str]:
    """Return a line for each reason why paths were left out."""
    lines = []
    for reason, paths in left_out.items():
        more = f" and {plural(len(paths) - _SHOWN, 'other')}" if len(paths) > _SHOWN else ""
        lines.append(f"Left out, as {reason}: {', '.join(paths[:_SHOWN])}{more}")
    return lines


def _is_run(folder: Path) -> bool:
    """Whether a folder is a sweep or a run, even one that was cut off before it had a manifest."""
    marks = (files.MANIFEST, files.SAMPLES, files.SPEC, files.RECIPE)
    is_sweep = (folder / files.SWEEP).is_file()
    return is_sweep or sum((folder / name).is_file() for name in marks) > 1
