"""One file at one moment, with what checking has made of it."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, cached_property

from lsprotocol import types
from pygls.uris import from_fs_path
from pygls.workspace import PositionCodec

from archspec.diagnostics import Diagnostic, Source, Span, SpecError
from archspec.editor.analysis import analyze
from archspec.editor.fixes import checked_fixes
from archspec.editor.lsp.file_kinds import FileKind
from archspec.editor.lsp.positions import Positions
from archspec.network import Analysis
from archspec.runs.recipe import parse_recipe
from archspec.syntax import parse_yaml
from archspec.syntax.loader import require_small


class Document:
    """A snapshot of a file. An edit makes a new one, so another thread may work on this one."""

    def __init__(
        self,
        path: str,
        text: str,
        kind: FileKind,
        unsaved: Mapping[str, str],
        uris: Mapping[str, str],
        codec: PositionCodec,
    ) -> None:
        """`unsaved` and `uris` are those of the open files, by their real paths."""
        self.path = path
        self.kind = kind
        self.unsaved = unsaved
        self.uris = uris
        self.source = Source(path, text.removeprefix("\ufeff"))
        self.positions_in = cache(lambda source: Positions(source, codec))
        self.positions = self.positions_in(self.source)
        self.real_path: Callable[[str], str] = cache(os.path.realpath)

    @cached_property
    def analysis(self) -> Analysis:
        """The analysis without fixes, which take too long for a keystroke."""
        return self.analyze(fixes=False)

    def analyze(self, fixes: bool) -> Analysis:
        if self.kind == "recipe":
            return Analysis(_recipe_diagnostics(self.source, fixes))
        analysis = analyze(self.source.text, self.path, self.unsaved, fixes=fixes)
        spec = analysis.spec
        if spec and spec.blocks and spec.layers is None:  # a file for others to include
            kept = [
                d for d in analysis.diagnostics if (d.code, d.span) != ("missing-key", spec.span)
            ]
            return replace(analysis, diagnostics=kept)
        return analysis

    def has(self, span: Span) -> bool:
        return self.real_path(span.source.name) == self.real_path(self.path)

    def range(self, span: Span) -> types.Range:
        positions = self.positions if self.has(span) else self.positions_in(span.source)
        return positions.range(span.start, span.end)

    def uri_of(self, file: str) -> str:
        return self.uris.get(self.real_path(file)) or from_fs_path(os.path.normpath(file)) or file

    def location(self, span: Span) -> types.Location:
        return types.Location(self.uri_of(span.source.name), self.range(span))


def _recipe_diagnostics(source: Source, fixes: bool) -> list[Diagnostic]:
    def check(source: Source, text: str) -> list[Diagnostic]:
        try:
            require_small(text, source.name)
            document = parse_yaml(text, source.name)
            if document.data is not None:
                parse_recipe(document)
        except SpecError as error:
            return error.diagnostics
        return []

    diagnostics = check(source, source.text)
    found = checked_fixes(diagnostics, check) if fixes else {}
    return [replace(each, fixes=found.get(each, ())) for each in diagnostics]
