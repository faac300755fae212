"""Finds the classes that serve a network and all its variants."""

from collections import defaultdict
from collections.abc import Hashable

from archspec.codegen.formulas import Unsolved
from archspec.codegen.lowering import ClassesByForm, Lowering
from archspec.codegen.members import ModuleClass
from archspec.codegen.parameters import Candidate
from archspec.diagnostics import Span
from archspec.network import Layer, Network, Residual
from archspec.ops import Call
from archspec.ops.shapes import feature_count, positions
from archspec.syntax.arithmetic import whole


def find_classes(
    variants: list[Network], calls: dict[Layer, Call], exposed: dict[str, Candidate]
) -> tuple[ModuleClass, list[ModuleClass]]:
    """Return the class of the whole network, and all the classes.

    The variants differ in the `exposed` parameters, and the first gives their defaults.
    """
    defaults = {name: whole(variants[0].params[name]) for name in exposed}
    varying = {value for candidate in exposed.values() for value in candidate.expressions}
    lowerings = [Lowering(network, calls, defaults, varying) for network in variants]
    # A step is only worth an `if` where instances of one class disagree about it. Dropping an
    # `if` can change the classes, so this repeats until nothing changes.
    while True:
        by_form: ClassesByForm = defaultdict(list)
        root, *other_roots = (lowering.lower(by_form).module_class for lowering in lowerings)
        classes = [module_class for alike in by_form.values() for module_class in alike]
        conditional = {span for each in classes for span in each.conditional_steps()}
        if all(lowering.wiring.conditional == conditional for lowering in lowerings):
            break
        for lowering in lowerings:
            lowering.wiring.conditional = conditional
    # Another width may call for a projection, or do without one, where the source has no `if`.
    projections = {_unconditional_projections(network, conditional) for network in variants}
    if any(other is not root for other in other_roots) or len(projections) > 1:
        raise Unsolved
    return root, classes


def _unconditional_projections(network: Network, conditional: set[Span]) -> Hashable:
    """Return what decides whether each is built: the channels on both sides, and any stride."""
    found = set()
    for node in network.root.walk():
        if not (isinstance(node, Residual) and "project" in node.arguments):
            continue
        if conditional.isdisjoint(step.span for step in node.branches[1].parts):
            resizes = positions(node.input) != positions(node.output)
            found.add((node.span, feature_count(node.input), feature_count(node.output), resizes))
    return frozenset(found)
