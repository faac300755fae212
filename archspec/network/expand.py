"""Walks a spec's steps once, building the tree and inferring each shape.

An error does not stop the walk: the faulty step puts out UNKNOWN sizes, or an empty shape if even
its rank is in doubt, and nothing that follows from those is reported.

It is a recursive descent. `Expander` holds the state of the walk, and hands each kind of step to
its own file: `layers`, `repeats`, `containers`, `branches` or `embedding`. Those call it back for
the steps within.
"""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

from archspec.diagnostics import Findings, Span, SpecError, fault, quote
from archspec.network.budget import MAX_DEPTH, Budget, OverLimit
from archspec.network.containers import expand_container
from archspec.network.embedding import embed
from archspec.network.expectations import Expectations
from archspec.network.layers import expand_layer, unknown_sizes
from archspec.network.merging import Mismatch
from archspec.network.naming import Directory, name_members
from archspec.network.patching.patcher import Patcher
from archspec.network.patching.places import Place
from archspec.network.repeats import expand_repeat
from archspec.network.scope import CallFrame, LazyValue, Scope, setting
from archspec.network.site import Edits, Site, prepare
from archspec.network.tree import Block, Node, Skipped
from archspec.ops import Op, Shape
from archspec.spec import BlockDefinition, Spec
from archspec.spec.names import check_name
from archspec.spec.steps import steps_in
from archspec.syntax import Value, is_expression
from archspec.syntax.expression import expression_in

_COST_OF_AN_ERROR = 1000  # in evaluated values: about what it takes to work out its advice


class Stop(Exception):
    """Ends the expansion once it has found as many errors as are ever reported."""


