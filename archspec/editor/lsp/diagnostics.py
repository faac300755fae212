"""Our diagnostics and fixes as the protocol has them."""

from pathlib import PurePath

from lsprotocol import types

from archspec.diagnostics import Diagnostic, Fix, Note, Span, printable
from archspec.editor.lsp.document import Document
from archspec.network import Analysis, Node
from archspec.report.wording import file_line
from archspec.spec.files import is_shipped

_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


def diagnostics(document: Document, analysis: Analysis) -> list[types.Diagnostic]:
    return [_diagnostic(document, analysis, found) for found in analysis.diagnostics]


def quick_fixes(
    document: Document, analysis: Analysis, selection: types.Range
) -> list[types.CodeAction]:
    """Return the fixes for the selected lines. A shipped spec is edited only if it is open."""
    actions = []
    for found, shown in zip(analysis.diagnostics, diagnostics(document, analysis), strict=True):
        if (
            shown.range.start.line <= selection.end.line
            and selection.start.line <= shown.range.end.line
        ):
            actions += [
                types.CodeAction(
                    printable(fix.title),
                    types.CodeActionKind.QuickFix,
                    diagnostics=[shown],
                    is_preferred=fix.is_safe and len(found.fixes) == 1,
                    edit=_workspace_edit(document, fix),
                )
                for fix in found.fixes
                if document.has(Span(fix.source)) or not is_shipped(fix.source)
            ]
    return actions


def _workspace_edit(document: Document, fix: Fix) -> types.WorkspaceEdit:
    positions = document.positions_in(fix.source)
    edits = [types.TextEdit(positions.range(start, end), text) for start, end, text in fix.edits]
    return types.WorkspaceEdit(changes={document.uri_of(fix.file): edits})


def _diagnostic(document: Document, analysis: Analysis, found: Diagnostic) -> types.Diagnostic:
    lines = [found.message]
    notes = list(found.notes)
    if found.span and not document.has(found.span):
        lines = [f"{file_line(found.span)}: {found.message}"]
        notes.insert(0, Note(found.label or "it shows here", found.span))
    elif found.label:
        lines.append(found.label)
    lines += [text for text, span in notes if span is None]
    if found.help:
        lines.append(f"help: {found.help}")
    related = [
        types.DiagnosticRelatedInformation(document.location(span), printable(text))
        for text, span in notes
        if span
    ]
    return types.Diagnostic(
        document.range(_place(document, analysis, found)),
        "\n".join(map(printable, lines)),
        _SEVERITIES[found.severity],
        code=found.code,
        source="archspec",
        related_information=related or None,
    )


def _place(document: Document, analysis: Analysis, found: Diagnostic) -> Span:
    """Return where to mark a diagnostic in this file, even if it lies in a file that this reads."""
    for span in (found.span, *(note.span for note in found.notes)):
        if span and document.has(span):
            return span
    if found.span and analysis.root and (call := _caller(document, analysis.root, found.span)):
        return call
    name = PurePath(found.file or "").stem
    lines = list(enumerate(document.source.lines, 1))
    links = [(number, line) for number, line in lines if line.startswith(("extends", "include"))]
    links_to_file = [(number, line) for number, line in links if name in line]
    number, line = (links_to_file or links or lines)[0]
    return Span(document.source, number, width=len(line))


def _caller(document: Document, root: Node, fault: Span) -> Span | None:
    """The innermost step of this file that leads to a step on the line of the fault."""
    pending: list[tuple[Node, Span | None]] = [(step, None) for step in root.children[::-1]]
    while pending:
        node, caller = pending.pop()
        if caller and (node.span.source, node.span.line) == (fault.source, fault.line):
            return caller
        caller = node.span if document.has(node.span) else caller
        pending += [(child, caller) for child in node.children[::-1]]
    return None
