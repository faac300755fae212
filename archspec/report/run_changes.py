"""What differs between two runs besides their networks: how they were trained, and how well."""

from typing import Any

from archspec.diagnostics import printable
from archspec.report.records import Record
from archspec.report.tables import line, markdown_table, markdown_text, widths_of
from archspec.report.terminal import bold
from archspec.report.wording import setting_text
from archspec.runs import RunFolder
from archspec.runs.settings import RunSettings

_SPLITS = {"val": "validation", "test": "test"}

Pairs = dict[str, tuple[Any, Any]]  # before and after


class RunChanges:
    def __init__(self, before: RunFolder, after: RunFolder) -> None:
        self.runs = RunSettings(before), RunSettings(after)

    @property
    def recipe(self) -> Pairs:
        a, b = self.runs
        pairs = {key: (a.recipe.get(key), b.recipe.get(key)) for key in {**a.recipe, **b.recipe}}
        pairs |= {"seed": (a.seed, b.seed), "loss": (a.loss, b.loss)}
        pairs["weights"] = (a.weights_name([b]), b.weights_name([a]))
        return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}

    @property
    def results(self) -> Pairs:
        """Both runs' scores, under keys such as `val_top1`."""
        a, b = map(_scores, self.runs)
        return {key: (a.get(key), b.get(key)) for key in {**a, **b}}

    @property
    def notes(self) -> list[str]:
        a, b = self.runs
        notes = [
            f"{run.run.path} has not finished: it is {run.run.manifest.status}."
            for run in self.runs
            if run.run.manifest.status != "finished"
        ]
        if a.data["all"] != b.data["all"]:
            names = " and ".join(run.run.manifest.data.name for run in self.runs)
            return [*notes, f"The data differs ({names}), so the scores cannot be compared."]
        if a.data["val"] != b.data["val"]:
            notes.append("The data is the same, but other samples of it were held out.")
        return [*notes, "One run each cannot show noise: `archspec compare` takes several seeds."]

    def record(self) -> Record:
        parts = {"recipe": self.recipe, "results": self.results}
        record: Record = {
            title: {key: {"before": was, "after": now} for key, (was, now) in pairs.items()}
            for title, pairs in parts.items()
        }
        return record | {"notes": self.notes}

    def text(self) -> str:
        sections = [] if self.recipe else ["The recipes are the same."]
        for header, *rows in self._tables():
            widths = widths_of([header, *rows])
            lines = [bold(line(header, widths)), *(line(row, widths) for row in rows)]
            sections.append("\n".join(lines))
        return "\n\n".join([*sections, "\n".join(map(printable, self.notes))])

    def markdown(self) -> str:
        tables = [markdown_table(header, rows) for header, *rows in self._tables()]
        return "\n\n".join([*tables, *map(markdown_text, self.notes)])

    def _tables(self) -> list[list[list[str]]]:
        recipe = [[key, *map(setting_text, pair)] for key, pair in self.recipe.items()]
        metrics = {m.name: m for run in self.runs for m in run.run.manifest.task.metrics}
        results = []
        for key, (was, now) in self.results.items():
            split, _, name = key.partition("_")
            metric = metrics[name]
            cells = ["" if value is None else metric.show(value) for value in (was, now)]
            change = "" if None in (was, now) else metric.show(now - was, "+")
            results.append([f"{metric.heading}, {_SPLITS[split]}", *cells, change])
        tables = [
            [["Recipe", "Before", "After"], *recipe],
            [["Results", "Before", "After", "Change"], *results],
        ]
        return [table for table in tables if len(table) > 1]


def _scores(run: RunSettings) -> dict[str, Any]:
    return {
        f"{split}_{name}": value
        for split, scores in run.scores.items()
        if scores
        for name, value in scores.figures.items()
    }
