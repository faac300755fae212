"""Lines for long skips. A skip is always named in words, and drawn only where no line crosses."""

from collections.abc import Iterable
from itertools import pairwise

from archspec.report.diagram.canvas import Area, Canvas, Point

_LANE = 14


def draw_skips(canvas: Canvas, skips: Iterable[tuple[Area, Area]]) -> None:
    """Each goes from the side of one box to the side of a lower one. Short ones lie innermost."""
    for source, sink in sorted(set(skips), key=lambda ends: (ends[1].top - ends[0].top, ends)):
        if source.bottom < sink.top:
            ways = (_way(canvas, source, sink, side) for side in (-1, 1))
            if clear := next((way for way in ways if _is_clear(canvas, way)), None):
                canvas.line(clear, arrow=True, role="long")


def _way(canvas: Canvas, source: Area, sink: Area, side: int) -> list[Point]:
    top, bottom = source.centre[1], sink.centre[1]
    beside = [a for a in (*canvas.solid, *canvas.hollow) if a.top <= bottom and top <= a.bottom]
    if side > 0:
        start, lane, end = source.right, max(area.right for area in beside) + _LANE, sink.right
    else:
        start, lane, end = source.left, min(area.left for area in beside) - _LANE, sink.left
    return [(start, top), (lane, top), (lane, bottom), (end, bottom)]


def _is_clear(canvas: Canvas, way: list[Point]) -> bool:
    step = 0.5 if way[1][0] > way[0][0] else -0.5  # off the two boxes themselves
    points = [(way[0][0] + step, way[0][1]), *way[1:3], (way[3][0] + step, way[3][1])]
    stretches = (Area.between(a, b) for a, b in pairwise(points))
    padded = [area._replace(top=area.top - 3, bottom=area.bottom + 3) for area in stretches]
    return not any(area.meets(other) for area in padded for other in canvas.solid)
