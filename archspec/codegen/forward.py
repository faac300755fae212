"""Writes the lines of one module's `forward`."""

import re
from typing import NamedTuple

from archspec.codegen.members import Conditional, Member
from archspec.codegen.statements import Assignment, Expression, render
from archspec.codegen.text import identifier, literal
from archspec.codegen.wiring import Wiring
from archspec.network import Input, Layer, Merge, Network, Node, Residual, Reuse, Sequence, Use

_MOST_NESTED = 3  # as in `self.relu(self.bn(self.conv(x)))`
_MOST_INLINE = 8  # terms of a sum or product


class Reference(NamedTuple):
    """The result of a node or, to share its weights, the module itself."""

    node: Node
    is_module: bool = False


Imports = dict[Node, list[Reference]]  # what each module's `forward` takes besides `x`


class Forward:
    """Each method takes the `value` so far, and the one `variable` that it may overwrite."""

    def __init__(
        self,
        network: Network,
        wiring: Wiring,
        imports: Imports,
        module: Node,
        members: dict[str, Member],
        attributes: dict[Node, str],
    ) -> None:
        """`imports` gains an entry for this module. `attributes` names what residuals read."""
        self.wiring, self.imports, self.module = wiring, imports, module
        self.members, self.attributes = members, attributes
        self.is_root = module is network.root
        self.positions = {name: position for position, name in enumerate(members)}
        self.statements: list[Assignment] = []
        self.in_use = {"x"}
        self.known: dict[Reference, str] = {}  # the variable that holds each
        self.arguments: dict[Reference, str] = {}

        entry = variable = "x"
        if self.is_root:
            entry, variable = self.take_inputs(network)
        result = self.body(module, Expression.variable(entry), variable)
        results = self.results(network, result, variable)
        self.lines = render(self.statements, results)
        self.signature = ", ".join(["self", entry, *self.arguments.values()])
        imports[module] = list(self.arguments)

    def take_inputs(self, network: Network) -> tuple[str, str]:
        """Make arguments of the inputs. Returns the first, and the variable to work in."""
        first, *others = network.inputs.values()
        if list(network.inputs) == ["input"]:
            if first in self.wiring.tapped:
                self.save_result(first, Expression.variable("x"))
            return "x", "x"
        self.in_use.clear()
        for name, node in network.inputs.items():
            self.known[Reference(node)] = self.new_variable(name)
        self.arguments = {Reference(node): self.known[Reference(node)] for node in others}
        return self.known[Reference(first)], self.new_variable("x")

    def results(self, network: Network, last: Expression, variable: str) -> list[Expression]:
        if not self.is_root or self.module in network.outputs.values():
            exports = self.wiring.exports.get(self.module, ())
            return [last, *(Expression.variable(self.known[Reference(node)]) for node in exports)]
        self.as_variable(last, variable)
        outputs = [Expression.variable(self.known[Reference(n)]) for n in network.outputs.values()]
        if not network.returns_dict:
            return outputs
        named = zip(network.outputs, outputs, strict=True)
        pairs = ", ".join(f"{literal(name)}: {output.text}" for name, output in named)
        return [Expression.of(f"{{{pairs}}}", outputs)]

    def new_variable(self, preferred: str) -> str:
        name = identifier(preferred, self.in_use)
        self.in_use.add(name)
        return name

    def variable_for(self, node: Node, preferred: str = "") -> str:
        """Return a variable that can hold the node's result to the end of the method."""
        preferred = preferred or node.name or ("entry" if isinstance(node, Input) else "x")
        if preferred.isdigit():
            preferred = "_".join(node.path.split(".")[-2:])
        if preferred.startswith(("out", "branch", "shortcut", "input")):  # as branches are called
            preferred = f"the_{preferred}"
        return self.new_variable(preferred)

    def argument_for(self, node: Node, as_module: bool, preferred: str = "") -> str:
        """Return the variable for a node's result or module, adding an argument if need be."""
        key = Reference(node, as_module)
        if key not in self.known:
            self.known[key] = self.arguments[key] = self.variable_for(node, preferred)
        return self.known[key]

    def fetch(self, node: Node, as_module: bool) -> Expression:
        """Return an expression for an earlier node's result, or for its module."""
        inside = "" if self.is_root else f"{self.module.path}."
        if not (as_module and node.path.startswith(inside)):
            return Expression.variable(self.argument_for(node, as_module))
        path = node.path.removeprefix(inside)
        numbered = any(part.isdigit() for part in path.split("."))
        text = f"self.get_submodule({literal(path)})" if numbered else f"self.{path}"
        return Expression.of(text, [])

    def assign(self, value: Expression, variable: str) -> Expression:
        if value.text != variable:
            self.statements.append(Assignment((variable,), value))
        return Expression.variable(variable)

    def as_variable(self, value: Expression, variable: str) -> Expression:
        """Put the value into the variable, unless it is a variable already."""
        return self.assign(value, variable) if value.depth else value

    def save_result(self, node: Node, value: Expression) -> Expression:
        self.known[Reference(node)] = self.variable_for(node)
        return self.assign(value, self.known[Reference(node)])

    def body(self, node: Node, value: Expression, variable: str) -> Expression:
        """Run what a container holds."""
        if self.wiring.is_switched(node):
            return self.switched(node, self.as_variable(value, variable))
        if isinstance(node, Merge):
            return self.merge(node, self.as_variable(value, variable))
        return self.steps(node, value, variable)

    def steps(self, node: Node, value: Expression, variable: str) -> Expression:
        for step in node.parts:
            value = self.step(step, value, variable)
            if step in self.wiring.tapped:
                value = self.save_result(step, value)
        return value

    def step(self, node: Node, value: Expression, variable: str) -> Expression:
        if isinstance(node, Use):
            self.as_variable(value, variable)
            # Under the name of the parameter that chose it, every call of a block reads alike.
            chosen = re.fullmatch(r"\$(\w+)", node.arguments["step"].text)
            preferred = chosen[1] if chosen else ""
            name = self.argument_for(node.target, as_module=False, preferred=preferred)
            return Expression.variable(name)
        if isinstance(node, Reuse):
            module = self.fetch(node.target, as_module=True)
            value = self.as_variable(value, variable)
            first = "[0]" if self.wiring.exports.get(node.target) else ""
            return Expression.of(f"{module.text}({value.text}){first}", [module, value])
        member = self.members.get(node.name or "")
        if isinstance(member, Conditional) and (member.member is not None) == node.is_module:
            return self.conditional_call(
                f"self.{node.name}", self.as_variable(value, variable), variable
            )
        if node.is_module:
            return self.call(node, value, variable)
        return self.body(node, value, variable) if isinstance(node, Sequence | Merge) else value

    def conditional_call(self, module: str, value: Expression, variable: str) -> Expression:
        if value.text == variable:
            call = Expression.of(f"{module}({variable})", [value])
            self.statements.append(Assignment((variable,), call, f"{module} is not None"))
            return value
        text = f"{value.text} if {module} is None else {module}({value.text})"
        return self.assign(Expression.of(text, [value]), variable)

    def call(self, node: Node, value: Expression, variable: str) -> Expression:
        name = node.name or ""
        wraps_previous = isinstance(node, Layer) and node.op.trailing and value.depth < _MOST_NESTED
        if not wraps_previous:
            value = self.as_variable(value, variable)
        extra = [self.fetch(*wanted) for wanted in self.imports.get(node, ())]
        if isinstance(node, Layer):
            extra += [self.operand(key, use) for key, use in node.operands.items()]
        text = f"{self.submodule(name)}({', '.join(argument.text for argument in (value, *extra))})"
        # A call with several further arguments is long enough for a line.
        depth = _MOST_NESTED if len(extra) > 1 else value.depth + 1
        call = Expression.of(text, [value, *extra], depth)
        exports = self.wiring.exports.get(node)
        if not exports:
            return call
        self.known |= {Reference(target): self.variable_for(target) for target in exports}
        targets = variable, *(self.known[Reference(target)] for target in exports)
        self.statements.append(Assignment(targets, call))
        return Expression.variable(variable)

    def submodule(self, name: str) -> str:
        if not name.isdigit():
            return f"self.{name}"
        if all(key.isdigit() for key in self.members):
            return f"self[{self.positions[name]}]"
        return f'self.get_submodule("{name}")'

    def operand(self, keyword: str, use: Use) -> Expression:
        source = self.fetch(use.target, use.of_weights)
        weight = ".weight" if use.of_weights else ""
        return Expression.of(f"{keyword}={source.text}{weight}", [source])

    def switched(self, node: Node, value: Expression) -> Expression:
        """A residual whose shortcut some instances go without."""
        variable = self.new_variable("out")
        layers = node.branches[0] if isinstance(node, Residual) else node
        out = self.as_variable(self.steps(layers, value, variable), variable)
        self.in_use.discard(variable)
        text = f"{value.text} + {out.text} if self.{self.attributes[node]} else {out.text}"
        return Expression.of(text, [value, out], _MOST_NESTED, is_operation=True)

    def merge(self, node: Merge, value: Expression) -> Expression:
        variables, results = [], []
        for preferred, branch in zip(_branch_names(node), node.branches, strict=True):
            variables.append(self.new_variable(preferred))
            before = len(self.statements)
            result = self.body_of_branch(branch, value, variables[-1])
            # Only a lone call may wait: anything more reads variables that are about to be freed.
            is_lone_call = not result.is_operation and result.depth == 1
            waits = is_lone_call and len(self.statements) == before
            results.append(result if waits else self.as_variable(result, variables[-1]))
        texts = [result.text for result in results]
        if isinstance(node, Residual):
            text = f"{texts[1]} + {self.scaled(node, texts[0])}"
        elif node.op.operator:
            results = self.in_stages(results, node, variables[0])
            text = node.op.source([result.text for result in results])
        else:
            text = node.op.source(texts)
        self.in_use.difference_update(variables)
        return Expression.of(text, results, _MOST_NESTED - 1, is_operation=True)

    def body_of_branch(self, branch: Sequence, value: Expression, variable: str) -> Expression:
        result = self.step(branch, value, variable)
        return self.save_result(branch, result) if branch in self.wiring.tapped else result

    def scaled(self, node: Merge, text: str) -> str:
        if node in self.attributes:
            return f"self.{self.attributes[node]} * {text}"
        scale = node.scale if isinstance(node, Residual) else 1
        return text if scale == 1 else f"{literal(scale)} * {text}"

    def in_stages(self, terms: list[Expression], node: Merge, variable: str) -> list[Expression]:
        """Python cannot compile an expression of thousands of terms, so long ones go in stages."""
        stage = terms[:_MOST_INLINE]
        for start in range(_MOST_INLINE, len(terms), _MOST_INLINE):
            total = Expression.of(node.op.source([term.text for term in stage]), stage)
            stage = [self.assign(total, variable), *terms[start : start + _MOST_INLINE]]
        return stage


def _branch_names(node: Merge) -> list[str]:
    if isinstance(node, Residual):
        return ["out", "shortcut"]
    with_layers = [branch for branch in node.branches if branch.children]
    return [
        "out" if with_layers == [branch] else f"branch{number}"
        for number, branch in enumerate(node.branches)
    ]
