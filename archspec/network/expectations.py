"""Holds a network to what its author wrote under `expect`."""

from archspec.diagnostics import Note, SpecError, fault, quote
from archspec.network.naming import descend
from archspec.network.scope import LazyValue, Scope, setting
from archspec.network.tree import Node
from archspec.ops import UNKNOWN, Shape, show
from archspec.spec import Spec
from archspec.syntax import Value

_HELP = "fix the network, or the expectation if the change was meant"


class Expectations:
    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.held: set[Value] = set()
        self.waived: set[Value] = set()

    def applies(self, value: Value) -> bool:
        """Whether an expectation is to be checked. Also records it as held or as waived."""
        trusted = value.span.source in self.spec.trusted
        (self.held if trusted else self.waived).add(value)
        return trusted

    def of_step(self, node: Node, expected: LazyValue) -> None:
        if not self.applies(expected.value):
            return
        shape, found = setting("expect", expected), node.output
        if not found or found == shape:
            node.output = type(found)(shape)  # which also recovers from an earlier error
            return
        # Either may be the wrong one, so neither is passed on.
        agreed = (a if a == b else UNKNOWN for a, b in zip(found, shape, strict=False))
        node.output = type(found)(agreed) if len(found) == len(shape) else ()
        label = Note(f"takes {show(node.input)} and gives {show(found)}", node.span)
        raise _unmet(f"this step puts out {show(found)}, not {show(shape)}", expected.value, label)

    def of_network(self, scope: Scope, output: Shape, root: Node) -> None:
        """One wrong shape makes all that follows wrong too, so it is one error, with notes."""
        table = self.spec.expect.data if self.spec.expect else {}
        unmet = []

        def compare(subject: str, key: str, found: Shape | int, value: Value) -> None:
            if found != (expected := setting(key, LazyValue(value, scope))):
                unmet.append((f"{subject} {_difference(key, found, expected)}", value))

        steps = table["steps"].data if "steps" in table else None
        for path, value in (steps or {}).items():
            if self.applies(value):
                node = descend(root, path.split("."), value.place)
                compare(quote(path), "output", node.output, value)
        totals: dict[str, Shape | int] = {
            "output": output,
            "parameters": root.parameters,
            "macs": root.macs,
        }
        for key, found in totals.items():
            if key in table and self.applies(table[key]):
                compare("the network", key, found, table[key])
        if unmet:
            message, first = unmet[0]
            notes = [Note(text, value.span) for text, value in unmet[1:]]
            raise _unmet(message, first, *notes)


def _difference(key: str, found: Shape | int, expected: Shape | int) -> str:
    if isinstance(found, tuple) and isinstance(expected, tuple):
        return f"puts out {show(found)}, not {show(expected)}"
    return f"has {found:,} {'MACs' if key == 'macs' else key}, not {expected:,}"


def _unmet(message: str, expected: Value, *notes: Note) -> SpecError:
    return fault("unmet-expectation", message, expected.span, *notes, label="expected", help=_HELP)
