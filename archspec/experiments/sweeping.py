"""The entry point of sweeps. Without data and without timing, it imports no torch."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from archspec.analysis.conditions import Condition, cost_named
from archspec.analysis.grid import Grid
from archspec.analysis.memory import Training
from archspec.analysis.selection import Selector, Shortlist
from archspec.diagnostics import ArchspecError, listing
from archspec.experiments.axes import PatchAxis, make_grid, weights_of_a_run
from archspec.ops import Shape
from archspec.report.sweep import CostTable
from archspec.runs.recipe import RecipeSource, load_recipe
from archspec.runs.records import DataOptions, Ignore
from archspec.runs.resolution import Source

if TYPE_CHECKING:
    from archspec.data import DataSource
    from archspec.report.results import Results
    from archspec.runtime.weights.placing import WeightsSource

_WITHOUT_DATA = ("batch_size", "precision", "optimizer", "seed", "device")
_WORTH_A_BAR = 50  # points


def sweep(
    specs: Source | Sequence[Source],
    params: Mapping[str, Sequence[Any]] | None = None,
    *,
    patches: PatchAxis = (),
    inputs: Sequence[Shape] = (),
    sizes: Sequence[int] = (),
    where: str | Sequence[str] = (),
    sort: str | None = None,
    trials: int | None = None,
    time: bool = False,
    time_batch_size: int = 1,
    memory: int | None = None,
    data: "DataSource | None" = None,
    out: str | os.PathLike[str] | None = None,
    seeds: int | None = None,
    recipe: RecipeSource = None,
    weights: "WeightsSource | None" = None,
    target: str | Sequence[str] | None = None,
    images: str | None = None,
    group: str | None = None,
    task: str | None = None,
    ignore: Ignore = None,
    loss: Callable[..., Any] | None = None,
    metrics: Any = None,
    quiet: bool = False,
    **settings: Any,
) -> "CostTable | Results":
    """The costs of every combination of the specs, `patches`, values of `params`, and inputs.

    With `data`, it trains each for `seeds` seeds in the folder `out`, and returns what `compare`
    does. `params` may then have keys of the recipe, and `settings` are such keys for all points.
    `where` keeps the points that meet its conditions, and `trials` draws that many of those.
    `memory` is a number of bytes, to find the largest batch for.
    """
    settings = {key: value for key, value in settings.items() if value is not None}
    for_training = {"out": out, "seeds": seeds, "recipe": recipe, "weights": weights}
    for_training |= {"target": target, "images": images, "group": group, "task": task}
    for_training |= {"ignore": ignore, "loss": loss, "metrics": metrics} | settings
    _require_consistent(data is not None, for_training, trials)

    grid = make_grid(specs, params or {}, patches, inputs, sizes, trains=data is not None)
    names = {name for spec in grid.specs for name in spec.params}
    conditions = [Condition(text, names) for text in ([where] if isinstance(where, str) else where)]
    given = load_recipe(recipe, **settings)
    usual = Training()
    training = Training(
        given.batch_size or usual.batch_size,
        usual.precision if given.precision == "auto" else given.precision,
        given.optimizer or usual.optimizer,
        memory,
    )
    selector = Selector(training, conditions, trials, given.seed)

    timer = None
    sorts_by_latency = sort is not None and cost_named(sort.lstrip("-")) == "latency"
    if time or sorts_by_latency or any(condition.needs_latency for condition in conditions):
        from archspec.experiments.timing import Timer

        timer = Timer(given.device.partition(",")[0], time_batch_size)
        selector = replace(selector, latency=timer.latency)

    if data is None or out is None:
        selection = _select(selector, grid, quiet)
        timing = timer.method if timer else None
        return CostTable([spec.name for spec in grid.specs], selection, training, timing, sort)

    from archspec.experiments.training import SweepTraining
    from archspec.tasks.base import Objective

    return SweepTraining(
        data=data,
        options=DataOptions.of(target, images, group, task, ignore),
        out=out,
        seeds=seeds or 1,
        recipe=given,
        weights=weights or weights_of_a_run(specs),
        objective=Objective(loss, metrics),
        timer=timer,
        quiet=quiet,
    ).run(grid, selector, sort)


def _require_consistent(has_data: bool, for_training: dict[str, Any], trials: int | None) -> None:
    given = [key for key, value in for_training.items() if value is not None]
    if not has_data and (idle := [key for key in given if key not in _WITHOUT_DATA]):
        raise ArchspecError(f"without data, {listing(idle)} would do nothing", help="give --data")
    if has_data and "out" not in given:
        raise ArchspecError("a sweep that trains needs a folder for its runs", help="give --out")
    for name, count in (("seeds", for_training["seeds"]), ("trials", trials)):
        if count is not None and (type(count) is not int or count < 1):
            raise ArchspecError(f"`{name}` must be a whole number from 1, not {count!r}")


def _select(selector: Selector, grid: Grid, quiet: bool) -> Shortlist:
    is_quick = grid.count < _WORTH_A_BAR and selector.latency is None
    hidden = quiet or is_quick or bool(selector.trials) or not sys.stderr.isatty()
    with click.progressbar(
        length=min(grid.count, sys.maxsize), file=sys.stderr, hidden=hidden
    ) as bar:
        return selector.select(grid, lambda: bar.update(1))
