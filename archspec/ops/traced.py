"""A call of a PyTorch function in plain values, from which an op recognises itself."""

from typing import Any, NamedTuple

from archspec.ops.shapes import Shape, ShapeError, compact

Fields = dict[str, Any]  # an op's arguments


class Stored(NamedTuple):
    """A parameter, or a buffer that the model keeps up to date."""

    key: str
    shape: Shape
    fill: float | None = None  # its value, if that is the same throughout
    spread: float = 0.0  # its root mean square
    factor: float = 1.0  # what it has been multiplied by

    def start(self) -> str | dict[str, float]:
        """The `init` that comes closest to its values."""
        if self.fill is None:
            return {"normal": float(f"{self.spread:.1g}")}
        if self.fill == 0:
            return "zeros"
        if self.fill == 1:
            return "ones"
        return {"constant": self.fill}


class Constant(NamedTuple):
    """A tensor that never changes."""

    shape: Shape
    values: tuple[float, ...]


class RandomMask(NamedTuple):
    """Random values: `scale` with probability `keep`, or else 0. The shape has the batch axis."""

    shape: Shape
    keep: float
    scale: float = 1.0


class Traced(NamedTuple):
    function: str  # ATen's name, without a rank or an in-place mark: `conv`, `max_pool`, `relu`
    arguments: dict[str, Any]  # under ATen's names, with the defaults, less the input
    input: Shape
    output: Shape

    def size(self, name: str) -> int | Shape | None:
        """Return an argument such as `stride`, as one number if all axes have the same."""
        sizes = self.arguments.get(name)
        if isinstance(sizes, int):
            return sizes
        return compact(tuple(sizes)) if sizes else None

    def axis(self, dim: int) -> int:
        """Our axis for one of PyTorch's, which count the batch."""
        if dim in (0, -len(self.input) - 1):
            raise ShapeError("it works across the batch")
        if dim == -1 and len(self.input) > 1:
            return -1
        return dim % (len(self.input) + 1) - 1

    def axes(self) -> list[int]:
        """The axes that a reduction covers."""
        dims = self.arguments.get("dim")
        listed = [dims] if isinstance(dims, int) else dims or [0]
        return sorted(self.axis(dim) % len(self.input) for dim in listed)


def tidy(number: float) -> float:
    """Round away the noise that arithmetic leaves in the last digits."""
    return float(f"{number:.12g}")
