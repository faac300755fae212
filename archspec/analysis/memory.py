"""The tensor memory of a training step."""

from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from archspec.analysis.flow import Flow
from archspec.network import Layer, Merge, Network, Node

PRECISIONS = {"fp32": 4, "bf16": 2, "fp16": 2}  # bytes an activation; weights stay in fp32
OPTIMIZERS = {"adamw": 2, "adam": 2, "sgd": 1, "rmsprop": 2, "muon": 1}  # values for each weight
LEFT_OUT = "the framework itself, kernels' workspace, the allocator's slack and data loading"
_FP32 = PRECISIONS["fp32"]


class Training(NamedTuple):
    """The settings that decide how much memory training takes."""

    batch_size: int = 32
    precision: str = "fp32"
    optimizer: str = "adamw"
    budget: int | None = None  # bytes, to find the largest batch for


@dataclass(frozen=True)
class Memory:
    """In bytes."""

    training: Training
    weights: int  # with the low-precision copies that autocast makes
    gradients: int
    optimizer_state: int
    kept_per_sample: int  # what autograd holds when the forward pass ends
    working_per_sample: int  # how far the backward pass rises above that

    @property
    def fixed(self) -> int:
        return self.weights + self.gradients + self.optimizer_state

    @property
    def per_sample(self) -> int:
        return self.kept_per_sample + self.working_per_sample

    @property
    def activations(self) -> int:
        return self.training.batch_size * self.per_sample

    @property
    def total(self) -> int:
        return self.fixed + self.activations

    @property
    def largest_batch(self) -> int | None:
        """Within the budget, if there is one: 0 where not even one sample fits."""
        budget = self.training.budget
        return None if budget is None else max((budget - self.fixed) // self.per_sample, 0)


def training_memory(network: Network, training: Training) -> Memory:
    itemsize = PRECISIONS[training.precision]
    tape = _Tape(network, itemsize)
    tape.run(tape.load)
    for output in network.outputs.values():
        tape.keep(tape.at[output])
    weights = network.parameters * _FP32
    cast = sum(layer.parameters for layer in network.layers if layer.macs) * (itemsize < _FP32)
    return Memory(
        training,
        weights=weights + cast * itemsize,
        gradients=weights,
        optimizer_state=weights * OPTIMIZERS[training.optimizer],
        kept_per_sample=tape.kept,
        working_per_sample=max(tape.peak - tape.kept, 0),
    )


@dataclass(slots=True)
class _Storage:
    size: int
    kept: bool = False


class _Tape(Flow[_Storage]):
    """Follows storages, so that one which several layers save counts once."""

    def __init__(self, network: Network, itemsize: int) -> None:
        super().__init__(network)
        self.itemsize = itemsize
        self.kept = self.peak = 0

    def new(self, node: Node) -> _Storage:
        return _Storage(prod(node.output) * self.itemsize)

    def keep(self, storage: _Storage) -> None:
        self.kept += 0 if storage.kept else storage.size
        storage.kept = True

    def load(self, node: Node) -> _Storage:
        """The batch stays in memory in fp32, beside any copy that autocast makes."""
        batch = _Storage(prod(node.output) * _FP32)
        self.keep(batch)
        return batch if self.itemsize == _FP32 else self.new(node)

    def layer(self, node: Layer, given: _Storage) -> _Storage:
        # Working in place changes nothing here: an op that needs what it overwrites copies it.
        op = node.op
        result = given if op.storage == "view" else self.new(node)
        if op.saves != "nothing":
            self.keep(given if op.saves == "input" else result)
        self.kept += op.scratch(node.input, self.itemsize)
        # Its backward pass holds two gradients, and all that was kept up to here.
        self.peak = max(self.peak, self.kept + given.size + result.size)
        return result

    def merge(self, node: Merge, given: list[_Storage]) -> _Storage:
        result = self.new(node)
        if node.kind == "multiply":
            for factor in given:
                self.keep(factor)
            self.kept += max(len(given) - 2, 0) * result.size  # the partial products
        return result
