"""Initialisation schemes, each as the `nn.init` call that generated source makes."""

from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

from pydantic_core import core_schema

from archspec.diagnostics import closest, listing


class Scheme(NamedTuple):
    call: str  # with {weight}, and {value} if it takes a number
    matrix: bool = False  # needs a fan-in, so a norm's vector of weights cannot have it

    @property
    def takes_value(self) -> bool:
        return "{value}" in self.call


SCHEMES = {
    "zeros": Scheme("zeros_({weight})"),
    "ones": Scheme("ones_({weight})"),
    "kaiming_fan_in": Scheme('kaiming_normal_({weight}, nonlinearity="relu")', True),
    "kaiming_fan_out": Scheme(
        'kaiming_normal_({weight}, mode="fan_out", nonlinearity="relu")', True
    ),
    "kaiming_uniform": Scheme('kaiming_uniform_({weight}, nonlinearity="relu")', True),
    "xavier_normal": Scheme("xavier_normal_({weight})", True),
    "xavier_uniform": Scheme("xavier_uniform_({weight})", True),
    "orthogonal": Scheme("orthogonal_({weight})", True),
    "normal": Scheme("normal_({weight}, std={value})"),
    "trunc_normal": Scheme("trunc_normal_({weight}, std={value})"),
    "uniform": Scheme("uniform_({weight}, -{value}, {value})"),
    "constant": Scheme("constant_({weight}, {value})"),
}

_SYNONYMS = {
    **dict.fromkeys(["he_normal", "kaiming_normal", "kaiming", "he"], "kaiming_fan_in"),
    "he_uniform": "kaiming_uniform",
    "glorot_normal": "xavier_normal",
    "glorot_uniform": "xavier_uniform",
}


class Init(NamedTuple):
    scheme: str
    value: float | None = None


@dataclass(frozen=True)
class _Schemes:
    """Annotates a scheme: a name, or a name with a number."""

    matrix: bool

    def names(self, *, with_value: bool) -> list[str]:
        return [
            name
            for name, scheme in SCHEMES.items()
            if scheme.takes_value == with_value and (self.matrix or not scheme.matrix)
        ]

    def __get_pydantic_core_schema__(self, *_: object) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(self.check)

    def __get_pydantic_json_schema__(self, *_: object) -> dict[str, Any]:
        numbered = {
            "type": "object",
            "properties": {name: {"type": "number"} for name in self.names(with_value=True)},
            "additionalProperties": False,
            "minProperties": 1,
            "maxProperties": 1,
        }
        return {"anyOf": [{"enum": self.names(with_value=False)}, numbered]}

    def check(self, value: Any) -> Init:
        plain = self.names(with_value=False)
        numbered = self.names(with_value=True)
        if value in plain:
            return Init(value)
        if isinstance(value, dict) and len(value) == 1:
            ((name, number),) = value.items()
            if name in numbered and type(number) in (int, float):
                if number <= 0 and name != "constant":
                    raise ValueError("must have a spread above 0")
                return Init(name, float(number))
        if value in numbered:
            raise ValueError(f"`{value}` needs a number; write `{{{value}: 0.01}}`")
        if isinstance(value, str) and (meant := closest(value, plain, _SYNONYMS)):
            raise ValueError(f"there is no such scheme; did you mean `{meant}`?")
        forms = plain + [f"{{{name}: N}}" for name in numbered]
        raise ValueError(f"must be {listing(forms, 'or')}")


MatrixInit = Annotated[Init, _Schemes(matrix=True)]
VectorInit = Annotated[Init, _Schemes(matrix=False)]
