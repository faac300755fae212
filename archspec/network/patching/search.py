"""Finds the steps that a patch's `at` and `op` speak of."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from archspec.diagnostics import fault, listing, quote, suggest
from archspec.network.budget import Budget
from archspec.network.scope import LazyValue, Scope
from archspec.network.tree import Node, Repeat, Reuse, Skipped
from archspec.spec.patches import Patch
from archspec.spec.steps import COMMON
from archspec.syntax import Value, is_expression

_NEAREST = 3
_MOST_COMPARED = 2_000

Paths = dict[Node, str]  # steps in the order that they run, each with its path


class Search:
    def __init__(self, top: Node, scope: Scope, budget: Budget) -> None:
        """`top` is the node of the spec that has the patches, and `scope` is that spec's."""
        self.top, self.scope, self.budget = top, scope, budget

    def steps_for(self, patch: Patch) -> list[Node]:
        found = self._at(patch)
        if (op := patch.get("op")) is None:
            return [node for node in found if node is not self.top]
        kinds = [kind for kind, _ in self._words(op)]
        # A repeat has the same kind as its repetitions. A patch is for the repeat itself only if
        # it sets an argument that every step has, such as `repeat` or `name`.
        wants_repeat = patch.verb == "set" and not patch.value.data.keys().isdisjoint(COMMON)
        return [
            node
            for node in self._at_or_below(found)
            if _kind(node) in kinds
            if (node.repetition is None if wants_repeat else not isinstance(node, Repeat))
        ]

    def require_matches(self, patch: Patch) -> None:
        """Each path and each kind must match, or a misspelt one would pass unnoticed."""
        at, op = patch.get("at"), patch.get("op")
        if at:
            self._require_paths(at)
        if op:
            self._require_kinds(patch, op)
        steps = self.steps_for(patch)
        if not steps:
            raise fault("unknown-step", "this patch matches no step", patch.span)
        if patch.verb == "set" and any(node.repetition is not None for node in steps):
            _refuse_common_arguments(patch)

    def _require_paths(self, at: Value) -> None:
        for pattern, written in self._words(at):
            if not self._matching(pattern.split(".")).keys() - {self.top}:
                message = f"this patch matches no step: nothing is at {quote(pattern, 200)}"
                raise fault("unknown-step", message, written.span, help=self._nearest(pattern))

    def _require_kinds(self, patch: Patch, op: Value) -> None:
        at = patch.get("at")
        present = list(dict.fromkeys(map(_kind, self._at_or_below(self._at(patch)))))
        for kind, written in self._words(op):
            if kind not in present:
                where = f" at or below {quote(at.plain(), 200)}" if at else ""
                message = f"this patch matches no step: there is no {quote(kind)}{where}"
                raise fault("unknown-step", message, written.span, help=suggest(kind, present))

    def _at(self, patch: Patch) -> Paths:
        if (at := patch.get("at")) is None:
            return {self.top: ""}
        found: Paths = {}
        for pattern, _ in self._words(at):
            found |= self._matching(pattern.split("."))
        return found

    def _at_or_below(self, found: Iterable[Node]) -> list[Node]:
        steps: dict[Node, None] = {}
        for node in found:
            if node not in steps:
                steps |= dict.fromkeys([node, *steps_within(node)])
        self.budget.calculate(len(steps))
        return [node for node in steps if node.place and node is not self.top]

    def _matching(self, parts: list[str]) -> Paths:
        found = {self.top: ""}
        for part in parts:
            if part == "**":
                found = self._with_all_below(found)
            else:
                members = self._members(found | _new_repetitions(found, part)).items()
                found = {node: path for node, path in members if fnmatchcase(node.name or "", part)}
        return found

    def _with_all_below(self, found: Paths) -> Paths:
        level = found
        while level := {n: path for n, path in self._members(level).items() if n not in found}:
            found = found | level
        return found

    def _members(self, modules: Paths) -> Paths:
        members = {
            node: f"{path}.{node.name}".lstrip(".")
            for module, path in modules.items()
            if not isinstance(module, Reuse)
            for node in module.members()
            if node.name and node.place and not isinstance(node, Skipped)
        }
        self.budget.calculate(len(members))
        return members

    def _nearest(self, pattern: str) -> str | None:
        """Suggest similar paths, from below the longest start of the pattern that matches."""
        from difflib import get_close_matches  # only a faulty spec pays for this import

        parts = pattern.split(".")
        good = len(parts) - 1
        while good and not self._members(self._matching(parts[:good])):
            good -= 1
        below = self._with_all_below(self._members(self._matching(parts[:good])))
        paths = list(below.values())[:_MOST_COMPARED]
        nearest = get_close_matches(pattern[:200], paths, _NEAREST, cutoff=0)
        return f"the nearest paths are {listing(nearest)}" if nearest else None

    def _words(self, value: Value) -> Iterator[tuple[str, Value]]:
        """Each word of `at` or `op`, with where it is written. `1.10` is a path as it is typed."""
        for item in value.data if isinstance(value.data, list) else [value]:
            given = LazyValue(item, self.scope).get() if is_expression(item.data) else item.text
            for word in given if isinstance(given, list) else [given]:
                if type(word) not in (str, int) or word == "":
                    message = f"{quote(word or item.plain())} is neither a path nor a name"
                    raise fault("bad-value", message, item.span)
                yield str(word), item


def steps_within(node: Node) -> Iterator[Node]:
    """Every built step inside `node`. What a `reuse` runs is found where it first runs."""
    if isinstance(node, Reuse):
        return
    for child in node.children:
        yield child
        yield from steps_within(child)


def _new_repetitions(found: Paths, part: str) -> Paths:
    """Where a patch has made a step repeat, its old paths go on within each repetition."""
    return {
        step: f"{path}.{step.name}"
        for node, path in found.items()
        if isinstance(node, Repeat) and node.place and node.place.original
        if not node.place.original.is_repeat and part[:1].isalpha()
        for step in node.children
    }


def _kind(node: Node) -> str:
    """Return the step's kind as the spec writes it, even if the step has failed."""
    return node.place.original.kind if node.place and node.place.original else node.kind


def _refuse_common_arguments(patch: Patch) -> None:
    for name, value in patch.value.data.items():
        if name in COMMON:
            help = "set it on the repeat: leave the number out of the path"
            message = f"one repetition has no {quote(name)} of its own"
            raise fault("unknown-key", message, value.place, help=help)
