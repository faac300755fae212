"""`eval` and `predict`: using a run, or a spec with weights."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import torch
from PIL import Image

from archspec.analysis.classifier import class_count
from archspec.data import Data, DataSource, Loader, Preprocessing, Samples, Workers, open_data
from archspec.data.datasets import Items
from archspec.data.folders import find_images
from archspec.data.samples import Files
from archspec.diagnostics import ArchspecError
from archspec.inference.scorer import Scorer
from archspec.inference.scores import Scores, score
from archspec.runs import RunFolder
from archspec.runs.records import DataRecord
from archspec.runs.resolution import Overrides, Source
from archspec.runtime.builder import Blueprint, WeightsSource
from archspec.runtime.device import Hardware, memory_advice
from archspec.runtime.distributed import ALONE
from archspec.runtime.progress import Reporter
from archspec.runtime.weights.files import imagenet_classes

Images: TypeAlias = str | Path | Image.Image | Iterable[str | Path] | Iterable[Image.Image]

_MEMORY_ADVICE = "use a smaller --batch-size"


@dataclass(frozen=True)
class Prediction:
    image: str
    top: list[tuple[str, float]]  # labels with their probabilities, the likeliest first

    def as_dict(self) -> dict[str, Any]:
        top = [{"label": label, "probability": probability} for label, probability in self.top]
        return {"image": self.image, "top": top}


class Classifier:
    """A run, or a spec with weights, ready to score images. Open it once to use it often."""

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
    ) -> None:
        hardware, self.reporter = Hardware.choose(device, precision), Reporter(quiet)
        blueprint = Blueprint.of(source, weights, Overrides(params, input), exact=True)
        network, self.run = blueprint.network, blueprint.run
        if blueprint.weights is None:
            help = "give a run's folder, or add --weights FILE, RUN or hf:OWNER/NAME"
            raise ArchspecError(f"the spec {network.name} has no trained weights", help=help)
        count = class_count(network)
        with torch.random.fork_rng([]):
            model, report = blueprint.build()
        self.reporter.say(*blueprint.resolved.notes)
        if report and not report.complete:
            self.reporter.say(str(report))

        self.named = blueprint.resolved.classes is not None
        self.classes = blueprint.resolved.classes or _usual_names(count)
        preprocessing = Preprocessing.of(network.input, blueprint.preprocessing(self.reporter.say))
        self.scorer = Scorer(model, network, preprocessing, hardware)
        self.scorer.batch_size = batch_size or self.scorer.batch_size

    def evaluate(self, data: DataSource | None = None) -> Scores:
        samples = self._own_validation() if data is None else self._validation(open_data(data))
        loader = self._loader(samples)
        with (
            memory_advice(_MEMORY_ADVICE),
            Workers(self.scorer.hardware.workers(), [loader]) as workers,
            self.reporter.task("Scoring", len(samples)) as advance,
        ):
            scores = score(self.scorer, loader, ALONE, workers, advance)
        _require_finite(scores.losses, samples.name)
        return scores

    def predict(self, images: Images, top: int = 5) -> list[Prediction]:
        loader = self._loader(_to_predict(images))
        samples = loader.samples
        requests = loader.in_order(self.scorer.batch_size)
        predictions: list[Prediction] = []
        with (
            memory_advice(_MEMORY_ADVICE),
            Workers(min(self.scorer.hardware.workers(), len(requests) - 1), [loader]) as workers,
            self.reporter.task("Predicting", len(samples)) as advance,
        ):
            for batch in loader.batches(requests, workers):
                best = self.scorer(batch.images).softmax(1).topk(min(top, len(self.classes)))
                _require_finite(
                    best.values.sum(1), lambda row: samples.name(len(predictions) + row)
                )
                for chances, labels in zip(
                    best.values.tolist(), best.indices.tolist(), strict=True
                ):
                    ranked = [(self.classes[i], p) for i, p in zip(labels, chances, strict=True)]
                    predictions.append(Prediction(samples.name(len(predictions)), ranked))
                advance(len(batch.labels))
        return predictions

    def _loader(self, samples: Samples) -> Loader:
        if self.scorer.preprocessing.prepared and not isinstance(samples, Items):
            raise ArchspecError(
                "these weights were trained on tensors that a Dataset had already transformed",
                help="pass a Dataset with the same transform, or call `run.model()` yourself",
            )
        return Loader(samples, self.scorer.preprocessing)

    def _own_validation(self) -> Samples:
        if self.run is None:
            raise ArchspecError("there is nothing to score", help="give --data")
        data = open_data(own_data(self.run))
        train, val = data.splits(self.run.recipe().val_fraction, self.run.recipe().seed)
        require_same_data(self.run, data, train, val)
        return val

    def _validation(self, data: Data) -> Samples:
        samples = data.val or data.train
        assert samples is not None
        self.reporter.say(*data.notes)
        trained_on = self.run.manifest.data.source if self.run else None
        if trained_on and trained_on == data.source and not data.val:
            self.reporter.say(
                f"Note: this scores all of {data.name}, with the images that the run trained on. "
                "Leave out --data to score only those that it held out"
            )
        if self.named or set(data.classes) <= set(self.classes):
            return data.relabel(samples, self.classes)
        numbered = all(name.isdigit() for name in data.classes)
        if not numbered and len(data.classes) == len(self.classes):
            self.reporter.say("The weights do not name their classes: taking the data's, in order")
            return samples
        return replace(data, numbered=numbered).relabel(samples, self.classes)


def evaluate(source: Source, data: DataSource | None = None, **options: Any) -> Scores:
    """Score DATA's validation split, or all of it if it has none. See `Classifier` for options.

    Without `data`, a run is scored on the validation images that it had in training.
    """
    return Classifier(source, **options).evaluate(data)


def predict(source: Source, images: Images, top: int = 5, **options: Any) -> list[Prediction]:
    """The likeliest classes of image files, or of folders of them. See `Classifier` for options."""
    return Classifier(source, **options).predict(images, top)


def own_data(run: RunFolder) -> str:
    if not (source := run.manifest.data.source):
        raise ArchspecError(f"{run.path} was trained on a Dataset", help="pass it again as `data=`")
    return source


def data_record(data: Data, train: Samples, val: Samples) -> DataRecord:
    return DataRecord(
        name=data.name,
        source=data.source,
        train=len(train),
        val=len(val),
        held_out=data.val is None,
        fingerprint=train.fingerprint() + val.fingerprint(),
    )


def require_same_data(run: RunFolder, data: Data, train: Samples, val: Samples) -> None:
    """Other files would be split differently, and training images would pass into validation."""
    then, now = run.manifest.data, data_record(data, train, val)
    if then.fingerprint != now.fingerprint or not (data.numbered or data.classes == run.classes):
        raise ArchspecError(
            f"{data.name} is not the data that {run.path} began with: that had {then.train:,} "
            f"training and {then.val:,} validation images, with other names or labels",
            help=f"to train on the new data, start a new run with `--weights {run.path}`",
        )


def _usual_names(count: int) -> list[str]:
    imagenet = imagenet_classes()
    return imagenet if count == len(imagenet) else [str(label) for label in range(count)]


def _to_predict(images: Images) -> Samples:
    listed = [images] if isinstance(images, str | os.PathLike | Image.Image) else list(images)
    if listed and all(isinstance(image, Image.Image) for image in listed):
        return Items(torch.zeros(len(listed), dtype=torch.long), [(image, 0) for image in listed])
    paths = _image_paths(listed)
    return Files(torch.zeros(len(paths), dtype=torch.long), paths)


def _image_paths(images: Iterable[Any]) -> list[str]:
    paths: list[str] = []
    for image in images:
        if not isinstance(image, str | os.PathLike):
            help = "for an image in memory, use `run.model()` on `run.preprocessing(image)[None]`"
            raise ArchspecError(f"`predict` takes paths, not a {type(image).__name__}", help=help)
        found = find_images(Path(image)) if Path(image).is_dir() else [os.fspath(image)]
        if not found:
            raise ArchspecError(f"there are no images in {image}")
        paths += found
    if not paths:
        raise ArchspecError("no images were given")
    return paths


def _require_finite(values: torch.Tensor, name: Callable[[int], str]) -> None:
    if bad := (~values.isfinite()).nonzero()[:, 0].tolist():
        raise ArchspecError(f"the network's scores for {name(bad[0])} are not finite")
