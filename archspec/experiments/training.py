"""A sweep with data: chooses its points, plans their runs, trains them and compares them."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace

from archspec.analysis.grid import MAX_POINTS, Grid
from archspec.analysis.selection import Selector, Shortlist
from archspec.data import DataSource
from archspec.diagnostics import ArchspecError, Diagnostic, SpecError, plural
from archspec.experiments.planning import PlannedRun, Planner
from archspec.experiments.running import Runner, devices_named
from archspec.experiments.timing import Timer
from archspec.network import Network, check
from archspec.report.results import Results, variant_name
from archspec.report.sorting import find_column
from archspec.report.sweep import left_out_notes, reason_of
from archspec.report.wording import setting_text
from archspec.runs import files
from archspec.runs.recipe import Recipe
from archspec.runs.records import DataOptions
from archspec.runs.settings import digest, network_document
from archspec.runs.sweeps import SweepFolder, SweepRecord
from archspec.runtime.progress import Reporter
from archspec.runtime.weights.placing import WeightsSource
from archspec.tasks import task_named
from archspec.tasks.base import Objective

MAX_RUNS = 10_000
_COLUMNS = ("spec", "patch", "input", "name", "mean", "std", "parameters", "macs", "latency_ms")
_SHOWN = ("epochs", "max_steps", "batch_size", "optimizer", "lr", "weight_decay", "schedule")


@dataclass(frozen=True)
class SweepTraining:
    """What a sweep needs to train, besides its points."""

    data: DataSource
    options: DataOptions
    out: str | os.PathLike[str]
    seeds: int
    recipe: Recipe
    weights: WeightsSource | None
    objective: Objective
    timer: Timer | None
    quiet: bool

    def run(self, grid: Grid, selector: Selector, sort: str | None) -> Results:
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            help = "start it without torchrun: it gives each GPU a run of its own"
            raise ArchspecError("a sweep does not spread a run over several processes", help=help)
        if not selector.conditions:
            self._require_few_enough(min(grid.count, selector.trials or grid.count))
        folder, reporter = SweepFolder(self.out), Reporter(self.quiet)
        folder.require_usable()
        devices = devices_named(self.recipe.device)
        recipe = self.recipe.model_copy(update={"device": devices[0]})
        first = _first_network(grid)
        planner = Planner.open(
            self.data, self.options, recipe, first, self.weights, self.objective, reporter
        )
        if sort:  # a misspelt column should not wait for the training
            metrics = [metric.name for metric in task_named(planner.data.task).metrics] or ["loss"]
            find_column(sort, [*grid.params, *grid.recipe, *_COLUMNS, metrics[0]])

        with folder.editing() as record:
            planner.require_same_data(record, folder.path)
            latency = _remembered(self.timer, record) if self.timer else None
            selector = replace(selector, latency=latency, network_of=planner.network_of)
            selection = selector.select(grid)
            if not (points := [point for point in selection.points if point.costs]):
                raise _nothing_to_train(selection)
            self._require_few_enough(len(points))
            seeds = range(recipe.seed, recipe.seed + self.seeds)
            timing = self.timer.method if self.timer else None
            runs = planner.plan(points, seeds, record, len(grid.specs) > 1, timing)
            record.misfits |= _misfits(selection)

        runner = Runner(folder, runs, planner.data, self.weights, self.objective, self.quiet)
        reporter.say(*left_out_notes(selection), *_announcement(runs, self.seeds, runner, grid))
        runner.run_on(devices)
        results = Results([folder.path], sort=sort)
        results.html(folder.path / files.PAGE)
        return results

    def _require_few_enough(self, points: int) -> None:
        if points * self.seeds > MAX_RUNS:
            help = "narrow it with --where or --trials"
            raise ArchspecError(f"the sweep has more runs than the limit of {MAX_RUNS:,}", help)


def _first_network(grid: Grid) -> Network:
    """Return the first point that fits. In a grid too large to list, any point will do."""
    errors = []
    for _, point in grid.in_order() if grid.count <= MAX_POINTS else grid.shuffled(0):
        try:
            return check(point.spec, fixes=False)
        except SpecError as error:
            errors.append(error)
    raise errors[0]


def _remembered(timer: Timer, record: SweepRecord) -> Callable[[Network], float]:
    """The first measurement stands, so that every call and machine chooses the same points."""
    if record.time_batch_size != timer.batch_size:  # one column cannot hold both
        record.time_batch_size, record.latencies = timer.batch_size, {}
        for entry in record.variants.values():
            entry.latency_ms, entry.timing = None, ""

    def latency(network: Network) -> float:
        if (key := digest(network_document(network.spec))) not in record.latencies:
            record.latencies[key] = timer.latency(network)
        return record.latencies[key]

    return latency


def _misfits(selection: Shortlist) -> dict[str, str]:
    found = {}
    for point in selection.points:
        if reason := reason_of(point):
            settings = {"spec": point.spec.name, "patch": point.patch, "input": point.input}
            found[variant_name(settings | point.params)] = reason
    return found


def _announcement(runs: list[PlannedRun], seeds: int, runner: Runner, grid: Grid) -> list[str]:
    count = f"{plural(len(runs) // seeds, 'variant')} × {plural(seeds, 'seed')}"
    left = len(runner.remaining())
    status = f", {left:,} still to train" if left < len(runs) else ""
    recipes = [run.recipe.model_dump() for run in runs]
    shared = [
        f"{key} {setting_text(value)}"
        for key in _SHOWN
        if (value := recipes[0][key]) is not None and all(own[key] == value for own in recipes)
    ]
    exception = ", apart from its axes" if grid.recipe else ""
    return [
        f"Sweep: {plural(len(runs), 'run')} in {runner.folder.path} ({count}){status}",
        f"All share one recipe{exception}: {', '.join(shared)}",
    ]


def _nothing_to_train(selection: Shortlist) -> ArchspecError:
    errors = [point.result for point in selection.points + selection.misfits]
    if not selection.over_budget and isinstance(errors[0], Diagnostic):
        return SpecError([errors[0]])
    return ArchspecError(" ".join(["no point is left to train.", *left_out_notes(selection)]))
