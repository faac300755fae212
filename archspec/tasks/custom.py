"""Any network on any Dataset, with the user's own loss and metrics."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from math import prod
from operator import itemgetter
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from archspec.data import Batch, Data, Loader, Preprocessing, Samples
from archspec.data.examples import ExampleLoader
from archspec.diagnostics import ArchspecError, quote
from archspec.network import Network
from archspec.ops import show
from archspec.runs.recipe import Augment
from archspec.runs.records import Evaluation
from archspec.runs.tasks import LOSS, Metric
from archspec.runtime.rewriting import channels_last
from archspec.tasks.base import Measured, Objective, Output, Predict, Task, joined
from archspec.tasks.outcomes import Prediction, Scores

MOST_GATHERED = 2**26  # values of outputs, up to which a metric sees the whole split at once

_TAKEN = {*Evaluation.model_fields, "task", "record", "losses", "metrics", "tables", "tensors"}


@dataclass(frozen=True)
class Outputs(Prediction):
    output: Output  # as the network gives it, for one sample

    def as_dict(self) -> dict[str, Any]:
        return {"image": self.image, "output": tree_map(Tensor.tolist, self.output)}

    def as_row(self) -> dict[str, Any]:
        return {"image": self.image} | {
            f"{name}_{number}": value
            for name, tensor in self._named().items()
            for number, value in enumerate(tensor.flatten().tolist())
        }

    def lines(self) -> list[str]:
        return [f"{name}  {show(tuple(tensor.shape))}" for name, tensor in self._named().items()]

    def _named(self) -> dict[str, Tensor]:
        return self.output if isinstance(self.output, dict) else {"output": self.output}


class Custom(Task):
    name = "custom"
    tallies = ()
    augmentations = ()  # the Dataset makes its own

    _loss: Callable[..., Any] | None = None
    _metrics: Mapping[str, Callable[..., Any]] = {}

    @classmethod
    def require_fit(cls, network: Network) -> None:
        return

    @classmethod
    def with_head(cls, network: Network, data: Data) -> Network:
        given, _ = data.samples.example(0)
        for (name, node), tensor in zip(network.inputs.items(), given, strict=True):
            if tensor.shape != node.output:
                raise ArchspecError(
                    f"an item's {quote(name)} is {show(tuple(tensor.shape))}, and {network.name} "
                    f"takes {show(node.output)}",
                    help="`input=` sets the shape of one sample",
                )
        return network

    @classmethod
    def describe(cls, data: Data) -> str:
        if data.val is None:
            return "Items that overlap, as windows of a text do, need data=(train, val)"
        return "The loss is your own"

    def use_objective(self, objective: Objective) -> None:
        loss, metrics = objective
        if not callable(loss):
            raise ArchspecError(
                f"this needs its own loss, {quote(self.record.loss or 'a function')}",
                help="from Python, pass it as `loss=`, with the Dataset",
            )
        if isinstance(loss, nn.Module) and any(p.requires_grad for p in loss.parameters()):
            help = "move them into the spec, or freeze them with `requires_grad_(False)`"
            raise ArchspecError("the loss has parameters, which would not be trained", help=help)
        self._metrics = _named_metrics(metrics)
        self._loss = loss
        own = [Metric(name=name, title=name, higher_is_better=None) for name in self._metrics]
        update = {"metrics": (LOSS, *own), "loss": name_of(loss)}
        self.record = self.record.model_copy(update=update)

    def preprocessing(self, choose: Callable[[], Preprocessing]) -> Preprocessing:
        return Preprocessing.of(self.network.input, {"prepared": True})

    def loader(
        self, samples: Samples, preprocessing: Preprocessing, augment: Augment | None, cache: int
    ) -> Loader:
        return ExampleLoader(samples, preprocessing)

    @property
    def has_idle_weights(self) -> bool:
        """The loss may leave out any of several outputs."""
        return len(self.network.outputs) > 1 or super().has_idle_weights

    def inputs(self, given: Any, preprocessing: Preprocessing) -> tuple[Tensor, ...]:
        tensors = given if isinstance(given, tuple) else (given,)
        named = zip(self.network.inputs, tensors, strict=True)
        return tuple(self._input(name, tensor) for name, tensor in named)

    def step(
        self, forward: Callable[..., Output], batch: Batch, preprocessing: Preprocessing
    ) -> Tensor:
        inputs = self.inputs(batch.inputs, preprocessing)
        output = tree_map_only(Tensor, as_plain, forward(*inputs))
        return (self._mean(self._loss, output, batch) * len(inputs[0]))[None]

    def merit(self, scores: Scores) -> float:
        return -scores.loss

    def measure(self, predict: Predict, loader: Loader, indices: Tensor, batch: Batch) -> Measured:
        output = tree_map_only(Tensor, as_plain, predict(batch.inputs))
        batch = batch.to(tree_leaves(output)[0].device)
        loss = self._mean(self._loss, output, batch).cpu()
        measured = {"losses": loss.expand(len(indices)).clone()}
        if self._metrics and self._gathers(loader):
            return measured | {"all": tree_map_only(Tensor, Tensor.cpu, (output, *batch))}
        means = {name: self._mean(metric, output, batch) for name, metric in self._metrics.items()}
        return measured | {"sums": {name: len(indices) * float(m) for name, m in means.items()}}

    def scores(self, batches: list[Measured], loader: Loader) -> Scores:
        losses = joined(batches, "losses")
        if self._metrics and self._gathers(loader):
            output, *rest = _concatenated([batch["all"] for batch in batches])
            whole = Batch(*rest)
            means = {
                name: float(self._mean(metric, output, whole))
                for name, metric in self._metrics.items()
            }
        else:
            sums = {name: sum(batch["sums"][name] for batch in batches) for name in self._metrics}
            means = {name: total / len(losses) for name, total in sums.items()}
        return Scores(self.record, losses, means)

    def predictions(
        self, predict: Predict, loader: Loader, batches: Iterator[tuple[Tensor, Batch]], top: int
    ) -> Iterator[Prediction]:
        for indices, batch in batches:
            output = tree_map_only(Tensor, lambda t: as_plain(t).cpu(), predict(batch.inputs))
            for row, index in enumerate(indices.tolist()):
                own = tree_map_only(Tensor, itemgetter(row), output)
                yield Outputs(loader.samples.name(index), own)

    def sample_grid(self, loader: Loader) -> None:
        return None

    def _input(self, name: str, tensor: Tensor) -> Tensor:
        if tensor.shape[1:] != (shape := self.network.inputs[name].output):
            sizes = f"{show(tuple(tensor.shape[1:]))}, and not {show(shape)}"
            raise ArchspecError(f"an item's {quote(name)} is {sizes}")
        if name not in self.network.integers:
            return channels_last(tensor.float())
        limit = self.network.integers[name]
        if (tensor % 1 != 0).any() or tensor.min() < 0 or int(tensor.max()) >= limit:
            raise ArchspecError(
                f"an item's {quote(name)} has a value that is no index from 0 to {limit - 1:,}",
                help="the spec's `embedding` says how many there are",
            )
        return tensor.long()

    def _gathers(self, loader: Loader) -> bool:
        """Whether the split is small enough for a metric to see all of it at once."""
        ends = (*self.network.inputs.values(), *self.network.outputs.values())
        return len(loader.samples) * sum(prod(node.output) for node in ends) <= MOST_GATHERED

    def _mean(self, function: Callable[..., Any] | None, output: Output, batch: Batch) -> Tensor:
        """Call a loss or a metric, and average its result. A third argument gets the inputs."""
        assert function, "`use_objective` comes first"
        if isinstance(function, nn.Module):
            function.to(tree_leaves(output)[0].device)
        if not torch.is_grad_enabled():  # a function may change them in place, before the next
            output, *copies = tree_map_only(Tensor, Tensor.clone, (output, *batch))
            batch = Batch(*copies)
        inputs = batch.inputs[0] if len(batch.inputs) == 1 else batch.inputs
        extra = [inputs] if _takes_inputs(function) else []
        result = function(output, batch.targets, *extra)
        try:
            return torch.as_tensor(result).float().mean()
        except (TypeError, ValueError, RuntimeError):
            message = f"{quote(name_of(function))} gave a {type(result).__name__}, not a number"
            raise ArchspecError(message) from None


def as_plain(tensor: Tensor) -> Tensor:
    """Convert to fp32 and the contiguous layout, since a user's code may call `view`."""
    return (tensor.float() if tensor.is_floating_point() else tensor).contiguous()


