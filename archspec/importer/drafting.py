"""Writes the slots of a template as lines, with expressions where the instances differ."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import isclose
from typing import Any

from archspec.importer.alignment import Slot, Template, is_plain_activation
from archspec.importer.parameters import Parameters, is_width
from archspec.importer.repeats import EACH, FIRST, IRREGULAR, SLOPE
from archspec.importer.steps import Cell, Column, Step, common, op_defaults, spelled
from archspec.importer.writing import in_expression
from archspec.ops.regularisation import StochasticDepth
from archspec.ops.shapes import feature_count

_CONDITIONS = {"true if $i == 0 else false": "$i == 0", "false if $i == 0 else true": "$i > 0"}


@dataclass
class Line:
    """A step as it will be written, but for the choice among its arguments' spellings."""

    kind: str
    arguments: dict[str, Cell]
    parts: dict[str, list["Line"]] = field(default_factory=dict)  # by argument or branch number


@dataclass
class Block:
    params: list[str]
    defaults: dict[str, Any]
    lines: list[Line]


class Drafter:
    def __init__(self, template: Template, blocks: Mapping[str, Block]) -> None:
        self.template, self.blocks = template, blocks
        self.parameters = Parameters(template.instances, many_widths=False)
        self.everyone = set(range(len(template.instances)))

    def block(self) -> Block:
        lines = self.lines(self.template.slots, self.everyone, "")
        if len({*self.parameters.widths()} - {"out"}) > 2:
            self.parameters = Parameters(self.template.instances, many_widths=True)
            lines = self.lines(self.template.slots, self.everyone, "")
        found = self.parameters
        names = sorted(
            found.columns, key=lambda name: (name != "out", name != "width", name != "depth")
        )
        return Block([*names, *found.derived], found.defaults() | found.derived, lines)

    def lines(
        self, slots: list[Slot], there: set[int], hint: str, fits: bool = False
    ) -> list[Line]:
        """`there`: the instances that have these steps. `fits`: they must keep the width."""
        sizing = [slot for slot in slots if slot.parts or "out" in slot.sample.arguments]
        return [self.line(slot, there, hint, fits and slot in sizing[-1:]) for slot in slots]

    def column(self, values: Mapping[int, Cell | None]) -> Column:
        return [values.get(index) for index in sorted(self.everyone)]

    def line(self, slot: Slot, there: set[int], hint: str, fits: bool) -> Line:
        step, arguments = slot.sample, {}
        if step.name and not step.name.isdigit():
            hint = step.name
        elif step.name and (step.weights or step.is_module):
            hint = f"{hint}_{step.name}" if hint else f"layer{step.name}"
        if step.kind == StochasticDepth.name and step.name is None:
            # With a rate of 0 it leaves no trace.
            idle = Step(step.kind, step.input, step.output, {"p": (0.0,)})
            slot.steps = dict.fromkeys(there, idle) | slot.steps
        if step.name and not all(map(_is_name_implied, slot.steps.values())):
            arguments["name"] = (int(step.name) if step.name.isdigit() else step.name,)

        kinds = self.column({index: (step.kind,) for index, step in slot.steps.items()})
        if common(kinds):
            arguments |= self.arguments(slot, hint, fits)
        if there != slot.steps.keys():
            present = self.column({index: (index in slot.steps,) for index in there})
            arguments["when"] = self.parameters.condition(present, _subject(slot))
        parts = self.parts(slot, hint, fits)
        if common(kinds):
            return Line(step.kind, arguments, parts)
        if parts:
            return Line(self.parameters.join(kinds)[0], arguments, parts)
        return Line(self.parameters.express(kinds, "activation", hint)[0], arguments)

    def parts(self, slot: Slot, hint: str, fits: bool) -> dict[str, list[Line]]:
        there, kind = set(slot.steps), slot.sample.kind
        if kind not in ("residual", "sequence"):
            fits = kind == "multiply"
            return {str(n): self.lines(p, there, hint, fits) for n, p in enumerate(slot.parts)}
        layers, *rest = slot.parts
        if not any(rest):
            return {"layers": self.lines(layers, there, hint, fits or bool(rest))}
        around = {index for index, step in slot.steps.items() if step.parts[1]}
        differ = {index for index, step in slot.steps.items() if step.input != step.output}
        key, there_too = ("project", around) if around == differ else ("shortcut", there)
        main = self.lines(layers, there, hint)
        return {"layers": main, key: self.lines(rest[0], there_too, hint)}

    def arguments(self, slot: Slot, hint: str, fits: bool) -> dict[str, Cell]:
        names = [name.partition("@")[0] for step in slot.steps.values() for name in step.arguments]
        return {name: self.argument(slot, name, hint, fits) for name in dict.fromkeys(names)}

    def argument(self, slot: Slot, name: str, hint: str, fits: bool) -> Cell:
        later, first, slope, each, irregular = (
            self.column(
                {index: step.arguments.get(name + key) for index, step in slot.steps.items()}
            )
            for key in ("", FIRST, SLOPE, EACH, IRREGULAR)
        )
        kind = slot.sample.kind
        label = {"repeat": "depth", "p": kind}.get(name, name)
        if (True,) in irregular:
            values = self.parameters.express(each, f"{label}s", hint)[0]
            last = f"len({values}) - 1" if isinstance(values, str) else len(values) - 1
            return (f"{in_expression(values)}[min($i, {last})]",)
        column = [common(pair) for pair in zip(later, first, strict=True)]
        if () in map(spelled, column) and None not in (common(column) or ()):
            rule = self.term(later, slope, label, hint)
            text = f"{self.term(first, [], label, hint)} if $i == 0 else {rule}"
            return (_CONDITIONS.get(text, text),)
        if any(cell and cell[0] for cell in slope):
            return (self.term(column, slope, label, hint),)
        if name == "out" and fits and self.parameters.is_input(column):
            return ("$in",)
        usual = self.blocks[kind].defaults if slot.sample.is_call else op_defaults(kind)
        return self.value(slot, column, label, hint, usual.get(name, ...))

    def value(self, slot: Slot, column: Column, argument: str, hint: str, usual: Any) -> Cell:
        if argument == "shape" and slot.sample.weights and None not in (common(column) or ()):
            axes = zip(*(cell[-1] for cell in column if cell), strict=True)
            return (tuple(self.size(slot, sizes, hint) for sizes in axes),)
        if not common(column):
            # A width that is left out follows the step's input, and a block's follows its own.
            inputs = {
                i: feature_count(step.input) for i, step in enumerate(self.template.instances)
            }
            same = all(
                feature_count(step.input) == inputs[index] for index, step in slot.steps.items()
            )
            column = column if same and is_width(argument) else [*map(spelled, column)]
        return self.parameters.express(column, argument, hint, usual)

    def size(self, slot: Slot, sizes: tuple[int, ...], hint: str) -> Any:
        """One axis of a learned tensor."""
        column = self.column({i: (n,) for i, n in zip(sorted(slot.steps), sizes, strict=True)})
        if max(sizes) > 1 and self.parameters.is_input(column):
            return "$in"
        return self.parameters.express(column, "width", hint)[0]

    def term(self, column: Column, slope: Column, argument: str, hint: str) -> str:
        """An argument as part of an expression, with what each repetition adds to it."""
        start = self.parameters.express([*map(spelled, column)], argument, hint)[0]
        if not any(cell and cell[0] for cell in slope):
            return in_expression(start)
        rise = self.parameters.express(slope, f"{argument}_step", hint)[0]
        if isinstance(start, float) and isinstance(rise, float):
            offset = round(start / rise)
            if isclose(offset * rise, start, abs_tol=1e-8):
                return f"{rise} * ($i + {offset})" if offset else f"{rise} * $i"
        return f"{start} + {rise} * $i"


def _is_name_implied(step: Step) -> bool:
    """A sequence without a name would add no level."""
    implied = step.numbered or (step.name == step.kind and not step.pinned)
    return implied and step.kind != "sequence"


def _subject(slot: Slot) -> str:
    """A word for an optional step."""
    step = slot.sample
    if step.name and not step.name.isdigit():
        return step.name
    if all(feature_count(step.output) > feature_count(step.input) for step in slot.steps.values()):
        return "expansion"
    return "activation" if is_plain_activation(step) else step.kind
