"""The types of ops' arguments. Each refuses a value with one message, not one for each form."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator, Field
from pydantic_core import core_schema

from archspec.ops.shapes import Shape
from archspec.syntax.arithmetic import whole

Integer = Annotated[int, BeforeValidator(whole)]
Count = Annotated[int, Field(ge=1), BeforeValidator(whole)]
Natural = Annotated[int, Field(ge=0), BeforeValidator(whole)]
Positive = Annotated[float, Field(gt=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]


@dataclass(frozen=True)
class Sizes:
    """Accepts a whole number of at least `least`, a list of such numbers, or one of `words`."""

    least: int
    words: tuple[str, ...] = ()
    one: bool = True  # whether a single number is accepted
    many: bool = True  # whether a list is accepted

    def __get_pydantic_core_schema__(self, *_: object) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(self.check)

    def __get_pydantic_json_schema__(self, *_: object) -> dict[str, Any]:
        number = {"type": "integer", "minimum": self.least}
        forms: list[dict[str, Any]] = [number] if self.one else []
        if self.many:
            forms.append({"type": "array", "items": number, "minItems": 1})
        if self.words:
            forms.append({"enum": list(self.words)})
        return {"anyOf": forms}

    def check(self, value: Any) -> Any:
        listed = isinstance(value, list | tuple)
        numbers = tuple(map(whole, value if listed else [value]))
        valid = numbers and all(type(n) is int and n >= self.least for n in numbers)
        if valid and (self.many if listed else self.one):
            return numbers if listed else numbers[0]
        if value in self.words:
            return value
        forms = [f"a {'whole number' if self.one else 'list of whole numbers'} from {self.least}"]
        if self.one and self.many:
            forms.append("a list with one for each axis")
        *others, last = forms + [f"`{word}`" for word in self.words]
        raise ValueError(f"must be {', '.join(others)} or {last}" if others else f"must be {last}")


Size = Annotated[int | Shape, Sizes(1)]
Margin = Annotated[int | Shape, Sizes(0)]
Padding = Annotated[int | Shape | str, Sizes(0, ("valid", "half", "same"))]
CausalPadding = Annotated[int | Shape | str, Sizes(0, ("valid", "half", "same", "causal"))]
Groups = Annotated[int | str, Sizes(1, ("depthwise",), many=False)]
Dimensions = Annotated[Shape, Sizes(1, one=False)]
