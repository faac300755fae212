"""Walks a spec's steps once, building the tree and inferring each shape.

An error does not stop the walk: the faulty step puts out UNKNOWN sizes, or an empty shape if even
its rank is in doubt, and nothing that follows from those is reported.
"""

import itertools
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from math import prod
from typing import Any

from archspec.diagnostics import Findings, Note, Span, SpecError, fault, quote
from archspec.network.budget import MAX_DEPTH, MAX_TENSOR, Budget, OverLimit
from archspec.network.containers import Containers
from archspec.network.embedding import embed
from archspec.network.expectations import Expectations
from archspec.network.naming import Directory, name_members
from archspec.network.patching.patcher import Patcher
from archspec.network.patching.places import Place
from archspec.network.references import find_step
from archspec.network.scope import Bound, Call, Scope, setting, validated
from archspec.network.site import Edits, Site, prepare, require_clear_width
from archspec.network.tree import Block, Layer, Node, Repeat, Sequence, Skipped, Use, Wire
from archspec.ops import UNKNOWN, Op, Shape, ShapeError, Tokens, TooSmall, show
from archspec.ops.operands import Operand
from archspec.spec import BlockDefinition, Spec
from archspec.spec.names import check_name
from archspec.spec.steps import steps_in
from archspec.syntax import Value, is_expression
from archspec.syntax.expression import expression_in


class Stop(Exception):
    """There are errors enough."""


