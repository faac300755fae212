"""Writing a file for the user: whole, or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from archspec.diagnostics import ArchspecError


@contextmanager
def replacing(out: Path) -> Iterator[Path]:
    """A draft that takes the place of `out` if all goes well, and is removed otherwise."""
    target = out.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".draft-", dir=target.parent) as folder:
            yield (draft := Path(folder, f"draft{out.suffix.lower()}"))
            draft.replace(target)
    except OSError as error:
        raise ArchspecError(f"could not write {out}: {error.strerror or error}") from None


def save_text(out: Path, text: str) -> None:
    with replacing(out) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")
