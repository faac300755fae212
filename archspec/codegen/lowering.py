"""Turns the tree's modules into parts, and groups instances of one form into templates."""

from collections import defaultdict
from collections.abc import Hashable
from itertools import groupby
from typing import Any, NamedTuple

from archspec.codegen.formulas import Hints, tidy, translate
from archspec.codegen.forward import Forward
from archspec.codegen.parts import Chain, Instance, Loop, Maybe, New, Number, Part, Template
from archspec.codegen.text import identifier, literal
from archspec.codegen.wiring import Wiring
from archspec.network import Block, Layer, Merge, Network, Node, Repeat, Residual, Sequence, Skipped
from archspec.network.merging import steps_of
from archspec.ops import Call
from archspec.syntax import is_expression
from archspec.syntax.arithmetic import whole


class Context(NamedTuple):
    """How the spec's names read inside one class's constructor."""

    variables: dict[str, Any]
    meanings: dict[str, str]
    derived: dict[str, str] = {}  # noqa: RUF012  (parameters that a default computes from others)
    i: int | None = None
    in_loop: bool = False

    def hints(self, node: Node, argument: str) -> Hints:
        value = node.arguments.get(argument)
        derived = translate(value, self.meanings | self.derived) if self.derived else ()
        return derived + translate(value, self.meanings)


