"""The outline of a spec: its sections, parameters, blocks and steps."""

from collections.abc import Iterator

from lsprotocol import types
from lsprotocol.types import SymbolKind

from archspec.diagnostics import Span, SpecError, printable
from archspec.editor.lsp.document import Document
from archspec.editor.lsp.reference import value_text
from archspec.editor.lsp.steps import built, shape_range, written_steps
from archspec.spec import Spec
from archspec.spec.steps import HOLD_STEPS, bind, parse_step, signature_of, steps_in
from archspec.syntax import Value


def symbols(document: Document) -> list[types.DocumentSymbol]:
    spec = document.analysis.spec
    if not (spec and spec.written):
        return []
    outline = _Outline(document, spec)
    return [outline.section(key, value) for key, value in spec.written.data.items()]


class _Outline:
    def __init__(self, document: Document, spec: Spec) -> None:
        self.document, self.spec = document, spec
        self.shapes = {
            step.callee: shape_range([node.output for node in built(step.nodes)])
            for step in written_steps(document)
        }

    def section(self, key: str, value: Value) -> types.DocumentSymbol:
        entries = value.data.items() if isinstance(value.data, dict) else ()
        children = []
        if key == "layers":
            children = list(self.steps(value, value.place))
        elif key == "params":
            children = [
                self.symbol(name, value_text(item.plain()), SymbolKind.Variable, item.place, item)
                for name, item in entries
            ]
        elif key == "blocks":
            children = [self.block(name, item) for name, item in entries]
        return self.symbol(key, "", SymbolKind.Module, value.place, value, children)

    def block(self, name: str, block: Value) -> types.DocumentSymbol:
        steps = list(self.steps(block.data["layers"], block.place))
        return self.symbol(name, "", SymbolKind.Class, block.place, block, steps)

    def steps(self, value: Value, around: Span) -> Iterator[types.DocumentSymbol]:
        """Yield a symbol for each step, except for steps that an alias brings from further up."""
        for item in steps_in(value):
            if item.span.start < around.start:
                continue
            if isinstance(item.data, list):
                yield from self.steps(item, around)
            elif symbol := self.step(item):
                yield symbol

    def step(self, item: Value) -> types.DocumentSymbol | None:
        try:
            callee, given = parse_step(item)
        except SpecError:
            return None
        signature = signature_of(self.spec, callee.data)
        arguments = bind(given, signature).arguments if signature else {}
        children: list[types.DocumentSymbol] = []
        if signature and signature.is_container:
            for key in HOLD_STEPS:
                if held := arguments.get(key):
                    step_lists = held.items() if key == "branches" else [held]
                    for steps in step_lists:
                        children += self.steps(steps, callee.span)
        name = arguments["name"].text if "name" in arguments else ""
        detail = callee.data if name else ""
        if shapes := self.shapes.get(callee.span):
            detail = f"{detail} → {shapes}"
        detail = detail.strip()
        kind = SymbolKind.Function
        return self.symbol(name or callee.data, detail, kind, callee.span, item, children)

    def symbol(
        self,
        name: str,
        detail: str,
        kind: SymbolKind,
        label: Span,
        whole: Value,
        children: list[types.DocumentSymbol] | None = None,
    ) -> types.DocumentSymbol:
        extent = self.document.positions.range(label.start, max(label.end, whole.span.end))
        return types.DocumentSymbol(
            printable(name).strip() or "?",  # editors refuse a blank name
            kind,
            extent,
            self.document.range(label),
            printable(detail) or None,
            children=children or None,
        )
