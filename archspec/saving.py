"""Writing a file for the user: whole, or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from archspec.diagnostics import ArchspecError

DRAFT_PREFIX = ".draft-"


@contextmanager
def replacing(out: Path, help: str | None = None) -> Iterator[Path]:
    """A draft that takes the place of `out` if all goes well, and is removed otherwise."""
    target = out.resolve()
    draft = target.with_name(f"{DRAFT_PREFIX}{os.urandom(4).hex()}-{out.name[-50:].lower()}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file
        draft.replace(target)
    except OSError as error:
        raise ArchspecError(f"could not write {out}: {error.strerror or error}", help) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def save_text(out: Path, text: str) -> None:
    with replacing(out) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")