class Lowering:
    def __init__(self, network: Network, calls: dict[Layer, Call]) -> None:
        self.network, self.calls = network, calls
        self.wiring = Wiring(network)
        self.constants = {name: literal(value) for name, value in network.params.items()}
        self.templates: dict[Hashable, list[Template]] = defaultdict(list)
        self.imports: dict[Node, list[tuple[Node, bool]]] = {}

    def root(self) -> Instance:
        meanings = self.constants | {"in": str(self.network.input[0])}
        root = self.instance(self.network.root, Context({}, meanings), {}, {})
        # A step is only worth an `if` where instances of one class disagree about it.
        templates = [template for group in self.templates.values() for template in group]
        disputed = {span for template in templates for span in template.disputed()}
        if disputed == self.wiring.optional:
            return root
        self.wiring.optional = disputed
        self.templates.clear()
        return self.root()

    def part(self, node: Node, context: Context, channels: Hints) -> Part:
        """`channels` are formulas for the channel count that enters the node."""
        if isinstance(node, Layer):
            return self.new(node, context, channels)
        if self.is_chain(node, context):
            if isinstance(node, Repeat):
                return self.loop(node, context, channels)
            members: dict[str, Part] = {}
            self.collect(node, context, channels, members)
            return Chain(list(members.values()))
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
        if "kernel_size" in hints:
            hints["padding"] += tuple(tidy(f"({kernel}) // 2") for kernel in hints["kernel_size"])
        return New(call, hints)

    def is_chain(self, node: Node, context: Context) -> bool:
        """Whether a plain nn.Sequential can stand for it."""
        if not isinstance(node, Sequence) or isinstance(node, Block):
            return False
        if context.in_loop and any(isinstance(inner, Repeat) for inner in node.walk()):
            return False  # loops do not nest, so there is one `i`
        steps = _flattened(node)
        return (
            self.wiring.is_sealed(node)
            and all(
                step.is_module
                and step.name == str(number)
                and self.wiring.is_sealed(step)
                and step not in self.wiring.tapped
                for number, step in enumerate(steps)
            )
            and self.wiring.tapped.isdisjoint(node.members())
        )

    def loop(self, node: Repeat, context: Context, channels: Hints) -> Loop:
        inside = context._replace(meanings=context.meanings | {"i": "i"}, in_loop=True)
        parts = []
        for index, item in enumerate(node.steps):
            parts.append(self.part(item, inside._replace(i=index), channels))
            channels = self.channels_after(item, inside, channels)
        runs = [list(run) for _, run in groupby(parts, key=lambda part: part.form())]
        return Loop(runs, context.hints(node, "repeat"))

    def block(self, node: Block, caller: Context, channels: Hints) -> Instance:
        definition = self.network.spec.blocks[node.kind]
        names: dict[str, str] = {}
        for param in node.params:
            # Lower case cannot hide a class; the other names are this module's own.
            wish = param.lower().replace("init_", "initial_")
            names[param] = identifier(wish, {"in_channels", "index", "i", *names.values()})
        meanings = self.constants | names | {"in": "in_channels", "i": "index"}
        derived = {
            param: formulas[0]
            for param, default in definition.params.items()
            if param not in node.arguments
            and (
                formulas := translate(
                    default, meanings | {param: self.constants.get(param, "None")}
                )
            )
        }
        defaults = {
            names[param]: whole(default.plain())
            for param, default in definition.params.items()
            if default.data is not None and not any(is_expression(v.data) for v in default.walk())
        }
        variables = {names[param]: whole(value) for param, value in node.params.items()}
        hints = {names[param]: caller.hints(node, param) for param in node.params}
        context = caller._replace(meanings=meanings, derived=derived)
        return self.inner(node, context, variables, hints, defaults, channels)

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
        variables = {"in_channels": None} | variables | {"in_channels": node.input[0]}
        hints |= {"in_channels": channels, "index": ("i" if outer.in_loop else "index",)}
        if outer.i is not None:
            variables["index"] = outer.i
        meanings = outer.meanings | {"i": "index"}
        context = Context(dict(variables), meanings, outer.derived, outer.i)
        return self.instance(node, context, hints, defaults, variables)

    def instance(
        self,
        node: Node,
        context: Context,
        hints: dict[str, Hints],
        defaults: dict[str, Any],
        variables: dict[str, Any] | None = None,
    ) -> Instance:
        members: dict[str, Part] = {}
        scales = self.collect(node, context, ("in_channels",), members)
        forward = Forward(self.network, self.wiring, self.imports, node, members, scales)
        instance = Instance(members, variables or {}, hints)

        block = self.network.spec.blocks.get(node.kind) if isinstance(node, Block) else None
        is_root = node is self.network.root
        forms = tuple((name, member.form()) for name, member in members.items())
        key = (is_root, node.kind if block else node.span, forward.signature, *forward.lines, forms)
        template = next((t for t in self.templates[key] if t.admit(instance)), None)
        if template is None:
            wish = node.kind if isinstance(node, Block) else _container_name(node)
            description = block.description if block and not is_root else ""
            template = Template(wish, description, forward.signature, forward.lines, defaults)
            template.admit(instance)
            self.templates[key].append(template)
        instance.template = template
        return instance

    def collect(
        self, module: Node, context: Context, channels: Hints, members: dict[str, Part]
    ) -> dict[Node, str]:
        """Fill in a module's members. Returns the attribute that holds each residual's scale."""
        taken = {member.name for member in module.members() if member.is_module}
        scales: dict[Node, str] = {}

        def visit(node: Node, channels: Hints, condition: Hints) -> None:
            if (
                isinstance(node, Residual)
                and node.span in self.wiring.scaled
                and (hints := context.hints(node, "scale"))
            ):
                scales[node] = identifier("scale", {*names, *members})
                members[scales[node]] = Number(node.scale, hints)
            for part in node.parts:
                if isinstance(node, Residual) and part is node.branches[1]:
                    condition = self.differs(node, context, channels)
                optional = (
                    part.span in self.wiring.optional and part.name and part.name[0].isalpha()
                )
                when = context.hints(part, "when") + condition if optional else ()
                if part.is_module and part.name:
                    built = self.part(part, context, channels)
                    members[part.name] = (
                        Maybe(built, when, part.span)
                        if optional and self.wiring.is_sealed(part)
                        else built
                    )
                elif isinstance(part, Skipped):
                    if optional and part.name and part.name not in taken:
                        members.setdefault(part.name, Maybe(None, when, part.span))
                elif isinstance(part, Sequence | Merge):
                    visit(part, channels, condition)
                if isinstance(node, Sequence):
                    channels = self.channels_after(part, context, channels)

        names = {member.name or "" for member in module.members()}
        visit(module, channels, ())
        return scales

    def differs(self, node: Residual, context: Context, channels: Hints) -> Hints:
        """Formulas for whether a residual needs its `project`."""
        layers = node.branches[0]
        strides = [f"{s} != 1" for step in steps_of(layers) for s in context.hints(step, "stride")]
        after = self.channels_after(layers, context, channels) or (str(layers.output[0]),)
        widths = [f"({a}) != ({b})" for a in channels[:1] for b in after]
        both = [f"{stride} or {width}" for stride in strides for width in widths]
        return tuple(map(tidy, (*both, *widths, *strides)))

    def channels_after(self, node: Node, context: Context, channels: Hints) -> Hints:
        if isinstance(node, Layer) and "out" in node.arguments:
            return context.hints(node, "out")
        if isinstance(node, Block):
            same = (name for name, value in node.params.items() if value == node.output[0])
            given = tuple(hint for name in same for hint in context.hints(node, name))
            if given or any("out" in step.arguments for step in steps_of(node)):
                return given
        elif isinstance(node, Sequence):
            for step in node.children[-2:] if isinstance(node, Repeat) else node.children:
                channels = self.channels_after(step, context, channels)
            return channels
        elif isinstance(node, Merge) and node.kind == "concat" and node.axis == 0:
            widths = [
                (*self.channels_after(branch, context, channels), str(branch.output[0]))[0]
                for branch in node.branches[:16]
            ]
            total = " + ".join(f"({width})" for width in widths)
            return (tidy(total),) if len(total) < 100 else ()
        return channels if node.input[0] == node.output[0] else ()


def _flattened(node: Node) -> list[Node]:
    """The steps of a sequence, looking through inner ones that add no level."""
    return [
        step
        for child in node.children
        for step in (_flattened(child) if type(child) is Sequence and not child.name else [child])
    ]


def _container_name(node: Node) -> str:
    """Its own name or, for a repetition, that of the repeat."""
    words = [part for part in node.path.split(".") if not part.isdigit()]
    return (words or ["step"])[-1] + ("_block" if (node.name or "").isdigit() else "")
