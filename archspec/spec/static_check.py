"""Reads every step as written, whether or not this network runs it.

It finds misspellings in unused blocks and switched-off steps, and notes which names are used.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

from archspec.diagnostics import (
    Diagnostic,
    Findings,
    Span,
    SpecError,
    closest,
    fault,
    quote,
    suggest,
)
from archspec.spec.keys import parse_rule
from archspec.spec.model import PARAMETER_SYNONYMS, BlockDefinition, Spec
from archspec.spec.names import check_name, check_word
from archspec.spec.patches import BRING_STEPS, Patch
from archspec.spec.steps import (
    COMMON,
    HOLD_STEPS,
    RESERVED,
    Step,
    bind,
    branches_in,
    parse_step,
    resolve,
    steps_in,
)
from archspec.syntax import Value, is_expression
from archspec.syntax.expression import expression_in, narrow

BUILT_IN = ("i", "in")


def unknown_parameter(name: str, value: Value, known: Collection[str]) -> SpecError:
    span = narrow(value, *expression_in(value).variables[name])
    options = [*known, *BUILT_IN] if closest(name, BUILT_IN, {"in_channels": "in"}) else known
    help = suggest(name, options, PARAMETER_SYNONYMS | {"in_channels": "in"}, prefix="$")
    message = f"there is no parameter {quote('$' + name)}"
    return fault("unknown-parameter", message, span, help=help or "declare it under `params`")


@dataclass
class StaticCheck:
    spec: Spec
    findings: Findings
    read: set[Value] = field(default_factory=set)  # the parameters that some expression names
    words: set[str] = field(default_factory=set)  # every word that might name a block
    choices: set[Span] = field(default_factory=set)  # the steps whose op or block is an expression

    def run(self) -> "StaticCheck":
        with suppress(SpecError):  # raised once the findings are full
            self.everything()
        return self

    def everything(self) -> None:
        spec = self.spec
        self.params(spec.params, None)
        for value in filter(None, [spec.input, spec.expect]):
            self.value(value, None)
        for name, given in spec.defaults.items():
            with self.findings.collecting():
                self.step(Step(Value(name, given.place, name), given), None, called=False)
        for block in spec.blocks_in_play().values():
            self.block(block)
        if spec.layers:
            self.steps(spec.layers, None)
        for patch in spec.all_patches():
            self.patch(patch)
        for ours, theirs in (rule for table in spec.keys for rule in table.items()):
            with self.findings.collecting():
                parse_rule(ours, theirs)

    def block(self, block: BlockDefinition) -> None:
        with self.findings.collecting():
            check_word(block.name, block.span, "block")
            check_name(block.name, block.span, "block")
            if block.name in RESERVED:
                raise fault("bad-name", f"`{block.name}` is a container's name", block.span)
        self.params(block.params, block)
        self.steps(block.layers, block)

    def patch(self, patch: Patch) -> None:
        for value in filter(None, [patch.get("at"), patch.get("op"), patch.get("when")]):
            self.value(value, None)
        # Any block may be around its steps, and the spec's own parameters come first.
        blocks = self.spec.blocks.values()
        params = {name: value for block in blocks for name, value in block.params.items()}
        params = {name: value for name, value in params.items() if name not in self.spec.params}
        around = BlockDefinition("", patch.span, params, patch.value)
        if patch.verb in BRING_STEPS:
            self.steps(patch.value, around)
        else:
            self.value(patch.value, around)

    def params(self, params: dict[str, Value], block: BlockDefinition | None) -> None:
        for name, value in params.items():
            with self.findings.collecting():
                check_word(name, value.place, "parameter")
                if name in BUILT_IN or (block and name in COMMON):
                    reason = "it is built in" if name in BUILT_IN else "every step takes it"
                    message = f"`{name}` cannot name a parameter: {reason}"
                    raise fault("bad-name", message, value.place)
            self.value(value, block, default_of=name)

    def steps(self, value: Value, block: BlockDefinition | None) -> None:
        for item in steps_in(value):
            with self.findings.collecting():
                self.step(parse_step(item), block)

    def step(self, step: Step, block: BlockDefinition | None, called: bool = True) -> None:
        """`called` is false for an entry of `defaults`, which does not count as a use."""
        if called:
            self.value(step.callee, block)
        if is_expression(step.callee.data) and called:
            self.choices.add(step.callee.span)
            if step.given:
                self.value(step.given, block)
            return
        try:
            signature = resolve(self.spec, step.callee, step.callee.data, block and block.name)
        except SpecError:
            if step.given:  # its parameters are in use all the same
                self.value(step.given, block)
            raise
        arguments, faults, _ = bind(step.given, signature)
        self.findings.add(*faults)
        for name, value in arguments.items():
            if name == "name":  # plain text, and never an expression
                continue
            if not (signature.is_container and name in HOLD_STEPS):
                self.value(value, block)
            elif name == "branches":
                for _, branch in branches_in(value):
                    self.steps(branch, block)
            else:
                self.steps(value, block)

    def value(self, value: Value, block: BlockDefinition | None, default_of: str = "") -> None:
        """`default_of` names the parameter that has `value` as its default, if there is one."""
        for part in value.walk():
            if is_expression(part.data):
                with self.findings.collecting():
                    self.expression(part, block, default_of)
            elif isinstance(part.data, str):
                self.words.add(part.data)
            elif isinstance(part.data, dict):  # under `$container:`, keys may be the calls of steps
                for key, item in part.data.items():
                    self.value(Value(key, item.place, key), block, default_of)

    def expression(self, value: Value, block: BlockDefinition | None, default_of: str) -> None:
        expression = expression_in(value)
        self.words |= expression.words
        own = block.params if block else {}
        for word, place in expression.compared.items():
            if word == "i" or word in own or word in self.spec.params:
                help = f"for its value, write `${word}`; for the word itself, `'{word}'`"
                message = f"this compares with the word `{word}`"
                self.findings.add(
                    Diagnostic("bad-expression", message, narrow(value, *place), help=help)
                )
        for name in expression.variables:
            # A block's default may pass on the spec's parameter of the same name.
            table = own if name in own and name != default_of else self.spec.params
            if name in table:
                self.read.add(table[name])
            elif block and block.fallback and name in block.fallback.params:
                continue
            elif name not in (*BUILT_IN, "shape", default_of):
                self.findings.add(*unknown_parameter(name, value, own | table).diagnostics)
