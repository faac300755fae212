"""`eval` and `predict`: using a run, or a spec with weights."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeGuard

import torch

from archspec.analysis.heads import is_dense
from archspec.data import Data, DataSource, Preprocessing, Samples, Workers, open_data
from archspec.data.labels import match_targets, match_unnamed
from archspec.data.lineage import own_data
from archspec.data.listing import Lister, left_out_notes
from archspec.data.samples import Selection
from archspec.diagnostics import ArchspecError, listing, quote
from archspec.inference.choosing import SPLITS, given_split, own_samples, unseen_samples
from archspec.inference.inputs import Inputs, loader_to_predict, samples_to_predict
from archspec.inference.scorer import Scorer, Scoring
from archspec.inference.scoring import score
from archspec.runs import RunFolder
from archspec.runs.records import DataOptions
from archspec.runs.resolution import Overrides, Resolved, Source
from archspec.runtime.builder import Blueprint
from archspec.runtime.device import Hardware, memory_advice
from archspec.runtime.distributed import ALONE
from archspec.runtime.progress import Reporter
from archspec.runtime.weights.files import imagenet_classes
from archspec.runtime.weights.placing import WeightsSource
from archspec.tasks import Task, task_named
from archspec.tasks.base import Objective, require_finite
from archspec.tasks.classification import Classification
from archspec.tasks.custom import Custom
from archspec.tasks.outcomes import Prediction, Scores
from archspec.tasks.segmentation import Segmentation

_MEMORY_ADVICE = "use a smaller --batch-size"


class Predictor:
    """A run, its ONNX file, or a spec with weights, ready to score. Open it once, use it often."""

    def __init__(
        self,
        source: Source,
        weights: WeightsSource | None = None,
        params: Mapping[str, Any] | None = None,
        input: tuple[int, ...] | None = None,
        device: str = "auto",
        precision: str = "fp32",
        batch_size: int | None = None,
        quiet: bool = False,
        task: str | None = None,
        tile: int | None = None,
    ) -> None:
        """`task` is for weights that do not say theirs. `tile` is for segmentation."""
        self.reporter = Reporter(quiet)
        session = None
        if _is_onnx(source):
            from archspec.inference.onnx_file import OnnxScorer, open_onnx  # it needs the extra

            if weights or params or input or precision != "fp32" or device not in ("auto", "cpu"):
                message = "an ONNX file runs as it is, on the CPU"
                raise ArchspecError(message, help="give its run for other settings")
            session, blueprint = open_onnx(source)
            if blueprint.weights and blueprint.weights.provenance.is_cut:
                message = f"the first output of {source} is not the one that was trained"
                raise ArchspecError(message, help="export it without --outputs, or name that first")
        else:
            blueprint = Blueprint.of(source, weights, Overrides(params, input), exact=True)
        network = blueprint.network
        if blueprint.weights is None:
            help = "give a run's folder, or add --weights FILE, RUN or hf:OWNER/NAME"
            raise ArchspecError(f"the spec {network.name} has no trained weights", help=help)
        self.task = _task_of(blueprint.resolved, task, tile)
        self.reporter.say(*blueprint.resolved.notes)

        self.weights = blueprint.weights.without_tensors()
        self.run = RunFolder.open(self.weights.run) if self.weights.run else blueprint.run
        self.named = blueprint.resolved.classes is not None
        self.classes = self.task.classes
        preprocessing = self.task.preprocessing(
            lambda: Preprocessing.of(network.input, blueprint.preprocessing(self.reporter.say))
        )
        self.scorer: Scoring
        if session:
            self.scorer = OnnxScorer(session, self.task, preprocessing)
        else:
            hardware = Hardware.choose(device, precision)
            self.scorer = Scorer(self._model(blueprint), self.task, preprocessing, hardware)
        self.scorer.batch_size = batch_size or self.scorer.batch_size

    def _model(self, blueprint: Blueprint) -> torch.nn.Module:
        with torch.random.fork_rng([]):
            model, report = blueprint.build()
        if report and not report.complete:
            self.reporter.say(str(report))
        return model

    def evaluate(
        self,
        data: DataSource | None = None,
        split: str | None = None,
        target: str | Sequence[str] | None = None,
        images: str | None = None,
        group: str | None = None,
        class_order: str | None = None,
        loss: Callable[..., Any] | None = None,
        metrics: Any = None,
    ) -> Scores:
        """See `archspec.evaluate`."""
        self.task.use_objective(Objective(loss, metrics))
        return self.score(*self.choose(data, split, target, images, group, class_order))

    def choose(
        self,
        data: DataSource | None,
        split: str | None,
        target: str | Sequence[str] | None = None,
        images: str | None = None,
        group: str | None = None,
        class_order: str | None = None,
    ) -> tuple[Selection, list[str]]:
        """The samples that `evaluate` scores, and the names of their classes."""
        _require_choice("split", split, [*SPLITS, "all"])
        _require_choice("class_order", class_order, ["sorted", "numeric"])
        if data is None:
            if self.run is None:
                raise ArchspecError("there is nothing to score", help="give --data")
            chosen = self._matched(own_data(self.run, images=images), class_order)
            return own_samples(self.run, chosen, split, self.reporter), chosen.classes
        opened = open_data(data, self._options(target, images, group))
        self.reporter.say(*opened.notes)
        chosen = self._matched(given_split(opened, split), class_order)
        if split in ("train", "all"):
            return chosen.samples, chosen.classes
        return unseen_samples(chosen, opened, self.weights, self.reporter), chosen.classes

    def score(self, samples: Samples, classes: list[str], scorer: Scoring | None = None) -> Scores:
        """With `scorer`, another form of the same network is scored, such as a quantised one."""
        scorer = scorer or self.scorer
        loader = self.task.loader(samples, scorer.preprocessing, None, 0)
        loader.require_same_units()
        with (
            self._scoring_as(classes),
            memory_advice(_MEMORY_ADVICE),
            Workers(scorer.hardware.workers(), [loader]) as workers,
            self.reporter.task("Scoring", len(samples)) as advance,
        ):
            scores = score(scorer, loader, ALONE, workers, advance)
        assert scores is not None, "only `advance` can stop the scoring, and this one never does"
        require_finite(scores.losses[:, None], loader, torch.arange(len(samples)))
        return scores

    @contextmanager
    def _scoring_as(self, classes: list[str]) -> Iterator[None]:
        """Weights without class names take those of the data, for as long as it is scored."""
        self.task.classes = classes
        try:
            yield
        finally:
            self.task.classes = self.classes

    def predict(
        self,
        images: Inputs,
        top: int = 5,
        folder: str | None = None,
        out: str | os.PathLike[str] | None = None,
    ) -> list[Prediction]:
        """See `archspec.predict`."""
        lister = Lister()
        samples = samples_to_predict(images, self._options(None, folder, None), lister)
        self.reporter.say(*left_out_notes(lister.left_out))
        keep = self.task.keeper(samples, None if out is None else Path(out).expanduser())
        loader = loader_to_predict(samples, self.scorer.preprocessing)
        requests = loader.in_order(self.scorer.batch_size)
        predictions = []
        with (
            memory_advice(_MEMORY_ADVICE),
            Workers(min(self.scorer.hardware.workers(), len(requests) - 1), [loader]) as workers,
            self.reporter.task("Predicting", len(samples)) as advance,
        ):
            indices = (request.indices for request in requests)
            batches = zip(indices, loader.batches(requests, workers), strict=True)
            for index, found in enumerate(self.task.predictions(self.scorer, loader, batches, top)):
                predictions.append(keep(index, found))
                advance(1)
        return predictions

    def _options(
        self, target: str | Sequence[str] | None, images: str | None, group: str | None
    ) -> DataOptions:
        """A table is read as the run's own was, unless the caller says otherwise."""
        own = self.run.manifest.data.options if self.run else DataOptions()
        target = target or own.target or self.weights.provenance.target
        chosen = DataOptions.of(target, images, group).following(own)
        chosen = chosen.for_trained(self.task.record, self.classes)
        inputs = tuple(self.task.network.inputs)
        return chosen.model_copy(update={"inputs": inputs, "ignore": own.ignore})

    def _matched(self, data: Data, class_order: str | None) -> Data:
        if self.named or not data.classes:
            return match_targets(data, self.classes)
        if data.task != "classification":
            if len(data.classes) != len(self.classes):
                counts = f"{len(data.classes):,} targets, and the network {len(self.classes):,}"
                raise ArchspecError(f"{data.name} has {counts}")
            return data
        matched, note = match_unnamed(data, self.classes, class_order)
        self.reporter.say(*filter(None, [note]))
        return matched


