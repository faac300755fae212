"""Makes one block of each class, the innermost classes first."""

from collections import Counter

from archspec.importer.alignment import Alignment, align
from archspec.importer.drafting import DraftBlock, Drafter, DraftStep
from archspec.importer.naming import snake_case, unique
from archspec.importer.repeats import fold
from archspec.importer.steps import TracedStep, weighted
from archspec.ops import OPS
from archspec.spec.steps import CONTAINERS

_OFTEN = 3  # plain sequences with the same layers make a block if there are this many


def make_blocks(root: TracedStep) -> tuple[dict[str, DraftBlock], list[DraftStep]]:
    """The blocks, and the model's own lines. Each instance in the tree becomes a call."""
    blocks: dict[str, DraftBlock] = {}
    for name, instances in _classes(root):
        for instance in instances:
            fold(instance)
        for alignment in align([step for step in instances if not step.is_repeat]):
            _define(alignment, name, blocks)
    fold(root)
    whole = Alignment()
    whole.add(root)
    return blocks, Drafter(whole, blocks).block().steps


def _define(alignment: Alignment, wanted: str, blocks: dict[str, DraftBlock]) -> None:
    if wanted in OPS or wanted in CONTAINERS or wanted == "input":
        wanted += "_block"
    name = unique(wanted, blocks)
    drafter = Drafter(alignment, blocks)
    blocks[name] = drafter.block()
    for index, instance in enumerate(alignment.instances):
        cells = {key: column[index] for key, column in drafter.parameters.columns.items()}
        instance.kind, instance.is_call = name, True
        instance.arguments = {key: cell for key in blocks[name].params if (cell := cells.get(key))}


def _classes(root: TracedStep) -> list[tuple[str, list[TracedStep]]]:
    """Return each class's name and instances, with the inner classes before the outer ones."""
    modules = [step for step in root.walk() if step.is_module and step is not root]
    class_of: dict[TracedStep, object] = {step: step.cls for step in modules if step.cls}
    class_of |= _alike_sequences(modules)
    inside = {
        step: {inner for inner in step.walk() if inner in class_of and inner is not step}
        for step in class_of
    }
    holds_own_class = {
        step for step in class_of if class_of[step] in map(class_of.get, inside[step])
    }
    found = []
    waiting = list(class_of)
    while waiting:
        unfinished = set(waiting)
        ready = [step for step in waiting if inside[step].isdisjoint(unfinished)]
        # Best is a class whose instances are all ready. One that holds its own class never is.
        incomplete = {class_of[step] for step in unfinished.difference(ready, holds_own_class)}
        first = min(ready, key=lambda step: class_of[step] in incomplete)
        instances = [step for step in ready if class_of[step] == class_of[first]]
        found.append((_name(first), instances))
        waiting = [step for step in waiting if step not in instances]
    return found


def _alike_sequences(modules: list[TracedStep]) -> dict[TracedStep, object]:
    """A function that returns an nn.Sequential leaves no class, but its results look alike."""
    plain = [step for step in modules if not step.cls and any(m.weights for m in step.members())]
    outlines = {step: tuple(inner.cls or inner.kind for inner in step.walk()) for step in plain}
    # The same member of a class counts once, as the class's block has it only once.
    places = {(outlines[s], s.origin if (s.name or "").isdigit() else s.name) for s in plain}
    counts = Counter(outline for outline, _ in places)
    return {step: outline for step, outline in outlines.items() if counts[outline] >= _OFTEN}


def _name(step: TracedStep) -> str:
    if step.cls:
        return snake_case(step.cls.__name__)
    kinds = [layer.kind for layer in weighted([step])]
    return "_".join(kinds) if len(kinds) <= 2 else "unit"
