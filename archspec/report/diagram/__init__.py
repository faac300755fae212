"""Diagrams as SVG. The tree is series-parallel, so nesting boxes lays it out with no crossings.

`drawing` turns parts into `figures`, which measure themselves and then draw on a `canvas`.
`skips` adds the lines of long skips, and `sheet` arranges several drawings on one page.
"""

from archspec.report.diagram.sheet import diagram

__all__ = ["diagram"]
