"""From a spec's text to its tree, its diagnostics and their fixes, however faulty it is."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from archspec.diagnostics import Diagnostic, Source, SpecError
from archspec.network.check import Analysis, analyze_spec, in_order
from archspec.spec import Spec, read_spec
from archspec.spec.files import Unsaved


def analyze(
    text: str | None = None,
    path: str | os.PathLike[str] = "network.yaml",
    unsaved: Mapping[str, str] | Mapping[os.PathLike[str], str] | None = None,
    *,
    params: Mapping[str, Any] | None = None,
    input: Sequence[int] | Mapping[str, Sequence[int]] | None = None,
    fixes: bool = True,
) -> Analysis:
    """Check a spec, and return all that is found. It never raises SpecError, and needs no torch.

    `text` stands for the file at `path`, and `unsaved` maps other files' paths to their texts.
    Without `text`, the file is read, and `path` may be a shipped spec's name. `params` and `input`
    are as for `load`. It is quicker without `fixes`, since each is tried out.
    """
    texts = {os.path.realpath(file): content for file, content in (unsaved or {}).items()}
    if text is not None:
        texts[os.path.realpath(path)] = text
    return _Request(os.fspath(path), texts, params, input).analysis(fixes)


@dataclass(frozen=True)
class _Request:
    path: str
    unsaved: Unsaved
    params: Mapping[str, Any] | None
    input: Sequence[int] | Mapping[str, Sequence[int]] | None

    def analysis(self, fixes: bool) -> Analysis:
        try:
            analysis = analyze_spec(self.read({}), fixes)
        except SpecError as error:
            analysis = self.recovered(error.diagnostics)
            fixable = error.diagnostics
            spec = None
        else:
            fixable = analysis.diagnostics
            spec = analysis.spec
        if not (fixes and fixable):
            return analysis

        from archspec.editor.fixes import checked_fixes  # a clean spec does not pay for the import

        found = checked_fixes(fixable, self.diagnostics_with, spec)
        diagnostics = [replace(d, fixes=found.get(d, ())) for d in analysis.diagnostics]
        return replace(analysis, diagnostics=diagnostics)

    def read(self, changed: Unsaved) -> Spec:
        spec = read_spec(self.path, {**self.unsaved, **changed})
        return spec.override(self.params, self.input)

    def diagnostics_with(self, source: Source, text: str) -> list[Diagnostic]:
        """What would be reported if one file had this text."""
        try:
            spec = self.read({os.path.realpath(source.name): text})
        except SpecError as error:
            return error.diagnostics
        return analyze_spec(spec, fixes=False).diagnostics

    def recovered(self, errors: list[Diagnostic]) -> Analysis:
        """The tree of what is left without the lines that cannot be read."""
        from archspec.editor.recovery import recover

        recovery = recover(errors, self.read)
        if recovery is None:
            return Analysis(errors)
        rest = analyze_spec(recovery.spec, fixes=False)
        others = [found for found in rest.diagnostics if recovery.leaves_standing(found)]
        return Analysis(in_order([*errors, *others]) if others else errors, rest.spec, rest.root)
