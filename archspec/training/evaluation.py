"""`eval` and `predict`: using a run, or a spec with weights."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import torch

from archspec.analysis.run_folder import is_run
from archspec.data import Data, DataSource, Loader, Preprocessing, Samples, open_data
from archspec.data.datasets import Items
from archspec.data.folders import find_images
from archspec.data.samples import Files
from archspec.diagnostics import ArchspecError
from archspec.network import Network, load
from archspec.runtime.weight_files import Weights, imagenet_classes, read_weights
from archspec.runtime.weights import apply_weights
from archspec.spec import shipped_specs
from archspec.training.classifier import (
    build_classifier,
    class_count,
    preprocessing_notes,
    trained_preprocessing,
    with_classes,
)
from archspec.training.hardware import Hardware, memory_advice
from archspec.training.inference import Scorer
from archspec.training.job import own_data, require_same_data
from archspec.training.progress import Reporter
from archspec.training.run import Run
from archspec.training.scores import Scores, score
from archspec.training.team import Team

Source: TypeAlias = Run | Network | str | Path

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
        weights: str | Path | Run | None = None,
        params: Mapping[str, Any] | None = None,
        input: tuple[int, ...] | None = None,
        device: str = "auto",
        precision: str = "fp32",
        batch_size: int | None = None,
        quiet: bool = False,
    ) -> None:
        hardware, self.reporter = Hardware.choose(device, precision), Reporter(quiet)
        self.run = _as_run(source)
        network = load(self.run.network if self.run else source, params, input)
        if (weights := weights or self.run) is None:
            help = "give a run's folder, or add --weights FILE, RUN or hf:OWNER/NAME"
            raise ArchspecError(f"the spec {network.name} has no trained weights", help=help)
        found = read_weights(os.fspath(weights))
        trained = found.preprocessing or {}
        if input is None and not isinstance(source, Network):
            network = load(network, input=trained.get("shape"))
        network = with_classes(network, len(found.classes)) if found.classes else network

        self.named = found.classes is not None
        self.classes = found.classes or _usual_names(class_count(network))
        choices = trained_preprocessing(found) | {"prepared": trained.get("prepared", False)}
        model = _trained_model(network, found, self.reporter)
        self.scorer = Scorer(model, network, Preprocessing.of(network.input, choices), hardware)
        self.scorer.batch_size = batch_size or self.scorer.batch_size

    def evaluate(self, data: DataSource | None = None) -> Scores:
        samples = self._own_validation() if data is None else self._validation(open_data(data))
        loader, workers = self._loader(samples), self.scorer.hardware.workers()
        with memory_advice(_MEMORY_ADVICE), self.reporter.task("Scoring", len(samples)) as advance:
            scores = score(self.scorer, loader, Team(), workers, advance)
        _require_finite(scores.losses, samples.name)
        return scores

    def predict(self, images: str | Path | Iterable[str | Path], top: int = 5) -> list[Prediction]:
        paths = _image_paths([images] if isinstance(images, str | os.PathLike) else images)
        loader = self._loader(Files(torch.zeros(len(paths), dtype=torch.long), paths))
        requests = loader.in_order(self.scorer.batch_size)
        predictions: list[Prediction] = []
        with memory_advice(_MEMORY_ADVICE), self.reporter.task("Predicting", len(paths)) as advance:
            for batch in loader.batches(
                requests, min(self.scorer.hardware.workers(), len(requests) - 1)
            ):
                best = self.scorer(batch.images).softmax(1).topk(min(top, len(self.classes)))
                _require_finite(best.values.sum(1), lambda row: paths[len(predictions) + row])
                for chances, labels in zip(
                    best.values.tolist(), best.indices.tolist(), strict=True
                ):
                    ranked = [(self.classes[i], p) for i, p in zip(labels, chances, strict=True)]
                    predictions.append(Prediction(paths[len(predictions)], ranked))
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
        train, val = data.splits(self.run.recipe.val_fraction, self.run.recipe.seed)
        require_same_data(self.run, data, train, val)
        return val

    def _validation(self, data: Data) -> Samples:
        samples = data.val or data.train
        assert samples is not None
        self.reporter.say(*data.notes)
        trained_on = self.run.folder.manifest["data"]["source"] if self.run else None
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


def predict(
    source: Source, images: str | Path | Iterable[str | Path], top: int = 5, **options: Any
) -> list[Prediction]:
    """The likeliest classes of image files, or of folders of them. See `Classifier` for options."""
    return Classifier(source, **options).predict(images, top)


def _as_run(source: Source) -> Run | None:
    """A folder is a run, unless it only shares its name with a shipped spec."""
    if isinstance(source, Network) or not Path(source).is_dir():
        return None
    return None if str(source) in shipped_specs() and not is_run(Path(source)) else Run.open(source)


def _trained_model(network: Network, weights: Weights, reporter: Reporter) -> torch.nn.Module:
    with torch.random.fork_rng([]):
        model = build_classifier(network)
    report = apply_weights(model, network, weights)
    if report.new:
        help = "match the weights with --set classes=N or --input, or fine-tune with `train`"
        raise ArchspecError(f"some layers would keep random weights\n{report}", help=help)
    if not report.complete:
        reporter.say(str(report))
    reporter.say(*preprocessing_notes(weights))
    return model


def _usual_names(count: int) -> list[str]:
    imagenet = imagenet_classes()
    return imagenet if count == len(imagenet) else [str(label) for label in range(count)]


def _image_paths(images: Iterable[str | Path]) -> list[str]:
    paths = []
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
