"""A checked network: what `archspec.load` returns."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from archspec.diagnostics import Diagnostic, listing, plural
from archspec.network.tree import Block, Embedded, Layer, Node, Use
from archspec.ops import Shape, show
from archspec.spec import Spec


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    spec: Spec
    root: Block
    inputs: dict[str, Node]
    outputs: dict[str, Node]  # by the keys under which the module returns them
    integers: dict[str, int] = field(default_factory=dict)  # each integer input's upper bound
    warnings: tuple[Diagnostic, ...] = ()
    expectations: int = 0  # how many held
    waived: int = 0  # how many no longer apply, because of `spec.changed`

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def description(self) -> str:
        return self.spec.description

    @property
    def params(self) -> dict[str, Any]:
        return self.root.params

    @property
    def input(self) -> Shape:
        """The shape of one sample of the first input."""
        return self.root.input

    @property
    def output(self) -> Shape:
        """The shape of one sample of the first output."""
        return next(iter(self.outputs.values())).output

    @property
    def returns_dict(self) -> bool:
        """Whether `forward` returns a dict of outputs, and not one tensor."""
        named = self.spec.outputs is not None and isinstance(self.spec.outputs.data, dict)
        return named or len(self.outputs) > 1

    @property
    def parameters(self) -> int:
        return self.root.parameters

    @property
    def macs(self) -> int:
        return self.root.macs

    @property
    def waiver(self) -> str:
        """What a report says of expectations that no longer apply; empty if all do."""
        expect = self.spec.expect
        own = expect.data if expect and expect.span.source in self.spec.trusted else {}
        if not self.waived or {"parameters", "macs"} <= own.keys():
            return ""  # a variant that states both totals has replaced them
        reason = f"{listing(self.spec.changed, limit=4)} overridden"
        return f"{plural(self.waived, 'inherited expectation')} not checked: {reason}"

    @cached_property
    def layers(self) -> list[Layer]:
        """Every op, in the order that they run. A reused one appears each time."""
        return [node for node in self.root.walk() if isinstance(node, Layer)]

    @cached_property
    def calls(self) -> dict[str, list[Layer]]:
        """Each time that a layer runs, by its path. Only a reused one runs more than once."""
        calls = defaultdict(list)
        for layer in self.layers:
            calls[layer.path].append(layer)
        return dict(calls)

    @cached_property
    def uses(self) -> dict[Node, list[Use]]:
        """What reads each node's result besides the next step: a `use`, or a layer's operand."""
        uses = defaultdict(list)
        for wire in (wire for node in self.root.walk() for wire in node.wires):
            if isinstance(wire, Use) and not wire.of_weights:
                uses[wire.target].append(wire)
        return dict(uses)

    @cached_property
    def embedded(self) -> list[Embedded]:
        """The steps that are whole specs."""
        return [node for node in self.root.walk() if isinstance(node, Embedded)]

    @cached_property
    def tapped(self) -> set[Node]:
        """The nodes whose result is read again later: by a `use`, or as an output."""
        return set(self.uses) | set(self.outputs.values()) - {self.root}

    def _repr_html_(self) -> str:
        from archspec.report.notebook import network_html  # only a notebook asks for this

        return network_html(self)

    def __repr__(self) -> str:
        costs = f"{self.parameters:,} parameters, {self.macs:,} MACs"
        return f"<Network {self.name}: {show(self.input)} → {show(self.output)}, {costs}>"
