"""Folds runs of one block into `repeat`.

A repeat holds each argument `x` of its block as several cells: `x@first` for the first repetition,
`x` for the later ones, and `x@slope` for what those grow by. Where they follow no such rule,
`x@irregular` is set, and `x@each` lists them up to the last change.
"""

import re
from math import isclose

from archspec.importer.naming import number_members, unique
from archspec.importer.steps import Cell, Column, Step, common, spelled, weighted

FIRST, SLOPE, EACH, IRREGULAR = "@first", "@slope", "@each", "@irregular"


def fold(module: Step) -> None:
    """Fold the runs in a module and in its plain sequences. It may become a repeat itself."""
    (body,) = module.parts
    if module.origin and len(runs := _runs(body)) == 1 and _worth_folding(runs[0], whole=True):
        _become_repeat(module, body)
        return
    taken = {step.name for step in module.members()}
    _fold_parts(module, taken)


def _fold_parts(container: Step, taken: set[str | None]) -> None:
    for part in container.parts:
        for step in part:
            if step.is_module and not step.is_call:
                fold(step)
                if not step.is_repeat:
                    number_members(step)
            elif not step.is_call:
                _fold_parts(step, taken)
        runs = _runs(part)
        # Beside a longer run of its block, one alone is a stage too: its depth can then be edited.
        kinds = {run[0].kind for run in runs if _worth_folding(run, whole=False)}
        part.clear()
        stages = 0
        for run in runs:
            alone = (
                run[0].kind in kinds
                and (run[0].name or "").isdigit()
                and _worth_folding(run, whole=True)
            )
            if (len(run) == 1 and alone) or _worth_folding(run, whole=False):
                stages += 1
                stage = Step("", run[0].input, run[-1].output, name=unique(f"stage{stages}", taken))
                taken.add(stage.name)
                part.append(_become_repeat(stage, run))
            else:
                part += run


def numbering(step: Step) -> tuple[str, int] | None:
    """`layer1.block3` as its stem and its number."""
    match = re.fullmatch(r"(.*?)(0|[1-9][0-9]*)", step.origin or "")
    return (match[1], int(match[2])) if match else None


def _repeatable(step: Step) -> bool:
    return step.is_call and not (step.is_repeat or step.pinned) and numbering(step) is not None


def _runs(steps: list[Step]) -> list[list[Step]]:
    runs: list[list[Step]] = []
    for step in steps:
        if runs and _continues(runs[-1], step):
            runs[-1].append(step)
        else:
            runs.append([step])
    return runs


def _continues(run: list[Step], step: Step) -> bool:
    last = run[-1]
    before = numbering(last)
    if not (before and _repeatable(last) and _repeatable(step) and step.kind == last.kind):
        return False
    if numbering(step) != (before[0], before[1] + 1):
        return False
    # A stage keeps one shape, unless all of its blocks are alike, as where each adds channels.
    return step.output == last.output or _alike([*run, step])


def _alike(run: list[Step]) -> bool:
    return all(common(column) for column in _columns(run).values())


def _worth_folding(run: list[Step], whole: bool) -> bool:
    """Two convolutions with their norms are no stage. `whole`: the run is all of its module."""
    first = run[0]
    if not _repeatable(first) or not (whole or len(run) > 2 or (first.name or "").isdigit()):
        return False  # `layer1` and `layer2` keep their names
    layers = sum("out" in layer.arguments for layer in weighted([first]))
    if layers > 1 or any(len(step.parts) > 1 for step in first.walk()):
        return whole or len(run) > 1
    return _alike(run) and len(run) > (1 if whole else 2)


def _columns(run: list[Step]) -> dict[str, Column]:
    names = dict.fromkeys(name for step in run for name in step.arguments)
    return {name: [step.arguments.get(name) for step in run] for name in names}


def _become_repeat(step: Step, run: list[Step]) -> Step:
    step.kind, step.parts, step.is_call, step.cls = run[0].kind, [run], True, None
    step.arguments = {"repeat": (len(run),), **_arguments(run)}
    for number, item in enumerate(run):
        item.name = str(number)
    return step


def _arguments(run: list[Step]) -> dict[str, Cell]:
    found: dict[str, Cell | None] = {}
    for name, column in _columns(run).items():
        first, later = column[0], common(column[1:])
        slope = (0.0,) if later else None
        if name == "stride" and len(run) == 1:
            later = (1,)  # if it is made deeper, only the first repetition should shrink the map
        elif line := _line(column, 0):
            first, later, slope = line[0], *line
        elif later == () and (line := _line(column, 1)):
            later, slope = line
        found |= {name: later, name + FIRST: first, name + SLOPE: slope}
        found |= {name + EACH: (_each(column),), name + IRREGULAR: (later == (),)}
    return {name: cell for name, cell in found.items() if cell}


def _each(column: Column) -> tuple[object, ...]:
    usual = next(filter(None, map(spelled, reversed(column))))
    values = [(spelled(cell) or usual)[0] for cell in column]
    while len(values) > 1 and values[-1] == values[-2]:
        values.pop()
    return tuple(values)


def _line(column: Column, start: int) -> tuple[Cell, Cell] | None:
    """The intercept and slope of rates that rise evenly, as those of stochastic depth do."""
    points = [(index, cell[0]) for index, cell in enumerate(column) if cell and index >= start]
    if len(points) < 2 or not all(isinstance(value, float) for _, value in points):
        return None
    (first, low), (last, high) = points[0], points[-1]
    slope = (high - low) / (last - first)
    intercept = low - first * slope
    straight = all(isclose(intercept + index * slope, v, abs_tol=1e-7) for index, v in points)
    if not (straight and slope > 0 and (start or low or len(points) > 2)):
        return None
    return (round(intercept, 10),), (round(slope, 10),)
