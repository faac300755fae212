"""Puts the spec together: its parameters, defaults, blocks, layers, expectations and keys."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from archspec.importer.alignment import is_plain_activation
from archspec.importer.blocks import make_blocks
from archspec.importer.drafting import Line
from archspec.importer.keys import key_table
from archspec.importer.steps import Step, op_defaults, weighted
from archspec.importer.writing import WIDTH, Steps, entry
from archspec.network import Network
from archspec.ops import OPS, Shape
from archspec.spec.steps import CONTAINERS

# Arguments that are a network's habit. The others say what a layer is, and stay with it.
_HABITS = (
    "padding",
    "bias",
    "eps",
    "momentum",
    "ceil_mode",
    "count_include_pad",
    "approximate",
    "gain",
)
_GATES = ("sigmoid", "hardsigmoid", "tanh", "softmax", "log_softmax")


class Document:
    def __init__(self, root: Step, outputs: list[Step], left_out: Sequence[str]) -> None:
        self.root, self.left_out = root, left_out
        self.params: dict[str, Any] = {}
        self._lift_classes(outputs)
        self.blocks, self.lines = make_blocks(root)
        self.keys = key_table(root)
        self._lift_depths()
        self._lift_activation()
        self.defaults = self._habits()

    def text(
        self, head: dict[str, Any], outputs: list[str] | dict[str, str], network: Network | None
    ) -> str:
        """The checked `network` of an earlier text gives the totals and the warnings to allow."""
        lines = [line for item in head.items() for line in entry(*item)]
        for key, table in {"params": self.params, "defaults": self.defaults}.items():
            lines += entry(key, table, spread=True) if table else []
        lines += ["", "blocks:"] * bool(self.blocks)
        for name, block in self.blocks.items():
            given = {key: "$in" if v is None else v for key, v in block.defaults.items()}
            params = {key: given.get(key) for key in block.params}
            lines += [f"  {name}:", *(entry("params", params, 4) if params else [])]
            lines += [*entry("layers", self._steps(block.lines), 4, spread=True), ""]
        lines += [""] * (not self.blocks)
        lines += entry("layers", self._steps(self.lines) or Steps(["identity"]), spread=True)
        lines += entry("outputs", outputs) if outputs else []
        if network:
            lines += ["", *self._expectations(network)]
            allow = sorted({warning.code for warning in network.warnings})
            lines += [*comment("The original does this."), *entry("allow", allow)] * bool(allow)
        if self.keys:
            lines += comment("From our names to the original's, so that its weights load.")
            lines += entry("keys", self.keys, spread=True)
        if self.left_out:
            patterns = dict.fromkeys(re.sub(r"\b\d+\b", "*", key) for key in self.left_out)
            lines += entry("ignore_keys", list(patterns))
        return "\n".join(lines) + "\n"

    def _expectations(self, network: Network) -> Iterator[str]:
        yield from comment("As imported. `--set` waives these; after an edit, update or drop them.")
        yield "expect:"
        if stages := _stages(self.root):
            yield from entry("steps", stages, 2, spread=True)
        for total in ("output", "parameters", "macs"):
            yield from entry(total, getattr(network, total), 2)

    def _all_lines(self) -> list[Line]:
        """In the order that they run: a block's follow its first call."""
        found, pending, unseen = [], self.lines[::-1], dict(self.blocks)
        while pending:
            found.append(line := pending.pop())
            inner = [unseen.pop(line.kind).lines] if line.kind in unseen else line.parts.values()
            pending += [step for part in inner for step in part][::-1]
        return found

    def _lift_classes(self, outputs: list[Step]) -> None:
        """The width of the last layer before each output, if it is that output's."""
        (steps,), count = self.root.parts, self.root.output[0]
        for end in [steps.index(step) + 1 for step in outputs] or [len(steps)]:
            layer = _last_layer(steps[:end])
            sized = layer and layer.arguments.get("out") == (count,)
            if layer and sized and self.root.output != self.root.input:
                layer.arguments["out"], self.params["classes"] = ("$classes",), count

    def _lift_depths(self) -> None:
        places = [
            (line, key)
            for line in self._all_lines()
            for key, cell in line.arguments.items()
            if key in ("repeat", "depth") and isinstance(cell[0], int)
        ]
        if places:
            self.params["depths"] = [line.arguments[key][0] for line, key in places]
        for index, (line, key) in enumerate(places):
            line.arguments[key] = (f"$depths[{index}]",)

    def _lift_activation(self) -> None:
        """If the network has one activation throughout, a parameter chooses it."""
        kinds = {step.kind for step in self.root.walk() if is_plain_activation(step)} - {*_GATES}
        lines = [line for line in self._all_lines() if line.kind in kinds]
        clear = not any("activation" in block.params for block in self.blocks.values())
        usual = all(
            op_defaults(line.kind).get(name, cell[0]) in cell
            for line in lines
            for name, cell in line.arguments.items()
        )
        if len(kinds) == 1 and lines and clear and usual:
            (self.params["activation"],) = kinds
            for line in lines:
                own = op_defaults(line.kind)
                line.kind = "$activation"
                line.arguments = {k: v for k, v in line.arguments.items() if k not in own}

    def _habits(self) -> dict[str, dict[str, Any]]:
        """For each op, the values that save writing if they are its defaults."""
        found: dict[str, dict[str, Any]] = {}
        lines = [line for line in self._all_lines() if line.kind in OPS]
        for kind in dict.fromkeys(line.kind for line in lines):
            for name, usual in op_defaults(kind).items():
                cells = [line.arguments[name] for line in lines if line.kind == kind]
                counts = Counter(value for cell in cells for value in cell if "$" not in str(value))
                best = max(counts, key=counts.__getitem__, default=usual)
                if name in _HABITS and (None,) not in cells and counts[best] > counts[usual] + 1:
                    found.setdefault(kind, {})[name] = best
        return found

    def _steps(self, lines: list[Line]) -> Steps:
        return Steps(map(self._step, lines))

    def _branch(self, lines: list[Line]) -> Any:
        steps = self._steps(lines)
        return "identity" if not steps else steps[0] if len(steps) == 1 else steps

    def _step(self, line: Line) -> Any:
        block = self.blocks.get(line.kind)
        usual = (
            block.defaults if block else op_defaults(line.kind) | self.defaults.get(line.kind, {})
        )
        arguments = {
            name: next(value for value in cell if value is not None)
            for name, cell in line.arguments.items()
            if usual.get(name, ...) not in cell
        }
        if "layers" in line.parts:
            arguments |= {key: self._steps(part) for key, part in line.parts.items()}
        elif line.parts:
            arguments["branches"] = self._branches(list(line.parts.values()))
        first = next(iter(block.params), "") if block else _first_argument(line)
        if list(arguments) == [first] and not isinstance(arguments[first], dict):
            return {line.kind: arguments[first]}
        return {line.kind: arguments} if arguments else line.kind

    def _branches(self, branches: list[list[Line]]) -> Any:
        """As a mapping, if each branch is one step with a name."""
        lines = [branch[0] for branch in branches if len(branch) == 1]
        plain = [
            line for line in lines if "name" in line.arguments and "when" not in line.arguments
        ]
        if len(plain) < len(branches) or not any(line.kind == "sequence" for line in plain):
            return Steps(map(self._branch, branches))
        named = {}
        for line in plain:
            rest = {key: cell for key, cell in line.arguments.items() if key != "name"}
            step = self._step(Line(line.kind, rest, line.parts))
            named[line.arguments["name"][0]] = step["sequence"] if line.kind == "sequence" else step
        return named


