"""The page's diagrams: an overview, what each of its boxes opens, and so on down to the layers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from markupsafe import Markup

from archspec.analysis.outline import Part
from archspec.diagnostics import Span
from archspec.network import Layer, Reuse, Use
from archspec.report.diagram.drawing import Drawing, Target
from archspec.report.diagram.sheet import opens_within, title_of, to_svg
from archspec.report.inspection import Inspection
from archspec.report.wording import (
    compact,
    describe,
    field_size,
    folded_path,
    from_to,
    shape_spread,
)


class About(NamedTuple):
    """What a panel says of one step."""

    title: str
    path: str
    figures: list[str]
    span: Span


@dataclass
class Panel:
    """What a click on a box opens."""

    id: str
    parent: str  # the id of the panel that has its box; empty for the overview
    paths: list[str]  # of every step that the box stands for, in every repetition
    steps: list[About]
    call: Span | None  # where the block is called, if it is drawn as its few layers
    svg: Markup | None = None  # the block's own diagram


class Explorer:
    def __init__(self, inspection: Inspection) -> None:
        self.inspection = inspection
        self.panels: list[Panel] = []
        self._blocks: list[tuple[Panel, Part]] = []
        self.overview = self._draw(inspection.top, inspection.opened.__contains__, "")
        for panel, block in self._blocks:  # drawing a block may append further blocks
            panel.svg = self._draw(block, opens_within(block), panel.id)

    def _draw(self, part: Part, is_open: Callable[[Part], bool], panel_id: str) -> Markup:
        network = self.inspection.network
        drawing = Drawing(network, part, is_open, lambda target: self._add_panel(target, panel_id))
        return Markup(to_svg([drawing.canvas], title_of(part)))  # ElementTree has escaped it

    def _add_panel(self, target: Target, parent: str) -> str:
        """Make the panel for a box, and return its id."""
        step, shown = target
        nodes = [*step.repeats, *step.nodes]
        if not (shown[0].children or isinstance(step.node, Reuse)):
            nodes += [inner for part in (step, *shown) for n in part.nodes for inner in n.walk()]
        panel = Panel(
            f"panel-{len(self.panels) + 1}",
            parent,
            list(dict.fromkeys(node.path for node in nodes if node.name and node.path)),
            list(map(self._about, shown)),
            None if step in shown else step.node.span,
        )
        self.panels.append(panel)
        if shown[0].children:
            self._blocks.append((panel, shown[0]))
        return panel.id

    def _about(self, part: Part) -> About:
        node = part.node
        shapes = shape_spread([each.output for each in part.nodes])
        ignores_input = isinstance(node, Use) or (
            isinstance(node, Layer) and not node.op.reads_input
        )
        if not ignores_input:
            shapes = f"{shape_spread([each.input for each in part.nodes])} → {shapes}"
        figures = [
            shapes,
            _cost("parameters", [each.parameters for each in part.nodes], "{:,}".format),
            _cost("MACs", [each.macs for each in part.nodes], compact),
        ]
        fields = [self.inspection.fields[each] for each in (node, part.nodes[-1])]
        if all(field.size for field in fields):
            figures.append("Receptive field " + from_to(*map(field_size, fields)))
        figures = list(filter(None, figures))
        if part.children:
            return About(title_of(part), "", figures, node.span)
        path = folded_path([each.path for each in part.nodes])
        return About(", ".join(describe(part)), path, figures, node.span)


def _cost(unit: str, counts: list[int], spell: Callable[[int], str]) -> str:
    if not any(counts):
        return ""
    each = from_to(spell(min(counts)), spell(max(counts)))
    if len(counts) == 1:
        return f"{each} {unit}"
    return f"{each} {unit} each, {spell(sum(counts))} over {len(counts):,} repetitions"
