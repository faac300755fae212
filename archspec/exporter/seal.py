"""A digest inside each export, by which an unedited one is known and may be replaced."""

import hashlib
import re
from mmap import ACCESS_READ, mmap
from pathlib import Path

_DIGITS = 32
_MARK = b"archspec-export "
_SEAL = re.compile(_MARK + rb"(?P<kind>trained|untrained) (?P<digest>[0-9a-f]{%d})" % _DIGITS)


def blank_seal(trained: bool) -> str:
    """Text for a writer to put somewhere in its file, where changing it harms nothing."""
    return f"{_MARK.decode()}{'trained' if trained else 'untrained'} {'0' * _DIGITS}"


def close_seal(file: Path) -> None:
    """Fill in the digest of the finished file."""
    with file.open("r+b") as opened, mmap(opened.fileno(), 0) as content:
        if seal := _SEAL.match(content, content.rfind(_MARK)):
            start, end = seal.span("digest")
            content[start:end] = _digest(content, start, end)


def read_seal(file: Path) -> str | None:
    """Return `trained` or `untrained` for an export that is as it was written, and else None."""
    if not file.stat().st_size:
        return None
    with file.open("rb") as opened, mmap(opened.fileno(), 0, access=ACCESS_READ) as content:
        seal = _SEAL.match(content, content.rfind(_MARK))
        if seal and seal["digest"] == _digest(content, *seal.span("digest")):
            return seal["kind"].decode()
    return None


def _digest(content: mmap, start: int, end: int) -> bytes:
    """Of all the content but the digest's own place."""
    with memoryview(content) as view:
        digest = hashlib.sha256(view[:start])
        digest.update(view[end:])
    return digest.hexdigest()[:_DIGITS].encode()
