"""Expands the containers, and `use` and `reuse`."""

from typing import TYPE_CHECKING

from archspec.diagnostics import Note, SpecError, fault, quote
from archspec.network.branches import expand_branch, expand_branches, is_emptied
from archspec.network.layers import with_output
from archspec.network.merging import Mismatch, merged_shape
from archspec.network.naming import Directory
from archspec.network.references import find_step
from archspec.network.scope import LazyValue, setting, validated
from archspec.network.site import Site
from archspec.network.tree import Layer, Merge, Node, Residual, Reuse, Sequence, Skipped, Use
from archspec.ops import MERGES, UNKNOWN, ShapeError, Tokens, show
from archspec.spec.steps import steps_in
from archspec.syntax import Value

if TYPE_CHECKING:
    from archspec.network.expand import Expander


def expand_container(expander: "Expander", site: Site) -> Node:
    match site.signature.name:
        case "sequence":
            node = Sequence(*site.fields(), steps=[])
            layers, scope = site.arguments["layers"].value, site.scope_of("layers")
            node.steps, node.output = expander.sequence(layers, site.shape, scope)
            return node
        case "residual":
            return _residual(expander, site)
        case "use":
            target = _target(expander, site)
            return with_output(Use(*site.fields(), target=target), target.output)
        case "reuse":
            return _reuse(expander, site)
        case "branch":
            help = "elsewhere, any step takes `when` and `repeat`"
            raise fault("bad-step", "`branch` stands in a list of branches", site.span, help=help)
    return _merge(expander, site)


def _merge(expander: "Expander", site: Site) -> Node:
    kind = MERGES[site.signature.name]
    arguments = {key: lazy for key, lazy in site.own().items() if key != "branches"}
    branches = expand_branches(expander, site)
    if kind.takes_two and len(branches) != 2:
        raise fault("bad-step", f"`{kind.name}` takes two branches, not {len(branches)}", site.span)
    if kind.defaults_to_features and any(isinstance(b.output, Tokens) for b in branches):
        arguments.setdefault("axis", LazyValue(Value(-1, site.span), site.scope))
    op = validated(kind, arguments, site.span)
    return _join(expander, site, Merge(*site.fields(), branches=branches, op=op))


def _residual(expander: "Expander", site: Site) -> Node:
    shortcut, project = site.arguments.get("shortcut"), site.arguments.get("project")
    if shortcut and project:
        raise fault(
            "bad-step",
            "a residual takes `shortcut` or `project`, not both",
            project.value.place,
            help="`shortcut` is always used, and `project` only where the shapes differ",
        )
    main = site.arguments["layers"].value
    layers = expand_branch(expander, main, site.shape, site.scope_of("layers"))
    steps = shortcut or project
    written = steps.value if steps else Value([], site.span)
    scope = site.scope_of("shortcut" if shortcut else "project")
    if expander.place and is_emptied(layers):  # only the shortcut is left, as it was
        expander.directory.forget(layers)
        was_built = any(expander.place.child(step).original for step in steps_in(written))
        off = bool(project) and not was_built
        around = expand_branch(expander, written, site.shape, scope, off=off)
        return Sequence("sequence", site.span, site.shape, around.output, steps=around.steps)
    unneeded = bool(project) and (not layers.output or layers.output == site.shape)
    around = expand_branch(expander, written, site.shape, scope, off=unneeded)
    scale = setting("scale", site.arguments["scale"]) if "scale" in site.arguments else 1.0
    return _join(expander, site, Residual(*site.fields(), branches=[layers, around], scale=scale))


def _join(expander: "Expander", site: Site, node: Merge) -> Node:
    try:
        return with_output(node, merged_shape(node))
    except ShapeError as error:
        span = site.arguments["axis"].value.span if "axis" in site.arguments else site.span
        raise fault(error.code, str(error), span, help=error.help) from None
    except Mismatch as mismatch:
        expander.mismatches.setdefault(node.span, mismatch)
        expander.report(SpecError([mismatch.diagnostic()]), site.scope)
        node.output = mismatch.output
        return node


def _target(expander: "Expander", site: Site) -> Node:
    return find_step(expander.directory, site.arguments["step"], site.arguments.get("stride"))


def _reuse(expander: "Expander", site: Site) -> Node:
    target = _target(expander, site)
    span = site.arguments["step"].value.span
    if isinstance(target, Skipped):
        return Skipped(*site.fields())
    if not (target.is_module and target in expander.rebuilders):
        help = "give a layer, a block or a container a `name`, and reuse that"
        raise fault("bad-step", f"{quote(target.name)} cannot be reused", span, help=help)
    inside = set(target.walk())
    if any(wire.target not in inside for node in inside for wire in node.wires):
        message = f"{quote(target.name)} cannot be reused, because it reads a step outside it"
        raise fault("bad-step", message, span)

    # Expand it again on this input, with a directory of its own so that its names do not clash.
    outer = expander.directory
    expander.directory = Directory({})
    again = expander.rebuilders[target](site.shape)
    expander.directory = outer
    is_comparable = not expander.findings and site.shape[0] is not UNKNOWN
    if is_comparable and _calls(again) != _calls(target):
        raise fault(
            "shape-mismatch",
            f"{quote(target.name)} has weights for {show(target.input)}, which do not fit here",
            site.span,
            Note("first used here", target.span),
            label=f"its input is {show(site.shape)}",
        )
    return with_output(Reuse(*site.fields(), target=target, again=again), again.output)


def _calls(node: Node) -> list[object]:
    return [layer.op.call(layer.input) for layer in node.walk() if isinstance(layer, Layer)]
