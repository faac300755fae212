"""Attaches each patch to the places of the steps that it is for, one round at a time."""

from collections.abc import Iterator

from archspec.diagnostics import Diagnostic, SpecError
from archspec.network.budget import Budget
from archspec.network.patching.patcher import Patcher
from archspec.network.patching.places import Attached, Place, RoundId
from archspec.network.patching.search import Search, steps_within
from archspec.network.tree import Embedded, Node, Skipped
from archspec.spec.patches import Patch


class Matcher:
    """Matches a spec's patches to its steps. One matcher serves all the spec's expansions.

    A patch must match a step of the network before its round. It then also applies to the steps
    that other patches only switch on, such as further repetitions.
    """

    def __init__(self) -> None:
        self.root = Place()
        self.budget = Budget()
        self._faults: dict[tuple[RoundId, Patch], list[Diagnostic]] = {}
        self._turns: dict[tuple[RoundId, Patch], int] = {}
        # Patches that matched nothing while an error hid some steps. Another may mend that.
        self._in_doubt: set[tuple[RoundId, Patch]] = set()

    def faults(self, root: Node) -> list[Diagnostic]:
        """Return the errors of the patches themselves. `root` is the final tree."""
        excused = self._in_doubt if _hides_steps(root) else set()
        return [d for key, found in self._faults.items() if key not in excused for d in found]

    def attach_next_round(self, spec_node: Node, patcher: Patcher) -> bool:
        """Match the first round that has steps left to see. Returns whether there was one.

        The patches of embedded specs come before those of the spec around them.
        """
        inner = [self.attach_next_round(node, patcher) for node in _embedded_in(spec_node)]
        if any(inner):
            return True
        owner = spec_node.place
        assert owner
        scope = patcher.scopes[owner]
        places = {node.place: node for node in steps_within(spec_node) if node.place}
        for number, patches in enumerate(scope.spec.patches):
            round = owner, number
            unseen = {place: node for place, node in places.items() if place.is_new_to(round)}
            if not unseen and round in owner.seen_by:
                continue
            search = Search(spec_node, scope, self.budget)
            for patch in patches:
                if (owner, patch) not in patcher.switched_off:
                    self._attach(patch, round, search)
            for place, node in ({owner: spec_node} | unseen).items():
                _keep_member_names(node, place)
                place.seen_by.add(round)
            return True
        return False

    def _attach(self, patch: Patch, round: RoundId, search: Search) -> None:
        key = (round, patch)
        owner, _ = round
        is_first_try = round not in owner.seen_by
        turn = self._turns.setdefault(key, len(self._turns))
        try:
            if is_first_try or key in self._in_doubt:
                search.require_matches(patch)
            if key in self._in_doubt:
                self._in_doubt.remove(key)
                del self._faults[key]
        except SpecError as error:
            self._faults[key] = error.diagnostics
            if is_first_try and _hides_steps(search.top):
                self._in_doubt.add(key)
        if key in self._faults:
            return
        for node in search.steps_for(patch):
            if (place := node.place) and place.is_new_to(round):
                earlier = place.hidden_from | place.seen_by | {round}
                place.patches.append(Attached(patch, round, earlier, turn))


def _keep_member_names(module: Node, place: Place) -> None:
    """Record the names of a module's members, so that later expansions keep them."""
    if module.name is None and place.original:  # a container that adds no level
        return
    for node in module.members():
        if node.name and node.place and not isinstance(node, Skipped):
            node.place.name = node.place.name or node.name
            place.member_names.add(node.name)


def _embedded_in(node: Node) -> Iterator[Node]:
    """The outermost specs that are steps within `node`."""
    if node.wires:
        return
    for child in node.children:
        if isinstance(child, Embedded):
            yield child
        else:
            yield from _embedded_in(child)


def _hides_steps(top: Node) -> bool:
    """Whether a step has failed, so that others may be missing from the tree."""
    return any(node.has_failed for node in top.walk())
