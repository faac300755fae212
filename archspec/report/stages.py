"""The stage table, for a terminal or as Markdown."""

import textwrap

import click

from archspec.diagnostics import printable
from archspec.network import Network
from archspec.ops import show
from archspec.report.facts import facts
from archspec.report.inspection import Inspection, Row
from archspec.report.records import summary as summary
from archspec.report.tables import (
    bold,
    dim,
    line,
    markdown_table,
    markdown_text,
    screen_width,
    widths_of,
)
from archspec.report.wording import columns, compact, field_size, per_axis, percent

HEADER = ("Output", "Params", "%", "MACs", "%", "Stride", "Field")
_SHARES = (2, 4)  # their places in the header
_BAR = 8  # columns for a share of 100%
_NARROWEST_NAME = 16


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
        ("Stage", "What", *HEADER), [*rows, ("total", "", *_total(inspection))], 2
    )
    about = " ".join(inspection.network.description.split())
    notes = (f"- **{heading}**: {markdown_text(text)}" for heading, text in facts(inspection))
    title = f"### {markdown_text(click.unstyle(_title(inspection)))}"
    return "\n\n".join(filter(None, [title, markdown_text(about), table, "\n".join(notes)]))


def figures(row: Row, inspection: Inspection) -> list[str]:
    """The cells under HEADER. Shares are of the whole network."""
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
    ]


def _total(inspection: Inspection) -> list[str]:
    top = inspection.top
    output, _, parameters, _, macs, *_ = figures(Row(top, "", ()), inspection)
    if not inspection.path:
        output, parameters, macs = show(inspection.network.output), "", ""
    return [output, f"{top.parameters:,}", parameters, compact(top.macs), macs, "", ""]


def _title(inspection: Inspection) -> str:
    top, network = inspection.top, inspection.network
    name = printable(network.name + f" {top.path}" * bool(top.path))
    output = top.nodes[-1].output if top.path else network.output
    shapes = f"{show(top.node.input)} → {show(output)}"
    costs = f"{top.parameters:,} parameters, {top.macs:,} MACs"
    times = f" ×{top.times}" * (top.times != 1)
    fits = columns(f"{name}{times}  {shapes}, {costs}") <= screen_width()
    return f"{bold(name + times)}  {shapes}" + (", " if fits else ",\n") + costs


def _table(inspection: Inspection) -> list[str]:
    rows = inspection.rows
    cells = [figures(row, inspection) for row in rows]
    header, total = list(HEADER), _total(inspection)
    wanted = max(columns(click.unstyle(_name(row, 60))) for row in rows)
    if screen_width() - wanted - _width([header, *cells, total]) >= 2 * (_BAR + 1):
        _add_bars(cells, inspection)
        for place in _SHARES:
            header[place] += " " * (_BAR + 1)
            total[place] += " " * (_BAR + 1)
    widths = widths_of([header, *cells, total])
    room = min(
        max(wanted, 5), max(screen_width() - _width([header, *cells, total]), _NARROWEST_NAME)
    )
    widths.insert(0, room)

    lines = [bold(line(("Stage", *header), widths))]
    for row, own in zip(rows, cells, strict=True):
        name = _name(row, room)
        if columns(click.unstyle(name)) > room:  # a name is never cut: it takes a line to itself
            lines.append(name)
            name = dim(_guides((*row.lasts, False))[:-3][:room])
        lines.append(line((name, *own), widths))
    return [
        *lines,
        dim("─" * (sum(widths) + 2 * len(HEADER))),
        bold(line(("total", *total), widths)),
    ]


def _width(rows: list[list[str]]) -> int:
    return sum(widths_of(rows)) + 2 * len(HEADER)


def _guides(lasts: tuple[bool, ...]) -> str:
    if len(lasts) < 2:
        return ""
    return "".join("  " if last else "│ " for last in lasts[1:-1]) + ("└ " if lasts[-1] else "├ ")


def _name(row: Row, room: int) -> str:
    """With as much of the detail as there is room for."""
    guides, label = _guides(row.lasts), printable(row.label)
    words = row.detail.split(", ")
    while words and columns(f"{guides}{label} {', '.join(words)}") > room:
        words.pop()
    detail = ", ".join(words)
    return dim(guides) + label + f" {dim(detail)}" * bool(detail)


def _add_bars(cells: list[list[str]], inspection: Inspection) -> None:
    totals = inspection.network.parameters, inspection.network.macs
    for row, own in zip(inspection.rows, cells, strict=True):
        costs = row.part.parameters, row.part.macs
        for place, cost, total, colour in zip(
            _SHARES, costs, totals, ("blue", "yellow"), strict=True
        ):
            bar = "█" * round(_BAR * cost / (total or 1))
            own[place] += " " + (bar and click.style(bar, fg=colour)) + " " * (_BAR - len(bar))
