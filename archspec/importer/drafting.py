"""Drafts one block from its aligned instances, with expressions where those differ.

An instance is known by its number in the alignment. A `hint` is a word for the step at hand, from
which a new parameter can be named.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import isclose
from typing import Any

from archspec.importer.alignment import Alignment, Slot, is_plain_activation
from archspec.importer.block_parameters import BlockParameters, is_width
from archspec.importer.spellings import (
    Column,
    Spellings,
    can_be_omitted,
    can_be_written,
    merged,
    shared,
    written_out,
)
from archspec.importer.steps import Progression, TracedStep, op_defaults
from archspec.importer.writing import in_expression
from archspec.ops.regularisation import StochasticDepth
from archspec.ops.shapes import feature_count

_SHORTER = {"true if $i == 0 else false": "$i == 0", "false if $i == 0 else true": "$i > 0"}
_FIRST_PARAMETERS = ("out", "width", "depth")


@dataclass
class DraftStep:
    """A step as it will be written, but for the choice among its arguments' spellings."""

    kind: str
    arguments: dict[str, Spellings]
    parts: dict[str, list["DraftStep"]] = field(default_factory=dict)  # by key or branch number


@dataclass
class DraftBlock:
    params: list[str]
    defaults: dict[str, Any]
    steps: list[DraftStep]


