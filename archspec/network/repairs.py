"""Fixes for shape errors. None is offered unless inference, run again with it, bears it out."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice, product
from typing import Any, NamedTuple

from archspec.diagnostics import Diagnostic, Note, quote
from archspec.network.attempt import Attempt
from archspec.network.lints import misread_input
from archspec.network.merging import Mismatch, rounding_layer, steps_of
from archspec.network.sizes import SizeSearch
from archspec.network.tree import Block, Layer, Node, Residual
from archspec.ops import UNKNOWN, show
from archspec.spec.model import as_value

_BUDGET = 60_000  # steps to expand for one kind of fix
_MOST_TRIES = 60
_MOST_ERRORS = 5  # to find fixes for


class Edit(NamedTuple):
    node: Node
    argument: str
    value: Any

    def describe(self, error: Diagnostic) -> str:
        setting = f"{self.argument}: {quote(self.value, 120)[1:-1]}"
        span = self.node.span
        where = f"line {span.line}" if span.source.name == error.file else span
        return f"`{setting}` on the `{self.node.kind}` at {where}"


def with_fixes(attempt: Attempt) -> list[Diagnostic]:
    diagnostics = list(attempt.findings)
    shape_errors = [d for d in diagnostics if d.code in ("shape-mismatch", "input-too-small")]
    if not attempt.finished or not attempt.root.input:
        return diagnostics
    search = SizeSearch(attempt.spec, attempt.root.input)
    for error in shape_errors[:_MOST_ERRORS]:
        mismatch = attempt.walk.containers.mismatches.get(error.span) if error.span else None
        if mismatch:
            diagnostics[diagnostics.index(error)] = _repair(attempt, error, mismatch, search)
        elif error.code == "input-too-small":
            diagnostics[diagnostics.index(error)] = _enlarge(error, search)
    return diagnostics


def _enlarge(error: Diagnostic, search: SizeSearch) -> Diagnostic:
    given, smallest = search.input, search.smallest()
    help = f"the smallest input that works is {show(smallest)}" if smallest else None
    help = misread_input(given) or help
    notes = (*error.notes, Note(f"the network's input is {show(given)}"))
    return replace(error, notes=notes, help=help or error.help)


def _repair(
    attempt: Attempt, error: Diagnostic, mismatch: Mismatch, search: SizeSearch
) -> Diagnostic:
    skips = mismatch.skips()
    kinds = [_layer_edits(mismatch), _projections(mismatch)]
    if _halves(mismatch):  # then the stride was meant
        kinds.reverse()
    fixes = [
        edit.describe(error)
        for edits in kinds
        if (edit := _best(attempt, error, mismatch.merge, edits))
    ]

    in_size_only = mismatch.axes and 0 not in mismatch.axes
    if in_size_only and (skips or not fixes or "input" in attempt.spec.changed):
        inputs = [show(shape) for shape in (search.nearest(-1), search.nearest(1)) if shape]
        if inputs:
            fixes.insert(0, f"an input of {' or '.join(inputs)}")
    notes = error.notes
    nodes = set(attempt.root.walk()) if skips else set()
    for skip in skips[:1]:
        if skip in nodes and any(mismatch.axes) and (layer := rounding_layer(skip, attempt.root)):
            change = f"{show(layer.input[1:])} → {show(layer.output[1:])}"
            notes = (Note(f"the sizes part here: {change} is rounded", layer.span), *notes)
    help = "; so does ".join([f"{fixes[0]} fits", *fixes[1:]]) if fixes else error.help
    return replace(error, notes=notes, help=help)


def _best(attempt: Attempt, error: Diagnostic, merge: Node, edits: Iterable[Edit]) -> Edit | None:
    """The first edit that cures the error and brings no other; or else one that lets it pass."""
    fallback = None
    tries = min(_MOST_TRIES, _BUDGET // (attempt.walk.budget.steps + 1))
    inside = {node.span for node in merge.walk()}
    for edit in islice(edits, tries):
        change = {edit.node.span: {edit.argument: as_value(edit.value, "fix")}}
        trial = Attempt(attempt.spec, change)
        new = [found for found in trial.findings if found not in attempt.findings]
        if error in trial.findings:
            continue
        if not new:
            return edit
        # What an error had hidden may now show further on, but the edit must not be its place.
        spans = [span for found in new for span in (found.span, *(n.span for n in found.notes))]
        hidden = all(s is None or (s not in inside and s.source.name != "fix") for s in spans)
        if hidden and _is_sound(trial, error):
            fallback = fallback or edit
    return fallback


def _is_sound(trial: Attempt, error: Diagnostic) -> bool:
    """Whether the merge now fits on known sizes, rather than on ones that an error left open."""
    merge = next((node for node in trial.root.walk() if node.span == error.span), None)
    shapes = [branch.output for branch in merge.children] if merge else [()]
    return all(shape and all(size is not UNKNOWN for size in shape) for shape in shapes)


def _layer_edits(mismatch: Mismatch) -> Iterator[Edit]:
    """Likely changes first: where the sizes parted, and there to what was written."""
    odd = mismatch.odd_branches()
    parted = [step for branch in odd if (step := mismatch.parting(branch))]
    parted.sort(key=lambda node: "padding" not in node.arguments)
    written = [step for branch in odd for step in steps_of(branch)]
    inner = [node for step in written for node in step.walk()]
    suspects = {node.span: node for node in (*parted, *reversed(written), *inner)}

    options: dict[str, list[Any]] = {"keepdim": [True]} if not mismatch.axes else {}
    if 0 in mismatch.axes:
        widths = [branch.output[0] for branch in reversed(mismatch.merge.branches)]
        options["out"] = ["$in", *list(dict.fromkeys(widths))[:4]]
    if any(mismatch.axes):
        options |= {"padding": [0, "half", "same", 1], "stride": [2, 1]}
        if _halves(mismatch):
            options["padding"] = options.pop("padding")  # after the stride
    groups = [list(suspects.values())[: len(parted)], list(suspects.values())[len(parted) :]]
    for group in groups:
        for argument, values in options.items():
            for value, node in product(values, group):
                now = node.arguments[argument].plain() if argument in node.arguments else ...
                if argument in _arguments(node) and value != now:
                    yield Edit(node, argument, value)


def _arguments(node: Node) -> Iterable[str]:
    if isinstance(node, Layer):
        return type(node.op).model_fields
    return node.params if isinstance(node, Block) else ()


def _halves(mismatch: Mismatch) -> bool:
    """Whether the sizes differ by a stride, and not just by a border."""
    axes = [axis for axis in mismatch.axes if axis]
    sizes = [branch.output[axes[0]] for branch in mismatch.merge.branches] if axes else [1]
    return max(sizes) >= 2 * min(sizes) - 1 > 1


def _projections(mismatch: Mismatch) -> Iterator[Edit]:
    merge = mismatch.merge
    if not (isinstance(merge, Residual) and mismatch.axes) or merge.branches[1].steps:
        return
    layers = merge.branches[0]

    def as_written(argument: str) -> list[Any]:
        found = [n.arguments[argument].data for n in steps_of(layers) if argument in n.arguments]
        return [value for value in found if isinstance(value, str)]

    known = len(merge.input) > 1 and layers.output[1] is not UNKNOWN
    stride = max(1, round(merge.input[1] / layers.output[1])) if known else 1
    for out in (*as_written("out")[-1:], layers.output[0]):
        for step in (*as_written("stride")[:1], stride) if out is not UNKNOWN else ():
            arguments = {"out": out} | ({} if step == 1 else {"stride": step})
            op = "conv" if len(merge.input) > 1 else "linear"
            yield Edit(merge, "project", {op: arguments})