class Expander:
    def __init__(self, spec: Spec, edits: Edits, root: Place | None = None) -> None:
        """`root` is the network's place, if it has patches."""
        self.spec, self.edits = spec, edits
        self.patcher = Patcher(self, root) if root else None
        self.meets_patches = bool(spec.patches)  # also true once an embedded spec has some
        self.findings = Findings()
        self.expectations = Expectations(spec)
        self.containers = Containers(self)
        self.directory = Directory({})
        self.again: dict[Node, Callable[[Shape], Node]] = {}  # how `reuse` runs a named step anew
        self.checked: dict[str, tuple[Op, Shape, int, int]] = {}  # repeats meet the same layer
        self.widths: dict[Span, Value] = {}  # of steps along the last axis, which may need a fix
        self.budget = Budget()
        self.depth = 0

    def report(self, error: SpecError, scope: Scope) -> None:
        for diagnostic in error.diagnostics:
            self.budget.calculate(1000)  # as costly: its advice is worked out each time it is met
            # One input that is too small collapses in every parallel branch.
            again = diagnostic.code == "input-too-small" and any(
                other.code == diagnostic.code for other in self.findings
            )
            if not again and diagnostic not in self.findings:
                traced = scope.trace(diagnostic)
                self.findings.add(self.patcher.blame(traced) if self.patcher else traced)
        if self.findings.full:
            raise Stop

    @property
    def place(self) -> Place | None:
        """That of the step that is being expanded, in a network with patches."""
        return self.patcher.place if self.patcher else None

    def values(self, arguments: dict[str, Bound], scope: Scope) -> dict[str, Any]:
        """The arguments that can be evaluated. Each of the others is reported."""
        values = {}
        for name, bound in arguments.items():
            try:
                values[name] = bound.get()
            except SpecError as error:
                self.report(error, scope)
        return values

    def sequence(
        self, value: Value, shape: Shape, scope: Scope, off: bool = False
    ) -> tuple[list[Node], Shape]:
        nodes: list[Node] = []
        for item in steps_in(value):
            try:
                nodes += self.steps(item, shape, scope, off=off)
            except OverLimit as limit:
                limit.span = item.span
                raise
            shape = nodes[-1].output
        return nodes, shape

    def steps(
        self, value: Value, shape: Shape, scope: Scope, name: Value | None = None, off: bool = False
    ) -> list[Node]:
        """What one written step comes to: its own node, unless patches say otherwise."""
        if (patcher := self.patcher) is None:
            return [self.step(value, shape, scope, name, off)]
        return patcher.expand(
            patcher.child(value, scope),
            shape,
            scope,
            build=lambda shape: self.step(value, shape, scope, name, off),
            is_off=lambda: off or self.is_switched_off(value, shape, scope),
        )

    def is_switched_off(self, value: Value, shape: Shape, scope: Scope) -> bool:
        try:
            when = self.site(value, shape, scope).arguments.get("when")
            return bool(when and not _reads_index(when.value) and not setting("when", when))
        except SpecError:
            return False

    def site(self, value: Value, shape: Shape, scope: Scope) -> Site:
        site = prepare(value, shape, scope, self.edits, self.report)
        return self.patcher.with_settings(site) if self.patcher else site

    def step(
        self, value: Value, shape: Shape, scope: Scope, name: Value | None = None, off: bool = False
    ) -> Node:
        """`name` is a branch's name for its only step; `off` switches the step off."""
        if self.depth >= MAX_DEPTH:
            raise OverLimit(f"steps nest deeper here than the limit of {MAX_DEPTH}")
        self.budget.take(steps=1)
        self.depth += 1
        site = node = None
        try:
            site = self.site(value, shape, scope)
            name = site.arguments["name"].value if "name" in site.arguments else name
            site.require_arguments()
            if site.clear:
                has_name = name is not None or bool(self.place and self.place.name)
                node = self.conditional(site, off, named=has_name)
            else:  # check what can be checked without trusting any size
                node = self.conditional(site._replace(shape=_unknown(shape)), off, named=True)
                node.output = _unknown(node.output)
        except SpecError as error:
            self.report(error, scope)
        if node is None:
            sure_of_rank = site and site.signature.op and site.signature.op.keeps_rank
            node = Node("?", value.span, shape, _unknown(shape) if sure_of_rank else ())
        try:
            is_own = scope.spec is self.spec  # an embedded spec's are for its own input
            if site and "expect" in site.arguments and is_own and not isinstance(node, Skipped):
                self.expectations.of_step(node, site.arguments["expect"])
        except SpecError as error:
            self.report(error, scope)
        if name:
            self.enter(node, name, scope)
            self.again[node] = partial(self.step_again, self.place, value, scope, name)
        if self.patcher and site:
            self.patcher.remember(site.signature.name, site.span, name, node)
        self.depth -= 1
        return node

    def step_again(
        self, place: Place | None, value: Value, scope: Scope, name: Value, shape: Shape
    ) -> Node:
        with self.patcher.at(place) if self.patcher and place else nullcontext():
            return self.step(value, shape, scope, name)

    def enter(self, node: Node, name: Value, scope: Scope) -> None:
        try:
            text = name.text or quote(name.plain())[1:-1]
            self.directory.add(node, text, name.span)
            check_name(text, name.span)
        except SpecError as error:
            self.report(error, scope)

    def conditional(self, site: Site, off: bool, named: bool) -> Node:
        block = site.signature.block
        if block and block.name in site.scope.blocks:
            help = "use `repeat` to apply a block many times"
            raise fault("cycle", f"the block `{block.name}` calls itself", site.span, help=help)
        when, repeated = site.arguments.get("when"), "repeat" in site.arguments
        each_time = bool(when and repeated and _reads_index(when.value))
        if off or (when and not each_time and not setting("when", when)):
            return Skipped(*site.fields())
        return self.repeat(site, each_time) if repeated else self.once(site, named)

    def repeat(self, site: Site, ask_each_time: bool) -> Repeat:
        count, budget = setting("repeat", site.arguments["repeat"]), self.budget
        budget.require(count if site.signature.op and not ask_each_time else 0, count)
        node = Repeat(*site.fields(), steps=[])
        if "name" in site.arguments:
            self.directory.open(node, site.arguments["name"].value.text)
        if self.patcher:
            with self.directory.level():
                self.patched_repetitions(self.patcher, node, site, count, ask_each_time)
            return node
        for number in range(count):
            layers, steps = budget.layers, budget.steps
            index = Bound(Value(number, site.span), site.scope)
            item = self.repetition(site._replace(shape=node.output), index, count, ask_each_time)
            if item is None:
                continue
            item.repetition, item.name_follows_place = number, ask_each_time
            item.name = str(len(node.steps))
            node.steps.append(item)
            node.output = item.output
            if not index.read and _is_same(item.input, item.output):
                # Nothing tells the rest from this one, and a copy is far quicker than a walk.
                rest = count - number - 1
                budget.take(rest * (budget.layers - layers), rest * (budget.steps - steps))
                node.steps += [self.copy(item) for _ in range(rest)]
                break
        for number, item in enumerate(node.steps):
            item.name = str(number)
            if not ask_each_time:  # copies have their original's
                item.repetition = number
        return node

    def patched_repetitions(
        self, patcher: Patcher, node: Repeat, site: Site, count: int, ask: bool
    ) -> None:
        """Each repetition has a place of its own, so none is a copy of another."""
        taken = set(patcher.place.member_names)
        free_names = (name for name in map(str, itertools.count()) if name not in taken)

        def build(index: Bound, shape: Shape) -> Node:
            own = patcher.with_settings(site._replace(shape=shape))
            item = self.repetition(own, index, count, ask) or Skipped(*own.fields())
            patcher.remember(own.signature.name, own.span, None, item)
            return item

        for number in range(count):
            index = Bound(Value(number, site.span), site.scope)
            place, scope = patcher.place.child(number), site.scope._replace(i=index)
            for item in patcher.expand(place, node.output, scope, partial(build, index)):
                if isinstance(item, Skipped):
                    continue
                if item.place and item.place.insertions == place.insertions:
                    item = _as_module(item)
                    item.name = (
                        item.name or place.name or (next(free_names) if ask else str(number))
                    )
                    item.repetition, item.name_follows_place = number, ask
                node.steps.append(item)
                node.output = item.output
        name_members(node, numbered=False, place=patcher.place)

    def repetition(self, site: Site, index: Bound, count: int, ask: bool) -> Node | None:
        call = Call(site.scope.call, site.span, repetition=(index.value.data, count))
        scope = site.scope._replace(i=index, call=call)
        arguments = {
            name: Bound(bound.value, bound.scope._replace(i=index))
            for name, bound in site.arguments.items()
        }
        self.budget.take(steps=1)
        try:
            if ask and not setting("when", arguments["when"]):
                return None
            item = self.once(site._replace(arguments=arguments, scope=scope), named=True)
        except SpecError as error:
            self.report(error, scope)
            raise SpecError from None
        return _as_module(item)

    def copy(self, node: Node) -> Node:
        copies: dict[Node, Node] = {}
        node.copy(copies)
        self.again |= {new: self.again[old] for old, new in copies.items() if old in self.again}
        return copies[node]

    def once(self, site: Site, named: bool) -> Node:
        signature = site.signature
        if signature.op:
            self.budget.take(layers=1)
            return self.layer(site, signature.op)
        if signature.block:
            return self.block(site, signature.block)
        if signature.name == "spec":
            return embed(self, site)
        if not named or "step" in signature.arguments:
            return self.containers.expand(site)
        with self.directory.level():
            node = self.containers.expand(site)
        name_members(node, signature.name == "sequence", self.place)
        return node

    def block(self, site: Site, block: BlockDefinition) -> Block:
        params: dict[str, Bound] = {}
        outer = site.scope
        call = Call(outer.call, site.span, block.name, params)
        scope = outer._replace(
            params=params, shape=site.shape, blocks=(*outer.blocks, block.name), call=call
        )
        scope = scope._replace(fallback=block.fallback)
        if block.fallback:
            spec_params: dict[str, Bound] = {}
            scope = scope._replace(spec_params=spec_params)
            around = scope._replace(params={})
            spec_params |= {name: Bound(v, around) for name, v in block.fallback.params.items()}
            spec_params |= {name: outer.spec_params[name] for name in outer.spec.params}
        for name, default in block.params.items():
            params[name] = site.arguments.get(name) or Bound(default, scope)
        values = self.values(params, site.scope)
        node = Block(*site.fields(), steps=[], params=values, definition=block)
        with self.directory.level():
            node.steps, node.output = self.sequence(block.layers, site.shape, scope)
        name_members(node, numbered=False, place=self.place)
        return node

    def layer(self, site: Site, kind: type[Op]) -> Node:
        arguments, operands = site.own(), {}
        for name in kind.operands().keys() & arguments.keys():
            operands[name] = use = self.operand(kind, name, arguments[name])
            arguments[name] = arguments[name].standing_for(Operand(use.output))
        if isinstance(site.shape, Tokens) and kind.defaults_to_features:
            arguments.setdefault("axis", Bound(Value(-1, site.span), site.scope))
        values = self.values(arguments, site.scope)
        if len(values) < len(arguments):
            raise SpecError
        if values.get("axis") == -1 and kind.along_last_axis:
            if "out" in arguments:
                self.widths[site.span] = arguments["out"].value
            require_clear_width(site)
        key = repr((kind.name, values, site.shape, type(site.shape)))
        if key not in self.checked:
            op = validated(kind, arguments, site.span)
            try:
                self.checked[key] = op, *_measure(op, site.shape)
            except ShapeError as error:
                self.report(_misfit(error, site), site.scope)
                sure_of_rank = kind.keeps_rank and (error.argument or isinstance(error, TooSmall))
                return Node(
                    "?", site.span, site.shape, _unknown(site.shape) if sure_of_rank else ()
                )
        op, output, parameters, macs = self.checked[key]
        node = Layer(*site.fields(), parameters=parameters, macs=macs, op=op)
        node.operands = {name: operands[name] for name in kind.operands() if name in operands}
        return self.sized(node, output)

    def operand(self, kind: type[Op], name: str, step: Bound) -> Use:
        target, span = find_step(self.directory, step), step.value.span
        if not target.output:
            raise SpecError
        if not kind.operands()[name].weights:
            return Use("use", span, target.output, target.output, target=target)
        if not (isinstance(target, Layer) and (matrix := target.op.matrix(target.input))):
            help = "name an `embedding` or a `linear`"
            raise fault(
                "bad-value", f"{quote(target.name)} has no weights to share", span, help=help
            )
        return Use("use", span, matrix, matrix, target=target, of_weights=True)

    def sized(self, node: Node, output: Shape) -> Node:
        if prod(output) > MAX_TENSOR:
            message = f"a tensor of {show(output)} is past the limit of 2^62 values"
            raise fault("limit", message, node.span)
        node.output = output
        return node


