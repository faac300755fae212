"""Finds the classes that serve a network and all its variants."""

from collections import defaultdict
from collections.abc import Hashable

from archspec.codegen.lowering import Lowering, Templates
from archspec.codegen.parameters import Candidate
from archspec.codegen.parts import Template
from archspec.codegen.solver import Unsolved
from archspec.diagnostics import Span
from archspec.network import Layer, Network, Node, Residual
from archspec.ops import Call
from archspec.ops.shapes import feature_count, positions
from archspec.syntax.arithmetic import whole


def find_templates(
    variants: list[Network], calls: dict[Layer, Call], opened: dict[str, Candidate]
) -> tuple[Template, list[Template]]:
    """The root's template, and all templates. It serves each variant of the network.

    The variants differ in the `opened` parameters, and the first gives their defaults.
    """
    defaults = {name: whole(variants[0].params[name]) for name in opened}
    binding = {value for candidate in opened.values() for value in candidate.expressions}
    lowerings = [Lowering(network, calls, defaults, binding) for network in variants]
    while True:
        table: Templates = defaultdict(list)
        root, *others = (lowering.root(table).template for lowering in lowerings)
        templates = [template for group in table.values() for template in group]
        # A step is only worth an `if` where instances of one class disagree about it.
        disputed = {span for template in templates for span in template.disputed()}
        if all(lowering.wiring.optional == disputed for lowering in lowerings):
            break
        for lowering in lowerings:
            lowering.wiring.optional = disputed
    # Another width may call for a projection, or do without one, where the source has no `if`.
    shortcuts = {_unconditional_projections(network, disputed) for network in variants}
    if any(other is not root for other in others) or len(shortcuts) > 1:
        raise Unsolved
    return root, templates


def _unconditional_projections(network: Network, conditional: set[Span]) -> Hashable:
    """What decides whether they are built: the channels on either side, and the strides."""
    return frozenset(
        (node.span, feature_count(node.input), feature_count(node.output), _resizes(node))
        for node in network.root.walk()
        if isinstance(node, Residual) and "project" in node.arguments
        if conditional.isdisjoint(step.span for step in node.branches[1].parts)
    )


def _resizes(node: Node) -> bool:
    return positions(node.input) != positions(node.output)
