"""Expands the branches of a merge: plain ones, and those that `branch` switches or repeats."""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING

from archspec.diagnostics import SpecError, fault, quote
from archspec.network.naming import name_members
from archspec.network.scope import CallFrame, LazyValue, Scope, setting
from archspec.network.site import Site, prepare
from archspec.network.tree import Node, Removed, Repeat, Sequence, Skipped
from archspec.ops import Shape
from archspec.spec.steps import branches_in
from archspec.syntax import Value

if TYPE_CHECKING:
    from archspec.network.expand import Expander


def expand_branches(expander: "Expander", site: Site) -> list[Sequence]:
    branches: list[Sequence] = []
    scope = site.scope_of("branches")
    for name, steps in branches_in(site.arguments["branches"].value):
        is_switch = isinstance(steps.data, dict) and list(steps.data) == ["branch"]
        if is_switch and "branch" not in scope.spec.blocks:
            found = list(_expand_branch_step(expander, steps, site.shape, scope, name))
        else:
            branch = expand_branch(expander, steps, site.shape, scope, name)
            found = [branch]
            is_ambiguous = _is_off(branch) and not is_emptied(branch)
            if is_ambiguous and "ambiguous-branch" not in scope.spec.allow:
                expander.report(_ambiguous(steps), scope)
        for branch in found:
            if expander.patcher and is_emptied(branch):
                expander.directory.forget(branch)
            else:
                branches.append(branch)
    if not branches:
        message = f"every branch of this `{site.signature.name}` is left out"
        raise fault("bad-step", message, site.span)
    return branches


def expand_branch(
    expander: "Expander",
    steps: Value,
    shape: Shape,
    scope: Scope,
    name: Value | None = None,
    off: bool = False,
) -> Sequence:
    node = Sequence("sequence", steps.span, shape, shape, steps=[])
    if name is None:
        if steps.data != "identity" or "identity" in scope.spec.blocks:
            node.steps, node.output = expander.sequence(steps, shape, scope, off)
        return node
    if not (isinstance(steps.data, list) or _has_name(steps)):  # its only step takes its name
        node.steps = expander.steps(steps, shape, scope, name)
    elif expander.patcher is None:
        return _named_branch(expander, steps, scope, name, shape)
    else:
        place = expander.patcher.child((steps, name.text), scope)
        build = partial(_named_branch, expander, steps, scope, name)
        node.steps = expander.patcher.expand(place, shape, scope, build)
        only, *others = node.steps
        if not others and only.place is place and isinstance(only, Sequence):
            return only
    node.output = node.steps[-1].output
    return node


def is_emptied(node: Node) -> bool:
    """Whether patches have removed `node`, or every step in it."""
    if not isinstance(node, Sequence):
        return isinstance(node, Removed)
    if isinstance(node, Repeat) and not node.steps and node.place:
        return any(place.patches_that("remove") for place in node.place.children.values())
    built = [step for step in node.steps if type(step) is not Skipped]
    return bool(built) and all(map(is_emptied, built))


def _named_branch(
    expander: "Expander", steps: Value, scope: Scope, name: Value, shape: Shape
) -> Sequence:
    node = Sequence("sequence", steps.span, shape, shape, steps=[])
    with expander.directory.level():
        node.steps, node.output = expander.sequence(steps, shape, scope)
    name_members(node, isinstance(steps.data, list), expander.place)
    expander.register_name(node, name, scope)
    if expander.patcher:
        expander.patcher.remember(node.kind, steps.span, name, node)
        for attached in expander.patcher.place.patches_that("set"):
            message = f"{quote(name.text)} is a branch, and has no arguments to set"
            help = "set those of its steps, or `remove` or `replace` it"
            error = fault("unknown-key", message, attached.patch.value.span, help=help)
            expander.report(error, scope)
    return node


def _expand_branch_step(
    expander: "Expander", step: Value, shape: Shape, outer: Scope, name: Value | None
) -> Iterator[Sequence]:
    """Yield the branches of a `branch` step: none if `when` is false, and several with `repeat`.

    A repeated branch called `scales` gives `scales_0`, `scales_1` and so on.
    """
    site = prepare(step, shape, outer, expander.edits, expander.report)
    site.require_arguments()
    arguments, patcher = site.arguments, expander.patcher
    name = arguments["name"].value if "name" in arguments else name
    count = setting("repeat", arguments["repeat"]) if "repeat" in arguments else None
    expander.budget.take(steps=count or 1)
    for number in [None] if count is None else range(count):
        scope = site.scope
        branch_name = name
        if number is not None and count is not None:
            call = CallFrame(scope.call, site.span, repetition=(number, count))
            scope = scope._replace(i=LazyValue(Value(number, site.span), scope), call=call)
            if name:
                text = f"{name.text}_{number}"
                branch_name = Value(text, name.span, text)
        given = {
            key: LazyValue(lazy.value, lazy.scope._replace(i=scope.i))
            for key, lazy in arguments.items()
        }
        if "when" in given and not setting("when", given["when"]):
            continue
        with patcher.at(patcher.child((step, number), outer)) if patcher else nullcontext():
            branch = expand_branch(expander, given["layers"].value, shape, scope, branch_name)
        if "expect" in given:
            expander.expectations.of_step(branch, given["expect"])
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
