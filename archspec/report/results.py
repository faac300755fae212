"""What `compare` says of some runs: one table with its notes, in each format."""

import os
import textwrap
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from archspec.diagnostics import ArchspecError, listing, plural, printable
from archspec.report.records import Record
from archspec.report.sorting import sort_rows
from archspec.report.tables import (
    csv_table,
    latex_table,
    latex_text,
    line,
    markdown_table,
    markdown_text,
    widths_of,
)
from archspec.report.terminal import bold, screen_width
from archspec.report.wording import compact, milliseconds, setting_text, shorten
from archspec.runs.differences import differences
from archspec.runs.results import Result, Split, choose_metric
from archspec.runs.statistics import CONFIDENCE, Difference
from archspec.runs.variants import group_runs

_WIDEST_SETTING = 60
_SPLITS = {"val": "validation", "test": "test"}


class Results:
    """A row for each variant. `variants` has them as plain data."""

    def __init__(
        self,
        sources: Iterable[str | os.PathLike[str]],
        metric: str | None = None,
        split: Split = "val",
        sort: str | None = None,
    ) -> None:
        grouping = group_runs(sources)
        if not (variants := grouping.variants):
            raise ArchspecError(" ".join(["there are no runs to compare.", *grouping.notes]))
        self.runs = [run for variant in variants for run in variant.finished]
        self.metric = choose_metric(metric, self.runs, split)
        self.split = split
        settings, self._recipe_keys = differences(variants)
        rows = []
        for variant, own in zip(variants, settings, strict=True):
            spec = variant.example.document["name"] if variant.example else "first"
            rows.append(Result(variant, variant_name(own) or spec, own, self.metric, split))
        self.base = next((row for row in rows if row.values), rows[0])
        self.rows = rows
        self._grouping_notes = grouping.notes
        if sort:
            self.rows = sort_rows(rows, sort, self._sortable)

    @property
    def variants(self) -> list[Record]:
        return [self._record(row) for row in self.rows]

    def as_dict(self) -> Record:
        about = {"metric": self.metric.name, "split": self.split, "baseline": self.base.name}
        return about | {"confidence": CONFIDENCE, "variants": self.variants, "notes": self.notes}

    def __str__(self) -> str:
        header, rows = self.table
        left = self.setting_columns
        widths = widths_of([header, *rows])
        lines = [bold(line(header, widths, left)), *(line(row, widths, left) for row in rows)]
        notes = (textwrap.fill(printable(note), screen_width()) for note in self.notes)
        return "\n".join([*lines, "", *notes])

    __repr__ = __str__

    def markdown(self) -> str:
        table = markdown_table(*self.table, self.setting_columns)
        return "\n\n".join([table, *map(markdown_text, self.notes)])

    def latex(self) -> str:
        """A `tabular` for the booktabs package, with the notes as comments."""
        comments = [f"% {latex_text(note)}" for note in self.notes]
        return "\n".join([*comments, latex_table(*self.table, self.setting_columns)])

    def csv(self) -> str:
        """A setting's column starts with `$`, so that its name cannot clash."""
        flat = []
        for record in self.variants:
            settings = {f"${key}": _cell(value) for key, value in record.pop("settings").items()}
            low, high = record.pop("interval") or (None, None)
            figures = {k: v for k, v in record.items() if not isinstance(v, list | dict)}
            flat.append({"name": record["name"]} | settings | figures | {"low": low, "high": high})
        return csv_table(flat)

    def plot(self, file: str | os.PathLike[str]) -> None:
        """Draw the curves, and the metric against the cost, to a .png, .svg or .pdf file."""
        from archspec.report.results_figure import save_figure

        save_figure(self, Path(file))

    def html(self, file: str | os.PathLike[str]) -> None:
        """Write one page with the table and the plots, which works offline."""
        from archspec.report.results_figure import save_page

        save_page(self, Path(file))

    @property
    def setting_columns(self) -> int:
        return max(1, len(self.base.settings))

    @cached_property
    def table(self) -> tuple[list[str], list[list[str]]]:
        """The header and the rows, as text."""
        is_timed = any(row.costs["latency_ms"] is not None for row in self.rows)
        header = [*map(printable, self.base.settings or ["Variant"]), "Params", "MACs"]
        if is_timed:
            header.append("Latency")
        header += ["Seeds", self.metric.heading, f"Difference [{CONFIDENCE:.0%} CI]", "Verdict"]
        rows = []
        for row in self.rows:
            costs = row.costs
            values = row.settings.values() or [row.name]
            cells = [shorten(setting_text(value), _WIDEST_SETTING) for value in values]
            cells += [f"{costs['parameters']:,}", compact(costs["macs"])]
            if is_timed:
                cells.append(milliseconds(costs["latency_ms"]))
            cells += [_seeds(row), self._score(row), self._difference(row.less(self.base))]
            rows.append([*cells, self._verdict(row)])
        return header, rows

    @cached_property
    def notes(self) -> list[str]:
        return [
            *self._method_notes(),
            *self._fairness_notes(),
            *self._missing_run_notes(),
            *self._grouping_notes,
        ]

    def _score(self, row: Result) -> str:
        if row.mean is None:
            return ""
        mean = self.metric.show(row.mean)
        return mean if row.std is None else f"{mean} ± {self.metric.show(row.std)}"

    def _difference(self, difference: Difference | None) -> str:
        if difference is None:
            return ""
        mean = self.metric.show(difference.mean, "+")
        if difference.interval is None:
            return mean
        low, high = (self.metric.show(end, "+") for end in difference.interval)
        return f"{mean} [{low}, {high}]"

    def _verdict(self, row: Result) -> str:
        if not row.values:
            return "failed" if row.variant.failures else "unfinished"
        if row is self.base:
            return "baseline"
        if (difference := row.less(self.base)) is None:
            return "other data"
        if difference.margin is None:
            return "noise unknown"
        if not difference.is_clear:
            return "within the noise"
        if self.metric.higher_is_better is None:
            return "higher" if difference.mean > 0 else "lower"
        return "better" if (difference.mean > 0) == self.metric.higher_is_better else "worse"

    def _method_notes(self) -> Iterator[str]:
        yield (
            f"{self.metric.title} is that of each run's saved epoch on its {_SPLITS[self.split]} "
            "split: the mean ± the standard deviation over the seeds."
        )
        timings = {row.variant.entry.timing for row in self.rows if row.variant.entry}
        yield from sorted(timings - {""})
        found = [difference for row in self.rows if (difference := row.less(self.base))]
        if any(difference.margin is None for difference in found):
            yield "With one seed, a difference cannot be told from noise. Train more seeds."
        paired = {difference.paired for difference in found if difference.margin is not None}
        methods = []
        if True in paired:
            methods.append("paired by seed")
        if False in paired:
            methods.append("Welch's, where the seeds or splits differ")
        if methods:
            yield (
                f"The interval is {' or '.join(methods)}. "
                "A difference is within the noise where it includes zero."
            )

    def _fairness_notes(self) -> Iterator[str]:
        if len({run.data["all"] for run in self.runs}) > 1:
            yield "The runs differ in their data, so their scores cannot be compared."
        if self._recipe_keys:
            keys = listing(self._recipe_keys)
            yield f"The runs differ in their recipe, in {keys}, and that bears on their scores."
        if len({run.loss for run in self.runs}) > 1:
            yield "The runs differ in their loss, so compare them by a metric."
        if len({run.weights for run in self.runs}) > 1:
            yield "The runs differ in the weights that they started from."
        elif len(counts := {run.new_tensors for run in self.runs}) > 1:
            yield (
                "The starting weights fit some runs better than others: "
                f"from {min(counts):,} to {max(counts):,} tensors started untrained."
            )
        if "edition" in self.base.settings or "variant" in self.base.settings:
            yield "Some runs differ in the text of their spec: `archspec diff` shows how."
        machines = filter(None, (run.run.manifest.hardware for run in self.runs))
        precisions = sorted({machine.precision for machine in machines})
        if len(precisions) > 1 and "precision" not in self._recipe_keys:
            yield f"The runs were computed in {listing(precisions)}, as their machines chose."

    def _missing_run_notes(self) -> Iterator[str]:
        for row in self.rows:
            for seed, reason in sorted(row.variant.failures.items()):
                yield f"Not counted: {row.name}, seed {seed}: {reason}"
        unfinished = [
            run
            for row in self.rows
            for run in row.variant.unfinished
            if run.seed not in row.variant.failures
        ]
        if unfinished:
            first = unfinished[0].run.path
            yield f"Not counted: {plural(len(unfinished), 'unfinished run')}, such as {first}."

    def _record(self, row: Result) -> Record:
        difference = row.less(self.base)
        return {
            "name": row.name,
            "settings": row.settings,
            **row.costs,
            "seeds": len(row.values),
            "failed": len(row.variant.failures),
            "metric": self.metric.name,
            "mean": row.mean,
            "std": row.std,
            "difference": difference and difference.mean,
            "interval": difference and difference.interval,
            "verdict": self._verdict(row),
            "values": list(row.values.values()),
            "runs": [str(run.run.path) for run in row.variant.finished],
            "failures": {str(seed): why for seed, why in row.variant.failures.items()},
        }

    def _sortable(self, row: Result) -> Record:
        """Return the row's value for each sort column. The best mean sorts first."""
        rank = row.mean
        if rank and self.metric.higher_is_better is not False:
            rank = -rank
        figures = {"name": row.name, "mean": rank, self.metric.name: rank, "std": row.std}
        swept = row.variant.entry.settings if row.variant.entry else {}
        always_allowed = dict.fromkeys(["spec", "patch", "input"])
        return always_allowed | swept | row.settings | figures | row.costs


def compare(
    *runs: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    metric: str | None = None,
    split: Split = "val",
    sort: str | None = None,
) -> Results:
    """Compare runs, or all those in a folder. Runs that differ only in their seed share a row.

    The first variant is the baseline. Comparing needs no torch.
    """
    listed = ([each] if isinstance(each, str | os.PathLike) else each for each in runs)
    return Results([run for each in listed for run in each], metric, split, sort)


def variant_name(settings: dict[str, Any]) -> str:
    words = (
        setting_text(value) if key == "spec" else f"{key}={setting_text(value)}"
        for key, value in settings.items()
        if value is not None
    )
    return " ".join(words)


def _seeds(row: Result) -> str:
    done, failed = len(row.values), len(row.variant.failures)
    return f"{done} of {done + failed}" if failed else str(done)


def _cell(value: Any) -> Any:
    return setting_text(value) if isinstance(value, list | dict) else value
