"""Tries other input sizes on a checked tree, much faster than expanding its spec again."""

from dataclasses import replace
from functools import cache
from itertools import groupby
from typing import Literal

from archspec.network import Block, Layer, Merge, Network, Node, Repeat, Reuse, Sequence
from archspec.network.expansion import Expansion
from archspec.network.flow import Flow
from archspec.network.merging import Mismatch, merged_shape
from archspec.network.sizes import OverBudget
from archspec.ops import Shape, ShapeError, TooSmall
from archspec.ops.operands import Operand
from archspec.ops.shapes import feature_count
from archspec.syntax import Value, is_expression
from archspec.syntax.expression import expression_in

Verdict = Literal["fits", "too small", "mismatch"]

_BUDGET = 200_000  # nodes to visit in all
_EXPANSION = 10  # visits that cost as much as expanding one step


class _AnotherTree(Exception):
    """At this size the spec may expand differently."""


class Resizer(Flow[Shape]):
    """Passes another input shape through the tree.

    Outputs are cached by form and input shape, since nearby sizes become equal after a stride.
    """

    def __init__(self, network: Network, forms: dict[Node, int]) -> None:
        super().__init__(network)
        self.forms = forms
        self.known: dict[tuple[int, Shape, type], Shape] = {}
        self.wired = _wired(network)
        self.reads_channels = cache(self._reads_channels)
        self.runs = cache(self._runs)
        sources = {node.span.source for node in network.root.walk()}
        self.reads_shape = any("$shape" in source.text for source in sources)
        specs = [network.spec, *(node.spec for node in network.embedded)]
        self.reads_shape |= any(_reads_input(p.value) for s in specs for p in s.all_patches())
        self.spent = 0  # of the budget
        self.weighted: list[tuple[Layer, Shape]] = []  # layers with weights, and their new inputs

    def verdict(self, shape: Shape) -> Verdict:
        first = next(iter(self.network.inputs.values()))
        if self.reads_shape:
            return self._expand(shape)
        try:
            self.run(lambda node: shape if node is first else node.output)
        except TooSmall:
            return "too small"
        except (ShapeError, Mismatch):
            return "mismatch"
        except _AnotherTree:
            return self._expand(shape)
        return "fits"

    def changes_weights(self, shape: Shape) -> bool:
        """Whether an input that fits needs weights of other shapes, as after a `flatten`."""
        fresh = Resizer(self.network, self.forms)
        fresh.verdict(shape)
        return any(
            layer.op.parameters(given) != layer.parameters for layer, given in fresh.weighted
        )

    def _expand(self, shape: Shape) -> Verdict:
        expansion = Expansion(self.network.spec, input=shape)
        self.spent += expansion.expander.budget.steps * _EXPANSION
        codes = {found.code for found in expansion.findings}
        if "input-too-small" in codes:
            return "too small"
        return "mismatch" if codes else "fits"

    def through(self, node: Node, shape: Shape) -> Shape:
        self.spent += 1
        if self.spent > _BUDGET:
            raise OverBudget
        key = self.forms.get(node, -1), shape, type(shape)
        if key in self.known and node not in self.wired:
            return self.known[key]
        is_wider = feature_count(shape) != feature_count(node.input)
        if is_wider and isinstance(node, Block) and self.reads_channels(node):
            raise _AnotherTree
        if isinstance(node, Reuse):  # only expansion tells whether the shared weights still fit
            raise _AnotherTree
        if isinstance(node, Repeat) and node not in self.wired:
            self.known[key] = self._repeat(node, shape)
        else:
            self.known[key] = super().through(node, shape)
        return self.known[key]

    def _repeat(self, node: Node, shape: Shape) -> Shape:
        for run in self.runs(node):
            for step in run:
                before = shape
                shape = self.through(step, before)
                if shape == before:  # the rest of the run is alike, so it keeps the shape too
                    break
        return shape

    def _runs(self, node: Node) -> list[list[Node]]:
        return [list(run) for _, run in groupby(node.children, key=self.forms.get)]

    def layer(self, node: Layer, shape: Shape) -> Shape:
        others = {key: Operand(other) for key, other in self.operands(node).items()}
        op = node.op.model_copy(update=others) if others else node.op
        output = op.output(shape)
        if node.parameters:
            self.weighted.append((node, shape))
        return output

    def merge(self, node: Merge, shapes: list[Shape]) -> Shape:
        if "project" in node.arguments and not node.branches[1].children and len(set(shapes)) > 1:
            raise _AnotherTree  # the projection would be built
        branches = [Sequence("sequence", node.span, (), shape, steps=[]) for shape in shapes]
        return merged_shape(replace(node, branches=branches))

    def _reads_channels(self, node: Block) -> bool:
        """Whether a block reads `$in`, which after a `flatten` depends on the input's size."""
        spec, block = self.network.spec, node.definition
        if block is None or block.fallback or self.network.embedded:
            return True
        written = (block.layers, *block.params.values(), *spec.defaults.values())
        return any(map(_reads_input, written))


def _reads_input(value: Value) -> bool:
    expressions = (part for part in value.walk() if is_expression(part.data))
    return any(expression_in(part).variables.keys() & {"in", "shape"} for part in expressions)


def _wired(network: Network) -> set[Node]:
    """The nodes that hold either end of a `use`. They cannot be cached by their input alone."""
    wired = set(network.tapped)
    if not wired:
        return wired
    for node in reversed(list(network.root.walk())):
        if node.wires or not wired.isdisjoint(node.parts):
            wired.add(node)
    return wired
