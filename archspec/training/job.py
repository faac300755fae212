"""All that a run needs, gathered and checked before anything is written."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import nn

from archspec.data import (
    Augment,
    Data,
    DataSource,
    Loader,
    Pixels,
    Preprocessing,
    Samples,
    open_data,
)
from archspec.data.sources import PUBLISHED
from archspec.diagnostics import ArchspecError, plural
from archspec.network import Network
from archspec.ops import show
from archspec.runtime.weight_files import Weights, read_weights
from archspec.runtime.weights import WeightsReport, apply_weights, layer_of
from archspec.training.classifier import (
    build_classifier,
    heads,
    preprocessing_notes,
    takes_images,
    with_classes,
)
from archspec.training.defaults import choose_preprocessing, resolve, typical_side
from archspec.training.progress import Reporter
from archspec.training.recipe import Recipe
from archspec.training.run import Run
from archspec.training.schedule import Schedule
from archspec.training.team import Team


@dataclass(frozen=True)
class Job:
    network: Network
    model: nn.Module
    recipe: Recipe  # resolved
    preprocessing: Preprocessing
    loaders: tuple[Loader, Loader]  # training and validation
    facts: dict[str, Any]  # for the run's manifest

    @property
    def new_layers(self) -> list[str]:
        """Those that the starting weights had nothing for."""
        return [layer_of(key) for key in (self.facts["weights"] or {}).get("new", ())]


def plan_job(
    network: Network,
    source: DataSource,
    recipe: Recipe,
    weights_source: str | Path | Run | None,
    team: Team,
    reporter: Reporter,
) -> Job:
    if recipe.freeze and weights_source is None:
        raise ArchspecError(
            "freezing would keep random weights", help="give --weights to start from"
        )
    data, train, val = _open(source, recipe, team, reporter)
    network = with_classes(network, len(data.classes))
    weights = None if weights_source is None else read_weights(os.fspath(weights_source))
    preprocessing = choose_preprocessing(recipe, network, train, weights)
    recipe = resolve(recipe, network, data, train, team.size, weights)
    pixels = Pixels(**preprocessing.model_dump(include=set(Pixels.model_fields)))
    recipe = recipe.model_copy(update={"preprocessing": pixels})
    _check_fit(network, recipe, len(train), team.size)
    reporter.say(*_upscaling_notes(train, preprocessing))
    model = build_classifier(network)
    report = weights and _start_from(weights, model, network, data.classes, reporter)
    facts = {
        "name": network.name,
        "classes": data.classes,
        "preprocessing": preprocessing.model_dump(),
        "data": _data_facts(data, train, val),
        "weights": report and report.as_dict() | {"loaded": len(report.loaded)},
    }
    loaders = _loaders(train, val, recipe, preprocessing, team, reporter)
    return Job(network, model, recipe, preprocessing, loaders, facts)


def reopen_job(
    run: Run, source: DataSource | None, recipe: Recipe, team: Team, reporter: Reporter
) -> Job:
    data, train, val = _open(own_data(run) if source is None else source, recipe, team, reporter)
    facts = {"data": _data_facts(data, train, val), "weights": run.folder.manifest["weights"]}
    require_same_data(run, data, train, val)
    recipe = resolve(recipe, run.network, data, train, team.size, weights=None)
    _check_fit(run.network, recipe, len(train), team.size)
    loaders = _loaders(train, val, recipe, run.preprocessing, team, reporter)
    model = build_classifier(run.network)
    return Job(run.network, model, recipe, run.preprocessing, loaders, facts)


def own_data(run: Run) -> str:
    if not (source := run.folder.manifest["data"]["source"]):
        raise ArchspecError(f"{run.path} was trained on a Dataset", help="pass it again as `data=`")
    return str(source)


def require_same_data(run: Run, data: Data, train: Samples, val: Samples) -> None:
    """Other files would be split differently, and training images would pass into validation."""
    then, now = run.folder.manifest["data"], _data_facts(data, train, val)
    if then["fingerprint"] != now["fingerprint"] or not (
        data.numbered or data.classes == run.classes
    ):
        raise ArchspecError(
            f"{data.name} is not the data that {run.path} began with: that had {then['train']:,} "
            f"training and {then['val']:,} validation images, with other names or labels",
            help=f"to train on the new data, start a new run with `--weights {run.path}`",
        )


def _open(
    source: DataSource, recipe: Recipe, team: Team, reporter: Reporter
) -> tuple[Data, Samples, Samples]:
    if team.size > 1 and isinstance(source, str) and source in PUBLISHED:
        team.lead(lambda: open_data(source).name)  # so that only one process downloads it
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


def _data_facts(data: Data, train: Samples, val: Samples) -> dict[str, Any]:
    return {
        "name": data.name,
        "source": data.source,
        "train": len(train),
        "val": len(val),
        "held_out": data.val is None,
        "fingerprint": train.fingerprint() + val.fingerprint(),
    }


def _start_from(
    weights: Weights, model: nn.Module, network: Network, classes: list[str], reporter: Reporter
) -> WeightsReport:
    head = (
        [layer.path for layer in heads(network)] if weights.classes not in (None, classes) else []
    )
    report = apply_weights(model, network, weights, head)
    reporter.say(str(report), *preprocessing_notes(weights))
    return report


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
    team: Team,
    reporter: Reporter,
) -> tuple[Loader, Loader]:
    loaders = Loader(train, preprocessing, recipe.augment), Loader(val, preprocessing)

    def check() -> None:
        with reporter.task("Checking images", len(train) + len(val)) as advance:
            for loader in loaders:
                loader.check(advance)

    team.lead(check)
    return loaders