class Expander:
    def __init__(self, spec: Spec, edits: Edits, root: Place | None = None) -> None:
        """`root` is the network's place, if it has patches."""
        self.spec, self.edits = spec, edits
        self.patcher = Patcher(self, root) if root else None
        self.meets_patches = bool(spec.patches)  # also true once an embedded spec has some
        self.findings = Findings()
        self.expectations = Expectations(spec)
        self.mismatches: dict[Span, Mismatch] = {}  # of merges, for which fixes are then sought
        self.directory = Directory({})
        # For `reuse`: how to expand each named step again, on another input.
        self.rebuilders: dict[Node, Callable[[Shape], Node]] = {}
        # Each op with its output, parameters and MACs, since repeats meet the same layer often.
        self.measured: dict[str, tuple[Op, Shape, int, int]] = {}
        # The `out` of each step that works along the last axis, for the fix of `ambiguous-in`.
        self.widths: dict[Span, Value] = {}
        self.budget = Budget()
        self.depth = 0

    def report(self, error: SpecError, scope: Scope) -> None:
        for diagnostic in error.diagnostics:
            self.budget.calculate(_COST_OF_AN_ERROR)
            # One input that is too small collapses in every parallel branch.
            is_repeated = diagnostic.code == "input-too-small" and any(
                other.code == diagnostic.code for other in self.findings
            )
            if not is_repeated and diagnostic not in self.findings:
                traced = scope.trace(diagnostic)
                self.findings.add(self.patcher.blame(traced) if self.patcher else traced)
        if self.findings.full:
            raise Stop

    @property
    def place(self) -> Place | None:
        """The place of the step that is being expanded, or None in a network without patches."""
        return self.patcher.place if self.patcher else None

    def values(self, arguments: dict[str, LazyValue], scope: Scope) -> dict[str, Any]:
        """Evaluate `arguments`. One that fails is reported, and left out of the result."""
        values = {}
        for name, lazy in arguments.items():
            try:
                values[name] = lazy.get()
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
        """Expand one written step. It gives one node, unless patches add or replace steps."""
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
            if site.is_understood:
                has_name = name is not None or bool(self.place and self.place.name)
                node = self.conditional(site, off, named=has_name)
            else:  # check what can be checked without trusting any size
                node = self.conditional(site._replace(shape=unknown_sizes(shape)), off, named=True)
                node.output = unknown_sizes(node.output)
        except SpecError as error:
            self.report(error, scope)
        if node is None:
            sure_of_rank = site and site.signature.op and site.signature.op.keeps_rank
            node = Node("?", value.span, shape, unknown_sizes(shape) if sure_of_rank else ())
        try:
            is_own = scope.spec is self.spec  # an embedded spec's are for its own input
            if site and "expect" in site.arguments and is_own and not isinstance(node, Skipped):
                self.expectations.of_step(node, site.arguments["expect"])
        except SpecError as error:
            self.report(error, scope)
        if name:
            self.register_name(node, name, scope)
            self.rebuilders[node] = partial(self.step_again, self.place, value, scope, name)
        if self.patcher and site:
            self.patcher.remember(site.signature.name, site.span, name, node)
        self.depth -= 1
        return node

    def step_again(
        self, place: Place | None, value: Value, scope: Scope, name: Value, shape: Shape
    ) -> Node:
        with self.patcher.at(place) if self.patcher and place else nullcontext():
            return self.step(value, shape, scope, name)

    def register_name(self, node: Node, name: Value, scope: Scope) -> None:
        try:
            text = name.text or quote(name.plain())[1:-1]
            self.directory.add(node, text, name.span)
            check_name(text, name.span)
        except SpecError as error:
            self.report(error, scope)

    def conditional(self, site: Site, off: bool, named: bool) -> Node:
        """Expand a step as its `when` and `repeat` say: not at all, once, or many times."""
        block = site.signature.block
        if block and block.name in site.scope.blocks:
            help = "use `repeat` to apply a block many times"
            raise fault("cycle", f"the block `{block.name}` calls itself", site.span, help=help)
        when = site.arguments.get("when")
        repeated = "repeat" in site.arguments
        when_reads_index = bool(when and repeated and _reads_index(when.value))
        if off or (when and not when_reads_index and not setting("when", when)):
            return Skipped(*site.fields())
        if repeated:
            return expand_repeat(self, site, when_reads_index)
        return self.once(site, named)

    def once(self, site: Site, named: bool) -> Node:
        signature = site.signature
        if signature.op:
            self.budget.take(layers=1)
            return expand_layer(self, site, signature.op)
        if signature.block:
            return self.block(site, signature.block)
        if signature.name == "spec":
            return embed(self, site)
        # Only a named container adds a level of names, and `use` and `reuse` never do.
        if not named or "step" in signature.arguments:
            return expand_container(self, site)
        with self.directory.level():
            node = expand_container(self, site)
        name_members(node, numbered=signature.name == "sequence", place=self.place)
        return node

    def block(self, site: Site, block: BlockDefinition) -> Block:
        params: dict[str, LazyValue] = {}
        outer = site.scope
        call = CallFrame(outer.call, site.span, block.name, params)
        scope = outer._replace(
            params=params, shape=site.shape, blocks=(*outer.blocks, block.name), call=call
        )
        scope = scope._replace(fallback=block.fallback)
        if block.fallback:  # it sees its own file's parameters, unless the spec has that name
            spec_params: dict[str, LazyValue] = {}
            scope = scope._replace(spec_params=spec_params)
            around = scope._replace(params={})
            spec_params |= {name: LazyValue(v, around) for name, v in block.fallback.params.items()}
            spec_params |= {name: outer.spec_params[name] for name in outer.spec.params}
        for name, default in block.params.items():
            params[name] = site.arguments.get(name) or LazyValue(default, scope)
        values = self.values(params, site.scope)
        node = Block(*site.fields(), steps=[], params=values, definition=block)
        with self.directory.level():
            node.steps, node.output = self.sequence(block.layers, site.shape, scope)
        name_members(node, numbered=False, place=self.place)
        return node


def _reads_index(value: Value) -> bool:
    return is_expression(value.data) and "i" in expression_in(value).variables
