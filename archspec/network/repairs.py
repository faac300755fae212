"""Fixes for shape errors. None is offered unless inference, run again with it, bears it out."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

from archspec.diagnostics import Diagnostic, Note, Repair, quote
from archspec.network.edits import Edit, kinds_of_edit
from archspec.network.expansion import Expansion
from archspec.network.lints import misread_input
from archspec.network.merging import Mismatch, rounding_layer
from archspec.network.sizes import SizeSearch
from archspec.network.tree import Node
from archspec.ops import Shape, show
from archspec.ops.shapes import is_known
from archspec.spec.model import as_value
from archspec.syntax import is_expression

_BUDGET = 60_000  # steps to expand for one kind of fix
_MAX_TRIES = 60
_MAX_ERRORS = 5  # to find fixes for


def with_repairs(expansion: Expansion) -> list[Diagnostic]:
    diagnostics = list(expansion.findings)
    for error in [d for d in diagnostics if d.code == "ambiguous-in"][:_MAX_ERRORS]:
        diagnostics[diagnostics.index(error)] = _count_features(expansion, error)
    shape_errors = [d for d in diagnostics if d.code in ("shape-mismatch", "input-too-small")]
    if not expansion.root.input:
        return diagnostics
    search = SizeSearch(expansion.spec, expansion.root.input)
    for error in shape_errors[:_MAX_ERRORS]:
        mismatch = expansion.expander.mismatches.get(error.span) if error.span else None
        if mismatch:
            diagnostics[diagnostics.index(error)] = _repair(expansion, error, mismatch, search)
        elif error.code == "input-too-small":
            diagnostics[diagnostics.index(error)] = _enlarge(error, search)
    return diagnostics


def _count_features(expansion: Expansion, error: Diagnostic) -> Diagnostic:
    """Offer `$shape[-1]` in place of `$in`, where the step itself has that."""
    step = error.notes[0].span
    width = expansion.expander.widths.get(step) if step else None
    if not (step and width and "$in" in width.text):
        return error
    fixed = re.sub(r"\$in\b", "$shape[-1]", width.text)
    trial = Expansion(expansion.spec, {step: as_value({"out": fixed}, "fix").data})
    if any(found == error or found not in expansion.findings for found in trial.findings):
        return error
    fix = quote(f'out: "{fixed}"', 140)
    repair = Repair(f"Set {fix}", (step,), {"out": fixed}, is_safe=True)
    return replace(error, help=f"{fix} fits; `$shape[0]` is what 0.1.0 took", repairs=(repair,))


def _enlarge(error: Diagnostic, search: SizeSearch) -> Diagnostic:
    given, smallest = search.input, search.smallest()
    error = replace(error, notes=(*error.notes, Note(f"the network's input is {show(given)}")))
    if help := misread_input(given):
        return replace(error, help=help)
    if smallest:
        help = f"the smallest input that works is {show(smallest)}"
        return replace(error, help=help, repairs=(_with_input(smallest),))
    return error


def _with_input(shape: Shape) -> Repair:
    return Repair(f"Make the input {show(shape)}", input=shape)


def _repair(
    expansion: Expansion, error: Diagnostic, mismatch: Mismatch, search: SizeSearch
) -> Diagnostic:
    skips = mismatch.skips()
    found = (
        _best_edit(expansion, error, mismatch.merge, edits) for edits in kinds_of_edit(mismatch)
    )
    edits = [edit for edit in found if edit]
    fixes = [edit.describe(error.file) for edit in edits]
    repairs = [
        Repair(f"Set {fix}", edit.spans, edit.arguments, is_safe=_is_local(expansion, error, edit))
        for edit, fix in zip(edits, fixes, strict=True)
    ]

    in_size_only = mismatch.axes and 0 not in mismatch.axes
    if in_size_only and (skips or not fixes or "input" in expansion.spec.changed):
        inputs = [shape for shape in (search.nearest(-1), search.nearest(1)) if shape]
        if inputs:
            fixes.insert(0, f"an input of {' or '.join(map(show, inputs))}")
            repairs[:0] = map(_with_input, inputs)
    notes = error.notes
    if skips and any(mismatch.axes):
        is_in_tree = skips[0] in expansion.root.walk()
        if is_in_tree and (layer := rounding_layer(skips[0], expansion.root)):
            change = f"{show(layer.input[1:])} → {show(layer.output[1:])}"
            notes = (Note(f"the sizes part here: {change} is rounded", layer.span), *notes)
    help = "; so does ".join([f"{fixes[0]} fits", *fixes[1:]]) if fixes else error.help
    return replace(error, notes=notes, help=help, repairs=tuple(repairs))


def _is_local(expansion: Expansion, error: Diagnostic, edit: Edit) -> bool:
    """Whether `edit` replaces no expression, and changes no step outside the faulty merge."""
    replaced = (node.arguments.get(name) for node in edit.nodes for name in edit.arguments)
    if any(value and is_expression(value.data) for value in replaced):
        return False
    nodes = list(expansion.root.walk())
    inside = {inner for node in nodes if node.span == error.span for inner in node.walk()}
    return all(node in inside for node in nodes if node.span in edit.spans)


def _best_edit(
    expansion: Expansion, error: Diagnostic, merge: Node, edits: Iterable[Edit]
) -> Edit | None:
    """Return the first edit that cures the error and brings no other.

    Failing that, return the first whose new errors lie elsewhere, since the old one hid them.
    """
    fallback = None
    tries = min(_MAX_TRIES, _BUDGET // (expansion.expander.budget.steps + 1))
    inside = {node.span for node in merge.walk()}
    for edit in islice(edits, tries):
        arguments = as_value(edit.arguments, "fix")
        trial = Expansion(expansion.spec, {node.span: arguments.data for node in edit.nodes})
        new = [found for found in trial.findings if found not in expansion.findings]
        if error in trial.findings:
            continue
        if not new:
            return edit
        # A new error that points into the merge, or at the edit's own text, is the edit's fault.
        spans = [span for found in new for span in (found.span, *(n.span for n in found.notes))]
        own = arguments.span.source
        hidden = all(s is None or (s not in inside and s.source is not own) for s in spans)
        if hidden and _is_sound(trial, error):
            fallback = fallback or edit
    return fallback


def _is_sound(trial: Expansion, error: Diagnostic) -> bool:
    """Whether the merge now fits on known sizes, rather than on ones that an error left open."""
    merge = next((node for node in trial.root.walk() if node.span == error.span), None)
    shapes = [branch.output for branch in merge.children] if merge else [()]
    return all(map(is_known, shapes))
