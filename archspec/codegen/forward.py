"""Writes the lines of one module's `forward`."""

import re
from typing import NamedTuple

from archspec.codegen.parts import Maybe, Part
from archspec.codegen.text import INDENT, identifier, literal
from archspec.codegen.wiring import Wiring
from archspec.network import Layer, Merge, Network, Node, Residual, Reuse, Sequence, Use

_MOST_NESTED = 3  # as in `self.relu(self.bn(self.conv(x)))`
_MOST_INLINE = 8  # terms of a sum or product


class Flow(NamedTuple):
    """A value: a variable, or an expression that has not been stored yet."""

    text: str
    depth: int = 0  # of calls and operators; 0 for a variable
    is_operation: bool = False  # so it needs brackets within another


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
        self.lines: list[str] = []
        self.busy = {"x"}
        self.known: dict[tuple[Node, bool], str] = {}  # results, and (True) shared modules
        self.arguments: dict[tuple[Node, bool], str] = {}

        first, *others = network.inputs.values()
        for node in others if self.is_root else ():
            self.receive(node, False)
        if self.is_root and first in wiring.tapped:
            self.keep(first, Flow("x"))
        result = self.body(module, Flow("x"), "x")
        self.finish(network, result)
        self.signature = ", ".join(["self", "x", *self.arguments.values()])
        imports[module] = list(self.arguments)

    def finish(self, network: Network, result: Flow) -> None:
        if self.is_root and self.module not in network.outputs.values():
            self.store(result, "x") if result.depth else None
            outputs = {name: self.known[node, False] for name, node in network.outputs.items()}
            pairs = ", ".join(f"{literal(name)}: {text}" for name, text in outputs.items())
            returned = f"{{{pairs}}}" if network.returns_dict else next(iter(outputs.values()))
        else:
            exported = [
                self.known[node, False] for node in self.wiring.exports.get(self.module, ())
            ]
            returned = ", ".join([result.text, *exported])
        if self.lines and self.lines[-1].startswith(f"{returned} = "):
            returned = self.lines.pop().partition(" = ")[2]
        self.lines.append(f"return {returned}")
        # A `use` may discard what came before it.
        read = set(re.findall(r"(?<![\w.])\w+", " ".join(s.split(" = ")[-1] for s in self.lines)))
        stored = re.compile(r"(?<![\w.])\w+(?=[\w, ]* = )")
        self.lines = [stored.sub(lambda v: v[0] if v[0] in read else "_", s) for s in self.lines]

    def claim(self, wish: str) -> str:
        name = identifier(wish, self.busy)
        self.busy.add(name)
        return name

    def lasting(self, node: Node, wish: str = "") -> str:
        """A variable that no branch's has been, or will be."""
        wish = wish or node.name or "x"
        wish = "_".join(node.path.split(".")[-2:]) if wish.isdigit() else wish
        clashes = wish.startswith(("out", "branch", "shortcut", "input"))
        return self.claim(f"the_{wish}" if clashes else wish)

    def receive(self, node: Node, as_module: bool, wish: str = "") -> str:
        key = node, as_module
        if key not in self.known:
            self.known[key] = self.arguments[key] = self.lasting(node, wish)
        return self.known[key]

    def fetch(self, node: Node, as_module: bool) -> str:
        inside = "" if self.is_root else f"{self.module.path}."
        if not (as_module and node.path.startswith(inside)):
            return self.receive(node, as_module)
        path = node.path.removeprefix(inside)
        numbered = any(part.isdigit() for part in path.split("."))
        return f"self.get_submodule({literal(path)})" if numbered else f"self.{path}"

    def store(self, value: Flow, variable: str) -> Flow:
        if value.text != variable:
            self.lines.append(f"{variable} = {value.text}")
        return Flow(variable)

    def settle(self, value: Flow, variable: str) -> Flow:
        return self.store(value, variable) if value.depth else value

    def keep(self, node: Node, value: Flow) -> Flow:
        self.known[node, False] = self.lasting(node)
        return self.store(value, self.known[node, False])

    def body(self, node: Node, value: Flow, variable: str) -> Flow:
        """Run what a container holds. Only `variable` may be overwritten on the way."""
        if self.wiring.is_switched(node):
            return self.switched(node, self.settle(value, variable))
        if isinstance(node, Merge):
            return self.merge(node, self.settle(value, variable))
        return self.steps(node, value, variable)

    def steps(self, node: Node, value: Flow, variable: str) -> Flow:
        for step in node.parts:
            value = self.step(step, value, variable)
            if step in self.wiring.tapped:
                value = self.keep(step, value)
        return value

    def step(self, node: Node, value: Flow, variable: str) -> Flow:
        if isinstance(node, Use):
            self.settle(value, variable)
            # Under the name of the parameter that chose it, every call of a block reads alike.
            chosen = re.fullmatch(r"\$(\w+)", node.arguments["step"].text)
            return Flow(self.receive(node.target, False, chosen[1] if chosen else ""))
        if isinstance(node, Reuse):
            call = f"{self.fetch(node.target, True)}({self.settle(value, variable).text})"
            return Flow(call + "[0]" * bool(self.wiring.exports.get(node.target)), 1)
        member = self.members.get(node.name or "")
        if isinstance(member, Maybe) and (member.part is not None) == node.is_module:
            return self.optional(f"self.{node.name}", self.settle(value, variable), variable)
        if node.is_module:
            return self.call(node, value, variable)
        return self.body(node, value, variable) if isinstance(node, Sequence | Merge) else value

    def optional(self, module: str, value: Flow, variable: str) -> Flow:
        if value.text == variable:
            self.lines += [
                f"if {module} is not None:",
                f"{INDENT}{variable} = {module}({variable})",
            ]
            return value
        text = f"{value.text} if {module} is None else {module}({value.text})"
        return self.store(Flow(text), variable)

    def call(self, node: Node, value: Flow, variable: str) -> Flow:
        name = node.name or ""
        if not (isinstance(node, Layer) and node.op.trailing and value.depth < _MOST_NESTED):
            value = self.settle(value, variable)
        extra = [self.fetch(*wanted) for wanted in self.imports.get(node, ())]
        module = f'self.get_submodule("{name}")' if name.isdigit() else f"self.{name}"
        if name.isdigit() and all(key.isdigit() for key in self.members):
            module = f"self[{self.positions[name]}]"
        text = f"{module}({', '.join([value.text, *extra])})"
        exports = self.wiring.exports.get(node)
        if not exports:
            return Flow(text, value.depth + 1)
        self.known |= {(target, False): self.lasting(target) for target in exports}
        targets = ", ".join([variable, *(self.known[target, False] for target in exports)])
        self.lines.append(f"{targets} = {text}")
        return Flow(variable)

    def switched(self, node: Node, value: Flow) -> Flow:
        """A residual whose shortcut some instances go without."""
        variable = self.claim("out")
        layers = node.branches[0] if isinstance(node, Residual) else node
        out = self.settle(self.steps(layers, value, variable), variable).text
        self.busy.discard(variable)
        text = f"{value.text} + {out} if self.{self.settings[node]} else {out}"
        return Flow(text, _MOST_NESTED, is_operation=True)

    def merge(self, node: Merge, value: Flow) -> Flow:
        residual = isinstance(node, Residual)
        claimed, results = [], []
        lone = sum(bool(branch.children) for branch in node.branches) == 1
        for number, branch in enumerate(node.branches):
            wish = "out" if lone and branch.children else f"branch{number}"
            claimed.append(self.claim(("out", "shortcut")[number] if residual else wish))
            before = len(self.lines)
            result = self.body_of_branch(branch, value, claimed[-1])
            # Only a lone call may wait: anything more reads variables that are about to be freed.
            waits = len(self.lines) == before and not result.is_operation and result.depth == 1
            results.append(result if waits else self.settle(result, claimed[-1]))
        texts = [result.text for result in results]
        if residual:
            text = f"{texts[1]} + {self.scaled(node, texts[0])}"
        elif node.kind == "concat":
            text = f"torch.cat([{', '.join(texts)}], dim={node.axis + (node.axis >= 0)})"
        else:
            text = self.combine(texts, " + " if node.kind == "add" else " * ", claimed[0])
        self.busy.difference_update(claimed)
        return Flow(text, _MOST_NESTED - 1, is_operation=True)

    def body_of_branch(self, branch: Sequence, value: Flow, variable: str) -> Flow:
        result = self.step(branch, value, variable)
        return self.keep(branch, result) if branch in self.wiring.tapped else result

    def scaled(self, node: Merge, text: str) -> str:
        if node in self.settings:
            return f"self.{self.settings[node]} * {text}"
        scale = node.scale if isinstance(node, Residual) else 1
        return text if scale == 1 else f"{literal(scale)} * {text}"

    def combine(self, texts: list[str], operator: str, variable: str) -> str:
        """Python cannot compile an expression of thousands of terms, so long ones go in stages."""
        total = operator.join(texts[:_MOST_INLINE])
        for start in range(_MOST_INLINE, len(texts), _MOST_INLINE):
            self.store(Flow(total), variable)
            total = operator.join([variable, *texts[start : start + _MOST_INLINE]])
        return total
