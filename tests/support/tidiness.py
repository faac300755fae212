"""Whether anything overlaps or crosses in the diagrams on a browser's page."""

import re
from itertools import combinations, pairwise, product

# Where the browser puts each shape and each text, with its own fonts.
MEASURE = """() => [...document.querySelectorAll("svg > g")].map(panel => {
  const area = e => { const r = e.getBoundingClientRect(); return [r.left, r.top, r.right, r.bottom] }
  const all = selector => [...panel.querySelectorAll(selector)]
  const { e: x, f: y } = panel.getScreenCTM()
  return {
    whole: area(panel), origin: [x, y],
    boxes: all("rect:not(.frame, .badge)").map(area),
    texts: all("text").map(area),
    held: all(".box text").map(text => [area(text), area(text.parentNode.querySelector("rect"))]),
    lines: all(".edge, .long").map(line => line.getAttribute("d")),
  }
})"""


def overlap(a, b):
    return all(a[i] + 0.6 < b[i + 2] and b[i] + 0.6 < a[i + 2] for i in (0, 1))


def within(a, b):
    return all(b[i] <= a[i] and a[i + 2] <= b[i + 2] for i in (0, 1))


def stretches(panel):
    """The straight parts of every line, each as an area of no width."""
    x, y = panel["origin"]
    for line in panel["lines"]:
        numbers = [float(number) for number in re.findall(r"-?[\d.]+", line)]
        for (x0, y0), (x1, y1) in pairwise(zip(numbers[::2], numbers[1::2], strict=True)):
            yield min(x0, x1) + x, min(y0, y1) + y, max(x0, x1) + x, max(y0, y1) + y


def assert_tidy(page):
    panels = page.evaluate(MEASURE)
    assert not any(overlap(a["whole"], b["whole"]) for a, b in combinations(panels, 2))
    for panel in panels:
        boxes, words, lines = panel["boxes"], panel["texts"], list(stretches(panel))
        assert boxes
        assert all(within(*pair) for pair in panel["held"])
        assert all(within(*pair) for pair in product(words, boxes) if overlap(*pair))
        for kind in (boxes, words, lines):  # for lines, to overlap is to cross
            assert not [pair for pair in combinations(kind, 2) if overlap(*pair)]
        assert not [pair for pair in product(lines, boxes + words) if overlap(*pair)]
