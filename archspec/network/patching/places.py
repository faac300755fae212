"""A step's place in a patched network. It is the same object in every expansion."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from archspec.diagnostics import Span
from archspec.ops import Shape
from archspec.spec.patches import Patch
from archspec.syntax import Value

# A round of patches: the place of the spec that has it, and its number there.
type RoundId = tuple["Place", int]


class Attached(NamedTuple):
    patch: Patch
    round: RoundId
    earlier: frozenset[RoundId]  # the rounds up to its own, which do not see what it brings
    turn: int  # of two patches that set one argument, the later one wins


class Original(NamedTuple):
    """The step before any patch was attached to it."""

    kind: str
    span: Span
    written_name: Value | None
    input: Shape
    output: Shape
    is_repeat: bool


@dataclass(eq=False, repr=False)
class Place:
    hidden_from: frozenset[RoundId] = frozenset()  # the rounds up to the one that brought the step
    insertions: tuple[str, ...] = ()  # where patches put it or what is around it: `after bn3`
    original: Original | None = None  # None while the step has never been built
    name: str | None = None  # as it was when patches first saw the step
    member_names: set[str] = field(default_factory=set)  # likewise, of the steps in its module
    seen_by: set[RoundId] = field(default_factory=set)
    patches: list[Attached] = field(default_factory=list)
    children: dict[Hashable, "Place"] = field(default_factory=dict)

    def child(self, key: Hashable, hidden_from: frozenset[RoundId] = frozenset()) -> "Place":
        """`key` is a step as it is written, or the number of a repetition."""
        if key not in self.children:
            self.children[key] = Place(self.hidden_from | hidden_from, self.insertions)
        return self.children[key]

    def is_new_to(self, round: RoundId) -> bool:
        return round not in self.hidden_from and round not in self.seen_by

    def has_matched(self, rounds: int) -> bool:
        """Whether that many rounds of the spec at this place have had their turn."""
        return rounds == 0 or (self, rounds - 1) in self.seen_by

    def patches_that(self, verb: str) -> list[Attached]:
        return [attached for attached in self.patches if attached.patch.verb == verb]
