"""One class for each sample."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from archspec.data import Batch, Data, Loader, Preprocessing, Samples
from archspec.data.augment import mix
from archspec.data.loader import Request
from archspec.diagnostics import ArchspecError, listing
from archspec.network import Network
from archspec.passes import end_in_logits
from archspec.runs import files
from archspec.runs.confusion import Counts, balanced_accuracy, class_scores
from archspec.runs.recipe import Augment, Recipe
from archspec.runs.records import Evaluation, Mistake, Suspect
from archspec.runs.tasks import ACCURACIES, PLAIN_LOSS
from archspec.runtime.distributed import Ranks
from archspec.runtime.rewriting import channels_last
from archspec.tasks import pictures
from archspec.tasks.base import SHOWN, Measured, Output, Predict, Task, joined, require_finite
from archspec.tasks.heads import affine_heads
from archspec.tasks.losses import BalancedCrossEntropy
from archspec.tasks.margins import Margins
from archspec.tasks.outcomes import Prediction, Scores


@dataclass(frozen=True)
class ClassPrediction(Prediction):
    top: list[tuple[str, float]]  # labels with their probabilities, the likeliest first

    def as_dict(self) -> dict[str, Any]:
        top = [{"label": label, "probability": probability} for label, probability in self.top]
        return {"image": self.image, "top": top}

    def as_row(self) -> dict[str, Any]:
        """`label` and `probability`, then `label_2` and so on."""
        row: dict[str, Any] = {"image": self.image}
        for rank, (label, probability) in enumerate(self.top, start=1):
            ending = f"_{rank}" if rank > 1 else ""
            row |= {f"label{ending}": label, f"probability{ending}": round(probability, 6)}
        return row

    def lines(self) -> list[str]:
        return [f"{probability:7.2%}  {label}" for label, probability in self.top]


class Classification(Task):
    name = "classification"
    metrics = ACCURACIES
    tallies = ("top1", PLAIN_LOSS)
    passes = (end_in_logits,)
    augmentations = (*Task.augmentations, "mixup", "cutmix")
    augments_by_default = True
    can_grow = True

    @classmethod
    def with_head(cls, network: Network, data: Data) -> Network:
        if len(data.classes) < 2:
            raise ArchspecError(
                f"{data.name} has one class, {listing(data.classes)}, and a classifier needs two",
                help="give the folder that holds the class folders, or a table of labels",
            )
        return super().with_head(network, data)

    def begin(self, recipe: Recipe, train: Samples, device: torch.device) -> None:
        super().begin(recipe, train, device)
        counts = train.labels.bincount(minlength=len(self.classes)).to(device)
        self._loss = BalancedCrossEntropy(
            recipe.label_smoothing, counts if recipe.balance else None
        )
        self._margins = Margins(len(train), device)
        self._last_step: list[tuple[Tensor, Tensor]] = []  # each batch's logits and labels

    @torch.no_grad()
    def start_head(self, model: nn.Module, train: Samples, new_layers: set[str] | None) -> None:
        """Zero a new head on trained layers, or its random errors would be sent back into them."""
        network = end_in_logits(self.network).network
        for path in (new_layers or set()).intersection(affine_heads(network) or ()):
            if "init" not in network.calls[path][0].arguments:
                model.get_parameter(f"{path}.weight").zero_()

    def step(
        self, forward: Callable[..., Output], batch: Batch, preprocessing: Preprocessing
    ) -> Tensor:
        images, labels = self.augmented(batch)
        augment = self.recipe.augment or Augment()
        inputs, targets = mix(preprocessing.normalise(images), labels, len(self.classes), augment)
        output = forward(channels_last(inputs))
        logits = self.scored(output)[0].detach()
        if targets is labels:
            self._last_step.append((logits, labels))
        else:  # blended images say little about any one label
            labels = targets.argmax(1)
        right = (logits.argmax(1) == labels).sum()
        plain = self.plain_loss(logits, targets)
        return torch.stack([self.total_loss(output, targets), right, plain])

    def loss(self, scores: Tensor, targets: Tensor) -> Tensor:
        return self._loss(scores, targets)

    def plain_loss(self, scores: Tensor, targets: Tensor) -> Tensor:
        return cross_entropy(scores, targets, reduction="sum")

    def observe(self, requests: list[Request]) -> None:
        for request, (logits, labels) in zip(requests, self._last_step, strict=False):
            self._margins.record(request.indices, logits, labels)
        self._last_step = []

    def state_dict(self, ranks: Ranks) -> dict[str, Tensor]:
        self._margins.gather(ranks)
        return self._margins.state_dict()

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self._margins.load_state_dict(state)

    def merit(self, scores: Scores) -> float:
        return scores.metrics["balanced_accuracy" if self.recipe.balance else "top1"]

    def measure(self, predict: Predict, loader: Loader, indices: Tensor, batch: Batch) -> Measured:
        log_p = self.scored(predict(batch.inputs))[0].cpu().double().log_softmax(1)
        labels = batch.targets[:, None]
        best, predicted = log_p.max(1)
        return {
            "losses": -log_p.gather(1, labels)[:, 0],
            "predicted": predicted,
            "probability": best.exp(),  # of the predicted class
            "in_top5": (log_p.topk(min(5, log_p.shape[1])).indices == labels).any(1),
        }

    def scores(self, batches: list[Measured], loader: Loader) -> Scores:
        tensors = {key: joined(batches, key) for key in ("predicted", "probability", "in_top5")}
        tensors["labels"] = labels = loader.samples.labels
        per_class = class_scores(_confusion(labels, tensors["predicted"]), self.classes)
        metrics = {
            "top1": int((tensors["predicted"] == labels).sum()) / len(labels),
            "top5": int(tensors["in_top5"].sum()) / len(labels),
            "balanced_accuracy": balanced_accuracy(per_class),
        }
        losses = joined(batches, "losses")
        return Scores(self.record, losses, metrics, {"per_class": per_class}, tensors)

    def predictions(
        self, predict: Predict, loader: Loader, batches: Iterator[tuple[Tensor, Batch]], top: int
    ) -> Iterator[Prediction]:
        for indices, batch in batches:
            probabilities = self.scored(predict(batch.inputs))[0].cpu().softmax(1)
            require_finite(probabilities, loader, indices)
            chances, labels = probabilities.topk(min(top, len(self.classes)))
            for index, own, row in zip(indices, labels.tolist(), chances.tolist(), strict=True):
                ranked = [(self.classes[label], p) for label, p in zip(own, row, strict=True)]
                yield ClassPrediction(loader.samples.name(int(index)), ranked)

    def caption(self, target: Tensor) -> str:
        return self.classes[int(target)]

    def details(self, scores: Scores, loader: Loader, predict: Predict) -> dict[str, Any]:
        order = scores.losses.argsort(descending=True, stable=True)
        is_wrong = scores.predicted != scores.labels
        mistakes = [
            Mistake(
                image=loader.samples.name(index),
                true=int(scores.labels[index]),
                predicted=int(scores.predicted[index]),
                probability=float(scores.probability[index]),
                thumbnail=pictures.thumbnail_of(loader, index),
            )
            for index in order[is_wrong[order]][:SHOWN].tolist()
        ]
        return {"confusion": _confusion(scores.labels, scores.predicted), "mistakes": mistakes}

    def pictures(self, best: Evaluation) -> dict[str, bytes]:
        return {files.CONFUSION: pictures.confusion_matrix(best.confusion, self.classes)}

    def suspects(self, loader: Loader) -> list[Suspect]:
        unaugmented = Loader(loader.samples, loader.preprocessing)
        return [
            Suspect(
                image=loader.samples.name(index),
                label=int(loader.samples.labels[index]),
                suggested=rival,
                margin=margin,
                thumbnail=pictures.thumbnail_of(unaugmented, index),
            )
            for index, rival, margin in self._margins.doubts(SHOWN)
        ]


def _confusion(labels: Tensor, predicted: Tensor) -> Counts:
    counts = Counter(zip(labels.tolist(), predicted.tolist(), strict=True))
    return [(*pair, count) for pair, count in sorted(counts.items())]
