"""The points of a sweep: every combination of some specs, patches, values and inputs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from random import Random
from typing import Any, NamedTuple

from archspec.analysis.memory import Memory
from archspec.diagnostics import ArchspecError, Diagnostic
from archspec.network.expansion import Expansion
from archspec.ops import Shape
from archspec.spec import Spec
from archspec.spec.model import Patches, as_value

MAX_POINTS = 100_000  # that are looked at


class Costs(NamedTuple):
    output: Shape
    parameters: int
    macs: int
    memory: Memory
    latency_ms: float | None = None


class Point(NamedTuple):
    spec: Spec  # with the patch, the parameters and the input applied
    patch: str | None  # its name; None where patches are no axis
    params: dict[str, Any]
    recipe: dict[str, Any]
    input: Shape | None  # None for the spec's own, until the point is found to fit
    result: Costs | Diagnostic | None = None  # the first error, where it does not fit

    @property
    def costs(self) -> Costs | None:
        return self.result if isinstance(self.result, Costs) else None


@dataclass(frozen=True)
class Grid:
    """The spec changes slowest, then the patch, the parameters, the input and the recipe."""

    specs: Sequence[Spec]
    patches: Mapping[str, Patches | None] = field(default_factory=dict)
    params: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    inputs: Sequence[Shape] = ()
    sizes: Sequence[int] = ()
    recipe: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    @property
    def count(self) -> int:
        return prod(map(len, self._axes()))

    def in_order(self) -> Iterator[tuple[int, Point]]:
        """Each point with its number."""
        if self.count > MAX_POINTS:
            message = f"{self.count:,} points are past the limit of {MAX_POINTS:,}"
            raise ArchspecError(message, help="--trials N draws some of them")
        for number in range(self.count):
            if point := self._point(number):
                yield number, point

    def shuffled(self, seed: int) -> Iterator[tuple[int, Point]]:
        """Yield numbered points in a random order, so that more trials keep the earlier ones."""
        random = Random(seed)
        drawn: set[int] = set()
        while len(drawn) < min(self.count, MAX_POINTS):
            if (number := random.randrange(self.count)) not in drawn:
                drawn.add(number)
                if point := self._point(number):
                    yield number, point

    def _axes(self) -> list[Sequence[Any]]:
        """An axis that was not given has the one value None."""
        axes: list[Sequence[Any]] = [self.specs, list(self.patches), *self.params.values()]
        axes += [self.inputs, self.sizes, *self.recipe.values()]
        return [axis if len(axis) else [None] for axis in axes]

    def _point(self, number: int) -> Point | None:
        """Return the point with this number.

        Return None if it differs from an earlier one only in a parameter that its spec lacks.
        """
        picks: list[tuple[int, Any]] = []  # the index and the value on each axis
        for axis in reversed(self._axes()):
            number, index = divmod(number, len(axis))
            picks.insert(0, (index, axis[index]))
        (_, spec), (_, patch), *rest = picks

        chosen = {}
        for name, (index, value) in zip(self.params, rest, strict=False):
            if not self._is_for_other_specs(name, spec):
                chosen[name] = as_value(value, f"--set {name}")
            elif index > 0:
                return None
        shape, size, *settings = (value for _, value in rest[len(self.params) :])
        # An unknown name is no fault of one point, so its error is not caught.
        spec = spec.override(chosen, patch=self.patches.get(patch))
        shape = _sized(spec, shape, size)
        params = {name: value.plain() for name, value in chosen.items()}
        recipe = dict(zip(self.recipe, settings, strict=True))
        return Point(spec.override(input=shape), patch, params, recipe, shape)

    def _is_for_other_specs(self, name: str, spec: Spec) -> bool:
        return name not in spec.params and any(name in other.params for other in self.specs)


def _sized(spec: Spec, shape: Shape | None, size: int | None) -> Shape | None:
    if size is None:
        return shape
    # The input may depend on a parameter, and is known without expanding any layer.
    shape = shape or Expansion(replace(spec, layers=None)).root.input
    if len(shape) == 1:
        help = "give whole shapes with --input"
        raise ArchspecError("--size needs an input with axes after the channels", help=help)
    return (shape[0], *[size] * (len(shape) - 1)) if shape else None
