"""Turns the tree's modules into parts, and groups instances of one form into templates."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import groupby
from typing import Any

from archspec.codegen.channels import Context, channels_after, keeps_shape
from archspec.codegen.formulas import Binding, Hints, tidy, translate, variables_of
from archspec.codegen.forward import Forward
from archspec.codegen.parts import Chain, Instance, Loop, Maybe, New, Number, Part, Template
from archspec.codegen.solver import Unsolved
from archspec.codegen.text import Raw, identifier, literal
from archspec.codegen.wiring import Wiring
from archspec.network import Block, Layer, Merge, Network, Node, Repeat, Residual, Sequence, Skipped
from archspec.ops import Call
from archspec.ops.activation import Activation
from archspec.ops.shapes import feature_count, with_features
from archspec.syntax import Value, is_expression
from archspec.syntax.arithmetic import whole

_WINDOW = ("kernel", "stride", "dilation")

Templates = dict[Hashable, list[Template]]


class Lowering:
    def __init__(
        self,
        network: Network,
        calls: dict[Layer, Call],
        opened: dict[str, Any],
        binding: set[Value],
    ) -> None:
        """`opened` has the default of each parameter that is an argument of the network."""
        self.network, self.calls, self.opened = network, calls, opened
        self.wiring, self.binding = Wiring(network), binding
        self.templates: Templates = {}
        # What each module takes besides `x`: a result or, with True, a shared module.
        self.imports: dict[Node, list[tuple[Node, bool]]] = {}

    def root(self, templates: Templates) -> Instance:
        """Lower the whole network, and add each module to `templates`."""
        self.templates = templates
        carried = _variables(self.opened, taken={"module"})
        variables, defaults = self.values_of(carried)
        spec_params = self.meanings_with(carried)
        meanings = spec_params | {"in": str(self.network.input[0])}
        context = Context(dict(variables), meanings, spec_params, carried, self.binding)
        return self.instance(self.network.root, context, {}, defaults, variables)

    def values_of(self, carried: dict[str, str]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The values and the defaults of the variables that carry the spec's parameters."""
        values = {local: whole(self.network.params[name]) for name, local in carried.items()}
        return values, {local: self.opened[name] for name, local in carried.items()}

    def meanings_with(self, carried: dict[str, str]) -> dict[str, str]:
        """The spec's parameters in Python: variables, formulas in those, or else constants."""
        meanings = {name: literal(value) for name, value in self.network.params.items()} | carried
        for name, written in self.network.spec.params.items() if carried else ():
            formulas = translate(written, meanings)
            if formulas and variables_of(formulas[0]):
                meanings[name] = formulas[0]
        return meanings

    def part(self, node: Node, context: Context, channels: Hints, is_member: bool = False) -> Part:
        """`channels` are formulas for the channel count that enters the node.

        The chain of a member can be built by statements, so its items may be optional.
        """
        if isinstance(node, Layer):
            return self.new(node, context, channels)
        if self.is_chain(node, context):
            if isinstance(node, Repeat):
                return self.loop(node, context, channels)
            return Chain(list(self.items(node, context, channels, is_member)))
        if isinstance(node, Block):
            return self.block(node, context, channels)
        hints: dict[str, Hints] = {name: (name,) for name in context.variables}
        return self.inner(node, context, dict(context.variables), hints, {}, channels)

    def new(self, node: Layer, context: Context, channels: Hints) -> New:
        call = self.calls[node]
        hints = {
            a.name: channels if a.field == "in" else context.hints(node, a.field or a.name)
            for a in call.arguments
        }
        # Which class pads in TensorFlow's way depends on the window, so that has to be constant.
        window = (hint for name in _WINDOW for hint in context.hints(node, name))
        if vars(node.op).get("padding") == "same" and any(isinstance(h, Binding) for h in window):
            raise Unsolved
        if "kernel_size" in hints and "padding" in hints:
            hints["padding"] += tuple(tidy(f"({kernel}) // 2") for kernel in hints["kernel_size"])
        for argument in call.arguments:
            if argument.value == node.output:  # as the shape of a learned tensor
                shapes = (with_features(node.output, Raw(count)) for count in channels)  # type: ignore[arg-type]
                hints[argument.name] += tuple(map(literal, shapes))
        hints["init"] = context.hints(node, "init")
        return New(call, hints, isinstance(node.op, Activation))

    def is_chain(self, node: Node, context: Context) -> bool:
        """Whether a plain nn.Sequential can stand for it."""
        if not isinstance(node, Sequence) or isinstance(node, Block):
            return False
        if context.in_loop and any(isinstance(inner, Repeat) for inner in node.walk()):
            return False  # loops do not nest, so there is one `i`
        return self.wiring.runs_in_order(node)

    def loop(self, node: Repeat, context: Context, channels: Hints) -> Loop:
        inside = context._replace(meanings=context.meanings | {"i": "i"}, in_loop=True)
        parts = []
        for index, item in enumerate(node.steps):
            parts.append(self.part(item, inside._replace(i=index), channels))
            channels = channels_after(item, inside, channels)
        runs = [list(run) for _, run in groupby(parts, key=lambda part: part.form())]
        return Loop(runs, context.hints(node, "repeat"))

    def block(self, node: Block, caller: Context, channels: Hints) -> Instance:
        if node.definition is None:
            return self.embedded(node, caller, channels)
        definition = node.definition
        names = _variables(node.params, taken=set())
        carried = _variables(caller.carried, taken=set(names.values()))
        spec_params = self.meanings_with(carried) if carried else caller.spec_params
        meanings = spec_params | names | {"in": "in_channels", "i": "index"}
        derived = {}
        for param in definition.params.keys() - node.arguments.keys():
            outside = {param: spec_params.get(param, "None")}
            formulas = translate(definition.params[param], meanings | outside)
            # A stride that the first repetition alone has reads better as an argument.
            if formulas and " if index " not in formulas[0]:
                derived[param] = formulas[0]
        defaults = {
            names[param]: whole(default.plain())
            for param, default in definition.params.items()
            if default.data is not None and not any(is_expression(v.data) for v in default.walk())
        }
        variables = {names[param]: whole(value) for param, value in node.params.items()}
        hints = {names[param]: caller.hints(node, param) for param in node.params}
        hints |= {names[p]: channels for p, formula in derived.items() if formula == "in_channels"}
        for param in definition.params.keys() - node.arguments.keys():
            if definition.params[param] in self.binding and not hints[names[param]]:
                hints[names[param]] = (Binding("unknown"),)  # the caller has no formula for it
        hints |= {local: (caller.carried[name],) for name, local in carried.items()}
        values, usual = self.values_of(carried)
        context = caller._replace(
            meanings=meanings, spec_params=spec_params, carried=carried, derived=derived
        )
        return self.inner(node, context, variables | values, hints, defaults | usual, channels)

    def embedded(self, node: Block, caller: Context, channels: Hints) -> Instance:
        """A whole spec as a step. It reads its own parameters as constants."""
        constants = {name: literal(value) for name, value in node.params.items()}
        context = Context({}, constants | {"in": "in_channels"}, constants, {})
        return self.inner(node, context, {}, {}, {}, channels)

    def inner(
        self,
        node: Node,
        outer: Context,
        variables: dict[str, Any],
        hints: dict[str, Hints],
        defaults: dict[str, Any],
        channels: Hints,
    ) -> Instance:
        """An instance that is told its input's channels, and which repetition it is."""
        variables = {"in_channels": None} | variables | {"in_channels": feature_count(node.input)}
        hints |= {"in_channels": channels, "index": ("i" if outer.in_loop else "index",)}
        if outer.i is not None:
            variables["index"] = outer.i
        meanings = outer.meanings | {"i": "index"}
        context = outer._replace(variables=dict(variables), meanings=meanings, in_loop=False)
        return self.instance(node, context, hints, defaults, variables)

    def instance(
        self,
        node: Node,
        context: Context,
        hints: dict[str, Hints],
        defaults: dict[str, Any],
        variables: dict[str, Any],
    ) -> Instance:
        members: dict[str, Part] = {}
        settings = self.collect(node, context, members)
        forward = Forward(self.network, self.wiring, self.imports, node, members, settings)
        instance = Instance(members, variables, hints)

        block = node.definition if isinstance(node, Block) else None
        is_root = node is self.network.root
        numbered = members and all(name.isdigit() for name in members) and not is_root
        if numbered and isinstance(node, Sequence) and self.wiring.runs_in_order(node):
            forward.lines = []
        forms = tuple((name, member.form()) for name, member in members.items())
        key = (
            is_root,
            block.span if block else node.span,
            forward.signature,
            *forward.lines,
            forms,
        )
        template = next((t for t in self.templates[key] if t.admit(instance)), None)
        if template is None:
            wish = node.kind if isinstance(node, Block) else _container_name(node)
            description = block.description if block and not is_root else ""
            template = Template(wish, description, forward.signature, forward.lines, defaults)
            template.admit(instance)
            self.templates[key].append(template)
        instance.template = template
        return instance

    def items(self, node: Node, context: Context, channels: Hints, maybe: bool) -> Iterator[Part]:
        """The parts of a chain. With `maybe`, a step that some instances lack keeps its place."""
        for step in node.parts:
            optional = maybe and step.span in self.wiring.optional
            if step.is_module:
                built = self.part(step, context, channels)
                yield Maybe(built, context.hints(step, "when"), step.span) if optional else built
            elif optional and isinstance(step, Skipped):
                yield Maybe(None, context.hints(step, "when"), step.span)
            else:
                yield from self.items(step, context, channels, maybe)
            channels = channels_after(step, context, channels)

    def collect(self, module: Node, context: Context, members: dict[str, Part]) -> dict[Node, str]:
        """Fill in a module's members. Returns the attributes that hold residuals' settings."""
        taken = {member.name for member in module.members() if member.is_module}
        names = {member.name or "" for member in module.members()}
        settings: dict[Node, str] = {}

        def keep(node: Node, wish: str, value: float, hints: Hints) -> None:
            settings[node] = identifier(wish, {*names, *members})
            members[settings[node]] = Number(value, hints)

        def visit(node: Node, channels: Hints, condition: Hints) -> None:
            if self.wiring.is_switched(node):
                fits = keeps_shape(node, context, channels, True)
                keep(node, "residual", isinstance(node, Residual), fits)
            scale = context.hints(node, "scale") if node.span in self.wiring.scaled else ()
            if isinstance(node, Residual) and scale:
                keep(node, "scale", node.scale, scale)
            for part in node.parts:
                if isinstance(node, Residual) and part is node.branches[1]:
                    condition = keeps_shape(node.branches[0], context, channels, False)
                optional = part.span in self.wiring.optional and (part.name or "")[:1].isalpha()
                when = context.hints(part, "when") + condition if optional else ()
                if part.is_module and part.name:
                    optional = optional and self.wiring.is_sealed(part)
                    is_member = not optional and part.name[0].isalpha()
                    built = self.part(part, context, channels, is_member)
                    members[part.name] = Maybe(built, when, part.span) if optional else built
                elif isinstance(part, Skipped):
                    if optional and part.name and part.name not in taken:
                        members.setdefault(part.name, Maybe(None, when, part.span))
                elif isinstance(part, Sequence | Merge):
                    visit(part, channels, condition)
                if isinstance(node, Sequence):
                    channels = channels_after(part, context, channels)

        visit(module, ("in_channels",), ())
        return settings


def _variables(params: Iterable[str], taken: set[str]) -> dict[str, str]:
    """A Python name for each. One that a block's own parameter has taken says whose it is."""
    names: dict[str, str] = {}
    for param in params:
        # Lower case cannot hide a class; the other names are a module's own.
        wish = param.lower().replace("init_", "initial_")
        wish = f"network_{wish}" if wish in taken else wish
        names[param] = identifier(wish, {"in_channels", "index", "i", *taken, *names.values()})
    return names


def _container_name(node: Node) -> str:
    """Its own name or, for a repetition, that of the repeat."""
    words = [part for part in node.path.split(".") if not part.isdigit()]
    return (words or ["step"])[-1] + ("_block" if (node.name or "").isdigit() else "")
