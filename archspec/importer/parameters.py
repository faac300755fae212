"""Turns what differs between the instances of a block into as few parameters as it can."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from archspec.importer.naming import legal, unique
from archspec.importer.steps import Cell, Column, Step, common, spelled
from archspec.ops.shapes import feature_count
from archspec.spec.steps import COMMON
from archspec.syntax.arithmetic import round_to

_RESERVED = {*COMMON, "i", "in", "classes", "depths"}


def is_width(argument: str) -> bool:
    return argument.rpartition("_")[2] in ("out", "width")


def _sort(argument: str) -> str:
    """Equal columns are one parameter only if they hold the same sort of thing."""
    return "width" if is_width(argument) else argument


def _numbers(column: Column) -> dict[int, int]:
    """The whole number of each instance that cares; empty if one of them has none."""
    found = {
        index: next((value for value in cell if type(value) is int), 0)
        for index, cell in enumerate(column)
        if cell
    }
    return found if all(found.values()) else {}


class Parameters:
    def __init__(self, instances: list[Step], many_widths: bool) -> None:
        """With `many_widths`, each width is named after its step, and none is plain `width`."""
        self.instances, self.reserved = instances, _RESERVED | ({"width"} if many_widths else set())
        self.columns: dict[str, Column] = {}
        self.sorts: dict[str, str] = {}
        self.derived: dict[str, str] = {}  # parameters that no call needs to give

    def express(self, column: Column, argument: str, hint: str, usual: Any = ...) -> Cell:
        """What to write for an argument. `hint` names its step, and `usual` is its default."""
        constant = common(column)
        if constant and (usual in constant or all(column)):
            return constant
        if name := self.existing(column, argument):
            return (f"${name}",)
        if constant:
            return constant
        if (is_width(argument) or argument == "groups") and (found := self.formula(column)):
            return (found,)
        if is_width(argument) and (ratios := self.expansion(column)):
            return (f"$in * ${self.add(ratios, 'expand', hint)}",)
        return (f"${self.add(column, argument, hint)}",)

    def condition(self, column: Column, hint: str) -> Cell:
        """For a step that only some instances have."""
        opposite = [cell and (not cell[0],) for cell in column]
        for name, known in self.columns.items():
            ones = [cell and (cell[0] == 1,) for cell in known]  # true, or a stride of 1
            forms = {
                "when": (f"${name}", f"not ${name}"),
                "stride": (f"${name} == 1", f"${name} > 1"),
            }
            for wanted, text in zip(
                (column, opposite), forms.get(self.sorts[name], ()), strict=False
            ):
                if all(cell in (None, one) for cell, one in zip(wanted, ones, strict=True)):
                    return (text,)
        return (f"${self.add(column, 'when', hint)}",)

    def existing(self, column: Column, argument: str) -> str | None:
        for name, known in self.columns.items():
            merged = [common(pair) for pair in zip(known, column, strict=True)]
            overlap = any(a and b for a, b in zip(known, column, strict=True))
            if self.sorts[name] == _sort(argument) and overlap and () not in map(spelled, merged):
                self.columns[name] = merged
                return name
        return None

    def add(self, column: Column, argument: str, hint: str) -> str:
        name = argument
        if is_width(argument):
            name = "out" if self.is_output(column) else "width"
        elif argument == "when":
            name = legal(f"with_{hint}")
        if argument != "when" and (name in self.columns or name in self.reserved):
            name = legal(f"{hint}_{name}")
        name = unique(name, self.columns.keys() | self.reserved)
        self.columns[name], self.sorts[name] = column, _sort(argument)
        return name

    def is_output(self, column: Column) -> bool:
        pairs = zip(column, self.instances, strict=True)
        return all(
            feature_count(step.output) in cell or "$classes" in cell for cell, step in pairs if cell
        )

    def is_input(self, column: Column) -> bool:
        pairs = zip(column, self.instances, strict=True)
        return all(feature_count(step.input) in cell for cell, step in pairs if cell)

    def formula(self, column: Column) -> str | None:
        """A width as a multiple or a share of another."""
        values = _numbers(column)
        bases = {f"${n}": _numbers(self.columns[n]) for n in self.widths()}
        bases["$in"] = {
            index: feature_count(step.input) for index, step in enumerate(self.instances)
        }
        for name, base in bases.items():
            if values and values.keys() <= base.keys():
                largest = max(values, key=values.__getitem__)
                for text, function in _formulas(name, base[largest], values[largest]):
                    if all(function(base[index]) == value for index, value in values.items()):
                        return text
        return None

    def expansion(self, column: Column) -> Column | None:
        """The factors by which an inner width exceeds the input's, if those vary less than it."""
        values = _numbers(column)
        ratios = {
            index: value / feature_count(self.instances[index].input)
            for index, value in values.items()
        }
        simpler = len({*ratios.values()}) < len({*values.values()})
        whole = all(ratio > 1 and ratio.is_integer() for ratio in ratios.values())
        if simpler and whole and not self.is_output(column):
            return [(int(ratios[i]),) if i in ratios else None for i in range(len(column))]
        return None

    def join(self, column: Column) -> Cell:
        """`residual` or `sequence`, by the usual rule if the instances follow it."""
        strides, outs = self.columns.get("stride"), self.columns.get("out")
        if outs and all(outs) and all(strides or [True]) and "join" not in self.derived:
            fits = [
                feature_count(step.input) in (outs[index] or ())
                and (not strides or strides[index] == (1,))
                for index, step in enumerate(self.instances)
            ]
            if column == [("residual",) if fit else ("sequence",) for fit in fits]:
                condition = "$stride == 1 and " * bool(strides) + "$in == $out"
                self.derived["join"] = f"residual if {condition} else sequence"
                return ("$join",)
        return self.express(column, "join", "inner")

    def widths(self) -> list[str]:
        return [name for name, sort in self.sorts.items() if sort == "width"]

    def defaults(self) -> dict[str, Any]:
        """Each parameter's usual value. What sizes a block has none; None stands for `$in`."""
        found: dict[str, Any] = {}
        for name, column in self.columns.items():
            counts = Counter(value for cell in column for value in cell or ())
            if None in counts:
                found[name] = None
            elif self.sorts[name] == "stride" and 1 in counts:
                found[name] = 1
            elif self.sorts[name] not in ("width", "depth") or not all(column):
                found[name] = counts.most_common(1)[0][0]
        return found


def _formulas(name: str, base: int, value: int) -> Iterator[tuple[str, Callable[[int], int]]]:
    times, share = value // base, round(base / value)
    if times:
        yield name if times == 1 else f"{name} * {times}", lambda n: n * times
    if share > 1:
        yield f"{name} // {share}", lambda n: n // share
        yield f"round({name} / {share})", lambda n: round(n / share)
        yield f"round_to({name} / {share}, 8)", lambda n: round_to(n / share, 8)
