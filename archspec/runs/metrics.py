"""The figures by which runs are compared."""

from typing import NamedTuple

from archspec.runs.confusion import balanced_accuracy, class_scores
from archspec.runs.records import Evaluation


class Metric(NamedTuple):
    name: str
    title: str
    is_share: bool = True  # it runs from 0 to 1, and is shown in per cent
    higher_is_better: bool = True

    def show(self, value: float, sign: str = "") -> str:
        """Without a unit, so that it also serves for a deviation or a difference."""
        return f"{100 * value:{sign}.2f}" if self.is_share else f"{value:{sign}.4g}"

    @property
    def heading(self) -> str:
        return f"{self.title} (%)" if self.is_share else self.title


METRICS = {
    metric.name: metric
    for metric in (
        Metric("top1", "Top-1"),
        Metric("top5", "Top-5"),
        Metric("balanced_accuracy", "Balanced accuracy"),
        Metric("loss", "Loss", is_share=False, higher_is_better=False),
    )
}


def figures(scores: Evaluation, classes: list[str]) -> dict[str, float]:
    """By the metric's name, the main one first."""
    balanced = balanced_accuracy(class_scores(scores.confusion, classes))
    return {
        "top1": scores.top1,
        "top5": scores.top5,
        "balanced_accuracy": balanced,
        "loss": scores.loss,
    }
