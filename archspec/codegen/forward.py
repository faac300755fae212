"""Writes the lines of one module's `forward`."""

import re

from archspec.codegen.parts import Maybe, Part
from archspec.codegen.statements import Assignment, Expression, render
from archspec.codegen.text import identifier, literal
from archspec.codegen.wiring import Wiring
from archspec.network import Input, Layer, Merge, Network, Node, Residual, Reuse, Sequence, Use

_MOST_NESTED = 3  # as in `self.relu(self.bn(self.conv(x)))`
_MOST_INLINE = 8  # terms of a sum or product


class Forward:
    def __init__(
        self,
        network: Network,
        wiring: Wiring,
        imports: dict[Node, list[tuple[Node, bool]]],
        module: Node,
        members: dict[str, Part],
        settings: dict[Node, str],
    ) -> None:
        """`imports` has what each inner module takes besides `x`, and gains this module's."""
        self.wiring, self.imports, self.module = wiring, imports, module
        self.members, self.settings = members, settings
        self.is_root = module is network.root
        self.positions = {name: position for position, name in enumerate(members)}
        self.statements: list[Assignment] = []
        self.busy = {"x"}
        self.known: dict[tuple[Node, bool], str] = {}  # results, and (True) shared modules
        self.arguments: dict[tuple[Node, bool], str] = {}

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
                self.keep(first, Expression.variable("x"))
            return "x", "x"
        self.busy.clear()
        for name, node in network.inputs.items():
            self.known[node, False] = self.claim(name)
        self.arguments = {(node, False): self.known[node, False] for node in others}
        return self.known[first, False], self.claim("x")

    def results(self, network: Network, last: Expression, variable: str) -> list[Expression]:
        if not self.is_root or self.module in network.outputs.values():
            exports = self.wiring.exports.get(self.module, ())
            return [last, *(Expression.variable(self.known[node, False]) for node in exports)]
        self.settle(last, variable)
        outputs = [Expression.variable(self.known[n, False]) for n in network.outputs.values()]
        if not network.returns_dict:
            return outputs
        named = zip(network.outputs, outputs, strict=True)
        pairs = ", ".join(f"{literal(name)}: {output.text}" for name, output in named)
        return [Expression.of(f"{{{pairs}}}", outputs)]

    def claim(self, wish: str) -> str:
        name = identifier(wish, self.busy)
        self.busy.add(name)
        return name

    def lasting(self, node: Node, wish: str = "") -> str:
        """A variable that no branch's has been, or will be."""
        wish = wish or node.name or ("entry" if isinstance(node, Input) else "x")
        wish = "_".join(node.path.split(".")[-2:]) if wish.isdigit() else wish
        clashes = wish.startswith(("out", "branch", "shortcut", "input"))
        return self.claim(f"the_{wish}" if clashes else wish)

    def receive(self, node: Node, as_module: bool, wish: str = "") -> str:
        key = node, as_module
        if key not in self.known:
            self.known[key] = self.arguments[key] = self.lasting(node, wish)
        return self.known[key]

    def fetch(self, node: Node, as_module: bool) -> Expression:
        inside = "" if self.is_root else f"{self.module.path}."
        if not (as_module and node.path.startswith(inside)):
            return Expression.variable(self.receive(node, as_module))
        path = node.path.removeprefix(inside)
        numbered = any(part.isdigit() for part in path.split("."))
        text = f"self.get_submodule({literal(path)})" if numbered else f"self.{path}"
        return Expression.of(text, [])

    def store(self, value: Expression, variable: str) -> Expression:
        if value.text != variable:
            self.statements.append(Assignment((variable,), value))
        return Expression.variable(variable)

    def settle(self, value: Expression, variable: str) -> Expression:
        return self.store(value, variable) if value.depth else value

    def keep(self, node: Node, value: Expression) -> Expression:
        self.known[node, False] = self.lasting(node)
        return self.store(value, self.known[node, False])

    def body(self, node: Node, value: Expression, variable: str) -> Expression:
        """Run what a container holds. Only `variable` may be overwritten on the way."""
        if self.wiring.is_switched(node):
            return self.switched(node, self.settle(value, variable))
        if isinstance(node, Merge):
            return self.merge(node, self.settle(value, variable))
        return self.steps(node, value, variable)

    def steps(self, node: Node, value: Expression, variable: str) -> Expression:
        for step in node.parts:
            value = self.step(step, value, variable)
            if step in self.wiring.tapped:
                value = self.keep(step, value)
        return value

    def step(self, node: Node, value: Expression, variable: str) -> Expression:
        if isinstance(node, Use):
            self.settle(value, variable)
            # Under the name of the parameter that chose it, every call of a block reads alike.
            chosen = re.fullmatch(r"\$(\w+)", node.arguments["step"].text)
            return Expression.variable(
                self.receive(node.target, False, chosen[1] if chosen else "")
            )
        if isinstance(node, Reuse):
            module, value = self.fetch(node.target, True), self.settle(value, variable)
            first = "[0]" if self.wiring.exports.get(node.target) else ""
            return Expression.of(f"{module.text}({value.text}){first}", [module, value])
        member = self.members.get(node.name or "")
        if isinstance(member, Maybe) and (member.part is not None) == node.is_module:
            return self.optional(f"self.{node.name}", self.settle(value, variable), variable)
        if node.is_module:
            return self.call(node, value, variable)
        return self.body(node, value, variable) if isinstance(node, Sequence | Merge) else value

    def optional(self, module: str, value: Expression, variable: str) -> Expression:
        if value.text == variable:
            call = Expression.of(f"{module}({variable})", [value])
            self.statements.append(Assignment((variable,), call, f"{module} is not None"))
            return value
        text = f"{value.text} if {module} is None else {module}({value.text})"
        return self.store(Expression.of(text, [value]), variable)

    def call(self, node: Node, value: Expression, variable: str) -> Expression:
        name = node.name or ""
        if not (isinstance(node, Layer) and node.op.trailing and value.depth < _MOST_NESTED):
            value = self.settle(value, variable)
        extra = [self.fetch(*wanted) for wanted in self.imports.get(node, ())]
        if isinstance(node, Layer):
            extra += [self.operand(key, use) for key, use in node.operands.items()]
        module = f'self.get_submodule("{name}")' if name.isdigit() else f"self.{name}"
        if name.isdigit() and all(key.isdigit() for key in self.members):
            module = f"self[{self.positions[name]}]"
        text = f"{module}({', '.join(argument.text for argument in (value, *extra))})"
        # A call with several further arguments is long enough for a line.
        depth = _MOST_NESTED if len(extra) > 1 else value.depth + 1
        call = Expression.of(text, [value, *extra], depth)
        exports = self.wiring.exports.get(node)
        if not exports:
            return call
        self.known |= {(target, False): self.lasting(target) for target in exports}
        targets = variable, *(self.known[target, False] for target in exports)
        self.statements.append(Assignment(targets, call))
        return Expression.variable(variable)

    def operand(self, keyword: str, use: Use) -> Expression:
        source = self.fetch(use.target, use.of_weights)
        weight = ".weight" if use.of_weights else ""
        return Expression.of(f"{keyword}={source.text}{weight}", [source])

    def switched(self, node: Node, value: Expression) -> Expression:
        """A residual whose shortcut some instances go without."""
        variable = self.claim("out")
        layers = node.branches[0] if isinstance(node, Residual) else node
        out = self.settle(self.steps(layers, value, variable), variable)
        self.busy.discard(variable)
        text = f"{value.text} + {out.text} if self.{self.settings[node]} else {out.text}"
        return Expression.of(text, [value, out], _MOST_NESTED, is_operation=True)

    def merge(self, node: Merge, value: Expression) -> Expression:
        residual = isinstance(node, Residual)
        claimed, results = [], []
        lone = sum(bool(branch.children) for branch in node.branches) == 1
        for number, branch in enumerate(node.branches):
            wish = "out" if lone and branch.children else f"branch{number}"
            claimed.append(self.claim(("out", "shortcut")[number] if residual else wish))
            before = len(self.statements)
            result = self.body_of_branch(branch, value, claimed[-1])
            # Only a lone call may wait: anything more reads variables that are about to be freed.
            is_lone_call = not result.is_operation and result.depth == 1
            waits = is_lone_call and len(self.statements) == before
            results.append(result if waits else self.settle(result, claimed[-1]))
        texts = [result.text for result in results]
        if residual:
            text = f"{texts[1]} + {self.scaled(node, texts[0])}"
        elif node.op.operator:
            results = self.shortened(results, node, claimed[0])
            text = node.op.source([result.text for result in results])
        else:
            text = node.op.source(texts)
        self.busy.difference_update(claimed)
        return Expression.of(text, results, _MOST_NESTED - 1, is_operation=True)

    def body_of_branch(self, branch: Sequence, value: Expression, variable: str) -> Expression:
        result = self.step(branch, value, variable)
        return self.keep(branch, result) if branch in self.wiring.tapped else result

    def scaled(self, node: Merge, text: str) -> str:
        if node in self.settings:
            return f"self.{self.settings[node]} * {text}"
        scale = node.scale if isinstance(node, Residual) else 1
        return text if scale == 1 else f"{literal(scale)} * {text}"

    def shortened(self, terms: list[Expression], node: Merge, variable: str) -> list[Expression]:
        """Python cannot compile an expression of thousands of terms, so long ones go in stages."""
        stage = terms[:_MOST_INLINE]
        for start in range(_MOST_INLINE, len(terms), _MOST_INLINE):
            total = Expression.of(node.op.source([term.text for term in stage]), stage)
            stage = [self.store(total, variable), *terms[start : start + _MOST_INLINE]]
        return stage
