"""Arguments that name another step, whose result or weights the op reads besides its input."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic_core import core_schema

from archspec.ops.shapes import Shape, show


@dataclass(frozen=True, repr=False)
class Operand:
    """What an op knows of that step."""

    shape: Shape

    def __repr__(self) -> str:
        return f"<{type(self.shape).__name__} {show(self.shape)}>"


@dataclass(frozen=True)
class Reads:
    """Annotates such an argument. The checker puts an `Operand` in place of the name."""

    weights: bool = False  # the step's `weight`, and not its result
    values: bool = True  # or else only its shape

    def __get_pydantic_core_schema__(self, *_: object) -> core_schema.CoreSchema:
        return core_schema.is_instance_schema(Operand)

    def __get_pydantic_json_schema__(self, *_: object) -> dict[str, Any]:
        return {"type": ["string", "integer", "array", "object"], "format": "step"}


Result = Annotated[Operand, Reads()]
OptionalResult = Annotated[Operand | None, Reads()]
SizeOf = Annotated[Operand, Reads(values=False)]
OptionalSizeOf = Annotated[Operand | None, Reads(values=False)]
WeightsOf = Annotated[Operand, Reads(weights=True)]
