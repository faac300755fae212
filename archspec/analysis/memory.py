"""The tensor memory of a training step."""

from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from archspec.network import Layer, Merge, Network, Node
from archspec.network.flow import Flow

PRECISIONS = {"fp32": 4, "bf16": 2, "fp16": 2}  # bytes an activation; weights stay in fp32
# How many values each optimiser keeps for a weight.
OPTIMIZERS = {"adamw": 2, "adam": 2, "sgd": 1, "rmsprop": 2, "muon": 1, "normalized_muon": 1}
LEFT_OUT = "the framework itself, kernels' workspace, the allocator's slack and data loading"
_FP32 = PRECISIONS["fp32"]


class Training(NamedTuple):
    """The settings that decide how much memory training takes."""

    batch_size: int = 32
    precision: str = "fp32"
    optimizer: str = "adamw"
    budget: int | None = None  # bytes, to find the largest batch for


class Memory(NamedTuple):
    """Bytes at the moment of a step when the most is in use."""

    training: Training
    weights: int  # with the low-precision copies that autocast makes
    gradients: int  # those that exist by then
    optimizer_state: int
    activations: int
    fixed: int  # weights, every gradient and optimiser state: about the least that a step needs
    kept_per_sample: int  # what autograd holds when the forward pass ends
    largest_batch: int | None  # within the budget, if there is one; 0 if not even one sample fits

    @property
    def total(self) -> int:
        return self.weights + self.gradients + self.optimizer_state + self.activations


class _Moment(NamedTuple):
    """When the backward pass reaches a layer: what came after it has been freed."""

    per_sample: int  # bytes of activations
    copies: int  # bytes of the low-precision weights that autocast has made
    gradients: int


def training_memory(network: Network, training: Training) -> Memory:
    tape = _Tape(network, PRECISIONS[training.precision])
    tape.run(tape.load)
    for output in network.outputs.values():
        tape.keep(tape.at[output])
    moments = [*tape.moments, _Moment(tape.kept, tape.copies, 0)]
    batch = training.batch_size
    budget = training.budget
    weights = network.parameters * _FP32
    state = weights * OPTIMIZERS[training.optimizer]

    peak = max(moments, key=lambda m: batch * m.per_sample + m.copies + m.gradients)
    largest = None
    if budget is not None:
        room = budget - weights - state
        largest = max(min((room - m.copies - m.gradients) // m.per_sample for m in moments), 0)
    return Memory(
        training,
        weights=weights + peak.copies,
        gradients=peak.gradients,
        optimizer_state=state,
        activations=batch * peak.per_sample,
        fixed=2 * weights + state,
        kept_per_sample=tape.kept,
        largest_batch=largest,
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
        self.kept = 0  # bytes a sample that autograd has saved so far
        self.copies = 0  # bytes of the low-precision weights so far
        self.later_parameters = network.parameters  # of the layers that have not run yet
        self.moments: list[_Moment] = []

    def new(self, node: Node) -> _Storage:
        return _Storage(prod(node.output) * self.itemsize)

    def keep(self, storage: _Storage) -> None:
        if not storage.kept:
            self.kept += storage.size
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
        if node.macs and self.itemsize < _FP32:
            self.copies += node.parameters * self.itemsize
        working = given.size + result.size  # the gradients that flow in and out
        gradients = self.later_parameters * _FP32
        self.moments.append(_Moment(self.kept + working, self.copies, gradients))
        self.later_parameters -= node.parameters
        return result

    def merge(self, node: Merge, given: list[_Storage]) -> _Storage:
        result = self.new(node)
        if node.op.saves_inputs:
            for factor in given:
                self.keep(factor)
            self.kept += max(len(given) - 2, 0) * result.size  # the partial products
        return result
