"""Finding the image file that a cell of a table means."""

import os
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PurePosixPath

from archspec.data.labels import class_name
from archspec.data.listing import Lister, is_image, split_named
from archspec.runs.split import Role


class ImageIndex:
    """The images in and below a folder. A cell may leave out their folders, or their suffix."""

    def __init__(self, root: Path, lister: Lister) -> None:
        self.root = str(root)
        self.lister = lister

    def find(self, cell: str, role: Role | None = None, label: str = "") -> list[str]:
        """The files that `cell` may mean. The row's split and label choose among namesakes."""
        text = cell.replace("\\", "/")
        if not text:
            return []
        direct = os.path.normpath(os.path.join(self.root, text))
        if os.path.isfile(direct):
            return [direct]
        *folders, name = PurePosixPath(text).parts or [""]
        found = self._by_name.get(_key(name), [])
        # The cell's folders may be another machine's. The last one counts only if it exists here.
        if folders:
            parent = _key(folders[-1])
            within = [path for path in found if _key(Path(path).parent.name) == parent]
            if within or parent in self._folders:
                found = within
        hints = (
            lambda path: path.as_posix().endswith(f"/{text}") or path.stem == name,
            lambda path: role is not None and role in map(split_named, path.parent.parts),
            lambda path: label in map(class_name, path.parent.parts),
        )
        for hint in hints:
            if len(found) > 1:
                fitting = [path for path in found if hint(self._from_root(path))]
                found = fitting or found
        return found

    def _from_root(self, path: str) -> Path:
        """Return the path as if the root were `/`, so that no hint matches a folder above it."""
        return Path("/", os.path.relpath(path, self.root))

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path in filter(is_image, self.lister.files(self.root)):
            name = os.path.basename(path)
            for key in (_key(name), _key(name.rpartition(".")[0])):
                index[key].append(os.path.normpath(path))
        return index

    @cached_property
    def _folders(self) -> set[str]:
        folders = {os.path.dirname(path) for paths in self._by_name.values() for path in paths}
        return {_key(Path(folder).name) for folder in folders}


def _key(name: str) -> str:
    """Normalise a name, since Windows ignores case and a spreadsheet turns `007` into `7.0`."""
    key = class_name(name).casefold()
    number = key.removesuffix(".0")
    if number.isdecimal():
        return number.lstrip("0") or "0"
    return key
