"""The costs of a sweep's points, as a table or as data."""

import textwrap
from collections.abc import Iterator
from typing import Any

from archspec.analysis.grid import Point
from archspec.analysis.memory import LEFT_OUT, Training
from archspec.analysis.selection import Shortlist
from archspec.diagnostics import Diagnostic, plural, printable
from archspec.ops import show
from archspec.report.records import Record, memory_record
from archspec.report.sorting import sort_rows
from archspec.report.tables import (
    csv_table,
    latex_table,
    line,
    markdown_table,
    markdown_text,
    widths_of,
)
from archspec.report.terminal import bold, coloured, dim, screen_width
from archspec.report.wording import compact, in_bytes, milliseconds, setting_text


class CostTable:
    """A row for each point. `points` has them as plain data."""

    def __init__(
        self,
        names: list[str],
        selection: Shortlist,
        training: Training,
        timing: str | None = None,
        sort: str | None = None,
    ) -> None:
        """`names` are the specs', and `timing` says how latency was measured, if it was."""
        self.names = names
        self.selection = selection
        self.training = training
        self.timing = timing
        self.rows = selection.points
        self.axes = list(dict.fromkeys(key for p in self.rows for key in self._settings(p)))
        if sort and self.rows:
            self.rows = sort_rows(self.rows, sort, lambda p: self._settings(p) | self._figures(p))

    @property
    def points(self) -> list[Record]:
        return [_record(point) for point in self.rows]

    def as_dict(self) -> Record:
        left_out = {
            "over_budget": self.selection.over_budget,
            "misfits": len(self.selection.misfits),
        }
        return {"name": ", ".join(self.names), "points": self.points, "left_out": left_out}

    def __str__(self) -> str:
        header = self._header()
        rows = [self._cells(point) for point in self.rows]
        left = len(self.axes) + 1
        widths = widths_of([header, *rows])
        lines = [bold(line(header, widths, left))]
        for point, cells in zip(self.rows, rows, strict=True):
            lines.append(line(cells, widths, left))
            if reason := reason_of(point):
                settings = lines[-1].ljust(sum(widths[:left]) + 2 * left)
                lines[-1] = settings + coloured(printable(reason), "red")
        footnote = textwrap.wrap(printable(" ".join(self._notes())), screen_width())
        return "\n".join([*lines, "", *map(dim, footnote)])

    __repr__ = __str__

    def markdown(self) -> str:
        table = markdown_table(*self._table_with_reasons(), len(self.axes) + 1)
        return "\n".join([table, "", *map(markdown_text, self._notes())])

    def latex(self) -> str:
        return latex_table(*self._table_with_reasons(), len(self.axes) + 1)

    def csv(self) -> str:
        """A setting's column starts with `$`, so that its name cannot clash."""
        records = []
        for point in self.rows:
            values = (self._settings(point).get(key) for key in self.axes)
            cells = (setting_text(v) if isinstance(v, list | dict) else v for v in values)
            settings = {f"${key}": cell for key, cell in zip(self.axes, cells, strict=True)}
            records.append(settings | self._figures(point) | {"reason": reason_of(point)})
        return csv_table(records)

    def _settings(self, point: Point) -> dict[str, Any]:
        spec = {"spec": point.spec.name} if len(self.names) > 1 else {}
        return spec | ({"patch": point.patch} if point.patch else {}) | point.params

    def _figures(self, point: Point) -> Record:
        costs = point.costs
        latency = {"latency_ms": costs and costs.latency_ms} if self.timing else {}
        return {
            "input": point.input,
            "output": costs and costs.output,
            "parameters": costs and costs.parameters,
            "macs": costs and costs.macs,
            "memory": costs and costs.memory.total,
            "largest_batch": costs and costs.memory.largest_batch,
        } | latency

    def _header(self) -> list[str]:
        header = [*map(printable, self.axes), "Input", "Output", "Params", "MACs", "Memory"]
        if self.training.budget is not None:
            header.append("Largest batch")
        return [*header, "Latency"] if self.timing else header

    def _cells(self, point: Point) -> list[str]:
        settings = self._settings(point)
        cells = [setting_text(settings[key]) if key in settings else "" for key in self.axes]
        cells.append(show(point.input or ()))
        if (costs := point.costs) is None:
            return cells + [""] * (len(self._header()) - len(cells))
        cells += [show(costs.output), f"{costs.parameters:,}", compact(costs.macs)]
        cells.append(in_bytes(costs.memory.total))
        if self.training.budget is not None:
            cells.append(f"{costs.memory.largest_batch or 0:,}")
        return [*cells, milliseconds(costs.latency_ms)] if self.timing else cells

    def _table_with_reasons(self) -> tuple[list[str], list[list[str]]]:
        rows = [[*self._cells(point), reason_of(point) or ""] for point in self.rows]
        return [*self._header(), "Does not fit"], rows

    def _notes(self) -> Iterator[str]:
        batch_size, precision, optimizer, _ = self.training
        yield f"Memory is for training at batch {batch_size:,} in {precision} with {optimizer}."
        yield f"It leaves out {LEFT_OUT}."
        if self.timing:
            yield f"Latency is {self.timing}."
        yield from left_out_notes(self.selection)


def left_out_notes(selection: Shortlist) -> Iterator[str]:
    if selection.over_budget:
        yield f"Left out, as over the budget: {plural(selection.over_budget, 'point')}."
    if misfits := selection.misfits:
        first = reason_of(misfits[0])
        yield f"Left out, as they do not fit: {plural(len(misfits), 'point')}. The first: {first}."


def reason_of(point: Point) -> str | None:
    """Return why the point does not fit, or None if it does."""
    if not isinstance(error := point.result, Diagnostic):
        return None
    is_in_a_file = error.file and not error.file.startswith("--")
    return f"{error.message} (line {error.line})" if is_in_a_file else error.message


def _record(point: Point) -> Record:
    record: Record = {"spec": point.spec.name, "patch": point.patch}
    record |= {"params": point.params, "input": point.input}
    if isinstance(error := point.result, Diagnostic):
        return record | {"ok": False, "reason": reason_of(point), "diagnostic": error.as_dict()}
    assert point.costs
    memory = memory_record(point.costs.memory)
    return record | {"ok": True, **point.costs._asdict(), "memory": memory}
