"""`eval` and `predict`: using a run, or a spec with weights."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from archspec.analysis.classifier import class_count
from archspec.data import Data, DataSource, Loader, Preprocessing, Samples, Workers, open_data
from archspec.data.labels import match_names, match_unnamed
from archspec.data.lineage import own_data
from archspec.data.listing import Lister, left_out_notes
from archspec.diagnostics import ArchspecError, listing, quote
from archspec.inference.choosing import SPLITS, given_split, own_samples, unseen_samples
from archspec.inference.inputs import Inputs, samples_to_predict
from archspec.inference.scorer import Scorer
from archspec.inference.scores import Scores, score
from archspec.runs import RunFolder
from archspec.runs.records import DataOptions
from archspec.runs.resolution import Overrides, Source
from archspec.runtime.builder import Blueprint
from archspec.runtime.device import Hardware, memory_advice
from archspec.runtime.distributed import ALONE
from archspec.runtime.progress import Reporter
from archspec.runtime.weights.files import imagenet_classes
from archspec.runtime.weights.placing import WeightsSource

_MEMORY_ADVICE = "use a smaller --batch-size"


@dataclass(frozen=True)
class Prediction:
    image: str
    top: list[tuple[str, float]]  # labels with their probabilities, the likeliest first

    def as_dict(self) -> dict[str, Any]:
        top = [{"label": label, "probability": probability} for label, probability in self.top]
        return {"image": self.image, "top": top}

    def as_row(self) -> dict[str, Any]:
        """Flat, for a table: `label` and `probability`, then `label_2` and so on."""
        row: dict[str, Any] = {"image": self.image}
        for rank, (label, probability) in enumerate(self.top, start=1):
            ending = f"_{rank}" if rank > 1 else ""
            row |= {f"label{ending}": label, f"probability{ending}": round(probability, 6)}
        return row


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
        network = blueprint.network
        if blueprint.weights is None:
            help = "give a run's folder, or add --weights FILE, RUN or hf:OWNER/NAME"
            raise ArchspecError(f"the spec {network.name} has no trained weights", help=help)
        count = class_count(network)
        with torch.random.fork_rng([]):
            model, report = blueprint.build()
        self.reporter.say(*blueprint.resolved.notes)
        if report and not report.complete:
            self.reporter.say(str(report))

        self.weights = blueprint.weights.without_tensors()
        self.run = RunFolder.open(self.weights.run) if self.weights.run else blueprint.run
        self.named = blueprint.resolved.classes is not None
        self.classes = blueprint.resolved.classes or _usual_names(count)
        preprocessing = Preprocessing.of(network.input, blueprint.preprocessing(self.reporter.say))
        self.scorer = Scorer(model, network, preprocessing, hardware)
        self.scorer.batch_size = batch_size or self.scorer.batch_size

    def evaluate(
        self,
        data: DataSource | None = None,
        split: str | None = None,
        target: str | None = None,
        images: str | None = None,
        group: str | None = None,
        class_order: str | None = None,
    ) -> Scores:
        """See `archspec.evaluate`."""
        _require_choice("split", split, [*SPLITS, "all"])
        _require_choice("class_order", class_order, ["sorted", "numeric"])
        if data is not None:
            opened = open_data(data, self._options(target, images, group))
            self.reporter.say(*opened.notes)
            chosen = self._matched(given_split(opened, split), class_order)
            samples: Samples = chosen.samples
            if split not in ("train", "all"):
                samples = unseen_samples(chosen, opened, self.weights, self.reporter)
        elif self.run:
            chosen = self._matched(own_data(self.run), class_order)
            samples = own_samples(self.run, chosen, split, self.reporter)
        else:
            raise ArchspecError("there is nothing to score", help="give --data")

        loader = self._loader(samples)
        with (
            memory_advice(_MEMORY_ADVICE),
            Workers(self.scorer.hardware.workers(), [loader]) as workers,
            self.reporter.task("Scoring", len(samples)) as advance,
        ):
            scores = score(self.scorer, loader, chosen.classes, ALONE, workers, advance)
        _require_finite(scores.losses, samples.name)
        return scores

    def predict(self, images: Inputs, top: int = 5, folder: str | None = None) -> list[Prediction]:
        """See `archspec.predict`."""
        lister = Lister()
        samples = samples_to_predict(images, self._options(None, folder, None), lister)
        self.reporter.say(*left_out_notes(lister.left_out))
        loader = self._loader(samples)
        requests = loader.in_order(self.scorer.batch_size)
        likeliest = []
        with (
            memory_advice(_MEMORY_ADVICE),
            Workers(min(self.scorer.hardware.workers(), len(requests) - 1), [loader]) as workers,
            self.reporter.task("Predicting", len(samples)) as advance,
        ):
            for batch in loader.batches(requests, workers):
                likeliest.append(
                    self.scorer(batch.images).softmax(1).topk(min(top, len(self.classes)))
                )
                advance(len(batch.labels))
        chances, labels = (torch.cat(parts) for parts in zip(*likeliest, strict=True))
        _require_finite(chances.sum(1), samples.name)
        names = [[self.classes[label] for label in row] for row in labels.tolist()]
        return [
            Prediction(samples.name(index), list(zip(names[index], row, strict=True)))
            for index, row in enumerate(chances.tolist())
        ]

    def _options(self, target: str | None, images: str | None, group: str | None) -> DataOptions:
        """A table is read as the run's own was, unless the caller says otherwise."""
        own = self.run.manifest.data.options if self.run else DataOptions()
        return DataOptions.of(target or own.target, images, group, own.task).following(own)

    def _matched(self, data: Data, class_order: str | None) -> Data:
        if self.named:
            return match_names(data, self.classes)
        matched, note = match_unnamed(data, self.classes, class_order)
        self.reporter.say(*filter(None, [note]))
        return matched

    def _loader(self, samples: Samples) -> Loader:
        loader = Loader(samples, self.scorer.preprocessing, cache_bytes=0)
        loader.require_same_units()
        return loader


def evaluate(
    source: Source,
    data: DataSource | None = None,
    *,
    split: str | None = None,
    target: str | None = None,
    images: str | None = None,
    group: str | None = None,
    class_order: str | None = None,
    **options: Any,
) -> Scores:
    """Score DATA's validation split, or else its test split, or else all of it.

    Samples that the weights were trained on are left out, unless `split` is `train` or `all`.
    Without `data`, a run is scored on its own validation samples, or on its own `split`.
    `target`, `images` and `group` are for a table. See `Classifier` for the other options.
    """
    return Classifier(source, **options).evaluate(data, split, target, images, group, class_order)


def predict(
    source: Source, images: Inputs, top: int = 5, *, folder: str | None = None, **options: Any
) -> list[Prediction]:
    """The likeliest classes of images, arrays, files, folders, or the rows of a table.

    `folder` is where a table's images are. See `Classifier` for the other options.
    """
    return Classifier(source, **options).predict(images, top, folder)


def _usual_names(count: int) -> list[str]:
    imagenet = imagenet_classes()
    return imagenet if count == len(imagenet) else [str(label) for label in range(count)]


def _require_choice(name: str, value: str | None, choices: list[str]) -> None:
    if value not in (None, *choices):
        raise ArchspecError(f"`{name}` is {listing(choices, 'or')}, not {quote(value)}")


def _require_finite(values: torch.Tensor, name: Callable[[int], str]) -> None:
    if bad := (~values.isfinite()).nonzero()[:, 0].tolist():
        raise ArchspecError(f"the network's scores for {name(bad[0])} are not finite")
