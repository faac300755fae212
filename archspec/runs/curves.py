"""Which curves show how a run went."""

from math import isfinite
from typing import NamedTuple

from archspec.runs.records import Epoch
from archspec.runs.tasks import LOSS, PLAIN_LOSS, Metric, TaskRecord

_RATE = Metric(name="lr", title="Learning rate")
_SMOOTHED = Metric(name="loss", title="Training loss, with label smoothing")


class Curves(NamedTuple):
    metric: Metric
    lines: dict[str, list[tuple[int, float]]]  # each point is an epoch with its value


def curves_of(epochs: list[Epoch], task: TaskRecord) -> list[Curves]:
    """The loss, the main metric, any other of the user's own, and the learning rate."""
    rows = [epoch.model_dump() for epoch in epochs]

    def curves(metric: Metric, **keys: str) -> Curves:
        lines = {
            name: [(row["epoch"], row[key]) for row in rows if _is_number(row.get(key))]
            for name, key in keys.items()
        }
        return Curves(metric, lines)

    plain = "train_loss" if task.loss else f"train_{PLAIN_LOSS}"
    found = [curves(LOSS, training=plain, validation="val_loss")]
    others = [metric for metric in task.metrics if metric != LOSS]
    users_own = [metric for metric in others[1:] if metric.higher_is_better is None]
    for metric in others[:1] + users_own:
        name = metric.name
        found.append(curves(metric, training=f"train_{name}", validation=f"val_{name}"))
    if not all(plain in row for row in rows):  # format 1 has no loss to set against validation's
        found.append(curves(_SMOOTHED, training="train_loss"))
    return [*found, curves(_RATE, training="lr")]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and isfinite(value)