def _first_argument(line: Line) -> str:
    """The argument that needs no name. A flag or an `eps` alone would be a riddle."""
    if line.kind in CONTAINERS or line.parts:
        return CONTAINERS.get(line.kind, CONTAINERS["sequence"]).arguments[0]
    first = next(iter(OPS[line.kind].model_fields), "") if line.kind in OPS else ""
    riddle = first in ("eps", "approximate") or isinstance(op_defaults(line.kind).get(first), bool)
    return "" if riddle else first


def comment(text: str) -> list[str]:
    return textwrap.wrap(text, WIDTH, initial_indent="# ", subsequent_indent="# ")


def _last_layer(steps: list[Step]) -> Step | None:
    """The last layer with weights, unless it is in a branch or off the way to the end."""
    for step in reversed(steps):
        if step.weights:
            return step
        if step.kind in ("use", "reuse") or len(step.parts) > 1:
            return None
        if weighted([step]):
            return _last_layer(step.parts[0])
    return None


def _stages(root: Step) -> dict[str, Shape]:
    """The shape after each repeat, and after the last block that works at each size."""
    blocks = [(path, step) for path, step in _outer_blocks(root, "") if len(step.output) > 1]
    last = {step.output[1:]: step for _, step in blocks}.values()
    return {path: step.output for path, step in blocks if step.is_repeat or step in last}


def _outer_blocks(module: Step, prefix: str) -> Iterator[tuple[str, Step]]:
    """A plain sequence stands for itself only if it holds no blocks."""
    for step in module.parts[0]:
        if step.is_module:
            inner = [] if step.is_call else list(_outer_blocks(step, f"{prefix}{step.name}."))
            yield from inner or [(f"{prefix}{step.name}", step)]
