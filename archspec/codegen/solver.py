"""Finds the Python text for one argument, given its value in every instance of a class."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from archspec.codegen.formulas import Binding, Hints, gives, serves, tidy, variables_of
from archspec.codegen.parts import Instance, Template
from archspec.codegen.text import Raw, identifier, literal


class Sample(NamedTuple):
    instance: Instance
    i: int | None  # `i`, inside a loop
    value: Any
    hints: Hints = ()


class Unsolved(Exception):
    """No formula in the arguments of the whole network gives a value in all its variants."""


class Solver:
    """Prefers the spec's own formula, then a literal; a new argument is the last resort."""

    def __init__(self, template: Template, is_root: bool) -> None:
        self.is_root = is_root
        self.instances = template.instances
        self.defaults = dict(template.defaults)
        self.used: set[str] = set()
        self.locals: dict[str, str] = {}  # the constructor's own variables, by the name wished for

    def local(self, wish: str) -> str:
        """A variable that is no argument, and serves no other wish."""
        if wish not in self.locals:
            taken = {name for instance in self.instances for name in instance.variables}
            self.locals[wish] = identifier(wish, {*taken, *self.locals.values()})
        return self.locals[wish]

    def arguments(self) -> list[str]:
        """What the constructor takes: the required ones, then those with a default."""
        names = [name for name in self.instances[0].variables if name in self.used]
        return sorted(names, key=lambda name: name in self.defaults)

    def solve(self, samples: list[Sample], name: str, default: Any = ...) -> str:
        hints = dict.fromkeys(hint for sample in samples[:8] for hint in sample.hints)
        if formula := self.first_fit(filter(variables_of, hints), samples):
            return formula
        if _is_constant(samples):
            if any(isinstance(hint, Binding) and variables_of(hint) for hint in hints):
                raise Unsolved
            return literal(samples[0].value)
        if formula := self.first_fit(self.guesses(samples[0], name), samples):
            return formula
        runs: dict[Instance, list[Sample]] = {}
        for sample in samples:
            runs.setdefault(sample.instance, []).append(sample)
        if all(map(_is_constant, runs.values())):
            return self.new_argument([run[0] for run in runs.values()], name, default)
        return self.by_index(list(runs.values()), name, default)

    def first_fit(self, formulas: Iterator[str], samples: list[Sample]) -> str | None:
        in_loop = all(sample.i is not None for sample in samples)
        for formula in islice(formulas, 200):
            if "i" in variables_of(formula) and not in_loop:
                continue  # `a if i == 0 else b` would give b here, but Python has no `i`
            if all(gives(formula, s.instance.variables | {"i": s.i}, s.value) for s in samples):
                self.used |= variables_of(formula)
                return formula
        return None

    def guesses(self, sample: Sample, name: str) -> Iterator[str]:
        """Only names that every instance has can be arguments."""
        shared = {
            variable: value
            for variable, value in sample.instance.variables.items()
            if all(variable in instance.variables for instance in self.instances)
        }
        is_width = name.endswith(("channels", "features"))
        # A stride that happens to equal a kernel is no reason to tie the two together.
        words = set(name.split("_"))
        related = {k: v for k, v in shared.items() if is_width or words & {*k.split("_")}}
        yield from related
        yield from ["i"] * (sample.i is not None)
        for variable, value in related.items():
            if is_width and type(value) is type(sample.value) is int and value > 4:
                yield f"{variable} * {sample.value // value}"
                yield f"{variable} // {value // max(sample.value, 1)}"

    def new_argument(self, samples: list[Sample], wish: str, default: Any) -> str:
        if self.is_root:
            raise Unsolved
        values = {sample.instance: sample.value for sample in samples}
        if self.completes(wish, values):
            return wish
        # It may take over the name of a parameter that holds a word, such as `padding: half`.
        variables = [item for instance in self.instances for item in instance.variables.items()]
        words = {name for name, value in variables if type(value) is str}
        taken = ({name for name, _ in variables} - words) | self.used | {"i", "in_channels"}
        name = identifier(wish, {*taken, *self.locals.values()})
        self.defaults.pop(name, None)
        if default is ... and len(values) < len(self.instances):
            default = None
        if default is not ...:
            self.defaults[name] = default
        for instance in self.instances:
            instance.variables[name] = values.get(instance, default)
        for instance, _, _, hints in samples:  # what gives the value here may do so in the caller
            inherited = tuple(hint for here in hints for hint in instance.hints.get(here, ()))
            instance.hints[name] = inherited
        self.used.add(name)
        return name

    def completes(self, name: str, values: dict[Instance, Any]) -> bool:
        """Extend to more instances a class argument, such as an activation, that some lacked."""
        known = {instance: instance.variables.get(name) for instance in self.instances}
        agrees = all(known[instance] in (None, value) for instance, value in values.items())
        is_class = any(isinstance(value, Raw) for value in known.values())
        if not (agrees and is_class and all(isinstance(v, Raw) for v in values.values())):
            return False
        for instance, value in values.items():
            instance.variables[name] = value
        if all(instance.variables[name] is not None for instance in self.instances):
            self.defaults.pop(name, None)
        return True

    def by_index(self, runs: list[list[Sample]], name: str, default: Any) -> str:
        """The value changes within a loop."""

        def solve_for(values: list[Any], wish: str) -> str:
            pairs = zip(runs, values, strict=True)
            return self.solve([Sample(run[0].instance, None, value) for run, value in pairs], wish)

        start = runs[0][0].i
        if all(run[0].i == start for run in runs):
            if all(_is_constant(run[1:]) for run in runs):
                first = self.solve([run[0] for run in runs], f"first_{name}", default)
                rest = self.solve([sample for run in runs for sample in run[1:]], name, default)
                if {first, rest} == {"True", "False"}:
                    return f"i {'==' if first == 'True' else '!='} {start}"
                return _compose(f"({first}) if i == {start} else ({rest})")
            if start == 0 and all(map(_is_progression, runs)):
                steps = [run[-1].value - run[-2].value for run in runs if len(run) > 1]
                moving = [
                    Sample(run[0].instance, None, step)
                    for run, step in zip((run for run in runs if len(run) > 1), steps, strict=True)
                ]
                first = self.solve([run[0]._replace(i=None) for run in runs], name)
                if len(moving) == len(runs) or _is_constant(moving):
                    return _compose(f"({first}) + i * ({self.solve(moving, f'extra_{name}')})")
        tables = [[None] * (run[0].i or 0) + [sample.value for sample in run] for run in runs]
        return f"{solve_for(tables, f'all_{name}')}[i]"


def _compose(text: str) -> str:
    return text if '"' in text or "'" in text or "{" in text else tidy(text)


def _is_constant(samples: list[Sample]) -> bool:
    return all(serves(sample.value, samples[0].value) for sample in samples)


def _is_progression(run: list[Sample]) -> bool:
    values = [sample.value for sample in run]
    if not all(type(value) is int for value in values):
        return False
    return len({values[k + 1] - values[k] for k in range(len(values) - 1)}) <= 1