def _as_module(item: Node) -> Node:
    """Each repetition is a module, even if it only reads another step."""
    if not isinstance(item, Wire):
        return item
    place, item.place = item.place, None
    return Sequence("sequence", item.span, item.input, item.output, steps=[item], place=place)


def _unknown(shape: Shape) -> Shape:
    return type(shape)((UNKNOWN,) * len(shape))


def _is_same(a: Shape, b: Shape) -> bool:
    return type(a) is type(b) and repr(a) == repr(b)  # an unknown size equals any other


def _measure(op: Op, shape: Shape) -> tuple[Shape, int, int]:
    if not shape:
        return (), UNKNOWN, UNKNOWN
    return op.output(shape), op.parameters(shape), op.macs(shape)


def _misfit(error: ShapeError, site: Site) -> SpecError:
    given = f"its input is {show(site.shape)}"
    if argument := site.arguments.get(error.argument or ""):
        span = argument.origin().value.span
        found = fault(error.code, str(error), span, Note(given, site.span), help=error.help)
    else:
        found = fault(error.code, str(error), site.span, label=given, help=error.help)
    return site.scope.annotate(found, [bound.value for bound in site.own().values()])


def _reads_index(value: Value) -> bool:
    return is_expression(value.data) and "i" in expression_in(value).variables
