"""A whole SVG file: an overview, and beside it each kind of block once."""

from collections.abc import Callable, Hashable, Iterator
from math import sqrt
from xml.etree import ElementTree as xml

from archspec.analysis.outline import Part
from archspec.diagnostics import ArchspecError, printable
from archspec.network import Network, Repeat
from archspec.report.diagram.canvas import CAPTION, FONT, SMALL, Canvas, element
from archspec.report.diagram.drawing import MAX_BOXES, Drawing, Key, is_container
from archspec.report.inspection import Inspection
from archspec.report.wording import compact, shorten, with_count

_MARGIN = 16
_GUTTER = 40
_INLINE_LAYERS = 8  # a larger block within a block gets a drawing of its own
_LONGEST_LIST = 36  # characters, of the names of blocks with the same layout
_ASPECT = 1.5  # width to height, as far as the drawings allow


def diagram(inspection: Inspection, key: Key | None = None) -> str:
    """Return the SVG of the overview and its blocks, or of one drawing if a depth is given."""
    network, top = inspection.network, inspection.top
    if top.path and not inspection.depth:
        main = Drawing(network, top, opens_within(top), key)
    else:
        inline = 0 if inspection.depth else _INLINE_LAYERS

        def is_open(part: Part) -> bool:
            return part in inspection.opened or (is_container(part) and part.layers <= inline)

        main = Drawing(network, top, is_open, key)
    panels = [_captioned(main, title_of(top), _costs(top))]
    if not inspection.depth:
        panels += _details(network, main)
    return to_svg(panels, title_of(top), paper=True) + "\n"


def opens_within(block: Part) -> Callable[[Part], bool]:
    """Return the test for which parts are drawn open in a block's own drawing."""

    def is_open(part: Part) -> bool:
        small = part.layers <= _INLINE_LAYERS * len(part.nodes)
        return small or is_container(part) or part in _runs(block)

    return is_open


def _runs(part: Part) -> list[Part]:
    return part.children if isinstance(part.node, Repeat) else [part]


def _details(network: Network, main: Drawing) -> Iterator[Canvas]:
    """Yield a drawing of each kind of block that is closed in `main`, or in those drawings."""
    alike: dict[Hashable, list[Part]] = {}
    drawings = [main]
    boxes = 0
    for drawing in drawings:  # the loop appends to this list
        for part in (run for closed in drawing.closed for run in _runs(closed)):
            others = alike.setdefault(_topology(part), [])
            others.append(part)
            if len(others) == 1:
                drawings.append(Drawing(network, part, opens_within(part), main.key))
                boxes += drawings[-1].boxes
            if boxes > MAX_BOXES:
                message = f"the blocks' diagrams are past the limit of {MAX_BOXES:,} boxes"
                raise ArchspecError(message, help="draw the overview alone, with --depth 1")
    for drawing, (part, *others) in zip(drawings[1:], alike.values(), strict=True):
        yield _captioned(drawing, title_of(part), _same_layout_note(others) or _costs(part))


def _same_layout_note(others: list[Part]) -> str:
    names = ", ".join(other.place for other in others)
    if len(names) > _LONGEST_LIST and len(others) > 1:
        names = f"{others[0].place} and {len(others) - 1} more"
    return f"same layout: {names}" if names else ""


def _costs(part: Part) -> str:
    return f"{compact(part.parameters)} parameters, {compact(part.macs)} MACs"


def _topology(part: Part) -> Hashable:
    """Return a key that is equal for blocks that differ only in their arguments."""
    return part.node.kind, *(_topology(child) for child in part.children)


def title_of(part: Part) -> str:
    kind = part.node.kind
    is_kind_obvious = kind in (part.name.rpartition(".")[2], "sequence")
    return with_count(part.place if is_kind_obvious else f"{part.place} ({kind})", part.times)


def _captioned(drawing: Drawing, title: str, note: str) -> Canvas:
    canvas = drawing.canvas
    canvas.text(shorten(title, 60), 0, -34, CAPTION, centred=True)
    canvas.text(shorten(note, 70), 0, -18, SMALL, centred=True)
    return canvas


def to_svg(panels: list[Canvas], title: str, paper: bool = False) -> str:
    """Panels fill columns from the top. On `paper`, the background is white."""
    svg = element(None, "svg", "diagram", font_family=FONT)
    element(svg, "title").text = printable(title)
    if paper:
        svg.set("xmlns", "http://www.w3.org/2000/svg")
        element(svg, "rect", "paper", width="100%", height="100%", fill="#ffffff")
    x = float(_MARGIN)
    height = 0.0
    for column in _columns(panels):
        y = float(_MARGIN)
        width = max(_size(panel)[0] for panel in column)
        for panel in column:
            bounds = panel.bounds
            shift = round(x + width / 2 - bounds.centre[0]), round(y - bounds.top)
            panel.root.set("transform", f"translate({shift[0]} {shift[1]})")
            svg.append(panel.root)
            y += _size(panel)[1] + _GUTTER
        x = x + width + _GUTTER
        height = max(height, y)
    size = [str(round(edge - _GUTTER + _MARGIN)) for edge in (x, height)]
    svg.attrib |= {"width": size[0], "height": size[1], "viewBox": f"0 0 {size[0]} {size[1]}"}
    xml.indent(svg, "")
    return xml.tostring(svg, encoding="unicode")


def _size(panel: Canvas) -> tuple[float, float]:
    left, top, right, bottom = panel.bounds
    return right - left, bottom - top


def _columns(panels: list[Canvas]) -> list[list[Canvas]]:
    sizes = [_size(panel) for panel in panels]
    area = sum((width + _GUTTER) * (height + _GUTTER) for width, height in sizes)
    limit = 1.1 * max(sqrt(area / _ASPECT), *(height for _, height in sizes))
    columns = [[panels[0]]]
    used = limit  # the overview has a column to itself
    for panel, (_, height) in zip(panels[1:], sizes[1:], strict=True):
        if used + height > limit:
            columns.append([])
            used = 0
        columns[-1].append(panel)
        used += height + _GUTTER
    return columns
