"""How the names of a spec read inside one generated constructor."""

from collections.abc import Container, Iterable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from archspec.codegen.formulas import UNKNOWN, Formulas, RequiredFormula, translate
from archspec.codegen.text import identifier
from archspec.network import Node
from archspec.syntax import Value

_OWN_VARIABLES = ("in_channels", "index", "i")


class ConstructorScope(NamedTuple):
    variables: dict[str, Any]  # the value of each Python variable
    meanings: dict[str, str]  # the Python text of each `$name`
    spec_params: dict[str, str]  # the same for the spec's own, even where a block's hides one
    passed_down: dict[str, str]  # the variable that holds each argument of the whole network
    varying: Container[Value] = ()  # the expressions that depend on those arguments
    derived: Mapping[str, str] = MappingProxyType({})  # parameters whose default reads others
    repetition: int | None = None
    in_loop: bool = False

    def formulas(self, node: Node, argument: str) -> Formulas:
        """Return the ways to write in Python what the spec gives for a step's argument."""
        value = node.arguments.get(argument)
        if value is None:
            return ()
        if isinstance(value.data, dict) and len(value.data) == 1:
            (value,) = value.items()  # as in `init: {normal: 0.02}`
        found = translate(value, self.meanings)
        if self.derived:
            found = translate(value, {**self.meanings, **self.derived}) + found
        if any(part in self.varying for part in value.walk()):
            return tuple(map(RequiredFormula, found)) or (UNKNOWN,)
        return found

    def with_meaning(self, name: str, text: str) -> "ConstructorScope":
        return self._replace(meanings=self.meanings | {name: text})


def variable_names(params: Iterable[str], taken: set[str]) -> dict[str, str]:
    """Choose a Python name for each parameter. `taken` are those of a block's own parameters."""
    names: dict[str, str] = {}
    for param in params:
        # In lower case it cannot hide a class, and `init_` is the prefix of the initialisers.
        preferred = param.lower().replace("init_", "initial_")
        if preferred in taken:
            preferred = f"network_{preferred}"
        names[param] = identifier(preferred, {*_OWN_VARIABLES, *taken, *names.values()})
    return names
