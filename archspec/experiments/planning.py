"""Plans the runs of a sweep. One recipe is chosen for all variants, and the folder keeps it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from archspec.analysis.grid import Point
from archspec.data import Data, DataSource, Samples
from archspec.data.scanning import scan
from archspec.diagnostics import ArchspecError, Findings, SpecError, fault, render
from archspec.network import Network, check
from archspec.report.results import variant_name
from archspec.runs.recipe import Augment, Recipe, load_recipe
from archspec.runs.records import DataOptions
from archspec.runs.resolution import Overrides, resolve
from archspec.runs.settings import digest, network_document, recipe_settings, samples_digest
from archspec.runs.sweeps import Entry, SweepRecord
from archspec.runtime.builder import Blueprint
from archspec.runtime.device import Hardware
from archspec.runtime.distributed import ALONE
from archspec.runtime.progress import Reporter
from archspec.runtime.weights import Weights
from archspec.runtime.weights.placing import WeightsSource
from archspec.spec import Spec
from archspec.tasks import task_named
from archspec.tasks.base import Objective
from archspec.tasks.custom import name_of
from archspec.training import defaults
from archspec.training.splits import choose_samples, training_data

_LONGEST_NAME = 80
# A choice that only makes sense with these settings is made anew for a point that changes one.
_FOLLOWS = {
    "epochs": ("max_steps",),
    "lr": ("optimizer",),
    "momentum": ("optimizer",),
    "weight_decay": ("optimizer",),
    "new_layer_boost": ("optimizer",),
    "warmup_steps": ("epochs", "max_steps", "batch_size", "accumulate"),
    "milestones": ("epochs", "max_steps", "schedule"),
}
_CHOSEN = ("batch_size", "optimizer", "schedule", "augment", "grow_from", *_FOLLOWS)
# What a sweep takes where its points would get different defaults by themselves.
_SUITS_ALL = {"optimizer": "muon", "schedule": "linear", "grow_from": 1.0}
_DECIDED_BY_NETWORKS = ("batch_size", "optimizer", "lr", "augment", "grow_from")


class PlannedRun(NamedTuple):
    variant: str  # its key in the sweep's record
    name: str  # of its folder
    title: str
    spec: Spec
    recipe: Recipe  # with its seed


@dataclass
class Planner:
    data: Data
    given: Recipe
    weights: Weights | None
    objective: Objective
    hardware: Hardware
    reporter: Reporter

    @classmethod
    def open(
        cls,
        data: DataSource,
        options: DataOptions,
        recipe: Recipe,
        first: Network,
        source: WeightsSource | None,
        objective: Objective,
        reporter: Reporter,
    ) -> "Planner":
        """The `first` network settles the task, and where weights go. Each run reads them again."""
        weights = Blueprint.of(first, source, Overrides(), exact=False).weights if source else None
        opened = training_data(data, options, first, weights, objective)
        opened = replace(opened, scanned=scan(opened, opened.samples, None, ALONE, reporter))
        hardware = Hardware.choose(recipe.device, recipe.precision)
        return cls(opened, recipe, weights, objective, hardware, reporter)

    def network_of(self, spec: Spec) -> Network:
        """The network as it will be trained: for the data's classes, at the weights' size."""
        # One value on an axis is usually the spec's own, which is no cause for a warning.
        overrides = tuple(override._replace(idle=False) for override in spec.overrides)
        network = check(replace(spec, overrides=overrides), fixes=False)
        if self.weights:
            network = resolve(network, Overrides(), self.weights.provenance, exact=False).network
        try:
            fitted = task_named(self.data.task).with_head(network, self.data)
        except ArchspecError as error:
            raise SpecError(error.diagnostics) from None
        for name in (override.name for override in spec.overrides if not override.from_file):
            if fitted.params[name] != network.params[name]:
                message = f"the data needs `{name}` to be {fitted.params[name]}"
                raise fault("bad-value", message, spec.params[name].span)
        return fitted

    def require_same_data(self, record: SweepRecord, folder: object) -> None:
        assert self.data.scanned is not None
        digests, labels = self.data.scanned.digests, self.data.codes
        parts = [
            samples_digest(digests[rows], labels[rows], self.data.classes, self.data.task)
            for rows in (self.data.roles == role for role in self.data.parts)
        ]
        found = digest([parts, self.data.options.group])
        if record.data not in ("", found):
            raise ArchspecError(
                f"{self.data.name} is not the data that the sweep in {folder} began with",
                help="choose another --out; `archspec compare` takes several folders",
            )
        record.data = found

    def plan(
        self,
        points: list[Point],
        seeds: range,
        record: SweepRecord,
        with_spec: bool,
        timing: str | None,
    ) -> list[PlannedRun]:
        """Enter the points in `record`. Their runs are ordered so that each seed ends in turn."""
        networks = [self.network_of(point.spec) for point in points]
        warnings = Findings()
        warnings.add(*(warning for network in networks for warning in network.warnings))
        self.reporter.say(*map(render, warnings))
        samples = choose_samples(self.data, self.given, self.weights, ALONE, self.reporter).train

        def complete(recipe: Recipe) -> Recipe:
            return self._complete(recipe, networks, samples)

        if not record.recipe:
            record.recipe = self._shared_recipe(points, complete).model_dump(exclude={"device"})
        chosen, weights = load_recipe(record.recipe), self.weights and self.weights.digest()
        loss = self.objective.loss and name_of(self.objective.loss)

        variants: dict[str, tuple[Spec, Recipe]] = {}
        for point, network in zip(points, networks, strict=True):
            recipe = _with_settings(self.given, point.recipe, lambda: chosen)
            recipe = complete(_following(recipe, chosen))
            _require_effect(point, recipe)
            key = digest([network_document(network.spec), recipe_settings(recipe), weights, loss])
            if key not in record.variants:
                record.variants[key] = _entry(point, network, record, with_spec)
            entry = record.variants[key]
            entry.seeds = sorted({*entry.seeds, *seeds})
            if point.costs and point.costs.latency_ms != entry.latency_ms and timing:
                entry.latency_ms, entry.timing = point.costs.latency_ms, f"Latency is {timing}."
            variants.setdefault(key, (network.spec, recipe))
        return [
            PlannedRun(
                key,
                (entry := record.variants[key]).folder_name(seed),
                f"{variant_name(entry.settings) or spec.name}, seed {seed}",
                spec,
                load_recipe(recipe, seed=seed),
            )
            for seed in seeds
            for key, (spec, recipe) in variants.items()
        ]

    def _shared_recipe(self, points: list[Point], complete: Callable[[Recipe], Recipe]) -> Recipe:
        """Return the first point's recipe, with defaults that do not depend on which is first."""
        distinct = {repr(point.recipe): point.recipe for point in points}.values()
        recipes = [
            _with_settings(self.given, settings, lambda: complete(self.given))
            for settings in distinct
        ]
        first, alone = recipes[0], [complete(recipe) for recipe in recipes]
        disputed: dict[str, Any] = {
            key: fallback
            for key, fallback in _SUITS_ALL.items()
            if getattr(first, key) is None and len({getattr(each, key) for each in alone}) > 1
        }
        if "optimizer" in disputed and any(each.optimizer == "adamw" for each in alone):
            disputed["optimizer"] = "adamw"  # some point does not suit Muon at all
        augmented = [each.augment for each in alone if each.augment != Augment()]
        if first.augment is None and augmented:  # some point is long enough to need it
            disputed["augment"] = augmented[0]
        return complete(first.model_copy(update=disputed))

    def _complete(self, recipe: Recipe, networks: list[Network], samples: Samples) -> Recipe:
        if all(getattr(recipe, key) is not None for key in _DECIDED_BY_NETWORKS):
            networks = networks[:1]
        return defaults.resolve(
            recipe, networks, self.data, samples, 1, self.weights, self.hardware
        )


