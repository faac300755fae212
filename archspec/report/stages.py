"""The stage table, for a terminal or as Markdown."""

import textwrap

from archspec.analysis.outline import Part
from archspec.diagnostics import printable
from archspec.network import Network
from archspec.ops import show
from archspec.report.facts import facts
from archspec.report.inspection import Inspection, Row
from archspec.report.records import summary as summary
from archspec.report.tables import line, markdown_table, markdown_text, widths_of
from archspec.report.terminal import (
    Colour,
    bold,
    coloured,
    dim,
    screen_width,
    unstyled,
    visible_width,
)
from archspec.report.wording import (
    columns,
    compact,
    field_size,
    milliseconds,
    per_axis,
    percent,
    with_count,
)

_HEADER = ("Output", "Params", "%", "MACs", "%", "Stride", "Field")
_SHARES = (2, 4)  # the indices of the "%" columns
_BAR = 8  # columns for a share of 100%
_BAR_COLOURS: tuple[Colour, ...] = ("blue", "yellow")
_NARROWEST_NAME = 16
_WIDEST_NAME = 60  # with its detail


def stage_table(network: Network) -> str:
    inspection = Inspection(network)
    return "\n".join([_title(inspection), "", *_table(inspection)])


def terminal_report(inspection: Inspection) -> str:
    lines = [_title(inspection)]
    if not inspection.path:
        about = printable(" ".join(inspection.network.description.split()))
        lines += map(dim, textwrap.wrap(about, screen_width(), max_lines=3, placeholder=" …"))
    lines += ["", *_table(inspection), ""]
    for heading, text in facts(inspection):
        indent = " " * 9
        wrapped = textwrap.wrap(printable(text), screen_width() - len(indent))
        lines.append(bold(heading.ljust(len(indent))) + f"\n{indent}".join(wrapped))
    return "\n".join(lines)


def markdown_report(inspection: Inspection) -> str:
    rows = [
        ("· " * (len(row.lasts) - 1) + row.label, row.detail, *figures(row, inspection))
        for row in inspection.rows
    ]
    table = markdown_table(
        ("Stage", "What", *header(inspection)), [*rows, ("total", "", *_total(inspection))], 2
    )
    about = " ".join(inspection.network.description.split())
    notes = (f"- **{heading}**: {markdown_text(text)}" for heading, text in facts(inspection))
    title = f"### {markdown_text(unstyled(_title(inspection)))}"
    return "\n\n".join(filter(None, [title, markdown_text(about), table, "\n".join(notes)]))


def header(inspection: Inspection) -> list[str]:
    return [*_HEADER, "Time", "%"] if inspection.timings else list(_HEADER)


def figures(row: Row, inspection: Inspection) -> list[str]:
    """The cells under the header. Shares are of the whole network."""
    part, network = row.part, inspection.network
    last = part.nodes[-1]
    field = inspection.fields[last]
    return [
        show(last.output),
        f"{part.parameters:,}" if part.parameters else "",
        percent(part.parameters, network.parameters),
        compact(part.macs) if part.macs else "",
        percent(part.macs, network.macs),
        per_axis(field.stride),
        field_size(field),
        *_time(part, inspection),
    ]


def _time(part: Part, inspection: Inspection) -> list[str]:
    if (timings := inspection.timings) is None:
        return []
    time = timings.total if part.node is inspection.network.root else timings.of(part)
    return [milliseconds(time or None), percent(time or 0, timings.total)]


def _total(inspection: Inspection) -> list[str]:
    top = inspection.top
    output, _, parameter_share, _, mac_share, *_ = figures(Row(top, "", ()), inspection)
    time = _time(top, inspection)
    if not inspection.path:
        output = show(inspection.network.output)
        parameter_share = mac_share = ""  # they would be 100%
        if time:
            time = [time[0], ""]
    costs = [f"{top.parameters:,}", parameter_share, compact(top.macs), mac_share]
    return [output, *costs, "", "", *time]


def _title(inspection: Inspection) -> str:
    top, network = inspection.top, inspection.network
    name = f"{network.name} {top.path}" if top.path else network.name
    name = with_count(printable(name), top.times)
    output = top.nodes[-1].output if top.path else network.output
    shapes = f"{show(top.node.input)} → {show(output)}"
    costs = f"{top.parameters:,} parameters, {top.macs:,} MACs"
    fits = columns(f"{name}  {shapes}, {costs}") <= screen_width()
    return f"{bold(name)}  {shapes}" + (", " if fits else ",\n") + costs


def _table(inspection: Inspection) -> list[str]:
    rows = inspection.rows
    cells = [figures(row, inspection) for row in rows]
    headings, total = header(inspection), _total(inspection)
    wanted = max(visible_width(_name(row, _WIDEST_NAME)) for row in rows)
    if screen_width() - wanted - _width([headings, *cells, total]) >= 2 * (_BAR + 1):
        _add_bars(cells, inspection)
        for place in _SHARES:
            headings[place] += " " * (_BAR + 1)
            total[place] += " " * (_BAR + 1)
    widths = widths_of([headings, *cells, total])
    available = max(screen_width() - _width([headings, *cells, total]), _NARROWEST_NAME)
    room = min(max(wanted, len("Stage")), available)
    widths.insert(0, room)

    lines = [bold(line(("Stage", *headings), widths))]
    for row, own in zip(rows, cells, strict=True):
        name = _name(row, room)
        if visible_width(name) > room:  # a name is never cut: it takes a line to itself
            lines.append(name)
            name = dim(_guides((*row.lasts, False))[:-3][:room])
        lines.append(line((name, *own), widths))
    return [
        *lines,
        dim("─" * (sum(widths) + 2 * len(headings))),
        bold(line(("total", *total), widths)),
    ]


def _width(rows: list[list[str]]) -> int:
    return sum(widths_of(rows)) + 2 * len(rows[0])


def _guides(lasts: tuple[bool, ...]) -> str:
    """Return the tree's lines to the left of a row's name."""
    if len(lasts) < 2:
        return ""
    return "".join("  " if last else "│ " for last in lasts[1:-1]) + ("└ " if lasts[-1] else "├ ")


def _name(row: Row, room: int) -> str:
    """Return a row's first cell, with as much of its detail as fits in `room` columns."""
    guides, label = _guides(row.lasts), printable(row.label)
    words = row.detail.split(", ")
    while words and columns(f"{guides}{label} {', '.join(words)}") > room:
        words.pop()
    detail = ", ".join(words)
    return f"{dim(guides)}{label} {dim(detail)}" if detail else dim(guides) + label


def _add_bars(cells: list[list[str]], inspection: Inspection) -> None:
    totals = inspection.network.parameters, inspection.network.macs
    for row, own in zip(inspection.rows, cells, strict=True):
        costs = row.part.parameters, row.part.macs
        for place, cost, total, colour in zip(_SHARES, costs, totals, _BAR_COLOURS, strict=True):
            bar = "█" * round(_BAR * cost / (total or 1))
            own[place] += " " + coloured(bar, colour) + " " * (_BAR - len(bar))