Classifier = Predictor  # its name for a network that classifies


def evaluate(
    source: Source,
    data: DataSource | None = None,
    *,
    split: str | None = None,
    target: str | Sequence[str] | None = None,
    images: str | None = None,
    group: str | None = None,
    class_order: str | None = None,
    loss: Callable[..., Any] | None = None,
    metrics: Any = None,
    **options: Any,
) -> Scores:
    """Score DATA's validation split, or else its test split, or else all of it.

    Samples that the weights were trained on are left out, unless `split` is `train` or `all`.
    Without `data`, a run is scored on its own validation samples, or on its own `split`.
    `target`, `images` and `group` are for a table, and `loss` and `metrics` for a run that began
    with them. See `Predictor` for the other options.
    """
    if loss is not None:
        options.setdefault("task", Custom.name)
    predictor = Predictor(source, **options)
    return predictor.evaluate(data, split, target, images, group, class_order, loss, metrics)


def predict(
    source: Source,
    images: Inputs,
    top: int = 5,
    *,
    folder: str | None = None,
    out: str | os.PathLike[str] | None = None,
    **options: Any,
) -> list[Prediction]:
    """What the network says of images, arrays, files, folders, or the rows of a table.

    `top` is how many classes to name. `folder` is where a table's images are, and `out` where
    masks are written. See `Predictor` for the other options.
    """
    return Predictor(source, **options).predict(images, top, folder, out)


