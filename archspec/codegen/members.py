"""What a constructor builds, with the concrete values of one instance.

Each kind of member has a `form`: all about it that one line of source cannot vary. Instances whose
members have equal forms can share a class.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from archspec.codegen.formulas import Formulas
from archspec.diagnostics import Span
from archspec.ops import Call


@dataclass(eq=False)
class OpModule:
    """The module of one op, such as an nn.Conv2d."""

    call: Call
    formulas: dict[str, Formulas]  # for each argument of the call
    is_activation: bool = False

    def form(self) -> Hashable:
        # The class of an activation can be an argument, so it is no part of the form.
        module = None if self.is_activation else self.call.module
        scheme = self.call.init.scheme if self.call.init else None
        return module, tuple(argument.name for argument in self.call.arguments), scheme


@dataclass(eq=False)
class Sequential:
    """An nn.Sequential whose items are written out one by one."""

    items: list["Member"]

    def form(self) -> Hashable:
        return "sequential", *(item.form() for item in self.items)


@dataclass(eq=False)
class Repetitions:
    """An nn.Sequential that loops fill. Each run is of neighbours that have the same form."""

    runs: list[list["Member"]]
    count: Formulas

    def form(self) -> Hashable:
        return "repetitions", *(run[0].form() for run in self.runs)


@dataclass(eq=False)
class Conditional:
    """A member, or an item of an nn.Sequential, that some instances have and others lack."""

    member: "Member | None"
    condition: Formulas
    span: Span

    def form(self) -> Hashable:
        return "conditional"


@dataclass(eq=False)
class Number:
    """An attribute that `forward` reads, such as the scale of a residual."""

    value: float
    formulas: Formulas

    def form(self) -> Hashable:
        return "number"


@dataclass(eq=False)
class ModuleClass:
    """A class to generate. Its instances differ only in values."""

    preferred_name: str
    description: str
    signature: str  # of `forward`
    forward: list[str]  # empty if it inherits that of nn.Sequential
    defaults: dict[str, Any]
    instances: list["Instance"] = field(default_factory=list)
    conditional_forms: dict[Hashable, Hashable] = field(default_factory=dict)  # by their places

    def try_to_add(self, instance: "Instance") -> bool:
        """Add the instance, unless a conditional member of it has another form in the others."""
        forms = {
            place: conditional.member.form()
            for place, conditional in instance.conditionals().items()
            if conditional.member
        }
        if any(self.conditional_forms.get(place, form) != form for place, form in forms.items()):
            return False
        self.conditional_forms |= forms
        self.instances.append(instance)
        return True

    def conditional_steps(self) -> set[Span]:
        """Return the steps that some instances build and others do not."""
        built, left_out = set(), set()
        for instance in self.instances:
            for conditional in instance.conditionals().values():
                if conditional.member:
                    built.add(conditional.span)
                else:
                    left_out.add(conditional.span)
        return built & left_out


@dataclass(eq=False)
class Instance:
    """One module of the network that needs a class of its own."""

    members: dict[str, "Member"]
    variables: dict[str, Any]  # the values that its constructor could be given
    formulas: dict[str, Formulas]  # for each of those, in the variables of its caller
    module_class: ModuleClass = field(init=False)

    def form(self) -> Hashable:
        return self.module_class

    def conditionals(self) -> dict[Hashable, Conditional]:
        """Return its conditional members and items, by member name and position."""
        found: dict[Hashable, Conditional] = {}
        for name, member in self.members.items():
            items = member.items if isinstance(member, Sequential) else [member]
            for position, item in enumerate(items):
                if isinstance(item, Conditional):
                    found[name, position] = item
        return found


Member = OpModule | Sequential | Repetitions | Conditional | Number | Instance
