"""What a constructor builds, with the concrete values of one instance."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from archspec.codegen.formulas import Hints
from archspec.diagnostics import Span
from archspec.ops import Call


@dataclass(eq=False)
class New:
    """An op's module."""

    call: Call
    hints: dict[str, Hints]
    is_activation: bool = False  # so its class can be an argument

    def form(self) -> Hashable:
        init, module = self.call.init, self.is_activation or self.call.module
        return module, tuple(a.name for a in self.call.arguments), init and init.scheme


@dataclass(eq=False)
class Chain:
    """An nn.Sequential, written out."""

    parts: list["Part"]

    def form(self) -> Hashable:
        return "chain", *(part.form() for part in self.parts)


@dataclass(eq=False)
class Loop:
    """An nn.Sequential of repetitions, in runs that have the same form."""

    runs: list[list["Part"]]
    count: Hints

    def form(self) -> Hashable:
        return "loop", *(run[0].form() for run in self.runs)


@dataclass(eq=False)
class Maybe:
    """A member, or an item of a member's chain, that some instances have and others lack."""

    part: "Part | None"
    condition: Hints
    span: Span

    def form(self) -> Hashable:
        return "maybe"


@dataclass(eq=False)
class Number:
    value: float
    hints: Hints

    def form(self) -> Hashable:
        return "number"


@dataclass(eq=False)
class Template:
    """A generated class: the instances that differ in values alone."""

    wish: str  # for its name
    description: str
    signature: str  # of forward
    forward: list[str]  # empty where nn.Sequential's serves
    defaults: dict[str, Any]
    instances: list["Instance"] = field(default_factory=list)
    optional: dict[Hashable, Hashable] = field(default_factory=dict)  # the form of each Maybe

    def admit(self, instance: "Instance") -> bool:
        forms = {place: m.part.form() for place, m in instance.maybes().items() if m.part}
        if any(self.optional.get(name, form) != form for name, form in forms.items()):
            return False
        self.optional |= forms
        self.instances.append(instance)
        return True

    def disputed(self) -> set[Span]:
        """The steps that some instances build and others do not."""
        maybes = [m for i in self.instances for m in i.maybes().values()]
        return {m.span for m in maybes if m.part} & {m.span for m in maybes if not m.part}


@dataclass(eq=False)
class Instance:
    members: dict[str, "Part"]
    variables: dict[str, Any]  # what its constructor could be given
    hints: dict[str, Hints]  # for those, in its caller's terms
    template: Template = field(init=False)

    def form(self) -> Hashable:
        return self.template

    def maybes(self) -> dict[Hashable, Maybe]:
        return {
            (name, position): part
            for name, member in self.members.items()
            for position, part in enumerate(member.parts if isinstance(member, Chain) else [member])
            if isinstance(part, Maybe)
        }


Part = New | Chain | Loop | Maybe | Number | Instance
