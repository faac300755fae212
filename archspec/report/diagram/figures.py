"""The geometry of a diagram. Data flows down each figure's spine, from its top to its bottom."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Literal

from archspec.report.diagram.canvas import BADGE, NAME, SMALL, TITLE, Area, Canvas, element

_EDGE, _LABELLED_EDGE = 17, 26  # lengths
_BREAK = 12  # above a figure that does not read what comes before it
_GUTTER = 16  # between branches
_CLOSEST_SPINES = 28  # of two branches
_MARGIN = 10  # inside a frame
_LINE = 12  # of small text
_RADIUS = 10  # of a sum or a product


class Figure:
    """The base of all figures. `left` and `right` are how far one reaches from its spine."""

    left = right = height = 0.0
    entry: Literal["arrow", "line", "none"] = "line"  # how the edge from above ends
    label = ""  # for the edge that leaves it
    outlet: "Figure | None" = None  # the box or symbol that its result comes from
    area: Area | None = None  # of a box or symbol, once it is drawn

    def draw(self, canvas: Canvas, x: float, y: float) -> None:
        pass

    @property
    def reach(self) -> float:
        """How far the figure or its label extends to the right of the spine."""
        return max(self.right, SMALL.width(self.label) + 8 if self.label else 0)

    def enter(self, canvas: Canvas, *points: tuple[float, float]) -> None:
        if self.entry != "none":
            canvas.line(points, arrow=self.entry == "arrow")

    def caption(self, canvas: Canvas, x: float, y: float) -> None:
        if self.label:
            canvas.text(self.label, x + 6, y + 11, SMALL)


class Box(Figure):
    def __init__(
        self, title: str, notes: Sequence[str] = (), paint: str = "plain", times: int = 1
    ) -> None:
        self.title = title
        self.notes = notes
        self.paint = paint
        self.times = times
        self.style = NAME if paint == "block" else TITLE
        self.is_round = self.is_dashed = False
        self.tooltip = ""
        self.key = ""  # with a key, the page opens it on a click
        self.text_width = max([self.style.width(title), *map(SMALL.width, notes)]) + 18
        self.height = 23.0 + _LINE * len(notes)
        self.entry = "arrow"
        self.outlet = self
        self.widen(0)

    def widen(self, width: float) -> None:
        self.left = self.right = max(self.text_width + _badge_width(self.times), width) / 2

    def draw(self, canvas: Canvas, x: float, y: float) -> None:
        self.area = Area(x - self.left, y, x + self.right, y + self.height)
        canvas.group = element(canvas.root, "g", "box")
        if self.key:
            canvas.group.attrib |= {"data-opens": self.key, "tabindex": "0", "role": "button"}
        if self.tooltip:
            element(canvas.group, "title").text = self.tooltip
        canvas.box(self.area, self.paint, 11.5 if self.is_round else 5, self.is_dashed)
        # The text stays on the spine for as long as the badge leaves it room.
        middle = min(x, self.area.right - _badge_width(self.times) - self.text_width / 2)
        canvas.text(self.title, middle, y + 11.5, self.style, centred=True)
        for number, note in enumerate(self.notes):
            canvas.text(note, middle, y + 25 + _LINE * number, SMALL, centred=True)
        _badge(canvas, self.times, self.area.right - 6, y + self.height / 2)
        canvas.group = canvas.root


def _badge_width(times: int) -> float:
    return 0 if times == 1 else BADGE.width(f"×{times}") + 14


def _badge(canvas: Canvas, times: int, right: float, y: float) -> None:
    if times != 1:
        area = Area(right - _badge_width(times) + 4, y - 8, right, y + 8)
        canvas.box(area, "badge", 8)
        canvas.text(f"×{times}", *area.centre, BADGE, centred=True)


def _gap(above: Figure, below: Figure) -> int:
    edge = _LABELLED_EDGE if above.label else _EDGE
    return edge + _BREAK if below.entry == "none" else edge


class Stack(Figure):
    def __init__(self, steps: Sequence[Figure]) -> None:
        self.steps = steps
        boxes = [step for step in steps if isinstance(step, Box) and not step.is_round]
        width = max((2 * box.left for box in boxes), default=0)
        for box in boxes:
            box.widen(width)
        self.gaps = [_gap(above, below) for above, below in pairwise(steps)]
        if steps:
            self.entry = steps[0].entry
            self.label = steps[-1].label
            self.outlet = steps[-1].outlet
            self.left = max(step.left for step in steps)
            self.right = max([steps[-1].right, *(step.reach for step in steps[:-1])])
            self.height = sum(step.height for step in steps) + sum(self.gaps)

    def draw(self, canvas: Canvas, x: float, y: float) -> None:
        for step, gap, below in zip(self.steps, self.gaps, self.steps[1:], strict=False):
            step.draw(canvas, x, y)
            y += step.height
            step.caption(canvas, x, y)
            below.enter(canvas, (x, y), (x, y + gap))
            if below.entry == "none":  # the result ends here
                canvas.line([(x, y), (x, y + gap - _BREAK - 4)])
                canvas.dot(x, y + gap - _BREAK - 4)
            y += gap
        if self.steps:
            self.steps[-1].draw(canvas, x, y)


class OpenBlock(Figure):
    """A block that is open, with its name in a corner."""

    def __init__(self, title: str, inner: Figure, times: int) -> None:
        self.title = title
        self.inner = inner
        self.times = times
        self.entry = "none" if inner.entry == "none" else "line"
        self.outlet = inner.outlet
        self.left = max(inner.left, NAME.width(title) + 6) + _MARGIN
        self.right = max(inner.right, _badge_width(times) + 4) + _MARGIN
        self.head = 28  # the height of the title's strip
        self.height = self.head + inner.height + _MARGIN

    def draw(self, canvas: Canvas, x: float, y: float) -> None:
        canvas.box(Area(x - self.left, y, x + self.right, y + self.height), "frame", 8, dashed=True)
        canvas.text(self.title, x - self.left + _MARGIN - 2, y + 13, NAME)
        _badge(canvas, self.times, x + self.right - 6, y + 13)
        self.inner.enter(canvas, (x, y), (x, y + self.head))
        self.inner.draw(canvas, x, y + self.head)
        canvas.line([(x, y + self.height - _MARGIN), (x, y + self.height)])


class Branches(Figure):
    """Figures side by side, all fed from one fork. A subclass says how they join."""

    joint = 0.0  # the height of the symbol that joins them

    def __init__(self, branches: Sequence[Figure]) -> None:
        self.branches = branches
        self.outlet = self
        steps = (a.reach + _GUTTER + b.left for a, b in pairwise(branches))
        places = list(accumulate((max(step, _CLOSEST_SPINES) for step in steps), initial=0.0))
        spine = self.spine(places)
        self.places = [place - spine for place in places]
        self.entry = "none" if all(branch.entry == "none" for branch in branches) else "line"
        self.left = max(branches[0].left - self.places[0], _RADIUS)
        self.right = max(branches[-1].reach + self.places[-1], _RADIUS)
        body = max(b.height + (_LABELLED_EDGE if b.label else _EDGE) for b in branches)
        self.height = _EDGE + body + self.joint

    def spine(self, places: list[float]) -> float:
        """Return the x of the fork and the joint, given the x of each branch."""
        raise NotImplementedError

    def join(self, canvas: Canvas, x: float, y: float, ends: list[tuple[float, float]]) -> None:
        raise NotImplementedError

    def draw(self, canvas: Canvas, x: float, y: float) -> None:
        ends = []
        for branch, place in zip(self.branches, self.places, strict=True):
            branch.enter(canvas, (x, y), (x + place, y), (x + place, y + _EDGE))
            branch.draw(canvas, x + place, y + _EDGE)
            ends.append((x + place, y + _EDGE + branch.height))
            branch.caption(canvas, *ends[-1])
        if sum(branch.entry != "none" for branch in self.branches) > 1:
            canvas.dot(x, y)
        self.join(canvas, x, y + self.height - self.joint, ends)


class Concatenation(Branches):
    joint = 19.0

    def __init__(self, branches: Sequence[Figure], title: str) -> None:
        super().__init__(branches)
        self.title = title
        spare = max(16, (SMALL.width(title) + 24 - self.places[-1] + self.places[0]) / 2)
        self.bar = self.places[0] - spare, self.places[-1] + spare
        self.left, self.right = max(self.left, -self.bar[0]), max(self.right, self.bar[1])

    def spine(self, places: list[float]) -> float:
        fed = [x for x, branch in zip(places, self.branches, strict=True) if branch.entry != "none"]
        middle = places[-1] / 2
        # A line that only just misses a branch would look bent.
        return next((x for x in fed if len(fed) == 1 or abs(x - middle) < _GUTTER), middle)

    def join(self, canvas: Canvas, x: float, y: float, ends: list[tuple[float, float]]) -> None:
        for end in ends:
            canvas.line([end, (end[0], y)], arrow=True)
        self.area = Area(x + self.bar[0], y, x + self.bar[1], y + self.joint)
        canvas.box(self.area, "merge", 3)
        canvas.text(self.title, *self.area.centre, TITLE._replace(size=10.5), centred=True)


class Arithmetic(Branches):
    """A sum or a product. The main branch runs straight, and the others come in from the sides."""

    joint = 2.0 * _RADIUS

    def __init__(self, branches: Sequence[Figure], main: int, is_sum: bool) -> None:
        self.main = main
        self.is_sum = is_sum
        super().__init__(branches)

    def spine(self, places: list[float]) -> float:
        return places[self.main]

    def join(self, canvas: Canvas, x: float, y: float, ends: list[tuple[float, float]]) -> None:
        middle = y + _RADIUS
        for number, end in enumerate(ends):
            side = x - _RADIUS if number < self.main else x + _RADIUS
            way = [(x, y)] if number == self.main else [(end[0], middle), (side, middle)]
            canvas.line([end, *way], arrow=True)
        self.area = Area(x - _RADIUS, y, x + _RADIUS, y + self.joint)
        canvas.box(self.area, "merge", _RADIUS)
        sign = "m-5,0h10m-5,-5v10" if self.is_sum else "m-4,-4l8,8m0,-8l-8,8"
        canvas.stroke(f"M{x:.1f},{middle:.1f}{sign}", "sign")
