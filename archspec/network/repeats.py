"""Expands a step that has `repeat`."""

import itertools
from functools import partial
from typing import TYPE_CHECKING

from archspec.diagnostics import SpecError
from archspec.network.naming import name_members
from archspec.network.patching.patcher import Patcher
from archspec.network.scope import CallFrame, LazyValue, setting
from archspec.network.site import Site
from archspec.network.tree import Node, Repeat, Sequence, Skipped, Wire
from archspec.ops import Shape
from archspec.syntax import Value

if TYPE_CHECKING:
    from archspec.network.expand import Expander


def expand_repeat(expander: "Expander", site: Site, when_reads_index: bool) -> Repeat:
    """If the step's `when` reads `$i`, it is evaluated for each repetition, and may drop some."""
    count = setting("repeat", site.arguments["repeat"])
    budget = expander.budget
    certain_layers = count if site.signature.op and not when_reads_index else 0
    budget.require(layers=certain_layers, steps=count)
    node = Repeat(*site.fields(), steps=[])
    if "name" in site.arguments:
        expander.directory.open(node, site.arguments["name"].value.text)
    if expander.patcher:
        with expander.directory.level():
            _patched_repetitions(expander, expander.patcher, node, site, count, when_reads_index)
        return node
    for number in range(count):
        layers, steps = budget.layers, budget.steps
        index = LazyValue(Value(number, site.span), site.scope)
        here = site._replace(shape=node.output)
        item = _repetition(expander, here, index, count, when_reads_index)
        if item is None:
            continue
        item.repetition = number
        item.name_follows_place = when_reads_index
        item.name = str(len(node.steps))
        node.steps.append(item)
        node.output = item.output
        if not index.read and _is_same(item.input, item.output):
            # The rest must come out the same, and copying is far quicker than expanding.
            rest = count - number - 1
            budget.take(rest * (budget.layers - layers), rest * (budget.steps - steps))
            node.steps += [_copy(expander, item) for _ in range(rest)]
            break
    for number, item in enumerate(node.steps):
        item.name = str(number)
        if not when_reads_index:  # a copy still has the number of its original
            item.repetition = number
    return node


def _patched_repetitions(
    expander: "Expander",
    patcher: Patcher,
    node: Repeat,
    site: Site,
    count: int,
    when_reads_index: bool,
) -> None:
    """Each repetition has a place of its own, so none is a copy of another."""
    taken = set(patcher.place.member_names)
    free_names = (name for name in map(str, itertools.count()) if name not in taken)

    def build(index: LazyValue, shape: Shape) -> Node:
        own = patcher.with_settings(site._replace(shape=shape))
        item = _repetition(expander, own, index, count, when_reads_index) or Skipped(*own.fields())
        patcher.remember(own.signature.name, own.span, None, item)
        return item

    for number in range(count):
        index = LazyValue(Value(number, site.span), site.scope)
        place, scope = patcher.place.child(number), site.scope._replace(i=index)
        for item in patcher.expand(place, node.output, scope, partial(build, index)):
            if isinstance(item, Skipped):
                continue
            if item.place and item.place.insertions == place.insertions:
                item = _as_module(item)
                item.name = item.name or place.name
                if not item.name:
                    item.name = next(free_names) if when_reads_index else str(number)
                item.repetition = number
                item.name_follows_place = when_reads_index
            node.steps.append(item)
            node.output = item.output
    name_members(node, numbered=False, place=patcher.place)


def _repetition(
    expander: "Expander", site: Site, index: LazyValue, count: int, when_reads_index: bool
) -> Node | None:
    call = CallFrame(site.scope.call, site.span, repetition=(index.value.data, count))
    scope = site.scope._replace(i=index, call=call)
    arguments = {
        name: LazyValue(lazy.value, lazy.scope._replace(i=index))
        for name, lazy in site.arguments.items()
    }
    expander.budget.take(steps=1)
    try:
        if when_reads_index and not setting("when", arguments["when"]):
            return None
        item = expander.once(site._replace(arguments=arguments, scope=scope), named=True)
    except SpecError as error:
        expander.report(error, scope)
        raise SpecError from None
    return _as_module(item)


def _copy(expander: "Expander", node: Node) -> Node:
    copies: dict[Node, Node] = {}
    node.copy(copies)
    expander.rebuilders |= {
        new: expander.rebuilders[old] for old, new in copies.items() if old in expander.rebuilders
    }
    return copies[node]


def _as_module(item: Node) -> Node:
    """Each repetition is a module, even if it only reads another step."""
    if not isinstance(item, Wire):
        return item
    place, item.place = item.place, None
    return Sequence("sequence", item.span, item.input, item.output, steps=[item], place=place)


def _is_same(a: Shape, b: Shape) -> bool:
    return type(a) is type(b) and repr(a) == repr(b)  # an unknown size equals any other
