"""One or more numbers for each sample, in any units.

The network learns targets that are scaled to a mean of 0 and a deviation of 1. Whatever is saved
has that scaling folded into its head, so every use of it is in the user's units.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import sqrt
from statistics import fmean
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import huber_loss

from archspec.data import Batch, Data, Loader, Samples
from archspec.diagnostics import ArchspecError, listing, quote
from archspec.network import Network
from archspec.runs import files
from archspec.runs.records import Case, Evaluation
from archspec.runs.tasks import LOSS, Metric, TaskRecord
from archspec.tasks import pictures
from archspec.tasks.base import SHOWN, Measured, Predict, Task, TuningRates, joined, require_finite
from archspec.tasks.heads import affine_heads
from archspec.tasks.outcomes import Prediction, Scores, beside

_MOST_POINTS = 1_000  # in the picture of one column
_MOST_DRAWN = 12  # columns
_UNSCALED_RANGE = 10  # what a network can learn to put out without help
_FINEST_SPREAD = 2e-6  # of targets, as a part of their mean
_CONSTANT_SPREAD = 1e-9  # up to this part of their mean, targets differ only by rounding
_OTHER_UNITS = 3  # deviations between two sets of targets, or the ratio of their deviations
_NUMBER = Metric(name="value", title="")


class TargetScore(NamedTuple):
    target: str
    mae: float
    rmse: float
    r2: float


@dataclass(frozen=True)
class Values(Prediction):
    values: dict[str, float]

    def as_dict(self) -> dict[str, Any]:
        return {"image": self.image, "values": self.values}

    def as_row(self) -> dict[str, Any]:
        digits = {name: float(f"{value:.8g}") for name, value in self.values.items()}
        return beside({"image": self.image}, digits)

    def lines(self) -> list[str]:
        return [f"{name}  {value:,.7g}" for name, value in self.values.items()]


class Regression(Task):
    name = "regression"
    metrics = (
        Metric(name="mae", title="MAE", higher_is_better=False),
        Metric(name="rmse", title="RMSE", higher_is_better=False),
        Metric(name="r2", title="R²"),
    )
    # Classifiers are taught to ignore amounts, so their features must change. A quick head would
    # first learn the samples by heart from the features as they are.
    tuning_rates = TuningRates(trained=3, new=1.5)

    def __init__(
        self, network: Network, classes: list[str], record: TaskRecord | None = None
    ) -> None:
        super().__init__(network, classes, record)
        self.mean = torch.tensor(self.record.mean or [0.0], dtype=torch.float64)
        self.std = torch.tensor(self.record.std or [1.0], dtype=torch.float64)
        self.heads = affine_heads(network)
        self.loaded_units = self.mean, self.std  # of a head that comes with the weights

    @classmethod
    def plan(cls, network: Network, data: Data, train: Samples) -> Self:
        std, mean = torch.std_mean(train.labels, 0, correction=0)
        for name, spread, middle in zip(data.classes, std, mean, strict=True):
            if _CONSTANT_SPREAD * abs(middle) < spread < _FINEST_SPREAD * abs(middle):
                raise ArchspecError(
                    f"{quote(name)} varies by only {spread:.3g} around {middle:.9g}, which is lost "
                    "in a network's seven digits",
                    help="subtract a constant from it",
                )
        # A constant column has no deviation to scale by, so it gets a thousandth of its value.
        varies = std > _CONSTANT_SPREAD * mean.abs()
        std = torch.where(varies, std, mean.abs().clamp(min=1e-9) / 1000)
        if affine_heads(network) is None and train.labels.abs().max() > _UNSCALED_RANGE:
            raise ArchspecError(
                f"{network.name} does not end in a layer that can be scaled to the targets' units",
                help="end it with `linear: $classes`, with its bias and without an activation",
            )
        metrics = (*cls.metrics, LOSS)
        record = TaskRecord(name=cls.name, metrics=metrics, mean=mean.tolist(), std=std.tolist())
        return cls(network, data.classes, record)

    @classmethod
    def describe(cls, data: Data) -> str:
        return f"Regression on {listing(data.classes, limit=12)}"

    def follow(self, earlier: TaskRecord) -> None:
        """If a column's units have changed, its head is rescaled to the new ones."""
        if not (earlier.mean and earlier.std and len(earlier.mean) == len(self.mean)):
            return
        mean = torch.tensor(earlier.mean, dtype=torch.float64)
        std = torch.tensor(earlier.std, dtype=torch.float64)
        small, large = torch.minimum(std, self.std), torch.maximum(std, self.std)
        differ = (large > _OTHER_UNITS * small) | ((mean - self.mean).abs() > _OTHER_UNITS * large)
        self.loaded_units = torch.where(differ, mean, self.mean), torch.where(differ, std, self.std)

    @property
    def exact_layers(self) -> list[str]:
        return self.heads or []  # bf16 would round a year to a multiple of 8

    @torch.no_grad()
    def start_head(self, model: nn.Module, train: Samples, new_layers: set[str] | None) -> None:
        """Rescale a loaded head, which is in the user's units. Start a new one at the mean."""
        for path in self.heads or ():
            weight, bias = (model.get_parameter(f"{path}.{name}") for name in ("weight", "bias"))
            if new_layers is None or path in new_layers:
                bias.zero_()
                if "init" not in self.network.calls[path][0].arguments:
                    weight.zero_()
            else:
                mean, std = self.loaded_units
                weight.copy_(weight / _by_row(std, weight))
                bias.copy_((bias - mean) / std)

    def for_use(self, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
        folded = {}
        for path in self.heads or ():
            weight, bias = state[f"{path}.weight"], state[f"{path}.bias"]
            std, mean = self.std.to(bias.device), self.mean.to(bias.device)
            folded[f"{path}.weight"] = (weight * _by_row(std, weight)).to(weight.dtype)
            folded[f"{path}.bias"] = (bias * std + mean).to(bias.dtype)
        return folded

    def loss(self, scores: Tensor, targets: Tensor) -> Tensor:
        """Use Huber's loss on the scaled targets, so that no outlier dominates."""
        mean, std = self.mean.to(scores.device), self.std.to(scores.device)
        if self.heads is None:
            scores = ((scores - mean) / std).float()
        scaled = ((targets - mean) / std).float()
        return huber_loss(scores, scaled, reduction="none").mean(1).sum()

    def merit(self, scores: Scores) -> float:
        return -scores.loss  # unlike the mean error, it weighs columns of any units alike

    def measure(self, predict: Predict, loader: Loader, indices: Tensor, batch: Batch) -> Measured:
        predicted = self.scored(predict(batch.inputs))[0].cpu().double()
        losses = huber_loss(predicted / self.std, batch.targets / self.std, reduction="none")
        return {"losses": losses.mean(1), "predicted": predicted}

    def scores(self, batches: list[Measured], loader: Loader) -> Scores:
        predicted = joined(batches, "predicted")
        targets = loader.samples.labels
        columns = zip(self.classes, predicted.T, targets.T, strict=True)
        rows = [_target_score(*column) for column in columns]
        metrics = {m.name: fmean(getattr(row, m.name) for row in rows) for m in self.metrics}
        tensors = {"predicted": predicted, "targets": targets}
        losses = joined(batches, "losses")
        return Scores(self.record, losses, metrics, {"per_target": rows}, tensors)

    def predictions(
        self, predict: Predict, loader: Loader, batches: Iterator[tuple[Tensor, Batch]], top: int
    ) -> Iterator[Prediction]:
        for indices, batch in batches:
            values = self.scored(predict(batch.inputs))[0].cpu()
            require_finite(values, loader, indices)
            for index, row in zip(indices.tolist(), values.tolist(), strict=True):
                yield Values(loader.samples.name(index), dict(zip(self.classes, row, strict=True)))

    def caption(self, target: Tensor) -> str:
        return ", ".join(map(_NUMBER.show, target[:_MOST_DRAWN].tolist()))

    def details(self, scores: Scores, loader: Loader, predict: Predict) -> dict[str, Any]:
        targets, predicted = scores.targets, scores.predicted
        pairs = torch.stack([targets, predicted], 2)[loader.samples.spread(_MOST_POINTS)]
        worst = [
            Case(
                image=loader.samples.name(index),
                caption=" taken for ".join(map(self.caption, (targets[index], predicted[index]))),
                thumbnail=pictures.thumbnail_of(loader, index),
            )
            for index in scores.highest_losses(SHOWN)
        ]
        return {"points": pairs.transpose(0, 1)[:_MOST_DRAWN].tolist(), "worst": worst}

    def pictures(self, best: Evaluation) -> dict[str, bytes]:
        return {files.PREDICTIONS: pictures.predicted_against_true(best.points, self.classes)}


def _by_row(values: Tensor, weight: Tensor) -> Tensor:
    return values.view(-1, *[1] * (weight.dim() - 1))


def _target_score(name: str, predicted: Tensor, targets: Tensor) -> TargetScore:
    errors = predicted - targets
    squared, variance = float(errors.square().mean()), float(targets.var(correction=0))
    # As in scikit-learn, a constant target is explained only by predicting it exactly.
    r2 = 1 - squared / variance if targets.min() < targets.max() else float(squared == 0)
    return TargetScore(name, float(errors.abs().mean()), sqrt(squared), r2)
