"""Lays the instances of a class over one another, so that matching steps share a slot."""

from dataclasses import dataclass, field

from archspec.importer.steps import Step, op_defaults
from archspec.ops import OPS
from archspec.ops.activation import Activation

_ENOUGH = 0.5  # of the larger of two bodies must match, or else they make separate blocks


@dataclass(eq=False)
class Slot:
    steps: dict[int, Step] = field(default_factory=dict)  # by instance; some may lack it
    parts: list[list["Slot"]] = field(default_factory=list)
    forms: dict[str, Step] = field(default_factory=dict)  # one of each that differs

    @property
    def sample(self) -> Step:
        return next(iter(self.steps.values()))


@dataclass
class Template:
    instances: list[Step] = field(default_factory=list)
    slots: list[Slot] = field(default_factory=list)

    def likeness(self, instance: Step) -> float:
        """The share of the largest instance that matches, and enough if all of this one does."""
        (body,), (largest,) = instance.parts, self.instances[0].parts
        score = _align(self.slots, body)[0]
        return score / _size(largest) + (score >= _size(body))

    def add(self, instance: Step) -> None:
        self.slots = _absorb(self.slots, instance.parts[0], len(self.instances))
        self.instances.append(instance)


def templates(instances: list[Step]) -> list[Template]:
    """One template, unless some instances are too unlike the rest."""
    _make_shortcuts_optional(instances)
    found: list[Template] = []
    for instance in sorted(instances, key=lambda step: -_size(step.parts[0])):
        scores = [template.likeness(instance) for template in found]
        if max(scores, default=0) < _ENOUGH:
            found.append(Template())
            scores.append(_ENOUGH)
        found[scores.index(max(scores))].add(instance)
    return found


def _make_shortcuts_optional(instances: list[Step]) -> None:
    """Where others have a plain residual, give an instance without one a sequence in its place."""
    bodies = [instance.parts[0] for instance in instances]
    places = [(body, n) for body in bodies for n, step in enumerate(body) if _is_join(step)]
    if not places:
        return
    model, before = places[0]
    after = [step.kind for step in model[before + 1 :]]
    for body in bodies:
        stop = len(body) - len(after) * ([s.kind for s in body[-len(after) :]] == after)
        if before < stop and not any(step.kind in ("residual", "add") for step in body):
            inner = body[before:stop]
            body[before:stop] = [
                Step("sequence", inner[0].input, inner[-1].output, {}, [inner, []])
            ]


def _is_join(step: Step) -> bool:
    """A residual with nothing but its layers, or the sequence that stands in for one."""
    plain = len(step.parts) == 2 and not step.parts[1]
    return plain and (step.kind, step.arguments) in (
        ("residual", {"scale": (1.0,)}),
        ("sequence", {}),
    )


def is_plain_activation(step: Step) -> bool:
    defaults = op_defaults(step.kind)
    plain = all(defaults.get(name) in cell for name, cell in step.arguments.items())
    return plain and not step.weights and issubclass(OPS.get(step.kind, object), Activation)


def open_parts(step: Step) -> list[list[Step]]:
    return [] if step.is_call else step.parts


def _own_size(step: Step) -> int:
    return 2 if step.weights or step.is_call else 1


def _size(steps: list[Step]) -> int:
    return sum(_own_size(step) + sum(map(_size, open_parts(step))) for step in steps)


def _matches(a: Step, b: Step) -> bool:
    if a.name != b.name and not (a.numbered and b.numbered):
        return False
    if a.kind != b.kind:
        return any(test(a) and test(b) for test in (is_plain_activation, _is_join))
    if a.target or b.target:
        return a.arguments == b.arguments
    # A parameter cannot stand for leaving an argument out.
    cells = [(cell, b.arguments[name]) for name, cell in a.arguments.items() if name in b.arguments]
    if any((None,) in pair and not all(None in cell for cell in pair) for pair in cells):
        return False
    return a.is_repeat == b.is_repeat and len(open_parts(a)) == len(open_parts(b))


def _score(slot: Slot, step: Step) -> float:
    """How much of the step the slot covers. Equal arguments break ties."""
    if not all(_matches(other, step) for other in slot.forms.values()):
        return 0
    theirs = slot.sample.arguments
    equal = sum(bool({*cell} & {*theirs.get(name, ())}) for name, cell in step.arguments.items())
    inner = sum(_align(*pair)[0] for pair in zip(slot.parts, open_parts(step), strict=True))
    return _own_size(step) + inner + equal / 1000


def _align(slots: list[Slot], steps: list[Step]) -> tuple[float, tuple[tuple[int, int], ...]]:
    """The best score, and the places that it pairs: a weighted longest common subsequence."""
    row: list[tuple[float, tuple[tuple[int, int], ...]]] = [(0, ())] * (len(steps) + 1)
    for i, slot in enumerate(slots):
        above, row = row, row[:1]
        for j, step in enumerate(steps):
            options = [above[j + 1], row[j]]
            if score := _score(slot, step):
                options.append((above[j][0] + score, (*above[j][1], (i, j))))
            row.append(max(options, key=lambda option: option[0]))
    return row[-1]


def _absorb(slots: list[Slot], steps: list[Step], instance: int) -> list[Slot]:
    def fill(slot: Slot, step: Step) -> Slot:
        slot.steps[instance] = step
        slot.forms[repr((step.kind, step.name, step.numbered, step.arguments))] = step
        parts = zip(slot.parts or [[] for _ in open_parts(step)], open_parts(step), strict=True)
        slot.parts = [_absorb(ours, theirs, instance) for ours, theirs in parts]
        return slot

    merged: list[Slot] = []
    i = j = 0
    for next_i, next_j in _align(slots, steps)[1]:
        merged += slots[i:next_i] + [fill(Slot(), step) for step in steps[j:next_j]]
        merged.append(fill(slots[next_i], steps[next_j]))
        i, j = next_i + 1, next_j + 1
    return merged + slots[i:] + [fill(Slot(), step) for step in steps[j:]]
