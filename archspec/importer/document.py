"""Puts the spec together: its parameters, defaults, blocks, layers, expectations and keys."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from archspec.importer import lifting
from archspec.importer.blocks import make_blocks
from archspec.importer.drafting import DraftBlock, DraftStep
from archspec.importer.key_table import key_table
from archspec.importer.spellings import OMITTED
from archspec.importer.steps import TracedStep, op_defaults
from archspec.importer.writing import WIDTH, Steps, entry
from archspec.network import Network
from archspec.ops import OPS, Shape
from archspec.spec.steps import CONTAINERS


class SpecWriter:
    def __init__(
        self, root: TracedStep, outputs: list[TracedStep], left_out: Sequence[str]
    ) -> None:
        """`left_out` are the keys of the original's state_dict that no step has."""
        self.root, self.left_out = root, left_out
        self.params = lifting.lift_classes(root, outputs)
        self.blocks, self.layers = make_blocks(root)
        self.keys = key_table(root)
        steps = lifting.all_steps(self.layers, self.blocks)
        self.params |= lifting.lift_depths(steps)
        self.params |= lifting.lift_activation(root, steps, self.blocks)
        self.defaults = lifting.shared_defaults(steps)

    def text(
        self, head: dict[str, Any], outputs: list[str] | dict[str, str], network: Network | None
    ) -> str:
        """The checked `network` of an earlier text gives the totals and the warnings to allow."""
        return "".join(f"{line}\n" for line in self._lines(head, outputs, network))

    def _lines(
        self, head: dict[str, Any], outputs: list[str] | dict[str, str], network: Network | None
    ) -> Iterator[str]:
        for key, value in head.items():
            yield from entry(key, value)
        if self.params:
            yield from entry("params", self.params, spread=True)
        if self.defaults:
            yield from entry("defaults", self.defaults, spread=True)
        yield ""
        if self.blocks:
            yield "blocks:"
        for name, block in self.blocks.items():
            yield from self._block(name, block)
        yield from entry("layers", self._steps(self.layers) or Steps(["identity"]), spread=True)
        if outputs:
            yield from entry("outputs", outputs)
        if network:
            yield from self._expectations(network)
        if self.keys:
            yield from comment("From our names to the original's, so that its weights load.")
            yield from entry("keys", self.keys, spread=True)
        if self.left_out:
            patterns = dict.fromkeys(re.sub(r"\b\d+\b", "*", key) for key in self.left_out)
            yield from entry("ignore_keys", list(patterns))

    def _block(self, name: str, block: DraftBlock) -> Iterator[str]:
        yield f"  {name}:"
        defaults = {key: "$in" if v is OMITTED else v for key, v in block.defaults.items()}
        if block.params:
            yield from entry("params", {key: defaults.get(key) for key in block.params}, 4)
        yield from entry("layers", self._steps(block.steps), 4, spread=True)
        yield ""

    def _expectations(self, network: Network) -> Iterator[str]:
        yield ""
        yield from comment("As imported. `--set` waives these; after an edit, update or drop them.")
        yield "expect:"
        if stages := _stages(self.root):
            yield from entry("steps", stages, 2, spread=True)
        for total in ("output", "parameters", "macs"):
            yield from entry(total, getattr(network, total), 2)
        if codes := sorted({warning.code for warning in network.warnings}):
            yield from comment("The original does this.")
            yield from entry("allow", codes)

    def _steps(self, steps: list[DraftStep]) -> Steps:
        return Steps(map(self._step, steps))

    def _step(self, step: DraftStep) -> Any:
        """Return the step as plain data, in its shortest form."""
        if block := self.blocks.get(step.kind):
            defaults, first = block.defaults, next(iter(block.params), "")
        else:
            defaults = op_defaults(step.kind) | self.defaults.get(step.kind, {})
            first = _first_argument(step)
        arguments = {
            name: next(value for value in spellings if value is not OMITTED)
            for name, spellings in step.arguments.items()
            if defaults.get(name, ...) not in spellings
        }
        if "layers" in step.parts:
            arguments |= {key: self._steps(part) for key, part in step.parts.items()}
        elif step.parts:
            arguments["branches"] = self._branches(list(step.parts.values()))
        if list(arguments) == [first] and not isinstance(arguments[first], dict):
            return {step.kind: arguments[first]}
        return {step.kind: arguments} if arguments else step.kind

    def _branches(self, branches: list[list[DraftStep]]) -> Any:
        """Return a mapping if each branch is one step with a name, and otherwise a list."""
        steps = [branch[0] for branch in branches if len(branch) == 1]
        named = [s for s in steps if "name" in s.arguments and "when" not in s.arguments]
        if len(named) < len(branches) or not any(step.kind == "sequence" for step in named):
            return Steps(map(self._branch, branches))
        by_name = {}
        for step in named:
            others = {key: value for key, value in step.arguments.items() if key != "name"}
            written = self._step(DraftStep(step.kind, others, step.parts))
            name = step.arguments["name"][0]
            by_name[name] = written["sequence"] if step.kind == "sequence" else written
        return by_name

    def _branch(self, steps: list[DraftStep]) -> Any:
        if not steps:
            return "identity"
        return self._step(steps[0]) if len(steps) == 1 else self._steps(steps)


def _first_argument(step: DraftStep) -> str:
    """Return the argument that needs no name. A flag or an `eps` would be unclear without it."""
    if step.kind in CONTAINERS or step.parts:
        return CONTAINERS.get(step.kind, CONTAINERS["sequence"]).arguments[0]
    if step.kind not in OPS:
        return ""
    first = next(iter(OPS[step.kind].model_fields), "")
    is_flag = isinstance(op_defaults(step.kind).get(first), bool)
    return "" if is_flag or first in ("eps", "approximate") else first


def comment(text: str) -> list[str]:
    return textwrap.wrap(text, WIDTH, initial_indent="# ", subsequent_indent="# ")


def _stages(root: TracedStep) -> dict[str, Shape]:
    """The shape after each repeat, and after the last block that works at each size."""
    blocks = [(path, step) for path, step in _outer_blocks(root, "") if len(step.output) > 1]
    last = {step.output[1:]: step for _, step in blocks}.values()
    return {path: step.output for path, step in blocks if step.is_repeat or step in last}


def _outer_blocks(module: TracedStep, prefix: str) -> Iterator[tuple[str, TracedStep]]:
    """Yield the outermost blocks with their paths. A sequence that holds none counts as one."""
    for step in module.parts[0]:
        if step.is_module:
            inner = [] if step.is_call else list(_outer_blocks(step, f"{prefix}{step.name}."))
            yield from inner or [(f"{prefix}{step.name}", step)]
