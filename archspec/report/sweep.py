"""A sweep's points as a table or as data."""

import json
import textwrap
from collections.abc import Sequence
from typing import Any

import click

from archspec.analysis.grid import Costs, Point
from archspec.analysis.memory import LEFT_OUT, Training
from archspec.diagnostics import printable
from archspec.ops import show
from archspec.report.records import Record, memory_record
from archspec.report.tables import bold, dim, line, markdown_table, screen_width, widths_of
from archspec.report.wording import compact, in_bytes


def sweep_text(points: Sequence[Point], training: Training) -> str:
    header, left = _header(points, training), len(points[0].params) + 1
    rows = [_settings(point) + _costs(point, training) for point in points]
    widths = widths_of([header, *rows])
    lines = [bold(line(header, widths, left))]
    for point, cells in zip(points, rows, strict=True):
        lines.append(line(cells, widths, left))
        if reason := _reason(point):
            settings = lines[-1].ljust(sum(widths[:left]) + 2 * left)
            lines[-1] = settings + click.style(printable(reason), fg="red")
    footnote = textwrap.wrap(" ".join(_footnote(training)), screen_width())
    return "\n".join([*lines, "", *map(dim, footnote)])


def sweep_markdown(points: Sequence[Point], training: Training) -> str:
    rows = [[*_settings(p), *_costs(p, training), _reason(p) or ""] for p in points]
    header = [*_header(points, training), "Does not fit"]
    table = markdown_table(header, rows, len(points[0].params) + 1)
    return "\n".join([table, "", *_footnote(training)])


def point_record(point: Point) -> Record:
    record: Record = {"params": point.params, "input": point.input}
    if isinstance(costs := point.result, Costs):
        return record | {"ok": True, **costs._asdict(), "memory": memory_record(costs.memory)}
    return record | {"ok": False, "reason": _reason(point), "diagnostic": costs.as_dict()}


def flat_record(point: Point) -> Record:
    """For CSV. A parameter's column starts with `$`, so that its name cannot clash."""
    costs = point.result if isinstance(point.result, Costs) else None
    params = {
        f"${k}": _value(v) if isinstance(v, list | dict) else v for k, v in point.params.items()
    }
    return params | {
        "input": point.input,
        "output": costs and costs.output,
        "parameters": costs and costs.parameters,
        "macs": costs and costs.macs,
        "memory": costs and costs.memory.total,
        "largest_batch": costs and costs.memory.largest_batch,
        "reason": _reason(point),
    }


def _header(points: Sequence[Point], training: Training) -> list[str]:
    batch = ["Largest batch"] * (training.budget is not None)
    return [
        *map(printable, points[0].params),
        "Input",
        "Output",
        "Params",
        "MACs",
        "Memory",
        *batch,
    ]


def _value(value: Any) -> str:
    return printable(json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace('"', ""))


def _settings(point: Point) -> list[str]:
    return [*map(_value, point.params.values()), show(point.input or ())]


def _costs(point: Point, training: Training) -> list[str]:
    count = 4 + (training.budget is not None)
    if not isinstance(costs := point.result, Costs):
        return [""] * count
    memory = in_bytes(costs.memory.total), f"{costs.memory.largest_batch or 0:,}"
    return [show(costs.output), f"{costs.parameters:,}", compact(costs.macs), *memory][:count]


def _reason(point: Point) -> str | None:
    if isinstance(error := point.result, Costs):
        return None
    return error.message + f" (line {error.line})" * bool(error.file and error.file[:2] != "--")


def _footnote(training: Training) -> list[str]:
    batch_size, precision, optimizer, _ = training
    return [
        f"Memory is for training at batch {batch_size:,} in {precision} with {optimizer}.",
        f"It leaves out {LEFT_OUT}.",
    ]
