"""Turns a diagnostic's advice into text edits, and keeps those that a second check bears out."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from time import monotonic

from archspec.diagnostics import Diagnostic, Fix, Repair, Source, Suggestion, TextEdit, quote
from archspec.editor import edits
from archspec.spec import Spec
from archspec.spec.steps import signature_of
from archspec.syntax import Value, is_expression, parse_yaml

Recheck = Callable[[Source, str], list[Diagnostic]]  # the diagnostics, if a file had this text

_MOST_FIXED = 10  # diagnostics
_SECONDS = 2  # after which no further diagnostic's fixes are tried


def checked_fixes(
    diagnostics: list[Diagnostic], recheck: Recheck, spec: Spec | None = None
) -> dict[Diagnostic, tuple[Fix, ...]]:
    proposer = _Proposer(spec)
    deadline = monotonic() + _SECONDS
    proposals = ((found, list(proposer.fixes_for(found))) for found in diagnostics)
    checked = {}
    fixable = ((found, proposed) for found, proposed in proposals if proposed)
    for found, proposed in islice(fixable, _MOST_FIXED):
        verdicts = [_checked(fix, found, diagnostics, recheck) for fix in proposed if fix.edits]
        fixes = [fix for fix in verdicts if fix]
        if len(fixes) < len(found.repairs):  # another repair exists that has no text edit
            fixes = [fix._replace(is_safe=False) for fix in fixes]
        checked[found] = tuple(fixes)
        if monotonic() > deadline:
            break
    return checked


def _checked(
    fix: Fix, target: Diagnostic, before: list[Diagnostic], recheck: Recheck
) -> Fix | None:
    """Return the fix if it cures `target`, and otherwise None.

    Errors that `target` had hidden may then appear, but not at the places that the fix edits.
    """
    after = recheck(fix.source, fix.apply())
    # Edits move lines and columns, so diagnostics are told apart by what they say.
    counts_before = Counter(d.message for d in before)
    counts_after = Counter(d.message for d in after)
    if counts_after[target.message] >= counts_before[target.message]:
        return None
    new = [d for d in after if d.severity == "error" and d.message not in counts_before]
    if any(_is_at_an_edit(found, fix) or found.code == "yaml-syntax" for found in new):
        return None
    if new and target.severity == "warning":
        return None
    if any(found.code == "unmet-expectation" for found in new):
        return fix._replace(is_safe=False)
    return fix


def _is_at_an_edit(found: Diagnostic, fix: Fix) -> bool:
    span = found.span
    if span is None or found.file != fix.file:
        return False
    return any(span.start <= edit.start <= span.end for edit in fix.edits)


class _Proposer:
    def __init__(self, spec: Spec | None) -> None:
        self.spec = spec
        self.document = cache(lambda source: parse_yaml(source.text, source.name))

    def fixes_for(self, found: Diagnostic) -> Iterator[Fix]:
        if isinstance(suggestion := found.help, Suggestion) and found.span:
            for meant in suggestion.options:
                title = f"Change {quote(suggestion.typed)} to {quote(meant)}"
                changes = edits.replace_word(found.span, suggestion.typed, meant)
                yield Fix(title, found.span.source, tuple(changes), suggestion.is_sure)
        if self.spec:
            for repair in found.repairs:
                if repair.input:
                    yield from self.input_fixes(repair, self.spec)
                else:
                    yield from self.step_fixes(repair, self.spec)

    def step_fixes(self, repair: Repair, spec: Spec) -> Iterator[Fix]:
        source = repair.steps[0].source
        arguments = repair.arguments or {}
        if any(step.source is not source for step in repair.steps):
            return
        changes: list[TextEdit] = []
        for step in repair.steps:
            signature = signature_of(spec, edits.text_of(step).strip("\"'"))
            first = signature.arguments[0] if signature and signature.arguments else ""
            changes += edits.set_arguments(self.document(source), step, first, arguments)
        yield Fix(repair.title, source, tuple(changes), repair.is_safe)

    def input_fixes(self, repair: Repair, spec: Spec) -> Iterator[Fix]:
        """Yield a fix to the first input, if the spec's own file gives it as plain numbers."""
        given: Value | None = spec.input
        if given and isinstance(given.data, dict):
            given = given.items()[0]
        is_own = given and given.span.source is spec.span.source
        if given and is_own and not any(is_expression(part.data) for part in given.walk()):
            changes = edits.replace_value(given, repair.input)
            yield Fix(repair.title, given.span.source, tuple(changes), repair.is_safe)
