"""Lays the instances of a class over one another, so that matching steps share a slot."""

from dataclasses import dataclass, field

from archspec.analysis.matching import Lineup
from archspec.importer.spellings import OMITTED
from archspec.importer.steps import TracedStep, op_defaults
from archspec.ops import OPS
from archspec.ops.activation import Activation

_LEAST_LIKENESS = 0.5  # two bodies share a block if this much of the larger one matches


@dataclass(eq=False)
class Slot:
    """One place in a block, with the step that each instance has there."""

    steps: dict[int, TracedStep] = field(default_factory=dict)  # by instance; some may lack it
    parts: list[list["Slot"]] = field(default_factory=list)
    # The distinct steps among those, so that a new step is compared with each only once.
    forms: dict[str, TracedStep] = field(default_factory=dict)

    @property
    def example(self) -> TracedStep:
        return next(iter(self.steps.values()))


@dataclass
class Alignment:
    """Instances that one block can serve, the largest first."""

    instances: list[TracedStep] = field(default_factory=list)
    slots: list[Slot] = field(default_factory=list)

    def likeness(self, instance: TracedStep) -> float:
        """Return the share of the largest instance that matches, plus 1 if all of this one does."""
        (body,), (largest,) = instance.parts, self.instances[0].parts
        score = Lineup(self.slots, body, _score).score
        share = score / _size(largest)
        return share + 1 if score >= _size(body) else share

    def add(self, instance: TracedStep) -> None:
        self.slots = _absorb(self.slots, instance.parts[0], len(self.instances))
        self.instances.append(instance)


def align(instances: list[TracedStep]) -> list[Alignment]:
    """Return one alignment, unless some instances are too unlike the rest."""
    _make_shortcuts_optional(instances)
    found: list[Alignment] = []
    for instance in sorted(instances, key=lambda step: -_size(step.parts[0])):
        scores = [alignment.likeness(instance) for alignment in found]
        if max(scores, default=0) < _LEAST_LIKENESS:
            found.append(Alignment())
            scores.append(_LEAST_LIKENESS)
        found[scores.index(max(scores))].add(instance)
    return found


def _make_shortcuts_optional(instances: list[TracedStep]) -> None:
    """Where others have a plain residual, give an instance without one a sequence in its place."""
    bodies = [instance.parts[0] for instance in instances]
    places = [(body, n) for body in bodies for n, step in enumerate(body) if _is_join(step)]
    if not places:
        return
    model, before = places[0]
    after = [step.kind for step in model[before + 1 :]]
    for body in bodies:
        stop = len(body)
        if [step.kind for step in body[-len(after) :]] == after:
            stop -= len(after)
        if before < stop and not any(step.kind in ("residual", "add") for step in body):
            inner = body[before:stop]
            body[before:stop] = [
                TracedStep("sequence", inner[0].input, inner[-1].output, {}, [inner, []])
            ]


def _is_join(step: TracedStep) -> bool:
    """A residual with nothing but its layers, or the sequence that stands in for one."""
    plain = len(step.parts) == 2 and not step.parts[1]
    return plain and (step.kind, step.arguments) in (
        ("residual", {"scale": (1.0,)}),
        ("sequence", {}),
    )


def is_plain_activation(step: TracedStep) -> bool:
    defaults = op_defaults(step.kind)
    plain = all(defaults.get(name) in cell for name, cell in step.arguments.items())
    return plain and not step.weights and issubclass(OPS.get(step.kind, object), Activation)


def open_parts(step: TracedStep) -> list[list[TracedStep]]:
    """Return the step's parts, unless it calls a block, which has taken them over."""
    return [] if step.is_call else step.parts


def _own_size(step: TracedStep) -> int:
    return 2 if step.weights or step.is_call else 1


def _size(steps: list[TracedStep]) -> int:
    return sum(_own_size(step) + sum(map(_size, open_parts(step))) for step in steps)


def _matches(a: TracedStep, b: TracedStep) -> bool:
    if a.name != b.name and not (a.numbered and b.numbered):
        return False
    if a.kind != b.kind:
        return any(test(a) and test(b) for test in (is_plain_activation, _is_join))
    if a.target or b.target:
        return a.arguments == b.arguments
    # A parameter cannot stand for leaving an argument out.
    for name in a.arguments.keys() & b.arguments.keys():
        pair = a.arguments[name], b.arguments[name]
        if (OMITTED,) in pair and not all(OMITTED in spellings for spellings in pair):
            return False
    return a.is_repeat == b.is_repeat and len(open_parts(a)) == len(open_parts(b))


def _score(slot: Slot, step: TracedStep) -> float:
    """How much of the step the slot covers. Equal arguments break ties."""
    if not all(_matches(other, step) for other in slot.forms.values()):
        return 0
    theirs = slot.example.arguments
    equal = sum(bool({*cell} & {*theirs.get(name, ())}) for name, cell in step.arguments.items())
    parts = zip(slot.parts, open_parts(step), strict=True)
    inner = sum(Lineup(slots, steps, _score).score for slots, steps in parts)
    return _own_size(step) + inner + equal / 1000


def _absorb(slots: list[Slot], steps: list[TracedStep], instance: int) -> list[Slot]:
    """Merge one instance's steps into the slots. A step that matches none gets a new slot."""

    def fill(slot: Slot, step: TracedStep) -> Slot:
        slot.steps[instance] = step
        slot.forms[repr((step.kind, step.name, step.numbered, step.arguments))] = step
        parts = zip(slot.parts or [[] for _ in open_parts(step)], open_parts(step), strict=True)
        slot.parts = [_absorb(ours, theirs, instance) for ours, theirs in parts]
        return slot

    merged: list[Slot] = []
    i = j = 0
    for next_i, next_j in Lineup(slots, steps, _score).pairs():
        merged += slots[i:next_i] + [fill(Slot(), step) for step in steps[j:next_j]]
        merged.append(fill(slots[next_i], steps[next_j]))
        i, j = next_i + 1, next_j + 1
    return merged + slots[i:] + [fill(Slot(), step) for step in steps[j:]]
