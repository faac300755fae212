"""Messages that point at source text, and their rendering."""

from archspec.diagnostics.errors import ArchspecError, Findings, SpecError, fault, faults
from archspec.diagnostics.message import Code, Diagnostic, Note, Source, Span
from archspec.diagnostics.render import render
from archspec.diagnostics.words import closest, listing, plural, printable, quote, suggest

__all__ = [
    "ArchspecError",
    "Code",
    "Diagnostic",
    "Findings",
    "Note",
    "Source",
    "Span",
    "SpecError",
    "closest",
    "fault",
    "faults",
    "listing",
    "plural",
    "printable",
    "quote",
    "render",
    "suggest",
]
