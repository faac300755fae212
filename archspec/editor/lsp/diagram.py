"""The diagram of a spec, with the line that each box stands for."""

from typing import Any

from archspec.diagnostics import ArchspecError
from archspec.editor.lsp.document import Document
from archspec.report.diagram import diagram
from archspec.report.diagram.drawing import Target
from archspec.report.inspection import Inspection


def live_diagram(document: Document | None) -> dict[str, Any]:
    """Return `svg` and `places`, or else a `problem`. A box's `data-opens` indexes `places`."""
    if document is None or document.kind != "spec":
        return {"problem": "This file is not a spec."}
    network = document.analysis.network
    if network is None:
        reasons = [found.message for found in document.analysis.diagnostics]
        return {"problem": reasons[0] if reasons else "This file has only blocks."}
    places = []

    def key(target: Target) -> str:
        places.append(document.location(target.step.node.span))
        return str(len(places) - 1)

    try:
        return {"svg": diagram(Inspection(network), key), "places": places}
    except ArchspecError as error:  # it is too large to draw
        return {"problem": error.diagnostics[0].message}
