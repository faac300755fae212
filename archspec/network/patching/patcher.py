"""Applies patches during one expansion, at the places that they are attached to."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING

from archspec.diagnostics import Diagnostic, Note, Span, SpecError
from archspec.network.patching.places import Attached, Original, Place
from archspec.network.scope import CallFrame, LazyValue, Scope, setting
from archspec.network.site import Site
from archspec.network.tree import Node, Removed, Repeat, Skipped, Wire
from archspec.ops import Shape
from archspec.spec.patches import Patch
from archspec.spec.steps import bind, steps_in
from archspec.syntax import Value

if TYPE_CHECKING:
    from archspec.network.expand import Expander

# The errors that can follow, further on, from a step that is gone or has another shape.
_LATER_ERRORS = (
    "bad-shape",
    "input-too-small",
    "shape-mismatch",
    "unmet-expectation",
    "bad-step",
    "unknown-step",
)
_MOST_BLAMED = 3


class Patcher:
    def __init__(self, expander: "Expander", root: Place) -> None:
        self.expander = expander
        self.place = root  # of the step that is being expanded
        self.scopes: dict[Place, Scope] = {}  # of each spec, in which its patches are read
        self.switched_off: set[tuple[Place, Patch]] = set()
        self.results: dict[Patch, list[Node]] = defaultdict(list)  # the steps that each has made
        self.reshaping: dict[Patch, None] = {}  # patches that changed a shape, the latest last

    def enter_spec(self, scope: Scope) -> None:
        self.scopes[self.place] = scope
        for patch in scope.spec.all_patches():
            try:
                if (when := patch.get("when")) and not setting("when", LazyValue(when, scope)):
                    self.switched_off.add((self.place, patch))
            except SpecError as error:
                self.switched_off.add((self.place, patch))
                self.expander.report(error, scope)

    @contextmanager
    def at(self, place: Place) -> Iterator[None]:
        outer, self.place = self.place, place
        try:
            yield
        finally:
            self.place = outer

    def child(self, key: Hashable, scope: Scope) -> Place:
        patch = scope.call.patch if scope.call else None
        return self.place.child(key, patch.earlier if patch else frozenset())

    def expand(
        self,
        place: Place,
        shape: Shape,
        scope: Scope,
        build: Callable[[Shape], Node],
        is_off: Callable[[], bool] = lambda: False,
    ) -> list[Node]:
        """The nodes that stand at `place`. `build` makes its own step, for the input it gets."""
        with self.at(place):
            if all(each.patch.verb == "set" for each in place.patches) or is_off():
                nodes = [self._build_step(build, shape)]
            else:
                nodes = self._inserted(place.patches_that("before"), shape, scope)
                nodes += self._step_or_replacement(build, _output(nodes, shape), scope)
                after = _latest_round_first(place.patches_that("after"))
                nodes += self._inserted(after, _output(nodes, shape), scope)
        if place.patches and _reshapes(place, shape, _output(nodes, shape)):
            for attached in place.patches:
                self.reshaping.pop(attached.patch, None)
                self.reshaping[attached.patch] = None
        return nodes

    def with_settings(self, site: Site) -> Site:
        """The step with the arguments that `set` patches give it."""
        for attached in self.place.patches_that("set"):
            scope = self._scope(attached, site.shape, site.scope)
            given, faults, is_understood = bind(attached.patch.value, site.signature)
            if faults:
                self.expander.report(SpecError(faults), scope)
            # A repetition's own patch yields to a later one for the whole repeat.
            given = {k: v for k, v in given.items() if site.patched.get(k, -1) <= attached.turn}
            kept = site.arguments
            if site.signature.is_container and given.keys() & {"shortcut", "project"}:
                kept = {key: kept[key] for key in kept if key not in ("shortcut", "project")}
            site = site._replace(
                arguments=kept | {key: LazyValue(value, scope) for key, value in given.items()},
                patched={**site.patched, **dict.fromkeys(given, attached.turn)},
                is_understood=site.is_understood and is_understood,
            )
        return site

    def remember(self, kind: str, span: Span, name: Value | None, node: Node) -> None:
        """Note what the step at the current place is, until a patch is attached to it."""
        if not self.place.patches and not isinstance(node, Skipped):
            self.place.original = Original(
                kind, span, name, node.input, node.output, isinstance(node, Repeat)
            )

    def blame(self, diagnostic: Diagnostic) -> Diagnostic:
        """Point at the patches that may have led to an error in a step that they did not write."""
        suspects = [attached.patch for attached in self.place.patches_that("set")]
        if diagnostic.code in _LATER_ERRORS:
            suspects += reversed(self.reshaping)
        marked = [diagnostic.span, *(note.span for note in diagnostic.notes)]
        shown = {(span.source, span.line) for span in marked if span}
        spans = dict.fromkeys(patch.span for patch in suspects)
        notes = [Note("after this patch", s) for s in spans if (s.source, s.line) not in shown]
        return replace(diagnostic, notes=(*diagnostic.notes, *notes[:_MOST_BLAMED]))

    def _build_step(self, build: Callable[[Shape], Node], shape: Shape) -> Node:
        node = build(shape)
        node.place = self.place
        if node.name is None and self.place.name and not isinstance(node, Wire):
            node.name, node.name_follows_place = self.place.name, True
        for attached in self.place.patches_that("set"):
            self.results[attached.patch].append(node)
        return node

    def _step_or_replacement(
        self, build: Callable[[Shape], Node], shape: Shape, scope: Scope
    ) -> list[Node]:
        """The step itself, or what is left in its place. To remove wins over any other verb."""
        place, original = self.place, self.place.original
        assert original, "patches are attached only to steps that were built"
        if place.patches_that("remove"):
            node = Removed(original.kind, original.span, shape, shape, name=place.name, place=place)
            if original.written_name:
                self.expander.register_name(node, original.written_name, scope)
            return [node]
        if not (replacements := place.patches_that("replace")):
            return [self._build_step(build, shape)]

        attached = replacements[-1]
        scope = self._scope(attached, shape, scope)
        step = attached.patch.value
        if isinstance(step.data, list) and len(step.data) == 1:
            step = step.data[0]
        self.child(step, scope).name = place.name
        nodes = self.expander.steps(step, shape, scope, original.written_name)
        self.results[attached.patch] += nodes
        return nodes

    def _inserted(self, patches: list[Attached], shape: Shape, scope: Scope) -> list[Node]:
        nodes: list[Node] = []
        for attached in patches:
            patch = attached.patch
            patch_scope = self._scope(attached, _output(nodes, shape), scope)
            for step in steps_in(patch.value):
                where = f"{patch.verb} {self.place.name}"
                self.child(step, patch_scope).insertions = (*self.place.insertions, where)
                made = self.expander.steps(step, _output(nodes, shape), patch_scope)
                self.results[patch] += made
                nodes += made
        return nodes

    def _scope(self, attached: Attached, shape: Shape, around: Scope) -> Scope:
        """A patch sees its own spec's blocks and parameters first, then those around the step."""
        own = self.scopes[attached.round[0]]
        params = {name: b for name, b in around.params.items() if name not in own.spec_params}
        step = self.place.original.span if self.place.original else attached.patch.span
        call = CallFrame(around.call, step, patch=attached)
        return own._replace(params=params, shape=shape, i=around.i, call=call)


def _output(nodes: list[Node], input: Shape) -> Shape:
    return nodes[-1].output if nodes else input


def _latest_round_first(patches: list[Attached]) -> list[Attached]:
    """What a later round puts after a step comes directly after it."""
    rounds = [list(own) for _, own in groupby(patches, key=lambda attached: attached.round)]
    return [attached for own in reversed(rounds) for attached in own]


def _reshapes(place: Place, input: Shape, output: Shape) -> bool:
    """Whether the patches at `place` may have changed the shapes that later steps get."""
    if place.patches_that("remove"):  # it may have been a branch
        return True
    original = place.original
    if original is None or (input, output) == (original.input, original.output):
        return False
    return input != output or original.input != original.output
