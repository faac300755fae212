"""SVG elements, and the room that each takes."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple
from unicodedata import east_asian_width
from xml.etree import ElementTree as xml

from archspec.diagnostics import printable

Point = tuple[float, float]

# Colours are attributes, which every SVG reader knows. The page restyles them by class.
INK = "#1c2330"
SOFT_INK = "#566173"
LINE = "#566173"
SKIP = "#8250c4"
PAINTS = {  # fill and outline
    "block": ("#eef1f6", "#7c889c"),
    "convolution": ("#dbe9fb", "#4d86cf"),
    "linear": ("#dcf1e1", "#4a9e66"),
    "attention": ("#fbe0e6", "#cf6280"),
    "pooling": ("#fdebd3", "#d6913a"),
    "resizing": ("#d9f2f2", "#3f9fa3"),
    "learned": ("#fbf4cf", "#b9a030"),
    "plain": ("#ffffff", "#9aa4b4"),
    "merge": ("#ffffff", LINE),
    "skip": ("#f1e9fb", SKIP),
    "frame": ("none", "#9aa4b4"),
    "badge": ("#39445a", "#39445a"),
}
FONT = "Helvetica, Arial, 'Liberation Sans', sans-serif"
# The widths of characters, as shares of the font size.
_EMS = {**dict.fromkeys("iljtfI.,:;'|![] ", 0.3), **dict.fromkeys("r()-", 0.35)}
_EMS |= {**dict.fromkeys("mwM%", 0.88), **dict.fromkeys("W@…→", 1.0), "×": 0.6}
_CORNER = 6  # the radius of a line's bends
_ARROW = 6  # the length of an arrowhead
_ARROW_WING = 0.48  # half its width, as a share of its length


class Style(NamedTuple):
    size: float
    ink: str = INK
    role: str = "ink"
    bold: bool = False

    def width(self, text: str) -> float:
        """An estimate that errs on the wide side, so that no font file is needed."""
        return sum(map(_em, printable(text))) * self.size * (1.1 if self.bold else 1.02)


def _em(character: str) -> float:
    if not character.isascii() and character not in "×–·":
        return 1.3 if east_asian_width(character) in "WF" else 1.0
    return _EMS.get(character, 0.76 if character.isupper() else 0.57)


TITLE = Style(11.5)
NAME = Style(11.5, bold=True)
SMALL = Style(9.5, SOFT_INK, "soft")
BADGE = Style(10, "#ffffff", "on-badge", bold=True)
CAPTION = Style(13, bold=True)


class Area(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def between(cls, a: Point, b: Point) -> "Area":
        return cls(min(a[0], b[0]), min(a[1], b[1]), max(a[0], b[0]), max(a[1], b[1]))

    @property
    def centre(self) -> Point:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    def meets(self, other: "Area") -> bool:
        across = self.left <= other.right and other.left <= self.right
        return across and self.top <= other.bottom and other.top <= self.bottom


def element(parent: xml.Element | None, tag: str, role: str = "", **values: object) -> xml.Element:
    attributes = {"class": role} if role else {}
    attributes |= {name.replace("_", "-"): _number(value) for name, value in values.items()}
    made = xml.Element(tag, attributes)
    if parent is not None:
        parent.append(made)
    return made


def _number(value: object) -> str:
    return f"{value:.1f}".removesuffix(".0") if isinstance(value, float) else str(value)


class Canvas:
    def __init__(self) -> None:
        self.root = self.group = element(None, "g")
        self.solid: list[Area] = []  # what a line added later must not touch
        self.hollow: list[Area] = []  # frames, which it may cross

    @property
    def bounds(self) -> Area:
        left, top, right, bottom = zip(*self.solid, *self.hollow, strict=True)
        return Area(min(left), min(top), max(right), max(bottom))

    def box(self, area: Area, paint: str, radius: float = 5, dashed: bool = False) -> None:
        fill, stroke = PAINTS[paint]
        size = {"width": area.right - area.left, "height": area.bottom - area.top}
        made = element(self.group, "rect", paint, x=area.left, y=area.top, rx=radius, **size)
        made.attrib |= {"fill": fill, "stroke": stroke}
        if dashed:
            made.set("stroke-dasharray", "4 3")
        if paint == "frame":
            self.hollow.append(area)
        else:
            self.solid.append(area)

    def text(self, text: str, x: float, y: float, style: Style, centred: bool = False) -> None:
        """`y` is the middle of the line."""
        place = {"x": x, "y": y + 0.35 * style.size, "font_size": style.size, "fill": style.ink}
        made = element(self.group, "text", style.role, **place)
        made.text = printable(text)
        if centred:
            made.set("text-anchor", "middle")
        if style.bold:
            made.set("font-weight", "bold")
        width = style.width(text)
        left = x - width / 2 if centred else x
        self.solid.append(Area(left, y - 0.6 * style.size, left + width, y + 0.6 * style.size))

    def dot(self, x: float, y: float) -> None:
        element(self.group, "circle", "tip", cx=x, cy=y, r=2.2, fill=LINE)

    def stroke(self, path: str, role: str = "edge") -> None:
        colour = SKIP if role == "long" else LINE
        element(self.group, "path", role, d=path, fill="none", stroke=colour, stroke_width=1.1)

    def line(self, points: Sequence[Point], arrow: bool = False, role: str = "edge") -> None:
        """Straight stretches along the axes, with rounded corners."""
        points = [points[0], *(b for a, b in pairwise(points) if a != b)]
        if len(points) < 2:
            return
        self.solid += [Area.between(a, b) for a, b in pairwise(points)]
        end = _towards(points[-1], points[-2], _ARROW if arrow else 0)
        path = f"M{_pair(points[0])}"
        for before, corner, after in zip(points, points[1:], points[2:], strict=False):
            entry, leave = (_towards(corner, other, _CORNER) for other in (before, after))
            path += f"L{_pair(entry)}Q{_pair(corner)} {_pair(leave)}"
        self.stroke(f"{path}L{_pair(end)}", role)
        if arrow:
            self._arrowhead(end, points[-1], role)

    def _arrowhead(self, base: Point, tip: Point, role: str) -> None:
        across = (tip[1] - base[1]) * _ARROW_WING, (tip[0] - base[0]) * _ARROW_WING
        wings = ((base[0] + s * across[0], base[1] + s * across[1]) for s in (1, -1))
        points = " ".join(map(_pair, (tip, *wings)))
        if role == "long":
            element(self.group, "polygon", "long-tip", points=points, fill=SKIP)
        else:
            element(self.group, "polygon", "tip", points=points, fill=LINE)


def _towards(start: Point, goal: Point, distance: float) -> Point:
    """Return the point at `distance` from `start`, but at most half way to `goal`."""
    length = abs(goal[0] - start[0]) + abs(goal[1] - start[1])
    share = min(distance / length, 0.5)
    return start[0] + (goal[0] - start[0]) * share, start[1] + (goal[1] - start[1]) * share


def _pair(point: Point) -> str:
    return ",".join(_number(float(value)) for value in point)
