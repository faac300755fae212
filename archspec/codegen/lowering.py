"""Turns each module of the tree into an instance with members, and finds the class for it.

Throughout, `channels` are the formulas for the channel count that enters a node.
"""

from collections.abc import Hashable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from archspec.codegen.channels import changes_shape, channels_after, keeps_shape
from archspec.codegen.formulas import UNKNOWN, Formulas, translate, variables_of
from archspec.codegen.forward import Forward, Imports
from archspec.codegen.members import (
    Conditional,
    Instance,
    Member,
    ModuleClass,
    Number,
    Repetitions,
    Sequential,
)
from archspec.codegen.op_modules import op_module
from archspec.codegen.scope import ConstructorScope, variable_names
from archspec.codegen.text import identifier, literal
from archspec.codegen.wiring import Wiring
from archspec.network import Block, Layer, Merge, Network, Node, Repeat, Residual, Sequence, Skipped
from archspec.ops import Call
from archspec.ops.shapes import feature_count
from archspec.spec import BlockDefinition
from archspec.syntax import Value, is_expression
from archspec.syntax.arithmetic import whole

ClassesByForm = dict[Hashable, list[ModuleClass]]


class Arguments(NamedTuple):
    """What the constructor of one instance could be given."""

    values: dict[str, Any]
    formulas: dict[str, Formulas]  # in the variables of its caller
    defaults: dict[str, Any]


