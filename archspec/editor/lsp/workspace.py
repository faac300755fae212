"""The open files, and the specs that depend on them."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from pygls.uris import from_fs_path, to_fs_path
from pygls.workspace import PositionCodec

from archspec.editor.lsp.document import Document
from archspec.editor.lsp.file_kinds import kind_of, small_text
from archspec.spec.files import SUFFIXES

_MOST_FOLDERS = 500  # that are searched for specs, below each root
_MOST_FILES = 1_000
_MOST_DEPENDENTS = 100
_LINK = re.compile(r"\b(extends|include|spec)\b")
_NOT_SEARCHED = ("node_modules", "site-packages", "__pycache__")


class Workspace:
    def __init__(self) -> None:
        self.codec = PositionCodec()
        self.texts: dict[str, str] = {}  # of the open files, by their URIs
        self._documents: dict[str, Document | None] = {}

    def set_text(self, uri: str, text: str | None) -> None:
        """Record an open file's text. None closes the file."""
        if text is None:
            self.texts.pop(uri, None)
        else:
            self.texts[uri] = text
        self.forget()

    def forget(self) -> None:
        """Any spec may read the file that has changed, so each is checked again when asked for."""
        self._documents = {}

    def document(self, uri: str) -> Document | None:
        """None for a file that is neither a spec nor a recipe."""
        if uri not in self._documents:
            self._documents[uri] = self._read(uri)
        return self._documents[uri]

    def _read(self, uri: str) -> Document | None:
        path = path_of(uri)
        text = self.texts[uri] if uri in self.texts else small_text(Path(path))
        kind = None if text is None else kind_of(path, text)
        if text is None or kind is None:
            return None
        uris = {os.path.realpath(path_of(each)): each for each in self.texts}
        unsaved = {real_path: self.texts[each] for real_path, each in uris.items()}
        return Document(path, text, kind, unsaved, uris, self.codec)


def path_of(uri: str) -> str:
    """A buffer that was never saved gets a name in the working folder."""
    path = to_fs_path(uri) or re.sub(r"\W", "_", uri)
    return str(Path(path).absolute())


def dependents(uris: set[str], texts: dict[str, str]) -> list[str]:
    """Return the files in `texts` that mention one of `uris` by name, directly or indirectly."""
    found = set(uris)
    pending = list(uris)
    texts = {uri: text for uri, text in texts.items() if _LINK.search(text)}
    for uri in pending:  # the loop appends to this list
        name = re.compile(rf"(?<!\w){re.escape(Path(path_of(uri)).stem)}(?!\w)")
        new = [other for other, text in texts.items() if other not in found and name.search(text)]
        found.update(new)
        pending += new
        if len(pending) > len(uris) + _MOST_DEPENDENTS:
            break
    return pending[len(uris) :][:_MOST_DEPENDENTS]


def closed_texts(folders: list[Path], open_uris: list[str]) -> dict[str, str]:
    """The YAML files in and below the folders that are not open, by their URIs."""
    opened = {os.path.realpath(path_of(uri)) for uri in open_uris}
    files = dict.fromkeys(file for folder in folders for file in _yaml_files(folder))
    return {
        from_fs_path(str(file)): text
        for file in islice(files, _MOST_FILES)
        if os.path.realpath(file) not in opened and (text := small_text(file))
    }


def _yaml_files(root: Path) -> Iterator[Path]:
    """Yield YAML files, breadth first. Listings are cut short: a folder may hold a million."""
    folders = [root]
    for folder in islice(folders, _MOST_FOLDERS):  # the list grows
        try:
            with os.scandir(folder) as listing:
                entries = list(islice(listing, _MOST_FILES))
        except OSError:
            continue
        for entry in entries:
            if entry.name.endswith(SUFFIXES):
                yield Path(entry.path)
            elif entry.is_dir(follow_symlinks=False):
                is_hidden = entry.name.startswith(".") or entry.name in _NOT_SEARCHED
                if not is_hidden:
                    folders.append(Path(entry.path))
