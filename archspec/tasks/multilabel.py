"""Any number of labels for each sample, each with a probability of its own."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from archspec.data import Batch, Data, Loader, Samples
from archspec.diagnostics import ArchspecError, listing, plural
from archspec.network import Network
from archspec.passes import drop_final_squash
from archspec.passes.final_squash import require_logits
from archspec.runs.records import Case
from archspec.runs.tasks import Metric
from archspec.tasks import pictures
from archspec.tasks.base import SHOWN, Measured, Predict, Task, joined, require_finite
from archspec.tasks.heads import start_biases
from archspec.tasks.outcomes import Prediction, Scores, beside


class LabelScore(NamedTuple):
    label: str
    samples: int  # that have it
    predicted: int  # at a probability above a half
    average_precision: float | None  # None if it has no samples, as is `recall`
    precision: float
    recall: float | None


@dataclass(frozen=True)
class Labels(Prediction):
    probabilities: dict[str, float]

    @property
    def labels(self) -> list[str]:
        return [label for label, probability in self.probabilities.items() if probability > 0.5]

    def as_dict(self) -> dict[str, Any]:
        return {"image": self.image, "labels": self.labels, "probabilities": self.probabilities}

    def as_row(self) -> dict[str, Any]:
        rounded = {label: round(value, 6) for label, value in self.probabilities.items()}
        return beside({"image": self.image, "labels": ";".join(self.labels)}, rounded)

    def lines(self) -> list[str]:
        likeliest = sorted(self.labels, key=lambda label: -self.probabilities[label])
        return [f"{self.probabilities[label]:7.2%}  {label}" for label in likeliest] or ["no label"]


class Multilabel(Task):
    name = "multilabel"
    metrics = (
        Metric(name="map", title="mAP", is_share=True),
        Metric(name="f1", title="Mean F1", is_share=True),
    )
    passes = (drop_final_squash,)

    @classmethod
    def require_fit(cls, network: Network) -> None:
        super().require_fit(network)
        require_logits(network, takes_softmax=False)

    @classmethod
    def with_head(cls, network: Network, data: Data) -> Network:
        if not data.samples.labels.any():
            raise ArchspecError(f"no sample of {data.name} has a label")
        return super().with_head(network, data)

    @classmethod
    def describe(cls, data: Data) -> str:
        without = int((data.samples.labels.sum(1) == 0).sum())
        labels = f"{plural(len(data.classes), 'label')}: {listing(data.classes, limit=12)}"
        return f"Multi-label, with {labels}. Samples without any: {without:,}"

    def start_head(self, model: nn.Module, train: Samples, new_layers: set[str] | None) -> None:
        """Start the biases at each label's frequency, so that the first steps need not learn it."""
        shares = (train.labels.sum(0) + 1) / (len(train) + 2)
        start_biases(model, self.network, shares.logit(), new_layers)

    def loss(self, scores: Tensor, targets: Tensor) -> Tensor:
        return binary_cross_entropy_with_logits(scores, targets, reduction="none").mean(1).sum()

    def measure(self, predict: Predict, loader: Loader, indices: Tensor, batch: Batch) -> Measured:
        logits = self.scored(predict(batch.inputs))[0].cpu()
        losses = binary_cross_entropy_with_logits(logits, batch.targets, reduction="none")
        return {"losses": losses.mean(1), "logits": logits}

    def scores(self, batches: list[Measured], loader: Loader) -> Scores:
        logits = joined(batches, "logits")
        labels = loader.samples.labels.bool()
        rows = [_label_score(*own) for own in zip(self.classes, logits.T, labels.T, strict=True)]
        present = [row for row in rows if row.samples]
        if not present:
            raise ArchspecError("none of the samples to score has a label")
        metrics = {
            "map": fmean(row.average_precision or 0 for row in present),
            "f1": fmean(
                2 * row.precision * row.predicted / (row.samples + row.predicted) for row in present
            ),
        }
        tensors = {"probabilities": logits.sigmoid(), "labels": labels}
        return Scores(self.record, joined(batches, "losses"), metrics, {"per_class": rows}, tensors)

    def predictions(
        self, predict: Predict, loader: Loader, batches: Iterator[tuple[Tensor, Batch]], top: int
    ) -> Iterator[Prediction]:
        for indices, batch in batches:
            logits = self.scored(predict(batch.inputs))[0].cpu()
            require_finite(logits, loader, indices)
            probabilities = logits.double().sigmoid().tolist()
            for index, row in zip(indices.tolist(), probabilities, strict=True):
                yield Labels(loader.samples.name(index), dict(zip(self.classes, row, strict=True)))

    def caption(self, target: Tensor) -> str:
        return ", ".join(self.classes[label] for label in target.nonzero()[:, 0].tolist())

    def details(self, scores: Scores, loader: Loader, predict: Predict) -> dict[str, Any]:
        worst = []
        for index in scores.highest_losses(SHOWN):
            has = scores.labels[index]
            given = scores.probabilities[index] > 0.5
            faults = {"missed": has & ~given, "added": given & ~has}
            if words := [f"{how} {self.caption(own)}" for how, own in faults.items() if own.any()]:
                image = loader.samples.name(index)
                picture = pictures.thumbnail_of(loader, index)
                worst.append(Case(image=image, caption="; ".join(words), thumbnail=picture))
        return {"worst": worst}


def _label_score(label: str, logits: Tensor, truth: Tensor) -> LabelScore:
    samples, predicted = int(truth.sum()), int((logits > 0).sum())
    hits = int((truth & (logits > 0)).sum())
    precision = hits / predicted if predicted else 0.0
    if not samples:
        return LabelScore(label, 0, predicted, None, precision, None)
    average = _average_precision(logits, truth)
    return LabelScore(label, samples, predicted, average, precision, hits / samples)


def _average_precision(logits: Tensor, truth: Tensor) -> float:
    """The precision at each threshold, weighted by the recall that it adds. Ties go together."""
    ordered, order = logits.sort(descending=True)
    ends = torch.cat([ordered[1:] != ordered[:-1], torch.tensor([True])]).nonzero()[:, 0]
    hits = truth[order].double().cumsum(0)[ends]
    gains = hits.diff(prepend=hits.new_zeros(1))
    return float((gains * hits / (ends + 1)).sum() / hits[-1])
