"""What `eval` and `predict` give, for any task."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isfinite
from typing import Any

from torch import Tensor

from archspec.report.scores import scores_text
from archspec.runs.tasks import TaskRecord


@dataclass(frozen=True, repr=False)
class Scores:
    """Each metric and each table is also an attribute: `scores.top1`, `scores.per_class`."""

    record: TaskRecord
    losses: Tensor  # of each sample
    metrics: dict[str, float]
    tables: dict[str, Sequence[Any]] = field(default_factory=dict)  # each of named tuples
    tensors: dict[str, Tensor] = field(default_factory=dict)  # mostly with a row for each sample

    @property
    def task(self) -> str:
        return self.record.name

    @property
    def samples(self) -> int:
        return len(self.losses)

    @property
    def loss(self) -> float:
        return float(self.losses.double().mean())

    def __getattr__(self, name: str) -> Any:
        for part in ("metrics", "tables", "tensors"):
            if name in vars(self).get(part, ()):
                return vars(self)[part][name]
        raise AttributeError(f"these scores have no {name!r}")

    def as_dict(self) -> dict[str, Any]:
        tables = {name: [row._asdict() for row in rows] for name, rows in self.tables.items()}
        totals = {"task": self.task, "samples": self.samples, "loss": self.loss}
        return totals | {name: finite(value) for name, value in self.metrics.items()} | tables

    def highest_losses(self, count: int) -> list[int]:
        return self.losses.argsort(descending=True, stable=True)[:count].tolist()

    def __repr__(self) -> str:
        return scores_text(self.record, self.as_dict())


@dataclass(frozen=True)
class Prediction(ABC):
    image: str

    @abstractmethod
    def as_dict(self) -> dict[str, Any]: ...

    @abstractmethod
    def as_row(self) -> dict[str, Any]:
        """Return the prediction as a flat row of a table."""

    @abstractmethod
    def lines(self) -> list[str]:
        """Return the lines that a terminal shows under the image's name."""


def finite(value: float) -> float | None:
    """Replace NaN and infinity by None: JSON has neither, and a user's metric may give them."""
    return value if isfinite(value) else None


def beside(row: dict[str, Any], columns: dict[str, Any]) -> dict[str, Any]:
    """Add the user's `columns` to `row`. A name that is taken gets underscores until it is free."""
    for name, value in columns.items():
        while name in row:
            name += "_"
        row[name] = value
    return row
