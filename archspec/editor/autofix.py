"""Applies to a file each fix that leaves no choice."""

import os
import shutil
from pathlib import Path

from yaml.reader import Reader

from archspec.diagnostics import ArchspecError, Fix, Source, Span
from archspec.diagnostics.errors import MAX_ERRORS
from archspec.editor.analysis import analyze
from archspec.network import Analysis
from archspec.saving import replacing
from archspec.spec.files import is_shipped, locate

_BYTE_ORDER_MARK = "\ufeff"


def fix_file(name: str) -> list[Fix]:
    """Fix the file, and return the fixes made. No other file is changed, and no shipped spec."""
    path = locate(name, None, Span(Source(name, "")), {})
    if not path.is_file() or (is_shipped(Source(str(path), "")) and not Path(name).is_file()):
        return []
    data = path.read_bytes()
    fix = _next_fix(analyze(path=path), path)
    if fix is None:
        return []

    encoding = Reader(data).encoding  # UTF-8 or UTF-16
    original = data.decode(encoding)
    text = original.removeprefix(_BYTE_ORDER_MARK)
    made: list[Fix] = []
    while fix and len(made) < MAX_ERRORS:
        text = fix.apply(text)
        made.append(fix)
        fix = _next_fix(analyze(text, path), path)
    if original.startswith(_BYTE_ORDER_MARK):
        text = _BYTE_ORDER_MARK + text

    if not os.access(path, os.W_OK):
        raise ArchspecError(f"{path} is read-only, so it is left as it is")
    with replacing(path) as draft:
        draft.write_bytes(text.encode(encoding))
        shutil.copymode(path, draft)
        if path.read_bytes() != data:
            raise ArchspecError(f"{path} changed while it was being fixed, so it is left as it is")
    return made


def _next_fix(analysis: Analysis, path: Path) -> Fix | None:
    for diagnostic in analysis.diagnostics:
        if len(diagnostic.fixes) == 1:
            fix = diagnostic.fixes[0]
            if fix.is_safe and Path(fix.file).resolve() == path.resolve():
                return fix
    return None
