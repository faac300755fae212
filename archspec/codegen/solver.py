"""Finds the Python text for one value in a constructor, given that value in every instance."""

from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from typing import Any, NamedTuple

from archspec.codegen.formulas import (
    Formulas,
    RequiredFormula,
    Unsolved,
    can_stand_for,
    gives,
    simplified,
    variables_of,
)
from archspec.codegen.members import Instance, ModuleClass
from archspec.codegen.text import Raw, identifier, literal

# These keep the search quick for a class with thousands of instances.
_INSTANCES_ASKED = 8
_FORMULAS_TRIED = 200
_SMALLEST_WIDTH = 5  # nearly every width is a multiple of a smaller number by chance


class Observation(NamedTuple):
    """The value in one instance, and in one repetition if it stands in a loop."""

    instance: Instance
    i: int | None
    value: Any
    formulas: Formulas = ()


class Solver:
    """Solves the values of one class, and so learns which arguments its constructor needs."""

    def __init__(self, module_class: ModuleClass, is_root: bool) -> None:
        self.is_root = is_root
        self.instances = module_class.instances
        self.defaults = dict(module_class.defaults)
        self._used: set[str] = set()
        self._locals: dict[str, str] = {}  # the constructor's own variables, by preferred name

    def arguments(self) -> list[str]:
        """Return what the constructor takes: the required ones, then those with a default."""
        names = [name for name in self.instances[0].variables if name in self._used]
        return sorted(names, key=lambda name: name in self.defaults)

    def local_variable(self, preferred_name: str) -> str:
        """Return a name that no argument has. The same preferred name gives the same one again."""
        if preferred_name not in self._locals:
            taken = {name for instance in self.instances for name in instance.variables}
            taken.update(self._locals.values())
            self._locals[preferred_name] = identifier(preferred_name, taken)
        return self._locals[preferred_name]

    def solve(self, observed: list[Observation], name: str, default: Any = ...) -> str:
        """Try the spec's own formulas, a literal, and a guess. The last resort is a new argument.

        A new argument is called `name`, and has the `default` if there is one.
        """
        offered = (formula for each in observed[:_INSTANCES_ASKED] for formula in each.formulas)
        suggested = dict.fromkeys(filter(variables_of, offered))
        if formula := self._first_that_fits(suggested, observed):
            return formula
        if _is_constant(observed):
            if any(isinstance(formula, RequiredFormula) for formula in suggested):
                raise Unsolved
            return literal(observed[0].value)
        if formula := self._first_that_fits(self._guesses(observed[0], name), observed):
            return formula
        by_instance: dict[Instance, list[Observation]] = {}
        for each in observed:
            by_instance.setdefault(each.instance, []).append(each)
        loops = list(by_instance.values())
        if all(map(_is_constant, loops)):
            return self._new_argument([loop[0] for loop in loops], name, default)
        return self._by_repetition(loops, name, default)

    def _first_that_fits(self, formulas: Iterable[str], observed: list[Observation]) -> str | None:
        in_loop = all(each.i is not None for each in observed)
        for formula in islice(formulas, _FORMULAS_TRIED):
            if "i" in variables_of(formula) and not in_loop:
                continue  # `a if i == 0 else b` would give b here, but Python has no `i`
            if all(gives(formula, x.instance.variables | {"i": x.i}, x.value) for x in observed):
                self._used |= variables_of(formula)
                return formula
        return None

    def _guesses(self, first: Observation, name: str) -> Iterator[str]:
        """Yield the variables that may be related to the value, and for a width their multiples."""
        is_width = name.endswith(("channels", "features"))
        related = {
            variable: value
            for variable, value in first.instance.variables.items()
            if all(variable in instance.variables for instance in self.instances)
            # A stride that happens to equal a kernel is no reason to tie the two together.
            if is_width or set(name.split("_")) & set(variable.split("_"))
        }
        yield from related
        if first.i is not None:
            yield "i"
        if not is_width or type(first.value) is not int:
            return
        for variable, value in related.items():
            if type(value) is int and value >= _SMALLEST_WIDTH:
                yield f"{variable} * {first.value // value}"
                yield f"{variable} // {value // max(first.value, 1)}"

    def _new_argument(self, observed: list[Observation], preferred_name: str, default: Any) -> str:
        """Let the constructor be told the value. `observed` has one entry for an instance."""
        if self.is_root:
            raise Unsolved
        values = {each.instance: each.value for each in observed}
        if self._extend_class_argument(preferred_name, values):
            return preferred_name

        # It may take over the name of a parameter that holds a word, such as `padding: half`.
        variables = [item for instance in self.instances for item in instance.variables.items()]
        words = {name for name, value in variables if type(value) is str}
        taken = {name for name, _ in variables} - words
        taken |= {"i", "in_channels", *self._used, *self._locals.values()}
        name = identifier(preferred_name, taken)

        if default is ... and len(values) < len(self.instances):
            default = None  # for the instances that do not need it
        self.defaults.pop(name, None)
        if default is not ...:
            self.defaults[name] = default
        for instance in self.instances:
            instance.variables[name] = values.get(instance, default)
        # If a variable gives the value here, then what gives that variable may do so in the caller.
        for instance, _, _, formulas in observed:
            instance.formulas[name] = tuple(
                outer for formula in formulas for outer in instance.formulas.get(formula, ())
            )
        self._used.add(name)
        return name

    def _extend_class_argument(self, name: str, values: dict[Instance, Any]) -> bool:
        """If `name` already holds such a class, as for an activation, give it to more instances."""
        known = {instance: instance.variables.get(name) for instance in self.instances}
        holds_class = any(isinstance(value, Raw) for value in known.values())
        are_classes = all(isinstance(value, Raw) for value in values.values())
        agrees = all(known[instance] in (None, value) for instance, value in values.items())
        if not (holds_class and are_classes and agrees):
            return False
        for instance, value in values.items():
            instance.variables[name] = value
        if all(instance.variables[name] is not None for instance in self.instances):
            self.defaults.pop(name, None)
        return True

    def _by_repetition(self, loops: list[list[Observation]], name: str, default: Any) -> str:
        """Solve a value that changes with `i`. Each of `loops` is that of one instance."""
        starts = {loop[0].i for loop in loops}
        if len(starts) == 1 and all(_is_constant(loop[1:]) for loop in loops):
            return self._first_and_rest(loops, name, default)
        is_linear = starts == {0} and all(map(_rises_evenly, loops))
        if is_linear and (formula := self._linear(loops, name)):
            return formula
        tables = []
        for loop in loops:
            before_start = [None] * (loop[0].i or 0)
            table = before_start + [each.value for each in loop]
            tables.append(Observation(loop[0].instance, None, table))
        return f"{self.solve(tables, f'all_{name}')}[i]"

    def _first_and_rest(self, loops: list[list[Observation]], name: str, default: Any) -> str:
        start = loops[0][0].i
        first = self.solve([loop[0] for loop in loops], f"first_{name}", default)
        rest = self.solve([each for loop in loops for each in loop[1:]], name, default)
        if (first, rest) == ("True", "False"):
            return f"i == {start}"
        if (first, rest) == ("False", "True"):
            return f"i != {start}"
        return _simplified_unless_text(f"({first}) if i == {start} else ({rest})")

    def _linear(self, loops: list[list[Observation]], name: str) -> str | None:
        slopes = [
            Observation(loop[0].instance, None, loop[1].value - loop[0].value)
            for loop in loops
            if len(loop) > 1
        ]
        first = self.solve([loop[0]._replace(i=None) for loop in loops], name)
        if len(slopes) < len(loops) and not _is_constant(slopes):
            return None  # a loop of one repetition has no slope to pass
        slope = self.solve(slopes, f"extra_{name}")
        return _simplified_unless_text(f"({first}) + i * ({slope})")


def _simplified_unless_text(formula: str) -> str:
    """Simplifying would change the quotes of a string."""
    return formula if any(character in formula for character in "\"'{") else simplified(formula)


def _is_constant(observed: list[Observation]) -> bool:
    return all(can_stand_for(each.value, observed[0].value) for each in observed)


def _rises_evenly(loop: list[Observation]) -> bool:
    values = [each.value for each in loop]
    if not all(type(value) is int for value in values):
        return False
    return len({after - before for before, after in pairwise(values)}) <= 1
