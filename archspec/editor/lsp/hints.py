"""Each step's output shape, as an inlay hint."""

import re

from lsprotocol import types

from archspec.diagnostics import Position
from archspec.editor.lsp.document import Document
from archspec.editor.lsp.steps import WrittenStep, built, is_off, shape_range, written_steps
from archspec.ops import show
from archspec.report.wording import compact


def inlay_hints(document: Document, shown: types.Range) -> list[types.InlayHint]:
    labels = [(_place(step), _label(step)) for step in written_steps(document)]
    network = document.analysis.network
    written = network.spec.written if network else None
    if network and written and "extends" in written.data:  # a variant may have no step of its own
        totals = f"→ {show(network.output)}, {compact(network.parameters)} parameters"
        labels.append((written.data["extends"].span.end, totals))
    hints = (
        types.InlayHint(document.positions.to_client(position), label, padding_left=True)
        for position, label in sorted(labels)
        if label
    )
    return [hint for hint in hints if shown.start.line <= hint.position.line <= shown.end.line]


def _place(step: WrittenStep) -> Position:
    """Put the hint after the step or, if that takes several lines, after its name and colon."""
    if step.end.line == step.callee.line and step.end != step.callee.end:
        return step.end
    line, column = step.callee.end
    colon = re.match(r":( +\*[\w-]+)?", step.callee.source_line[column - 1 :])  # and an alias
    return Position(line, column + colon.end()) if colon else step.callee.end


def _label(step: WrittenStep) -> str:
    if all(map(is_off, step.nodes)):
        return "not built"
    shapes = shape_range([node.output for node in built(step.nodes)])
    return f"→ {shapes}" if shapes else ""