class Drafter:
    def __init__(self, alignment: Alignment, blocks: Mapping[str, DraftBlock]) -> None:
        """`blocks` are those that are drafted already, and that this one may call."""
        self.alignment, self.blocks = alignment, blocks
        self.parameters = BlockParameters(alignment.instances, many_widths=False)

    def block(self) -> DraftBlock:
        everyone = set(range(len(self.alignment.instances)))
        steps = self._steps(self.alignment.slots, everyone, "")
        if len(set(self.parameters.widths()) - {"out"}) > 2:  # so name each after its step
            self.parameters = BlockParameters(self.alignment.instances, many_widths=True)
            steps = self._steps(self.alignment.slots, everyone, "")
        columns, derived = self.parameters.columns, self.parameters.derived
        names = [name for name in _FIRST_PARAMETERS if name in columns]
        names += [name for name in columns if name not in _FIRST_PARAMETERS]
        return DraftBlock([*names, *derived], self.parameters.defaults() | derived, steps)

    def _column(self, values: Mapping[int, Spellings | None]) -> Column:
        return [values.get(index) for index in range(len(self.alignment.instances))]

    def _steps(
        self, slots: list[Slot], reaching: set[int], hint: str, keeps_width: bool = False
    ) -> list[DraftStep]:
        """Draft a step for each slot. `reaching` are the instances that get this far.

        With `keeps_width`, as in a residual, the last step to set a width must restore the input's.
        """
        setting_width = [slot for slot in slots if slot.parts or "out" in slot.example.arguments]
        last = setting_width[-1] if setting_width else None
        return [self._step(slot, reaching, hint, keeps_width and slot is last) for slot in slots]

    def _step(self, slot: Slot, reaching: set[int], hint: str, keeps_width: bool) -> DraftStep:
        step = slot.example
        arguments = {}
        hint = _hint_for(step, hint)
        if step.kind == StochasticDepth.name and step.name is None:
            # With a rate of 0 it leaves no trace, so the instances that lack it have that rate.
            idle = TracedStep(step.kind, step.input, step.output, {"p": (0.0,)})
            slot.steps = dict.fromkeys(reaching, idle) | slot.steps
        if step.name and not all(map(_is_name_implied, slot.steps.values())):
            arguments["name"] = (int(step.name) if step.name.isdigit() else step.name,)

        kinds = self._column({index: (step.kind,) for index, step in slot.steps.items()})
        is_one_kind = bool(shared(kinds))
        if is_one_kind:
            for name in _argument_names(slot):
                arguments[name] = self._argument(slot, name, hint, keeps_width)
        if reaching != slot.steps.keys():
            is_present = self._column({index: (index in slot.steps,) for index in reaching})
            arguments["when"] = self.parameters.condition(is_present, _optional_step_name(slot))
        parts = self._parts(slot, hint, keeps_width)
        if is_one_kind:
            kind = step.kind
        elif parts:
            kind = self.parameters.residual_or_sequence(kinds)[0]
        else:
            kind = self.parameters.express(kinds, "activation", hint)[0]
        return DraftStep(kind, arguments, parts)

    def _parts(self, slot: Slot, hint: str, keeps_width: bool) -> dict[str, list[DraftStep]]:
        reaching, kind = set(slot.steps), slot.example.kind
        if kind not in ("residual", "sequence"):
            return {
                str(number): self._steps(branch, reaching, hint, keeps_width=kind == "multiply")
                for number, branch in enumerate(slot.parts)
            }
        layers, *shortcut = slot.parts
        if not any(shortcut):  # a sequence, or a residual whose shortcut is the identity
            return {"layers": self._steps(layers, reaching, hint, keeps_width or bool(shortcut))}

        parts = {"layers": self._steps(layers, reaching, hint)}
        with_shortcut = {index for index, step in slot.steps.items() if step.parts[1]}
        reshaping = {index for index, step in slot.steps.items() if step.input != step.output}
        if with_shortcut == reshaping:  # which is just when `project` builds one
            return parts | {"project": self._steps(shortcut[0], with_shortcut, hint)}
        return parts | {"shortcut": self._steps(shortcut[0], reaching, hint)}

    def _argument(self, slot: Slot, name: str, hint: str, keeps_width: bool) -> Spellings:
        kind = slot.example.kind
        label = {"repeat": "depth", "p": kind}.get(name, name)  # for a new parameter
        column = self._column({i: step.arguments.get(name) for i, step in slot.steps.items()})
        if any(name in step.progressions for step in slot.steps.values()):
            progressions = self._progressions(slot, name)
            if expression := self._by_repetition(column, progressions, label, hint):
                return (expression,)
            column = merged(column, [each.first if each else None for each in progressions])
        if name == "out" and keeps_width and self.parameters.is_input(column):
            return ("$in",)
        if name == "shape" and slot.example.weights and not can_be_omitted(column):
            axes = zip(*(spellings[-1] for spellings in column if spellings), strict=True)
            return (tuple(self._learned_size(slot, sizes, hint) for sizes in axes),)
        # A width that is left out follows the step's input, and a parameter's follows the block's.
        if not shared(column) and not (is_width(label) and self._reads_block_input(slot)):
            column = written_out(column)
        defaults = self.blocks[kind].defaults if slot.example.is_call else op_defaults(kind)
        return self.parameters.express(column, label, hint, defaults.get(name, ...))

    def _progressions(self, slot: Slot, name: str) -> list[Progression | None]:
        steps = (slot.steps.get(index) for index in range(len(self.alignment.instances)))
        return [step.progressions.get(name) if step else None for step in steps]

    def _by_repetition(
        self, later: Column, progressions: list[Progression | None], label: str, hint: str
    ) -> str | None:
        """Return an expression in `$i`, or None if all the repetitions have one value."""
        if any(each and each.is_irregular for each in progressions):
            lists: Column = [(each.values,) if each else None for each in progressions]
            values = self.parameters.express(lists, f"{label}s", hint)[0]
            last = f"len({values}) - 1" if isinstance(values, str) else len(values) - 1
            return f"{in_expression(values)}[min($i, {last})]"

        first: Column = [each.first if each else None for each in progressions]
        slopes: Column = [each.slope if each else None for each in progressions]
        throughout = merged(later, first)
        if not can_be_written(throughout) and not can_be_omitted(throughout):
            after_first = self._linear(later, slopes, label, hint)
            text = f"{self._linear(first, [], label, hint)} if $i == 0 else {after_first}"
            return _SHORTER.get(text, text)
        if _any_rises(slopes):
            return self._linear(throughout, slopes, label, hint)
        return None

    def _linear(self, starts: Column, slopes: Column, label: str, hint: str) -> str:
        """Return a part of an expression: the start, and what each repetition adds to it."""
        start = self.parameters.express(written_out(starts), label, hint)[0]
        if not _any_rises(slopes):
            return in_expression(start)
        slope = self.parameters.express(slopes, f"{label}_step", hint)[0]
        if isinstance(start, float) and isinstance(slope, float):
            offset = round(start / slope)
            if isclose(offset * slope, start, abs_tol=1e-8):
                return f"{slope} * ($i + {offset})" if offset else f"{slope} * $i"
        return f"{start} + {slope} * $i"

    def _reads_block_input(self, slot: Slot) -> bool:
        """Whether in every instance the step gets as many channels as the block does."""
        return all(
            feature_count(step.input) == feature_count(self.alignment.instances[index].input)
            for index, step in slot.steps.items()
        )

    def _learned_size(self, slot: Slot, sizes: tuple[int, ...], hint: str) -> Any:
        """Return what to write for one axis of a learned tensor."""
        by_instance = zip(sorted(slot.steps), sizes, strict=True)
        column = self._column({index: (size,) for index, size in by_instance})
        if max(sizes) > 1 and self.parameters.is_input(column):
            return "$in"
        return self.parameters.express(column, "width", hint)[0]


def _any_rises(slopes: Column) -> bool:
    return any(slope and slope[0] != 0 for slope in slopes)


def _argument_names(slot: Slot) -> list[str]:
    names: list[str] = []
    for step in slot.steps.values():
        names += ["repeat", *step.progressions] if step.is_repeat else step.arguments
    return list(dict.fromkeys(names))


def _hint_for(step: TracedStep, outer_hint: str) -> str:
    if step.name and not step.name.isdigit():
        return step.name
    if step.name and (step.weights or step.is_module):
        return f"{outer_hint}_{step.name}" if outer_hint else f"layer{step.name}"
    return outer_hint


def _is_name_implied(step: TracedStep) -> bool:
    if step.kind == "sequence":  # without a name it would add no level
        return False
    return step.numbered or (step.name == step.kind and not step.pinned)


def _optional_step_name(slot: Slot) -> str:
    """Return the word that follows `with_` in the parameter that switches the step on."""
    step = slot.example
    if step.name and not step.name.isdigit():
        return step.name
    if all(feature_count(step.output) > feature_count(step.input) for step in slot.steps.values()):
        return "expansion"
    return "activation" if is_plain_activation(step) else step.kind