def _require_effect(point: Point, recipe: Recipe) -> None:
    if "weight_decay" in point.recipe and recipe.optimizer == "normalized_muon":
        raise ArchspecError(
            "`normalized_muon` keeps most weights at a fixed norm, so a sweep of `weight_decay` "
            "would show nothing",
            help="add `--set optimizer=muon`",
        )


def _with_settings(
    recipe: Recipe, settings: Mapping[str, Any], chosen: Callable[[], Recipe]
) -> Recipe:
    """`augment.flip` changes one key of the augmentation that was given, or else `chosen`."""
    plain = recipe.model_dump(exclude_unset=True)
    for key, value in settings.items():
        outer, _, inner = key.partition(".")
        if inner and outer == "augment" and not plain.get(outer):
            plain[outer] = chosen().model_dump()[outer]
        plain[outer] = (plain.get(outer) or {}) | {inner: value} if inner else value
    return load_recipe(plain)


def _following(recipe: Recipe, chosen: Recipe) -> Recipe:
    """Fill in what `recipe` leaves open from the sweep's own choices."""
    for key in _CHOSEN:
        changed = (getattr(recipe, name) != getattr(chosen, name) for name in _FOLLOWS.get(key, ()))
        if getattr(recipe, key) is None and not any(changed):
            recipe = recipe.model_copy(update={key: getattr(chosen, key)})
    return recipe


def _entry(point: Point, network: Network, record: SweepRecord, with_spec: bool) -> Entry:
    settings = {"spec": network.name} if with_spec else {}
    settings |= {"patch": point.patch} if point.patch else {}
    settings |= point.params | point.recipe
    if network.spec.input_is_given:
        settings |= {"input": network.input}  # type: ignore[dict-item]
    name = (variant_name(settings) or network.name).replace("×", "x").replace("=", "-")
    stem = "_".join(re.findall(r"[A-Za-z0-9.-]+", name)).strip(".-")[:_LONGEST_NAME] or "variant"
    taken = {entry.name.lower() for entry in record.variants.values()}  # as some disks see names
    names = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 2)))
    name = next(name for name in names if name.lower() not in taken)
    return Entry(name=name, settings=settings, parameters=network.parameters, macs=network.macs)