def name_of(function: object) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def _named_metrics(metrics: Any) -> dict[str, Callable[..., Any]]:
    if not isinstance(metrics, Mapping):
        listed = [metrics] if callable(metrics) else list(metrics or ())
        metrics = {name_of(metric): metric for metric in listed}
        if len(metrics) < len(listed):
            help = "give a dict from name to function"
            raise ArchspecError("two metrics have one name", help=help)
    for name, metric in metrics.items():
        if name in _TAKEN or not re.fullmatch(r"[^\W_][\w@. -]{0,40}", str(name)):
            help = "give a dict, from a name such as `accuracy` to its function"
            raise ArchspecError(f"{quote(name)} cannot name a metric", help=help)
        if not callable(metric):
            raise ArchspecError(f"the metric {quote(name)} is no function")
    return dict(metrics)


def _takes_inputs(function: Callable[..., Any]) -> bool:
    try:
        signature = inspect.signature(getattr(function, "forward", function))
    except (TypeError, ValueError):  # as for a built-in function
        return False
    needed = [
        each
        for each in signature.parameters.values()
        if each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD
    ]
    return len(needed) > 2


def _concatenated(parts: list[Any]) -> Any:
    """Join batches of one structure into one. Text is collated as a list or tuple of strings."""
    first = parts[0]
    if isinstance(first, Tensor):
        return torch.cat(parts)
    if isinstance(first, Mapping):
        return {key: _concatenated([part[key] for part in parts]) for key in first}
    if isinstance(first[0], str | bytes):
        return [text for part in parts for text in part]
    members = [_concatenated(list(own)) for own in zip(*parts, strict=True)]
    return type(first)(*members) if hasattr(first, "_fields") else type(first)(members)
