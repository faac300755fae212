"""Messages that point at source text, and their rendering."""

from archspec.diagnostics.errors import ArchspecError, Findings, SpecError, fault, faults
from archspec.diagnostics.message import (
    Code,
    Diagnostic,
    Fix,
    Note,
    Position,
    Repair,
    Source,
    Span,
    TextEdit,
)
from archspec.diagnostics.render import render
from archspec.diagnostics.words import (
    Suggestion,
    closest,
    did_you_mean,
    listing,
    plural,
    printable,
    quote,
    suggest,
)

__all__ = [
    "ArchspecError",
    "Code",
    "Diagnostic",
    "Findings",
    "Fix",
    "Note",
    "Position",
    "Repair",
    "Source",
    "Span",
    "SpecError",
    "Suggestion",
    "TextEdit",
    "closest",
    "did_you_mean",
    "fault",
    "faults",
    "listing",
    "plural",
    "printable",
    "quote",
    "render",
    "suggest",
]
