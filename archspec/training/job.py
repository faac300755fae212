"""All that a run needs, gathered and checked before anything is written."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from torch import nn

from archspec.analysis.heads import class_layers, heads
from archspec.data import Data, Loader, Preprocessing, Samples
from archspec.data.loader import CACHE_BYTES
from archspec.data.samples import Files
from archspec.diagnostics import ArchspecError, faults, listing, plural, render
from archspec.network import Network
from archspec.ops import show
from archspec.ops.normalisation import BatchNorm
from archspec.runs import RunFolder
from archspec.runs.provenance import Provenance
from archspec.runs.recipe import Augment, Recipe
from archspec.runs.records import Manifest
from archspec.runs.split import Split
from archspec.runs.tasks import TaskRecord
from archspec.runtime import build
from archspec.runtime.builder import Blueprint, Built
from archspec.runtime.device import Hardware
from archspec.runtime.distributed import Ranks
from archspec.runtime.progress import Reporter
from archspec.runtime.verification import require_whole_state
from archspec.runtime.weights.loading import layer_of
from archspec.spec.pixels import InputFormat, Pixels
from archspec.tasks import Task, task_named
from archspec.tasks.base import Objective
from archspec.training.defaults import resolve
from archspec.training.optimizers import trunk_starts_at_zero
from archspec.training.preprocessing import choose_preprocessing, takes_images, typical_side
from archspec.training.resizing import require_growable
from archspec.training.schedule import Schedule
from archspec.training.splits import Splits, choose_samples, find_samples


class Session(NamedTuple):
    """Where a run is being trained, and by whom."""

    hardware: Hardware
    ranks: Ranks
    reporter: Reporter


class Loaders(NamedTuple):
    train: Loader
    val: Loader
    test: Loader | None


@dataclass(frozen=True)
class Job:
    task: Task
    model: nn.Module
    recipe: Recipe  # resolved
    preprocessing: Preprocessing
    loaders: Loaders
    workers: int
    manifest: Manifest
    split: Split

    @property
    def network(self) -> Network:
        return self.task.network

    @property
    def new_layers(self) -> list[str]:
        """Those that the starting weights had nothing for."""
        return [layer_of(key) for key in (self.manifest.weights or {}).get("new", ())]

    @property
    def loaded_layers(self) -> set[str]:
        if self.manifest.weights is None:
            return set()
        return {path for path, _ in self.model.named_modules()} - set(self.new_layers)


def plan_job(
    blueprint: Blueprint, data: Data, recipe: Recipe, objective: Objective, session: Session
) -> Job:
    hardware, ranks, reporter = session
    weights = blueprint.weights
    if recipe.freeze and weights is None:
        raise ArchspecError(
            "freezing would keep random weights", help="give --weights to start from"
        )
    reporter.say(*map(render, blueprint.network.warnings), *blueprint.resolved.notes)
    kind = task_named(data.task)
    network = kind.with_head(blueprint.network, data)
    model, report = _build(blueprint, network, data)
    require_whole_state(model, network)
    # Loading processes would each need a copy of the decoded files.
    loads_itself = ranks.size == 1 and not _workers(recipe, hardware)
    keep = network.input if loads_itself and data.masks is None else None
    splits = choose_samples(data, recipe, weights, ranks, reporter, keep)

    _check_channels(splits, network)
    task = kind.plan(network, data, splits.train)
    task.use_objective(objective)
    task.require_usable(recipe)
    if weights and weights.provenance.task:
        task.follow(weights.provenance.task)
    task.start_head(model, splits.train, set(map(layer_of, report.new)) if report else None)
    preprocessing = task.preprocessing(
        partial(choose_preprocessing, recipe, network, splits.train, blueprint, reporter)
    )
    # The ranks must agree, though their devices may differ.
    recipe = ranks.from_rank_zero(
        partial(resolve, recipe, [network], data, splits.train, ranks.size, weights, hardware)
    )
    if recipe.optimizer == "normalized_muon" and not (weights or trunk_starts_at_zero(network)):
        # Its low rate for the head would not wash random weights out.
        task.start_head(model, splits.train, {layer.path for layer in heads(network)})
    pixels = Pixels(**preprocessing.model_dump(include=set(Pixels.model_fields)))
    recipe = recipe.model_copy(update={"preprocessing": pixels})
    _check_fit(network, recipe, len(splits.train), ranks.size)
    reporter.say(*_upscaling_notes(splits.train, preprocessing))
    if report:
        reporter.say(str(report))
    manifest = Manifest(
        name=network.name,
        status="running",
        task=task.record,
        classes=data.classes,
        preprocessing=InputFormat(**preprocessing.model_dump()),
        overrides=blueprint.overrides(network),
        data=splits.record(),
    )
    if report and weights:
        summary = report.as_dict() | {"loaded": len(report.loaded), "digest": weights.digest()}
        manifest = manifest.model_copy(update={"weights": summary})
    return _job(task, model, recipe, splits, manifest, hardware)


def reopen_job(
    run: RunFolder, data: Data, recipe: Recipe, objective: Objective, session: Session
) -> Job:
    hardware, ranks, reporter = session
    network, record = run.network(), run.manifest.task
    task = task_named(record.name)(network, run.classes, record)
    task.use_objective(objective)
    if task.record != record:
        help = f"pass {listing([record.loss or '', *(m.name for m in record.metrics[1:])])}"
        raise ArchspecError(f"{run.path} began with another loss, or other metrics", help=help)
    splits = find_samples(run, data, ranks, reporter)
    recipe = resolve(recipe, [network], data, splits.train, ranks.size, None, hardware)
    _check_fit(network, recipe, len(splits.train), ranks.size)
    manifest = run.manifest.model_copy(update={"data": splits.record()})
    return _job(task, build(network), recipe, splits, manifest, hardware)


def _job(
    task: Task,
    model: nn.Module,
    recipe: Recipe,
    splits: Splits,
    manifest: Manifest,
    hardware: Hardware,
) -> Job:
    preprocessing = Preprocessing(**manifest.preprocessing.model_dump())
    workers = _workers(recipe, hardware)
    cache = CACHE_BYTES // max(1, workers)  # each has its own
    loaders = Loaders(
        task.loader(splits.train, preprocessing, recipe.augment, cache),
        task.loader(splits.val, preprocessing, None, cache),
        task.loader(splits.test, preprocessing, None, 0) if splits.test else None,
    )
    return Job(task, model, recipe, preprocessing, loaders, workers, manifest, splits.split)


def _workers(recipe: Recipe, hardware: Hardware) -> int:
    return hardware.workers() if recipe.workers is None else recipe.workers


def _check_channels(splits: Splits, network: Network) -> None:
    """Grey and colour turn into each other, but nothing turns into or out of other bands."""
    wanted, samples = network.input[0], splits.data.samples
    if samples.kinds != {Files} or len(network.input) != 3:
        return
    found = splits.split.shapes[: len(samples), 0].tolist()
    problems = [
        f"{samples.name(index)} has {plural(channels, 'channel')}"
        for index, channels in enumerate(found)
        if channels != wanted and not {channels, wanted} <= {1, 3}
    ]
    if problems:
        help = "--input sets the channels; if a fourth is transparency, save the image as PNG"
        raise faults(f"the input has {plural(wanted, 'channel')}, but", problems, help)


def _build(blueprint: Blueprint, network: Network, data: Data) -> Built:
    """A head that was trained for other targets is left new, even if it has the right shape."""
    trained = blueprint.weights.provenance if blueprint.weights else Provenance()
    is_other = trained.classes and (
        trained.classes != data.classes or (trained.task or TaskRecord()).name != data.task
    )
    return blueprint.build(network, class_layers(network) if is_other and data.classes else [])


def _check_fit(network: Network, recipe: Recipe, samples: int, processes: int) -> None:
    """Refuse a recipe that would fail at the first step."""
    smallest = min(
        samples // Schedule(recipe, samples).per_epoch // processes, recipe.batch_size or 1
    )
    if smallest == 0:
        raise ArchspecError(f"a step has fewer images than the {processes} processes that share it")
    for layer in network.layers if smallest == 1 and recipe.trains_most else ():
        if isinstance(layer.op, BatchNorm) and math.prod(layer.input[1:]) == 1:
            raise ArchspecError(
                f"{layer.path} would get one value a channel, from a batch of one image",
                help="use a batch size of at least 2 for each process",
            )
    require_growable(network, recipe.grow_from or 1)
    if recipe.augment != Augment() and len(network.input) != 3:
        raise ArchspecError("`augment` needs images, and this input is none")
    if recipe.augment and recipe.augment.policy and not takes_images(network):
        raise ArchspecError("an augmentation `policy` needs grey or colour images")


def _upscaling_notes(samples: Samples, preprocessing: Preprocessing) -> list[str]:
    if preprocessing.prepared:
        return []
    side = typical_side(samples)
    if (factor := math.sqrt(math.prod(preprocessing.shape[1:])) / side) < 2:
        return []
    return [
        f"Note: the images are about {side:.0f} pixels a side, and are upscaled {factor:.1f} times "
        f"to {show(tuple(preprocessing.shape[1:]))}. A smaller --input would train faster"
    ]
