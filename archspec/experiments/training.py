"""A sweep with data: chooses its points, plans their runs, trains them and compares them."""

import os
from collections.abc import Callable
from dataclasses import replace

from archspec.analysis.grid import Grid
from archspec.analysis.selection import Selection, Selector
from archspec.data import DataSource
from archspec.diagnostics import ArchspecError, Diagnostic, SpecError, plural
from archspec.experiments.planning import PlannedRun, Planner, starting_weights
from archspec.experiments.running import Runner, devices_named
from archspec.network import Network
from archspec.report.results import Results, variant_name
from archspec.report.sorting import find_column
from archspec.report.sweep import left_out_notes, reason_of
from archspec.report.wording import setting_text
from archspec.runs import files
from archspec.runs.metrics import METRICS
from archspec.runs.recipe import Recipe
from archspec.runs.records import DataOptions
from archspec.runs.settings import digest, network_document
from archspec.runs.sweeps import SweepFolder, SweepRecord
from archspec.runtime.progress import Reporter
from archspec.runtime.weights.placing import WeightsSource

MAX_RUNS = 10_000
_COSTS = ("parameters", "macs", "latency_ms")
_SHOWN = ("epochs", "max_steps", "batch_size", "optimizer", "lr", "weight_decay")


def train_sweep(
    grid: Grid,
    selector: Selector,
    data: DataSource,
    options: DataOptions,
    out: str | os.PathLike[str],
    seeds: int,
    recipe: Recipe,
    weights: WeightsSource | None,
    sort: str | None,
    quiet: bool,
) -> Results:
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        help = "start it without torchrun: it gives each GPU a run of its own"
        raise ArchspecError("a sweep does not spread one run over several processes", help=help)
    if (
        not selector.conditions
        and min(grid.count, selector.trials or grid.count) * seeds > MAX_RUNS
    ):
        raise _too_many()
    if sort:  # a misspelt column should not wait for the training
        axes = [*grid.params, *grid.recipe, "spec", "patch", "input"]
        find_column(sort, [*axes, "name", "mean", "std", next(iter(METRICS)), *_COSTS])
    folder, reporter, devices = SweepFolder(out), Reporter(quiet), devices_named(recipe.device)
    folder.require_usable()

    recipe = recipe.model_copy(update={"device": devices[0]})
    planner = Planner.open(
        data, options, recipe, starting_weights(weights, grid.specs[0]), reporter
    )
    with folder.editing() as record:
        planner.require_same_data(record, folder.path)
        latency = selector.latency and _remembered(selector.latency, record)
        selection = replace(selector, latency=latency, network_of=planner.network_of).select(grid)
        points = [point for point in selection.points if point.costs]
        if not points:
            raise _nothing_to_train(selection)
        if len(points) * seeds > MAX_RUNS:
            raise _too_many()
        all_seeds = range(recipe.seed, recipe.seed + seeds)
        runs = planner.plan(points, all_seeds, record, with_spec=len(grid.specs) > 1)
        record.misfits |= _misfits(selection)

    runner = Runner(folder, runs, planner.data, weights, quiet)
    reporter.say(*left_out_notes(selection), *_announcement(runs, seeds, runner, grid))
    runner.run_on(devices)

    results = Results([folder.path], sort=sort)
    results.html(folder.path / files.PAGE)
    return results


def _remembered(
    measure: Callable[[Network], float], record: SweepRecord
) -> Callable[[Network], float]:
    """The first measurement stands, so that every call and machine chooses the same points."""

    def latency(network: Network) -> float:
        if (key := digest(network_document(network.spec))) not in record.latencies:
            record.latencies[key] = measure(network)
        return record.latencies[key]

    return latency


def _misfits(selection: Selection) -> dict[str, str]:
    found = {}
    for point in selection.points:
        if reason := reason_of(point):
            settings = {"spec": point.spec.name, "patch": point.patch, "input": point.input}
            found[variant_name(settings | point.params)] = reason
    return found


def _announcement(runs: list[PlannedRun], seeds: int, runner: Runner, grid: Grid) -> list[str]:
    count = f"{plural(len(runs) // seeds, 'variant')} × {plural(seeds, 'seed')}"
    left = len(runner.remaining())
    status = f", of which {len(runs) - left:,} have ended" if left < len(runs) else ""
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


def _nothing_to_train(selection: Selection) -> ArchspecError:
    errors = [point.result for point in selection.points + selection.misfits]
    if not selection.over_budget and isinstance(errors[0], Diagnostic):
        return SpecError([errors[0]])
    return ArchspecError(" ".join(["no point is left to train.", *left_out_notes(selection)]))


def _too_many() -> ArchspecError:
    help = "narrow it with --where or --trials"
    return ArchspecError(f"the sweep has more runs than the limit of {MAX_RUNS:,}", help=help)