class Lowering:
    def __init__(
        self,
        network: Network,
        calls: dict[Layer, Call],
        exposed: dict[str, Any],
        varying: set[Value],
    ) -> None:
        """`exposed` has the default of each parameter that is an argument of the whole network.

        `varying` are the expressions that depend on those.
        """
        self.network, self.calls = network, calls
        self.exposed, self.varying = exposed, varying
        self.wiring = Wiring(network)
        self.classes: ClassesByForm = {}
        self.imports: Imports = {}

    def lower(self, classes: ClassesByForm) -> Instance:
        """Lower the whole network, and add each of its instances to one of `classes`."""
        self.classes = classes
        passed_down = variable_names(self.exposed, taken={"module"})
        arguments = self._network_arguments(passed_down)
        spec_params = self._spec_params(passed_down)
        meanings = spec_params | {"in": str(self.network.input[0])}
        scope = ConstructorScope(
            dict(arguments.values), meanings, spec_params, passed_down, self.varying
        )
        return self._instance(self.network.root, scope, arguments)

    def member(
        self, node: Node, scope: ConstructorScope, channels: Formulas, appendable: bool = False
    ) -> Member:
        """An `appendable` nn.Sequential is built by statements, so its items may be conditional."""
        if isinstance(node, Layer):
            return op_module(node, self.calls[node], scope, channels)
        if self._is_sequential(node, scope):
            if isinstance(node, Repeat):
                return self._repetitions(node, scope, channels)
            return Sequential(list(self._items(node, scope, channels, appendable)))
        if isinstance(node, Block) and node.definition:
            return self._block(node, node.definition, scope, channels)
        if isinstance(node, Block):
            return self._embedded_spec(node, channels)
        # A named container gets all the variables of the block around it.
        formulas: dict[str, Formulas] = {name: (name,) for name in scope.variables}
        return self._submodule(node, scope, Arguments(scope.variables, formulas, {}), channels)

    def _network_arguments(self, passed_down: dict[str, str]) -> Arguments:
        values = {name: whole(self.network.params[param]) for param, name in passed_down.items()}
        defaults = {name: self.exposed[param] for param, name in passed_down.items()}
        return Arguments(values, {}, defaults)

    def _spec_params(self, passed_down: dict[str, str]) -> dict[str, str]:
        """Return the spec's parameters in Python: variables, formulas in those, or constants."""
        meanings = {name: literal(value) for name, value in self.network.params.items()}
        if not passed_down:
            return meanings
        meanings |= passed_down
        for name, written in self.network.spec.params.items():
            formulas = translate(written, meanings)
            if formulas and variables_of(formulas[0]):
                meanings[name] = formulas[0]
        return meanings

    def _is_sequential(self, node: Node, scope: ConstructorScope) -> bool:
        """Whether a plain nn.Sequential can stand for the node."""
        if not isinstance(node, Sequence) or isinstance(node, Block):
            return False
        if scope.in_loop and any(isinstance(inner, Repeat) for inner in node.walk()):
            return False  # loops do not nest, so that there is one `i`
        return self.wiring.runs_in_order(node)

    def _items(
        self, node: Node, scope: ConstructorScope, channels: Formulas, appendable: bool
    ) -> Iterator[Member]:
        """Yield the items of an nn.Sequential. A step that some instances lack keeps its place."""
        for step in node.parts:
            is_conditional = appendable and step.span in self.wiring.conditional
            if is_conditional and (step.is_module or isinstance(step, Skipped)):
                item = self.member(step, scope, channels) if step.is_module else None
                yield Conditional(item, scope.formulas(step, "when"), step.span)
            elif step.is_module:
                yield self.member(step, scope, channels)
            else:
                yield from self._items(step, scope, channels, appendable)
            channels = channels_after(step, scope, channels)

    def _repetitions(
        self, node: Repeat, scope: ConstructorScope, channels: Formulas
    ) -> Repetitions:
        inside = scope.with_meaning("i", "i")._replace(in_loop=True)
        items: list[Member] = []
        for index, step in enumerate(node.steps):
            # The first two may get other formulas for their channels, but later copies cannot.
            if index > 1 and self._is_copy(step, node.steps[index - 1]):
                items.append(items[-1])
                continue
            items.append(self.member(step, inside._replace(repetition=index), channels))
            channels = channels_after(step, inside, channels)
        runs = [list(run) for _, run in groupby(items, key=lambda item: item.form())]
        return Repetitions(runs, scope.formulas(node, "repeat"))

    def _is_copy(self, step: Node, previous: Node) -> bool:
        """Whether a repetition builds the same as the previous one, so one member serves both."""

        def calls(node: Node) -> list[Call]:
            return [self.calls[layer] for layer in node.walk() if isinstance(layer, Layer)]

        return step.arguments is previous.arguments and calls(step) == calls(previous)

    def _block(
        self, node: Block, definition: BlockDefinition, caller: ConstructorScope, channels: Formulas
    ) -> Instance:
        names = variable_names(node.params, taken=set())
        passed_down = variable_names(caller.passed_down, taken=set(names.values()))
        spec_params = self._spec_params(passed_down) if passed_down else caller.spec_params
        meanings = spec_params | names | {"in": "in_channels", "i": "index"}
        defaulted = {p: value for p, value in definition.params.items() if p not in node.arguments}
        derived = _derived_defaults(defaulted, meanings, spec_params)

        formulas = {names[param]: caller.formulas(node, param) for param in node.params}
        for param, default in defaulted.items():
            if derived.get(param) == "in_channels":
                formulas[names[param]] = channels
            if default in self.varying and not formulas[names[param]]:
                formulas[names[param]] = (UNKNOWN,)
        formulas |= {name: (caller.passed_down[param],) for param, name in passed_down.items()}

        values = {names[param]: whole(value) for param, value in node.params.items()}
        defaults = {
            names[param]: whole(default.plain())
            for param, default in definition.params.items()
            if _is_constant(default)
        }
        of_network = self._network_arguments(passed_down)
        arguments = Arguments(values | of_network.values, formulas, defaults | of_network.defaults)
        scope = caller._replace(
            meanings=meanings, spec_params=spec_params, passed_down=passed_down, derived=derived
        )
        return self._submodule(node, scope, arguments, channels)

    def _embedded_spec(self, node: Block, channels: Formulas) -> Instance:
        """A whole spec as a step reads its own parameters as constants."""
        constants = {name: literal(value) for name, value in node.params.items()}
        scope = ConstructorScope({}, constants | {"in": "in_channels"}, constants, {})
        return self._submodule(node, scope, Arguments({}, {}, {}), channels)

    def _submodule(
        self, node: Node, outer: ConstructorScope, arguments: Arguments, channels: Formulas
    ) -> Instance:
        """Make an instance that can also be told its input's channels and its repetition."""
        values = {"in_channels": None} | arguments.values  # so that it is the first argument
        values["in_channels"] = feature_count(node.input)
        if outer.repetition is not None:
            values["index"] = outer.repetition
        index = "i" if outer.in_loop else "index"
        formulas = arguments.formulas | {"in_channels": channels, "index": (index,)}
        scope = outer.with_meaning("i", "index")._replace(variables=dict(values), in_loop=False)
        return self._instance(node, scope, Arguments(values, formulas, arguments.defaults))

    def _instance(self, node: Node, scope: ConstructorScope, arguments: Arguments) -> Instance:
        found = _MemberCollector(self, node, scope)
        members = found.members
        forward = Forward(self.network, self.wiring, self.imports, node, members, found.attributes)
        is_root = node is self.network.root
        is_numbered = bool(members) and all(name.isdigit() for name in members) and not is_root
        is_sequential = (
            is_numbered and isinstance(node, Sequence) and self.wiring.runs_in_order(node)
        )
        lines = [] if is_sequential else forward.lines

        instance = Instance(members, arguments.values, arguments.formulas)
        definition = node.definition if isinstance(node, Block) else None
        span = definition.span if definition else node.span
        member_forms = tuple((name, member.form()) for name, member in members.items())
        alike = self.classes[is_root, span, forward.signature, tuple(lines), member_forms]
        for module_class in alike:
            if module_class.try_to_add(instance):
                break
        else:
            name = node.kind if isinstance(node, Block) else _container_name(node)
            description = definition.description if definition and not is_root else ""
            module_class = ModuleClass(
                name, description, forward.signature, lines, arguments.defaults
            )
            module_class.try_to_add(instance)
            alike.append(module_class)
        instance.module_class = module_class
        return instance


