"""What is shown over a step or a parameter."""

from collections.abc import Callable, Iterator

from lsprotocol import types

from archspec.analysis.fields import receptive_fields
from archspec.diagnostics import Position
from archspec.editor.lsp.cursor import Cursor, cursor_at
from archspec.editor.lsp.document import Document
from archspec.editor.lsp.names import parameters_at
from archspec.editor.lsp.reference import as_code, markdown, reference, value_text
from archspec.editor.lsp.roles import ArgumentOf, Callee, CalleeAsValue, Variable, role_at, spec_of
from archspec.editor.lsp.steps import WrittenStep, built, shape_range, written_steps
from archspec.network import Block, Layer, Network, Node, Repeat
from archspec.ops import UNKNOWN, show
from archspec.report.wording import compact, field_size, from_to, per_axis
from archspec.spec.steps import COMMON_DESCRIPTIONS, signature_of

_MOST_VALUES = 8


def hover(document: Document, position: Position) -> types.Hover | None:
    if document.kind != "spec":
        return None
    for step in written_steps(document):
        if step.callee.start <= position < step.callee.end and built(step.nodes):
            return types.Hover(markdown(*_of_step(document, step)), document.range(step.callee))
    cursor = cursor_at(document, position)
    paragraphs = list(_of_word(document, cursor)) if cursor and cursor.word else []
    return types.Hover(markdown(*paragraphs)) if paragraphs else None


def _of_step(document: Document, step: WrittenStep) -> Iterator[str]:
    nodes = built(step.nodes)
    network = document.analysis.network
    for kind, node in {node.kind: node for node in nodes}.items():
        # A block may have an op's name, and then that op is called only inside it.
        inside = kind if any(isinstance(n, Layer) for n in (node, *_repetitions(node))) else None
        if signature := signature_of(spec_of(document), kind, inside):
            yield reference(signature)
    inputs = shape_range([node.input for node in nodes])
    outputs = shape_range([node.output for node in nodes])
    lines = [f"Shapes: {inputs or '?'} → {outputs or '?'}"]
    if len(nodes) > 1:
        lines.append(f"Built {len(nodes):,} times")
    elif nodes[0].name and network:
        lines.append(f"Path: {as_code(nodes[0].path)}")
    if not any(node.has_failed for node in step.nodes):
        lines += _cost("Parameters", [node.parameters for node in nodes], "{:,}".format)
        lines += _cost("MACs", [node.macs for node in nodes], compact)
    if network:
        lines += _field(network, nodes)
    yield "\n".join(f"- {line}" for line in lines)


def _repetitions(node: Node) -> list[Node]:
    return node.children if isinstance(node, Repeat) else []


def _cost(title: str, counts: list[int], spell: Callable[[int], str]) -> list[str]:
    if any(count is UNKNOWN for count in counts):
        return []
    if len(counts) == 1 or not any(counts):
        return [f"{title}: {spell(counts[0])}"]
    each = from_to(spell(min(counts)), spell(max(counts)))
    return [f"{title}: {each} each, {spell(sum(counts))} in all"]


def _field(network: Network, nodes: list[Node]) -> list[str]:
    by_node = receptive_fields(network)
    fields = [by_node[node] for node in nodes]
    if not all(field.size for field in fields):
        return []
    ends = [choose(fields, key=lambda field: max(field.size)) for choose in (min, max)]
    line = "Receptive field: " + from_to(*map(field_size, ends))
    if all(field.stride for field in fields):
        ends = [choose(fields, key=lambda field: max(field.stride)) for choose in (min, max)]
        line += ", at stride " + from_to(*(per_axis(end.stride) for end in ends))
    return [line]


def _of_word(document: Document, cursor: Cursor) -> Iterator[str]:
    network = document.analysis.network
    word = cursor.word
    if network and not cursor.keys and word in ("layers", "extends"):
        shapes = f"{show(network.input)} → {show(network.output)}"
        yield f"{shapes}, {network.parameters:,} parameters, {network.macs:,} MACs"
    match role_at(document, cursor):
        case Variable():
            yield from _of_parameter(document, cursor, word[1:])
        case Callee() | CalleeAsValue() if signature := signature_of(spec_of(document), word):
            yield reference(signature)
        case ArgumentOf() if word in COMMON_DESCRIPTIONS:
            yield COMMON_DESCRIPTIONS[word]
        case ArgumentOf(signatures):
            yield from (reference(each) for each in signatures if word in each.arguments)


def _of_parameter(document: Document, cursor: Cursor, name: str) -> Iterator[str]:
    """Yield a sentence with the values that the parameter takes in this network."""
    spec = spec_of(document)
    root = document.analysis.root
    written = parameters_at(spec, cursor).get(name)
    if written is None or root is None:
        return
    owners = [root]
    if written is not spec.params.get(name):
        block = spec.blocks[cursor.block or ""]
        owners = [n for n in root.walk() if isinstance(n, Block) and n.definition is block]
    values = list(dict.fromkeys(value_text(n.params[name]) for n in owners if name in n.params))
    if values:
        more = ", …" if len(values) > _MOST_VALUES else ""
        yield f"{as_code(name)} is {', '.join(map(as_code, values[:_MOST_VALUES]))}{more}"