def _is_onnx(source: Source) -> TypeGuard[str | os.PathLike[str]]:
    if not isinstance(source, str | os.PathLike):
        return False
    return Path(source).suffix.lower() == ".onnx" and not Path(source).is_dir()


def _task_of(resolved: Resolved, name: str | None, tile: int | None) -> Task:
    network, record = resolved.network, resolved.task
    if record and name not in (None, record.name):
        raise ArchspecError(f"the weights were trained for {record.name}, and not for {name}")
    usual = Segmentation if is_dense(network) and len(network.output) == 3 else Classification
    if record:
        name = record.name
    elif not name:
        name = usual.name
    kind = task_named(name)
    kind.require_fit(network)
    classes = resolved.classes or []
    if not classes and kind is not Custom:
        classes = _usual_names(max(network.output[0], 2 if kind is Segmentation else 1))
    task = kind(network, classes, record)
    if tile is not None:
        if not isinstance(task, Segmentation):
            raise ArchspecError(f"tiles are for segmentation, and this is {task.name}")
        task.tile = tile
    return task


def _usual_names(count: int) -> list[str]:
    imagenet = imagenet_classes()
    return imagenet if count == len(imagenet) else [str(label) for label in range(count)]


def _require_choice(name: str, value: str | None, choices: list[str]) -> None:
    if value not in (None, *choices):
        raise ArchspecError(f"`{name}` is {listing(choices, 'or')}, not {quote(value)}")