class _MemberCollector:
    """Finds the members of one module, looking through the containers that add no level."""

    def __init__(self, lowering: Lowering, module: Node, scope: ConstructorScope) -> None:
        self.lowering, self.wiring, self.scope = lowering, lowering.wiring, scope
        self.step_names = {step.name or "" for step in module.members()}
        self.module_names = {step.name for step in module.members() if step.is_module}
        self.members: dict[str, Member] = {}
        self.attributes: dict[Node, str] = {}  # the name of the number that a residual reads
        self._visit(module, ("in_channels",), ())

    def _visit(self, node: Node, channels: Formulas, shortcut_needed: Formulas) -> None:
        if self.wiring.is_switched(node):
            has_shortcut = keeps_shape(node, self.scope, channels)
            self._add_number(node, "residual", Number(isinstance(node, Residual), has_shortcut))
        scale = self.scope.formulas(node, "scale") if node.span in self.wiring.scaled else ()
        if isinstance(node, Residual) and scale:
            self._add_number(node, "scale", Number(node.scale, scale))
        for part in node.parts:
            if isinstance(node, Residual) and part is node.branches[1]:
                shortcut_needed = changes_shape(node.branches[0], self.scope, channels)
            if part.name and (part.is_module or isinstance(part, Skipped)):
                self._add_step(part, part.name, channels, shortcut_needed)
            elif isinstance(part, Sequence | Merge):
                self._visit(part, channels, shortcut_needed)
            if isinstance(node, Sequence):
                channels = channels_after(part, self.scope, channels)

    def _add_step(
        self, step: Node, name: str, channels: Formulas, shortcut_needed: Formulas
    ) -> None:
        is_attribute = name[0].isalpha()  # and not a number, which cannot be set to None
        is_conditional = is_attribute and step.span in self.wiring.conditional
        condition = self.scope.formulas(step, "when") + shortcut_needed if is_conditional else ()
        if not step.is_module:
            if is_conditional and name not in self.module_names:
                self.members.setdefault(name, Conditional(None, condition, step.span))
        elif is_conditional and self.wiring.is_self_contained(step):
            member = self.lowering.member(step, self.scope, channels)
            self.members[name] = Conditional(member, condition, step.span)
        else:
            self.members[name] = self.lowering.member(step, self.scope, channels, is_attribute)

    def _add_number(self, node: Node, preferred_name: str, number: Number) -> None:
        name = identifier(preferred_name, {*self.step_names, *self.members})
        self.attributes[node] = name
        self.members[name] = number


def _derived_defaults(
    defaults: dict[str, Value], meanings: dict[str, str], spec_params: dict[str, str]
) -> dict[str, str]:
    """Return a formula for each default that is an expression."""
    derived = {}
    for param, default in defaults.items():
        # In its own default, a parameter's name means the spec's parameter.
        formulas = translate(default, meanings | {param: spec_params.get(param, "None")})
        # A stride that the first repetition alone has reads better as an argument.
        if formulas and " if index " not in formulas[0]:
            derived[param] = formulas[0]
    return derived


def _is_constant(default: Value) -> bool:
    return default.data is not None and not any(is_expression(part.data) for part in default.walk())


def _container_name(node: Node) -> str:
    """Return a container's name or, for a repetition, one made from that of its repeat."""
    words = [part for part in node.path.split(".") if not part.isdigit()]
    name = words[-1] if words else "step"
    is_repetition = node.name is not None and node.name.isdigit()
    return f"{name}_block" if is_repetition else name
