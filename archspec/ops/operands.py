"""Arguments that name another step, whose result or weights the op reads besides its input."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic_core import core_schema

from archspec.ops.shapes import Shape, show


@dataclass(frozen=True, repr=False)
class Operand:
    """Stands for the named step among an op's arguments."""

    shape: Shape

    def __repr__(self) -> str:
        return f"<{type(self.shape).__name__} {show(self.shape)}>"


@dataclass(frozen=True)
class Reads:
    """Marks an argument that names a step. The checker puts an `Operand` in place of the name."""

    weights: bool = False  # the op reads the step's `weight`, and not its result
    values: bool = True  # False if the op needs only the shape

    def __get_pydantic_core_schema__(self, *_: object) -> core_schema.CoreSchema:
        return core_schema.is_instance_schema(Operand)

    def __get_pydantic_json_schema__(self, *_: object) -> dict[str, Any]:
        return {"type": ["string", "integer", "array", "object"], "format": "step"}


Result = Annotated[Operand, Reads()]
OptionalResult = Annotated[Operand | None, Reads()]
SizeOf = Annotated[Operand, Reads(values=False)]
OptionalSizeOf = Annotated[Operand | None, Reads(values=False)]
WeightsOf = Annotated[Operand, Reads(weights=True)]
