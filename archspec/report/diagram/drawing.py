"""What to draw for each part of a network."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from archspec.analysis.forms import settings
from archspec.analysis.outline import Part
from archspec.diagnostics import ArchspecError, printable
from archspec.network import Block, Layer, Merge, Network, Node, Residual, Reuse, Sequence, Use
from archspec.ops.merges import Add, Multiply
from archspec.report.diagram.canvas import Area, Canvas
from archspec.report.diagram.figures import (
    Arithmetic,
    Box,
    Branches,
    Concatenation,
    Figure,
    OpenBlock,
    Stack,
)
from archspec.report.diagram.skips import draw_skips
from archspec.report.wording import describe, shape_spread, shorten, spell

MAX_BOXES = 2_000
_LONGEST_TEXT = 40
_MOST_FUSED = 3  # layers in one box
_MOST_NOTES = 5  # lines under a box's title

Group = list[Part]  # what one box stands for: a step, and the norm and activation that end it


class Target(NamedTuple):
    """What a click on a box is about."""

    step: Part  # as it is written
    shown: Group  # the step's group, or the layers of a block that is drawn as its few layers


Key = Callable[[Target], str]  # gives a box its `data-opens`, and so makes it a button


class Drawing:
    """One part from its input to its output."""

    def __init__(
        self,
        network: Network,
        top: Part,
        is_open: Callable[[Part], bool],
        key: Key | None = None,
    ) -> None:
        self.network = network
        self.top = top
        self.is_open = is_open
        self.key = key
        self.outputs = {n: name for name, n in network.outputs.items() if network.returns_dict}
        self.closed: list[Part] = []  # blocks that show as one box
        self.figure_of: dict[Node, Figure] = {}
        self.reads: list[tuple[Node, Figure]] = []  # a `use`'s target, and the box that reads it
        self.boxes = 0
        self.canvas = Canvas()
        self._whole(top).draw(self.canvas, 0, 0)
        draw_skips(self.canvas, self._skips())

    def _whole(self, top: Part) -> Figure:
        name, first = next(iter(self.network.inputs.items()))
        is_root = top.node is self.network.root
        start, end = _pill(name if is_root else "input"), _pill("output")
        start.label = shape_spread([node.input for node in top.nodes])
        if is_root:
            self.figure_of[first] = start
        body = self._inside(top) if top.children else self._box([top])
        body.label = self._label(top, every_time=True)
        return Stack([start, body, end])

    def _skips(self) -> Iterator[tuple[Area, Area]]:
        for target, reader in self.reads:
            source = self.figure_of[target].outlet if target in self.figure_of else None
            if source and source.area and reader.area:
                yield source.area, reader.area

    def _inside(self, part: Part) -> Figure:
        if isinstance(part.node, Merge):
            return self._merge(part, part.node)
        return Stack(self._steps(part))

    def _steps(self, part: Part) -> list[Figure]:
        steps = [self._step(group) for group in self._groups(part)]
        if steps:
            self.figure_of.setdefault(part.node, steps[-1])
        return steps

    def _groups(self, part: Part) -> list[Group]:
        groups: list[Group] = []
        for step in part.children:
            if self._is_idle(step):
                continue
            if groups and len(groups[-1]) < _MOST_FUSED and self._joins_box(step, groups[-1][-1]):
                groups[-1].append(step)
            else:
                groups.append([step])
        return groups

    def _is_idle(self, step: Part) -> bool:
        """Whether the step does nothing: a repeat of none, or a dropout of 0."""
        rate_of_zero = all(settings(node) == {"p": 0} for node in step.nodes)
        return step.times == 0 or (rate_of_zero and step.node not in self.network.tapped)

    def _joins_box(self, step: Part, before: Part) -> bool:
        """Whether `step`, such as a norm or an activation, is drawn in the box of `before`."""
        is_trailing = isinstance(step.node, Layer) and step.node.op.trailing
        has_room = isinstance(before.node, Layer) and before.node not in self.network.tapped
        return is_trailing and has_room and step.count == before.count == 1

    def _as_layers(self, part: Part) -> Group | None:
        """Return the layers of a block that fits one box, such as a convolution with its norm."""
        if not isinstance(part.node, Sequence) or len(part.children) > _MOST_FUSED:
            return None
        groups = self._groups(part)
        if len(groups) != 1 or groups[0][0].count > 1:
            return None
        return groups[0] if isinstance(groups[0][0].node, Layer) else self._as_layers(groups[0][0])

    def _step(self, group: Group) -> Figure:
        part = group[0]
        figure: Figure
        if not part.children or self._as_layers(part) or (part.name and not self.is_open(part)):
            figure = self._box(group)
        elif title := self._frame_title(part):
            figure = OpenBlock(shorten(title, _LONGEST_TEXT), self._inside(part), part.count)
        else:
            figure = self._inside(part)
        figure.label = self._label(group[-1])
        if isinstance(part.node, Layer):
            input_label = shape_spread([node.input for node in part.nodes])
            if figure.label == input_label:
                figure.label = ""  # the shape above it still holds
        self.figure_of.update(dict.fromkeys((*group[-1].nodes, *group[-1].repeats), figure))
        return figure

    def _frame_title(self, part: Part) -> str:
        """Return the title of the frame around an open part, or "" if it gets no frame."""
        whole = part.repeats[0] if part.repeats else part.node
        if whole in self.outputs:
            return f"output {self.outputs[whole]}"
        if whole in self.network.tapped:
            return self._name(whole)
        if is_container(part) and self.top.path:  # its name serves only the state_dict
            return ""
        return _names(part)[0] if part.name else ""

    def _label(self, part: Part, every_time: bool = False) -> str:
        ends = part.nodes if every_time else part.ends
        return shape_spread([node.output for node in ends])

    def _merge(self, part: Part, node: Merge) -> Branches:
        branches = [self._branch(branch) for branch in part.children]
        figure: Branches
        if isinstance(node, Residual):
            layers, shortcut = branches
            if node.scale != 1:
                layers = Stack([layers, _pill(f"× {spell(node.scale)}", "merge")])
            figure = Arithmetic([shortcut, layers], 1, is_sum=True)
        elif not isinstance(node.op, Add | Multiply):  # the others have no sign, or have an order
            title = f"{node.kind}, axis {node.axis}" if node.axis else node.kind
            figure = Concatenation(branches, title)
        else:
            main = max(branches, key=lambda branch: (branch.entry != "none", branch.height))
            figure = Arithmetic(branches, branches.index(main), isinstance(node.op, Add))
        self.figure_of[node] = figure
        return figure

    def _branch(self, part: Part) -> Figure:
        figure = self._step([part]) if part.name else Stack(self._steps(part))
        if part.children:
            figure.label = self._label(part)
        return figure

    def _box(self, group: Group) -> Box:
        self.boxes += 1
        if self.boxes > MAX_BOXES:
            help = "draw one block by giving its path, or fewer levels with --depth"
            raise ArchspecError(f"this diagram is past the limit of {MAX_BOXES:,} boxes", help=help)
        part = group[0]
        inside = [node for member in group for own in member.nodes for node in own.walk()]
        inside += [repeat for member in group for repeat in member.repeats]
        within = set(inside)
        read = [wire.target for n in inside for wire in n.wires if isinstance(wire, Use)]
        read = [target for target in read if target not in within]
        notes = [f"output {self.outputs[node]}" for node in inside if node in self.outputs]
        layers = group if isinstance(part.node, Layer) else self._as_layers(part)
        if isinstance(part.node, Use):
            box = _pill(f"from {self._name(part.node.target)}", "skip")
            box.entry = "none"
        elif layers:
            names = [f"named {self._name(node)}" for node in inside if self._is_read(node)]
            box = _layer_box(layers, names[:1] + notes, part.times)
        else:
            notes = [f"reads {name}" for name in dict.fromkeys(map(self._name, read))] + notes
            box = self._block_box(part, notes)
        box.tooltip = printable(part.path)
        box.key = self.key(Target(part, layers or group)) if self.key else ""
        self.figure_of.update(dict.fromkeys(inside, box))
        self.reads += [(target, box) for target in read]
        return box

    def _name(self, node: Node) -> str:
        return node.path.removeprefix(f"{self.top.node.path}.")

    def _is_read(self, node: Node) -> bool:
        return node in self.network.tapped and node not in self.network.outputs.values()

    def _block_box(self, part: Part, notes: list[str]) -> Box:
        node = part.node
        if isinstance(node, Reuse):
            notes = ["again, with shared weights", *notes]
            box = _box(node.target.path, notes, "block", part.times)
            box.is_dashed = True
            return box
        if part.children:
            self.closed.append(part)
        title, *more = _names(part)
        return _box(title, more + notes, "block", part.times)


def is_container(part: Part) -> bool:
    """Whether the part only groups steps, and is neither a block nor a repetition."""
    return not isinstance(part.node, Block) and part.times == 1 and not part.name.isdigit()


def _names(part: Part) -> list[str]:
    """Return a part's name and kind, the more telling first, and only one if that is enough."""
    kind = part.node.kind
    if not part.name[:1].isdigit():
        name = part.name or kind
        return [name] if kind in (part.name, "sequence") else [name, kind]
    return [part.place] if kind == "sequence" else [kind, part.place]


def _box(title: str, notes: list[str], paint: str, times: int = 1) -> Box:
    if len(notes) > _MOST_NOTES:
        kept = _MOST_NOTES - 1
        notes = [*notes[:kept], f"and {len(notes) - kept} more"]
    notes = [shorten(note, _LONGEST_TEXT) for note in notes]
    return Box(shorten(title, _LONGEST_TEXT), notes, paint, times)


def _pill(text: str, paint: str = "plain") -> Box:
    box = _box(text, [], paint)
    box.is_round = True
    return box


def _layer_box(layers: Group, notes: list[str], times: int) -> Box:
    first = layers[0].node
    assert isinstance(first, Layer)
    title, *details = describe(layers[0])
    ending = ", ".join(describe(layer)[0] for layer in layers[1:])
    name = "" if first.op.reads_input or first.name == first.kind else layers[0].name
    lines = [line for line in (name, ", ".join(details), ending) if line]
    box = _box(title, lines + notes, first.op.family, times)
    box.entry = "arrow" if first.op.reads_input else "none"
    return box
