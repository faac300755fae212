"""A spec's costs at every combination of some parameter values and inputs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any, NamedTuple

from archspec.analysis.memory import Memory, Training, training_memory
from archspec.diagnostics import ArchspecError, Diagnostic, SpecError
from archspec.network import check
from archspec.network.attempt import Attempt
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


class Grid:
    """The first parameter changes slowest, and the size fastest."""

    def __init__(
        self,
        params: Mapping[str, Sequence[Any]],
        inputs: Sequence[Shape] = (),
        sizes: Sequence[int] = (),
    ) -> None:
        self.params, self.inputs, self.sizes = params, inputs, sizes
        self.count = prod(len(axis) or 1 for axis in (*params.values(), inputs, sizes))
        if self.count > MAX_POINTS:
            raise ArchspecError(f"{self.count:,} points are past the limit of {MAX_POINTS:,}")

    def points(self, spec: Spec, training: Training) -> Iterator[Point]:
        for values in product(*self.params.values()):
            named = zip(self.params, values, strict=True)
            chosen = {name: as_value(value, f"--set {name}") for name, value in named}
            variant = spec.override(chosen)  # an unknown name is no fault of one point
            plain = {name: value.plain() for name, value in chosen.items()}
            for shape in self._shapes(variant):
                yield _point(variant.override(input=shape), plain, shape, training)

    def _shapes(self, spec: Spec) -> Sequence[Shape | None]:
        if not self.sizes:
            return self.inputs or [None]
        # The input may depend on a parameter, and is known without expanding any layer.
        shapes = self.inputs or [Attempt(replace(spec, layers=None)).root.input]
        if any(len(shape) == 1 for shape in shapes):
            help = "give whole shapes with --input"
            raise ArchspecError("--size needs an input with axes after the channels", help=help)
        return [(s[0], *[n] * (len(s) - 1)) if s else None for s in shapes for n in self.sizes]


def _point(spec: Spec, params: dict[str, Any], shape: Shape | None, training: Training) -> Point:
    try:
        network = check(spec, fixes=False)
    except SpecError as error:
        return Point(params, shape, error.diagnostics[0])
    memory = training_memory(network, training)
    return Point(
        params, network.input, Costs(network.output, network.parameters, network.macs, memory)
    )
