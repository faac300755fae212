"""Lines for long skips. A skip is always named in words, and drawn only where no line crosses."""

from collections import defaultdict
from collections.abc import Iterable
from math import inf

from archspec.report.diagram.canvas import Area, Canvas, Point

_LANE = 14  # the distance from a skip to what it passes
_CLEARANCE = 3  # the free room that a skip needs above and below it
_BAND = 40  # the height of the bands by which areas are indexed


def draw_skips(canvas: Canvas, skips: Iterable[tuple[Area, Area]]) -> None:
    """Draw each skip from the side of one box to that of a lower one, the shortest innermost."""
    ordered = sorted(set(skips), key=lambda ends: (ends[1].top - ends[0].top, ends))
    if not ordered:
        return
    room = _Room(canvas)
    for source, sink in ordered:
        sides = (s for s in (-1, 1) if room.is_open(source, s) and room.is_open(sink, s))
        if source.bottom < sink.top and (side := next(sides, None)):
            room.draw(room.route(source, sink, side))


class _Room:
    """What is drawn, by horizontal bands, so that a skip need not look at all of it."""

    def __init__(self, canvas: Canvas) -> None:
        self.canvas = canvas
        self.solid: dict[int, list[Area]] = defaultdict(list)
        self.hollow: dict[int, list[Area]] = defaultdict(list)
        self.blocked: set[tuple[Area, int]] = set()  # nothing is erased, so these stay so
        _index_by_band(self.solid, canvas.solid)
        _index_by_band(self.hollow, canvas.hollow)

    def is_open(self, box: Area, side: int) -> bool:
        """Whether a line can run from the box to the margin on the left (-1) or the right (1)."""
        if (box, side) in self.blocked:
            return False
        top, bottom = box.centre[1] - _CLEARANCE, box.centre[1] + _CLEARANCE
        left, right = (box.right + 0.5, inf) if side > 0 else (-inf, box.left - 0.5)
        path = Area(left, top, right, bottom)
        if any(path.meets(area) for band in _bands(top, bottom) for area in self.solid[band]):
            self.blocked.add((box, side))
            return False
        return True

    def route(self, source: Area, sink: Area, side: int) -> list[Point]:
        """Return the corners of a line that passes everything between the two boxes."""
        top, bottom = source.centre[1], sink.centre[1]
        between = Area(-inf, top - _CLEARANCE, inf, bottom + _CLEARANCE)
        bands = _bands(between.top, between.bottom)
        near = (area for band in bands for area in (*self.solid[band], *self.hollow[band]))
        beside = [area for area in near if between.meets(area)]
        if side > 0:
            start, end = source.right, sink.right
            lane = max(area.right for area in beside) + _LANE
        else:
            start, end = source.left, sink.left
            lane = min(area.left for area in beside) - _LANE
        return [(start, top), (lane, top), (lane, bottom), (end, bottom)]

    def draw(self, path: list[Point]) -> None:
        before = len(self.canvas.solid)
        self.canvas.line(path, arrow=True, role="long")
        _index_by_band(self.solid, self.canvas.solid[before:])


def _index_by_band(bands: dict[int, list[Area]], areas: list[Area]) -> None:
    for area in areas:
        for band in _bands(area.top, area.bottom):
            bands[band].append(area)


def _bands(top: float, bottom: float) -> range:
    return range(int(top // _BAND), int(bottom // _BAND) + 1)
