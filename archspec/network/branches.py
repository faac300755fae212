"""Expands the branches of a merge: plain ones, and those that `branch` switches or repeats."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from archspec.diagnostics import SpecError, fault
from archspec.network.naming import name_members
from archspec.network.scope import Bound, Call, Scope, setting
from archspec.network.site import Site, prepare
from archspec.network.tree import Node, Sequence, Skipped
from archspec.ops import Shape
from archspec.spec.steps import branches_in
from archspec.syntax import Value

if TYPE_CHECKING:
    from archspec.network.expand import Expander


def expand_branches(walk: "Expander", site: Site) -> list[Sequence]:
    branches: list[Sequence] = []
    for name, steps in branches_in(site.arguments["branches"].value):
        is_switch = isinstance(steps.data, dict) and list(steps.data) == ["branch"]
        if is_switch and "branch" not in site.scope.spec.blocks:
            branches += _switched(walk, site, steps, name)
            continue
        branches.append(branch := expand_branch(walk, steps, site.shape, site.scope, name))
        if branch.steps and _is_off(branch) and "ambiguous-branch" not in site.scope.spec.allow:
            walk.report(_ambiguous(steps), site.scope)
    if not branches:
        raise fault(
            "bad-step", f"every branch of this `{site.signature.name}` is left out", site.span
        )
    return branches


def expand_branch(
    walk: "Expander",
    steps: Value,
    shape: Shape,
    scope: Scope,
    name: Value | None = None,
    off: bool = False,
) -> Sequence:
    node = Sequence("sequence", steps.span, shape, shape, steps=[])
    if name is None:
        if steps.data != "identity" or "identity" in scope.spec.blocks:
            node.steps, node.output = walk.sequence(steps, shape, scope, off)
        return node
    listed = isinstance(steps.data, list)
    if not (listed or _has_name(steps)):  # the branch's only step takes its name
        node.steps = [walk.step(steps, shape, scope, name)]
        node.output = node.steps[0].output
        return node
    with walk.directory.level():
        node.steps, node.output = walk.sequence(steps, shape, scope)
    name_members(node, numbered=listed)
    walk.enter(node, name, scope)
    return node


def _switched(walk: "Expander", merge: Site, step: Value, name: Value | None) -> Iterator[Sequence]:
    """A repeated branch called `scales` gives `scales_0`, `scales_1` and so on."""
    site = prepare(step, merge.shape, merge.scope, walk.edits, walk.report)
    site.require_arguments()
    arguments = site.arguments
    name = arguments["name"].value if "name" in arguments else name
    count = setting("repeat", arguments["repeat"]) if "repeat" in arguments else None
    walk.budget.take(steps=count or 1)
    for number in [None] if count is None else range(count):
        scope, own = site.scope, name
        if number is not None and count is not None:
            call = Call(scope.call, site.span, repetition=(number, count))
            scope = scope._replace(i=Bound(Value(number, site.span), scope), call=call)
            own = name and Value(text := f"{name.text}_{number}", name.span, text)
        given = {key: Bound(b.value, b.scope._replace(i=scope.i)) for key, b in arguments.items()}
        if "when" in given and not setting("when", given["when"]):
            continue
        branch = expand_branch(walk, given["layers"].value, site.shape, scope, own)
        if "expect" in given:
            walk.expectations.of_step(branch, given["expect"])
        yield branch


def _is_off(node: Node) -> bool:
    if isinstance(node, Skipped):
        return True
    return type(node) is Sequence and bool(node.steps) and all(map(_is_off, node.steps))


def _ambiguous(steps: Value) -> SpecError:
    return fault(
        "ambiguous-branch",
        "every step of this branch is switched off: is it to be dropped, or to pass its input on?",
        steps.span,
        help="to drop it, write `branch: {when: ..., layers: [...]}`; to pass the input on, as "
        "0.1.0 did, put `identity` before its steps",
    )


def _has_name(step: Value) -> bool:
    return any(isinstance(given.data, dict) and "name" in given.data for given in step.items())
