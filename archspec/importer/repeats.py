"""Folds runs of one block into `repeat`."""

import re
from math import isclose

from archspec.importer.naming import number_members, unique
from archspec.importer.spellings import CONFLICT, Column, Spellings, shared, written_out
from archspec.importer.steps import Progression, TracedStep, weighted


def fold(module: TracedStep) -> None:
    """Fold the runs in a module and in its plain sequences. It may become a repeat itself."""
    (body,) = module.parts
    if (
        module.origin
        and len(runs := _runs(body)) == 1
        and _worth_folding(runs[0], is_whole_module=True)
    ):
        _become_repeat(module, body)
        return
    taken = {step.name for step in module.members()}
    _fold_parts(module, taken)


def _fold_parts(container: TracedStep, taken: set[str | None]) -> None:
    for part in container.parts:
        for step in part:
            if step.is_module and not step.is_call:
                fold(step)
                if not step.is_repeat:
                    number_members(step)
            elif not step.is_call:
                _fold_parts(step, taken)
        part[:] = _with_stages(part, taken)


def _with_stages(steps: list[TracedStep], taken: set[str | None]) -> list[TracedStep]:
    """Return the steps, with a new repeat in place of each run that is worth folding."""
    runs = _runs(steps)
    folded_kinds = {run[0].kind for run in runs if _worth_folding(run, is_whole_module=False)}
    result: list[TracedStep] = []
    stages = 0
    for run in runs:
        first = run[0]
        # Beside a longer run of its block, one alone is a stage too: its depth can then be edited.
        is_short_stage = (
            len(run) == 1
            and first.kind in folded_kinds
            and _has_number_as_name(first)
            and _worth_folding(run, is_whole_module=True)
        )
        if is_short_stage or _worth_folding(run, is_whole_module=False):
            stages += 1
            stage = TracedStep(
                "", first.input, run[-1].output, name=unique(f"stage{stages}", taken)
            )
            taken.add(stage.name)
            _become_repeat(stage, run)
            result.append(stage)
        else:
            result += run
    return result


def _has_number_as_name(step: TracedStep) -> bool:
    return step.name is not None and step.name.isdigit()


def numbering(step: TracedStep) -> tuple[str, int] | None:
    """`layer1.block3` as its stem and its number."""
    match = re.fullmatch(r"(.*?)(0|[1-9][0-9]*)", step.origin or "")
    return (match[1], int(match[2])) if match else None


def _repeatable(step: TracedStep) -> bool:
    return step.is_call and not (step.is_repeat or step.pinned) and numbering(step) is not None


def _runs(steps: list[TracedStep]) -> list[list[TracedStep]]:
    runs: list[list[TracedStep]] = []
    for step in steps:
        if runs and _continues(runs[-1], step):
            runs[-1].append(step)
        else:
            runs.append([step])
    return runs


def _continues(run: list[TracedStep], step: TracedStep) -> bool:
    last = run[-1]
    before = numbering(last)
    if not (before and _repeatable(last) and _repeatable(step) and step.kind == last.kind):
        return False
    if numbering(step) != (before[0], before[1] + 1):
        return False
    # A stage keeps one shape, unless all of its blocks are alike, as where each adds channels.
    return step.output == last.output or _alike([*run, step])


def _alike(run: list[TracedStep]) -> bool:
    return all(shared(column) for column in _columns(run).values())


def _worth_folding(run: list[TracedStep], is_whole_module: bool) -> bool:
    first = run[0]
    if not _repeatable(first):
        return False
    if not (is_whole_module or len(run) > 2 or _has_number_as_name(first)):
        return False  # `layer1` and `layer2` keep their names
    layers = sum("out" in layer.arguments for layer in weighted([first]))
    has_branches = any(len(step.parts) > 1 for step in first.walk())
    if layers > 1 or has_branches:
        return is_whole_module or len(run) > 1
    # Two convolutions with their norms are no stage.
    return _alike(run) and len(run) > (1 if is_whole_module else 2)


def _columns(run: list[TracedStep]) -> dict[str, Column]:
    names = dict.fromkeys(name for step in run for name in step.arguments)
    return {name: [step.arguments.get(name) for step in run] for name in names}


def _become_repeat(step: TracedStep, run: list[TracedStep]) -> None:
    step.kind = run[0].kind
    step.parts = [run]
    step.is_call = True
    step.cls = None
    step.arguments = {"repeat": (len(run),)}
    for name, column in _columns(run).items():
        later, step.progressions[name] = _progression(name, column)
        if later:
            step.arguments[name] = later
    for number, item in enumerate(run):
        item.name = str(number)


def _progression(name: str, column: Column) -> tuple[Spellings | None, Progression]:
    """Return an argument's value after the first repetition, and how it changes."""
    first, later = column[0], shared(column[1:])
    slope: Spellings | None = (0.0,) if later else None
    if name == "stride" and len(column) == 1:
        later = (1,)  # if it is made deeper, only the first repetition should shrink the map
    elif line := _line(column, start=0):
        later, slope = line
        first = later
    elif later == CONFLICT and (line := _line(column, start=1)):
        later, slope = line
    return later, Progression(first or None, slope, later == CONFLICT, _values(column))


def _values(column: Column) -> tuple[object, ...]:
    """Return each repetition's value, without those at the end that repeat the one before."""
    column = written_out(column)
    last = next(spellings for spellings in reversed(column) if spellings)
    values = [(spellings or last)[0] for spellings in column]
    while len(values) > 1 and values[-1] == values[-2]:
        values.pop()
    return tuple(values)


def _line(column: Column, start: int) -> tuple[Spellings, Spellings] | None:
    """Return the intercept and slope of rates that rise evenly, as those of stochastic depth do."""
    points = [(index, cell[0]) for index, cell in enumerate(column) if cell and index >= start]
    if len(points) < 2 or not all(isinstance(value, float) for _, value in points):
        return None
    (first, low), (last, high) = points[0], points[-1]
    slope = (high - low) / (last - first)
    intercept = low - first * slope
    straight = all(isclose(intercept + index * slope, v, abs_tol=1e-7) for index, v in points)
    is_off_then_on = start == 0 and low == 0 and len(points) == 2  # which is no line yet
    if not straight or slope <= 0 or is_off_then_on:
        return None
    return (round(intercept, 10),), (round(slope, 10),)
