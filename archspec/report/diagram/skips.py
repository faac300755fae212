"""Lines for long skips. A skip is always named in words, and drawn only where no line crosses."""

from collections import defaultdict
from collections.abc import Iterable
from math import inf

from archspec.report.diagram.canvas import Area, Canvas, Point

_LANE = 14
_CLEARANCE = 3
_BAND = 40  # its height


def draw_skips(canvas: Canvas, skips: Iterable[tuple[Area, Area]]) -> None:
    """Each goes from the side of one box to the side of a lower one. Short ones lie innermost."""
    ordered = sorted(set(skips), key=lambda ends: (ends[1].top - ends[0].top, ends))
    if not ordered:
        return
    room = _Room(canvas)
    for source, sink in ordered:
        sides = (s for s in (-1, 1) if room.is_open(source, s) and room.is_open(sink, s))
        if source.bottom < sink.top and (side := next(sides, None)):
            room.draw(room.way(source, sink, side))


class _Room:
    """What is drawn, by horizontal bands, so that a skip need not look at all of it."""

    def __init__(self, canvas: Canvas) -> None:
        self.canvas = canvas
        self.solid: dict[int, list[Area]] = defaultdict(list)
        self.hollow: dict[int, list[Area]] = defaultdict(list)
        self.blocked: set[tuple[Area, int]] = set()  # nothing is erased, so these stay so
        _enter(self.solid, canvas.solid)
        _enter(self.hollow, canvas.hollow)

    def is_open(self, box: Area, side: int) -> bool:
        """Whether a line can run from the box to the margin on the left (-1) or the right (1)."""
        if (box, side) in self.blocked:
            return False
        top, bottom = box.centre[1] - _CLEARANCE, box.centre[1] + _CLEARANCE
        left, right = (box.right + 0.5, inf) if side > 0 else (-inf, box.left - 0.5)
        way = Area(left, top, right, bottom)
        if any(way.meets(area) for band in _bands(top, bottom) for area in self.solid[band]):
            self.blocked.add((box, side))
            return False
        return True

    def way(self, source: Area, sink: Area, side: int) -> list[Point]:
        """Around all that lies between the two."""
        top, bottom = source.centre[1], sink.centre[1]
        between = Area(-inf, top - _CLEARANCE, inf, bottom + _CLEARANCE)
        bands = _bands(between.top, between.bottom)
        near = (area for band in bands for area in (*self.solid[band], *self.hollow[band]))
        beside = [area for area in near if between.meets(area)]
        if side > 0:
            start, lane, end = source.right, max(area.right for area in beside) + _LANE, sink.right
        else:
            start, lane, end = source.left, min(area.left for area in beside) - _LANE, sink.left
        return [(start, top), (lane, top), (lane, bottom), (end, bottom)]

    def draw(self, way: list[Point]) -> None:
        before = len(self.canvas.solid)
        self.canvas.line(way, arrow=True, role="long")
        _enter(self.solid, self.canvas.solid[before:])


def _enter(bands: dict[int, list[Area]], areas: list[Area]) -> None:
    for area in areas:
        for band in _bands(area.top, area.bottom):
            bands[band].append(area)


def _bands(top: float, bottom: float) -> range:
    return range(int(top // _BAND), int(bottom // _BAND) + 1)
