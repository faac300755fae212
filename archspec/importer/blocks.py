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
    """The name and the instances of each class. None comes before one that it contains."""
    modules = [step for step in root.walk() if step.is_module and step is not root]
    kinds: dict[TracedStep, object] = {step: step.cls for step in modules if step.cls}
    kinds |= _alike_sequences(modules)
    below = {
        step: {kinds[s] for s in step.walk() if s in kinds and s is not step} for step in kinds
    }
    found = []
    waiting = list(kinds)
    while waiting:
        pending = set(waiting)
        ready = [s for s in waiting if not any(i in pending for i in s.walk() if i is not s)]
        # Best is a class whose instances are all ready, but a class may contain itself.
        late = {kinds[step] for step in pending.difference(ready) if kinds[step] not in below[step]}
        first = min(ready, key=lambda step: kinds[step] in late)
        instances = [step for step in ready if kinds[step] == kinds[first]]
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
