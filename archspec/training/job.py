"""All that a run needs, gathered and checked before anything is written."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from torch import nn

from archspec.analysis.classifier import heads, with_classes
from archspec.data import Data, DataSource, Loader, Preprocessing, Samples, open_data
from archspec.diagnostics import ArchspecError, plural, render
from archspec.inference.evaluation import data_record, own_data, require_same_data
from archspec.network import Network
from archspec.ops import show
from archspec.runs import RunFolder
from archspec.runs.recipe import Augment, Recipe
from archspec.runs.records import Manifest
from archspec.runtime import build
from archspec.runtime.builder import Blueprint, Built
from archspec.runtime.device import Hardware
from archspec.runtime.distributed import Ranks
from archspec.runtime.progress import Reporter
from archspec.runtime.weights.loading import layer_of
from archspec.spec.pixels import InputFormat, Pixels
from archspec.training.defaults import choose_preprocessing, resolve, takes_images, typical_side
from archspec.training.schedule import Schedule


class Session(NamedTuple):
    """Where a run is being trained, and by whom."""

    hardware: Hardware
    ranks: Ranks
    reporter: Reporter


@dataclass(frozen=True)
class Job:
    network: Network
    model: nn.Module
    recipe: Recipe  # resolved
    preprocessing: Preprocessing
    loaders: tuple[Loader, Loader]  # training and validation
    manifest: Manifest

    @property
    def new_layers(self) -> list[str]:
        """Those that the starting weights had nothing for."""
        return [layer_of(key) for key in (self.manifest.weights or {}).get("new", ())]

    @property
    def loaded_layers(self) -> set[str]:
        if self.manifest.weights is None:
            return set()
        return {path for path, _ in self.model.named_modules()} - set(self.new_layers)


def plan_job(blueprint: Blueprint, source: DataSource, recipe: Recipe, session: Session) -> Job:
    _, ranks, reporter = session
    weights = blueprint.weights
    if recipe.freeze and weights is None:
        raise ArchspecError(
            "freezing would keep random weights", help="give --weights to start from"
        )
    reporter.say(*map(render, blueprint.network.warnings), *blueprint.resolved.notes)
    data, train, val = _open(source, recipe, ranks, reporter)
    network = with_classes(blueprint.network, len(data.classes))
    trained = blueprint.preprocessing(reporter.say) if weights else None
    preprocessing = choose_preprocessing(recipe, network, train, trained)
    recipe = resolve(recipe, network, data, train, ranks.size, weights)
    pixels = Pixels(**preprocessing.model_dump(include=set(Pixels.model_fields)))
    recipe = recipe.model_copy(update={"preprocessing": pixels})
    _check_fit(network, recipe, len(train), ranks.size)
    reporter.say(*_upscaling_notes(train, preprocessing))
    model, report = _build(blueprint, network, data.classes)
    if report:
        reporter.say(str(report))
    manifest = Manifest(
        name=network.name,
        status="running",
        classes=data.classes,
        preprocessing=InputFormat(**preprocessing.model_dump()),
        overrides=blueprint.overrides(network),
        data=data_record(data, train, val),
        weights=report.as_dict() | {"loaded": len(report.loaded)} if report else None,
    )
    loaders = _loaders(train, val, recipe, preprocessing, ranks, reporter)
    return Job(network, model, recipe, preprocessing, loaders, manifest)


def reopen_job(run: RunFolder, source: DataSource | None, recipe: Recipe, session: Session) -> Job:
    _, ranks, reporter = session
    network = run.network()
    preprocessing = Preprocessing(**run.manifest.preprocessing.model_dump())
    data, train, val = _open(own_data(run) if source is None else source, recipe, ranks, reporter)
    require_same_data(run, data, train, val)
    recipe = resolve(recipe, network, data, train, ranks.size, weights=None)
    _check_fit(network, recipe, len(train), ranks.size)
    loaders = _loaders(train, val, recipe, preprocessing, ranks, reporter)
    manifest = run.manifest.model_copy(update={"data": data_record(data, train, val)})
    return Job(network, build(network), recipe, preprocessing, loaders, manifest)


def _open(
    source: DataSource, recipe: Recipe, ranks: Ranks, reporter: Reporter
) -> tuple[Data, Samples, Samples]:
    data = open_data(source)
    if len(data.classes) < 2:
        raise ArchspecError(
            f"{data.name} has one class, and a classifier needs at least two",
            help="give the folder that holds the class folders",
        )
    train, val = data.splits(recipe.val_fraction, recipe.seed)
    held = " held out for validation" if data.val is None else " for validation"
    counts = f"{len(data.classes):,} classes, {plural(len(train), 'image')} for training"
    reporter.say(f"Data: {data.name}: {counts} and {len(val):,}{held}", *data.notes)
    return data, train, val


def _build(blueprint: Blueprint, network: Network, classes: list[str]) -> Built:
    """A head that was trained for other classes is left new, even if it has the right shape."""
    trained_for = blueprint.weights.classes if blueprint.weights else None
    new_head = [] if trained_for in (None, classes) else [layer.path for layer in heads(network)]
    return blueprint.build(network, new_head)


def _check_fit(network: Network, recipe: Recipe, samples: int, processes: int) -> None:
    """Refuse a recipe that would fail at the first step."""
    smallest = min(
        samples // Schedule(recipe, samples).per_epoch // processes, recipe.batch_size or 1
    )
    if smallest == 0:
        raise ArchspecError(f"a step has fewer images than the {processes} processes that share it")
    for layer in network.layers if smallest == 1 and not recipe.freeze else ():
        if layer.kind == "batch_norm" and math.prod(layer.input[1:]) == 1:
            raise ArchspecError(
                f"{layer.path} would get one value a channel, from a batch of one image",
                help="use a batch size of at least 2 for each process",
            )
    if recipe.augment != Augment() and not takes_images(network):
        raise ArchspecError("`augment` needs grey or colour images, and this input is neither")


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


def _loaders(
    train: Samples,
    val: Samples,
    recipe: Recipe,
    preprocessing: Preprocessing,
    ranks: Ranks,
    reporter: Reporter,
) -> tuple[Loader, Loader]:
    loaders = Loader(train, preprocessing, recipe.augment), Loader(val, preprocessing)

    def check() -> None:
        with reporter.task("Checking images", len(train) + len(val)) as advance:
            for loader in loaders:
                loader.check(advance)

    ranks.from_rank_zero(check)
    return loaders
