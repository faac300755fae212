"""Turns what differs between the instances of a block into as few parameters as it can.

Each method that takes a column returns what to write for it. A `hint` is a word for its step.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from archspec.importer.naming import legal, unique
from archspec.importer.spellings import OMITTED, Column, Spellings, can_be_written, merged, shared
from archspec.importer.steps import TracedStep
from archspec.ops.shapes import feature_count
from archspec.spec.steps import COMMON
from archspec.syntax.arithmetic import round_to

_RESERVED = {*COMMON, "i", "in", "classes", "depths"}


def is_width(argument: str) -> bool:
    return argument.rpartition("_")[2] in ("out", "width")


class BlockParameters:
    def __init__(self, instances: list[TracedStep], many_widths: bool) -> None:
        """With `many_widths`, each width is named after its step, and none is plain `width`."""
        self.instances = instances
        self.columns: dict[str, Column] = {}  # each parameter's value in each instance
        self.derived: dict[str, str] = {}  # the defaults of those that no call needs to give
        self._quantities: dict[str, str] = {}  # what each one is: a width, a stride and so on
        self._reserved = _RESERVED | {"width"} if many_widths else _RESERVED

    def express(self, column: Column, argument: str, hint: str, default: Any = ...) -> Spellings:
        """Prefer a constant, then a parameter that exists, then a formula, to a new parameter."""
        constant = shared(column)
        if constant and (default in constant or None not in column):
            return constant
        if name := self._reuse(column, argument):
            return (f"${name}",)
        if constant:
            return constant
        if (is_width(argument) or argument == "groups") and (formula := self._formula(column)):
            return (formula,)
        if is_width(argument) and (factors := self._expansion(column)):
            return (f"$in * ${self._add(factors, 'expand', hint)}",)
        return (f"${self._add(column, argument, hint)}",)

    def condition(self, is_present: Column, hint: str) -> Spellings:
        """Write the `when` of a step that only some instances have."""
        for name, known in self.columns.items():
            match self._quantities[name]:
                case "when":
                    tests = {True: f"${name}", False: f"not ${name}"}
                case "stride":
                    tests = {True: f"${name} == 1", False: f"${name} > 1"}
                case _:
                    continue
            for when_one, text in tests.items():  # True equals 1 too
                holds = [((value[0] == 1) == when_one,) if value else None for value in known]
                pairs = zip(is_present, holds, strict=True)
                if all(wanted is None or wanted == found for wanted, found in pairs):
                    return (text,)
        return (f"${self._add(is_present, 'when', hint)}",)

    def residual_or_sequence(self, kinds: Column) -> Spellings:
        """Write the kind of a step that is a residual in some instances and a sequence in others.

        If it is a residual exactly where the shape stays the same, that condition is written.
        """
        strides, outs = self.columns.get("stride"), self.columns.get("out")
        is_known = outs and all(outs) and (strides is None or all(strides))
        if outs and is_known and "join" not in self.derived:
            expected = []
            for index, instance in enumerate(self.instances):
                keeps_width = feature_count(instance.input) in (outs[index] or ())
                keeps_size = strides is None or strides[index] == (1,)
                expected.append(("residual",) if keeps_width and keeps_size else ("sequence",))
            if kinds == expected:
                condition = "$stride == 1 and $in == $out" if strides else "$in == $out"
                self.derived["join"] = f"residual if {condition} else sequence"
                return ("$join",)
        return self.express(kinds, "join", "inner")

    def is_input(self, column: Column) -> bool:
        """Whether the column holds the width of the block's input in every instance."""
        pairs = zip(column, self.instances, strict=True)
        return all(feature_count(step.input) in width for width, step in pairs if width)

    def widths(self) -> list[str]:
        return [name for name, quantity in self._quantities.items() if quantity == "width"]

    def defaults(self) -> dict[str, Any]:
        """Return each parameter's usual value, unless it sizes the block. OMITTED is `$in`."""
        found: dict[str, Any] = {}
        for name, column in self.columns.items():
            counts = Counter(value for spellings in column for value in spellings or ())
            quantity = self._quantities[name]
            if OMITTED in counts:
                found[name] = OMITTED
            elif quantity == "stride" and 1 in counts:
                found[name] = 1
            elif quantity not in ("width", "depth") or not all(column):
                found[name] = counts.most_common(1)[0][0]
        return found

    def _reuse(self, column: Column, argument: str) -> str | None:
        """Return a parameter for the same quantity that has these values, and extend it to them."""
        for name, known in self.columns.items():
            overlaps = any(ours and theirs for ours, theirs in zip(known, column, strict=True))
            both = merged(known, column)
            if self._quantities[name] == _quantity(argument) and overlaps and can_be_written(both):
                self.columns[name] = both
                return name
        return None

    def _add(self, column: Column, argument: str, hint: str) -> str:
        """Add a parameter, and return its name."""
        taken = self.columns.keys() | self._reserved
        if argument == "when":
            name = legal(f"with_{hint}")
        else:
            name = argument
            if is_width(argument):
                name = "out" if self._is_output(column) else "width"
            if name in taken:
                name = legal(f"{hint}_{name}")
        name = unique(name, taken)
        self.columns[name], self._quantities[name] = column, _quantity(argument)
        return name

    def _is_output(self, column: Column) -> bool:
        return all(
            feature_count(step.output) in width or "$classes" in width
            for width, step in zip(column, self.instances, strict=True)
            if width
        )

    def _formula(self, column: Column) -> str | None:
        """Return a width as a multiple or a share of another, if it is one in every instance."""
        values = _numbers(column)
        if not values:
            return None
        largest = max(values, key=values.__getitem__)  # in which rounding matters least
        bases = {f"${name}": _numbers(self.columns[name]) for name in self.widths()}
        bases["$in"] = dict(enumerate(feature_count(step.input) for step in self.instances))
        for name, base in bases.items():
            if not values.keys() <= base.keys():
                continue
            for text, function in _formulas(name, base[largest], values[largest]):
                if all(function(base[index]) == value for index, value in values.items()):
                    return text
        return None

    def _expansion(self, column: Column) -> Column | None:
        """Return the factors by which an inner width exceeds the input's, if they vary less."""
        values = _numbers(column)
        factors = {i: value / feature_count(self.instances[i].input) for i, value in values.items()}
        vary_less = len(set(factors.values())) < len(set(values.values()))
        are_whole = all(factor > 1 and factor.is_integer() for factor in factors.values())
        if vary_less and are_whole and not self._is_output(column):
            return [(int(factors[i]),) if i in factors else None for i in range(len(column))]
        return None


def _quantity(argument: str) -> str:
    return "width" if is_width(argument) else argument


def _numbers(column: Column) -> dict[int, int]:
    """Return the whole number of each instance that has the step, or nothing if one has none."""
    found = {
        index: next((value for value in spellings if type(value) is int), 0)
        for index, spellings in enumerate(column)
        if spellings
    }
    return found if all(found.values()) else {}


def _formulas(name: str, base: int, value: int) -> Iterator[tuple[str, Callable[[int], int]]]:
    """Yield formulas that may give `value` from `base`, each as text and as a function."""
    times = value // base
    share = round(base / value)
    if times:
        yield name if times == 1 else f"{name} * {times}", lambda n: n * times
    if share > 1:
        yield f"{name} // {share}", lambda n: n // share
        yield f"round({name} / {share})", lambda n: round(n / share)
        yield f"round_to({name} / {share}, 8)", lambda n: round_to(n / share, 8)
