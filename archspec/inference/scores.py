"""Scoring every sample exactly once, on one process or several."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from archspec.data import Loader, Workers
from archspec.diagnostics import plural
from archspec.inference.scorer import Scorer
from archspec.runs.confusion import ClassScore, balanced_accuracy, class_figures, class_scores
from archspec.runtime.distributed import Ranks


@dataclass(frozen=True)
class Scores:
    """Labels index `classes`. Each tensor has one entry for each sample."""

    classes: list[str]
    labels: Tensor
    predicted: Tensor
    probability: Tensor  # of the predicted class
    losses: Tensor
    in_top5: Tensor

    @property
    def samples(self) -> int:
        return len(self.labels)

    @property
    def loss(self) -> float:
        return float(self.losses.mean())

    @property
    def top1(self) -> float:
        return int((self.predicted == self.labels).sum()) / self.samples

    @property
    def top5(self) -> float:
        return int(self.in_top5.sum()) / self.samples

    @property
    def per_class(self) -> list[ClassScore]:
        return class_scores(self.confusion(), self.classes)

    @property
    def balanced_accuracy(self) -> float:
        return balanced_accuracy(self.per_class)

    def as_dict(self) -> dict[str, Any]:
        totals = {"samples": self.samples, "loss": self.loss, "top1": self.top1, "top5": self.top5}
        return totals | class_figures(self.confusion(), self.classes)

    def confusion(self) -> list[tuple[int, int, int]]:
        """The true label, the predicted one and the count, for each pair that occurs."""
        counts = Counter(zip(self.labels.tolist(), self.predicted.tolist(), strict=True))
        return [(*pair, count) for pair, count in sorted(counts.items())]

    def worst(self, count: int) -> list[int]:
        """The indices of the mistakes with the highest loss."""
        order = self.losses.argsort(descending=True, stable=True)
        return order[(self.predicted != self.labels)[order]][:count].tolist()

    def __repr__(self) -> str:
        accuracy = f"top-1 {self.top1:.2%}, top-5 {self.top5:.2%}"
        accuracy += f", balanced accuracy {self.balanced_accuracy:.2%}"
        return f"{accuracy}, loss {self.loss:.4f} on {plural(self.samples, 'image')}"


def score(
    scorer: Scorer,
    loader: Loader,
    classes: list[str],
    ranks: Ranks,
    workers: Workers,
    advance: Callable[[int], bool | None],
) -> Scores:
    """Processes share the batches without padding, so no sample counts twice.

    `advance` hears of each batch. If it returns True, scoring ends there and the result is void.
    """
    labels = loader.samples.labels
    requests = loader.in_order(scorer.batch_size)[ranks.rank :: ranks.size]
    table = torch.zeros(4, len(labels), dtype=torch.float64)
    loaded = loader.batches(requests, workers, pin=scorer.hardware.is_gpu)
    for (indices, _), batch in zip(requests, loaded, strict=True):
        log_p = scorer(batch.images).double().log_softmax(1)
        best, predicted = log_p.max(1)
        top5 = log_p.topk(min(5, log_p.shape[1])).indices
        loss = -log_p.gather(1, batch.labels[:, None])[:, 0]
        in_top5 = (top5 == batch.labels[:, None]).any(1)
        table[:, indices] = torch.stack([predicted, best.exp(), loss, in_top5])
        if advance(len(indices) * ranks.size):
            break
    predicted, probability, losses, in_top5 = ranks.sum(table)
    return Scores(classes, labels, predicted.long(), probability, losses, in_top5.bool())
