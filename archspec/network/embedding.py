"""Expands a whole spec as one step of another."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from archspec.diagnostics import Span, SpecError, fault, listing, quote, suggest
from archspec.network.finishing import cut_after
from archspec.network.naming import Directory, descend, name_members
from archspec.network.scope import CallFrame, LazyValue, Scope, setting
from archspec.network.site import Site
from archspec.network.stages import drop_head
from archspec.network.tree import Embedded, Input, Node, Sequence, Skipped
from archspec.spec import Spec
from archspec.spec.files import embedded_spec
from archspec.spec.model import PARAMETER_SYNONYMS
from archspec.spec.steps import steps_in
from archspec.syntax import Value

if TYPE_CHECKING:
    from archspec.network.expand import Expander


def embed(expander: "Expander", site: Site) -> Embedded:
    spec = _spec_of(site)
    params: dict[str, LazyValue] = {}
    call = CallFrame(site.scope.call, site.span, spec=spec)
    scope = Scope(site.scope.budget, spec, params, {}, site.shape, call=call)
    params |= {name: LazyValue(value, scope) for name, value in spec.params.items()}
    node = Embedded(*site.fields(), steps=[], params=expander.values(params, scope), spec=spec)
    node.kind = spec.name

    if spec.patches:
        expander.meets_patches = True
    if expander.patcher:
        expander.patcher.enter_spec(scope)
    # The spec's own patches refer to all its steps, so it is cut only once they are matched.
    is_ready = expander.place is None or expander.place.has_matched(len(spec.patches))
    until = site.arguments.get("until") if is_ready else None
    path = str(setting("step", until)).split(".") if until else []
    # It sees no step of the spec around it, and its own input is what flows in.
    entry = Input("input", site.span, site.shape, site.shape)
    outer = expander.directory
    expander.directory = Directory({_input_name(spec, site): entry})
    steps = steps_in(spec.layers) if spec.layers else []
    try:
        with expander.directory.level():
            for step in steps:
                made = expander.steps(step, node.output, scope)
                node.steps += made
                node.output = made[-1].output
                if path and any(n.name == path[0] and not isinstance(n, Skipped) for n in made):
                    break  # what follows need not even fit
    finally:
        expander.directory = outer
    name_members(node, numbered=False, place=expander.place)
    if any(use.target is entry for inner in node.walk() for use in inner.wires):
        node.steps.insert(0, entry)
    if not is_ready:
        return node

    if until:
        _end_at(node, descend(node, path, until.origin().value.span), until.value.span)
    elif spec.outputs and (paths := spec.outputs.items()):
        _end_at(node, descend(node, paths[0].text.split("."), paths[0].span), site.span)
    keeps_head = "head" not in site.arguments or setting("head", site.arguments["head"])
    if not keeps_head and not drop_head(node):
        message = f"{quote(spec.name)} has no feature map before its head"
        raise fault("bad-value", message, site.arguments["head"].value.span)
    return node


def _spec_of(site: Site) -> Spec:
    file = site.arguments["file"]
    spec = embedded_spec(site.scope.spec, setting("file", file), file.origin().value.span)
    if spec.faults:
        raise SpecError(spec.faults)
    if spec.layers is None:
        raise fault("missing-key", f"{quote(spec.name)} has no `layers`", file.value.span)

    values = {}
    if given := site.arguments.get("params"):
        overrides = setting("params", given)
        for name in overrides.keys() - spec.params.keys():
            help = suggest(name, spec.params, PARAMETER_SYNONYMS) or "it has no parameters"
            message = f"{quote(spec.name)} has no parameter {quote(name)}"
            raise fault("unknown-parameter", message, given.value.at([name]).place, help=help)
        for name, data in overrides.items():
            values[name] = _value(data, given.value.at([name]).span)
    spec = replace(spec, params=spec.params | values).after_changing("input")
    if needed := [name for name, value in spec.params.items() if value.data is None]:
        help = f"give it `params: {{{needed[0]}: ...}}`"
        message = f"{quote(spec.name)} needs {listing(needed)}"
        raise fault("missing-key", message, site.span, help=help)

    calls = site.scope.call.chain() if site.scope.call else ()
    if any(call.spec and call.span == site.span for call in calls):
        raise fault("cycle", f"the spec {quote(spec.name)} holds itself", site.span)
    return spec


def _value(data: Any, span: Span) -> Value:
    if isinstance(data, list):
        return Value([_value(item, span) for item in data], span)
    if isinstance(data, dict):
        return Value({key: _value(item, span) for key, item in data.items()}, span)
    return Value(data, span, str(data))


def _input_name(spec: Spec, site: Site) -> str:
    names = list(spec.input.data) if spec.input and isinstance(spec.input.data, dict) else ["input"]
    if len(names) != 1:
        message = f"{quote(spec.name)} takes {listing(names)}, and a step has one input"
        raise fault("bad-step", message, site.span, help="`include` it, and call its blocks")
    return str(names[0])


def _end_at(node: Embedded, last: Node, span: Span) -> None:
    if isinstance(last, Skipped):
        raise fault("unknown-step", f"{quote(last.name)} is switched off", span)
    cut_after(node, {last})
    end: Node = node
    while end is not last and isinstance(end, Sequence):
        end = end.steps[-1]
    if end is not last:
        message = f"{quote(last.name)} is in one branch of a `{end.kind}`, so nothing can end there"
        help = "end it after that, and read the step with `use`"
        raise fault("bad-step", message, span, help=help)
