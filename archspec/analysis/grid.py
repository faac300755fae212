"""A spec's costs at every combination of some parameter values and inputs."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple

from archspec.analysis.memory import Memory, Training, training_memory
from archspec.diagnostics import ArchspecError, Diagnostic, SpecError
from archspec.network import check
from archspec.ops import Shape
from archspec.spec import Spec
from archspec.spec.model import as_value

MAX_POINTS = 100_000


class Costs(NamedTuple):
    output: Shape
    parameters: int
    macs: int
    memory: Memory


class Point(NamedTuple):
    params: dict[str, Any]
    input: Shape | None  # None for the spec's own, at a point that does not fit
    result: Costs | Diagnostic  # the first error, where it does not fit


def count_points(*axes: Sequence[Any]) -> int:
    count = prod(map(len, axes))
    if count > MAX_POINTS:
        raise ArchspecError(f"this grid has {count:,} points, past the limit of {MAX_POINTS:,}")
    return count


def sweep(
    spec: Spec,
    params: Mapping[str, Sequence[Any]],
    inputs: Sequence[Shape | None],
    training: Training,
) -> Iterator[Point]:
    """The last parameter changes faster than the first, and the input fastest."""
    count_points(*params.values(), inputs)
    for *values, input in product(*params.values(), inputs):
        chosen = {n: as_value(value, f"--set {n}") for n, value in zip(params, values, strict=True)}
        plain = {name: value.plain() for name, value in chosen.items()}
        variant = spec.override(chosen, input)  # an unknown name is no fault of one point
        try:
            network = check(variant, fixes=False)
        except SpecError as error:
            yield Point(plain, input, error.diagnostics[0])
        else:
            memory = training_memory(network, training)
            costs = Costs(network.output, network.parameters, network.macs, memory)
            yield Point(plain, network.input, costs)
