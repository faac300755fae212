"""What names mean at a place in a spec: steps by their paths, and parameters."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from itertools import pairwise

from archspec.diagnostics import Position
from archspec.editor.lsp.cursor import Cursor
from archspec.editor.lsp.document import Document
from archspec.network import Input, Node, Repeat, Reuse
from archspec.spec import Spec
from archspec.syntax import Value


def members_of(modules: Iterable[Node]) -> list[Node]:
    """The named steps one level down."""
    members = (m for module in modules if not isinstance(module, Reuse) for m in module.members())
    return [member for member in members if member.name and not member.has_failed]


def descend(candidates: list[Node], parts: list[str]) -> list[Node]:
    """The steps at a path that starts at one of the `candidates`. Its parts may be patterns."""
    found: list[Node] = []
    for part in parts:
        if part == "**":
            inner = (node for step in candidates for node in step.walk())
            candidates = [node for node in inner if node.name]
        else:
            found = [node for node in candidates if fnmatchcase(node.name or "", part)]
            candidates = members_of(found)
    return found


def top_steps(document: Document) -> list[Node]:
    root = document.analysis.root
    return members_of([root]) if root else []


def steps_at(document: Document, path: str) -> list[Node]:
    return descend(top_steps(document), path.split("."))


def earlier_steps(document: Document, position: Position) -> list[Node]:
    """The named steps that the one at `position` can read, the innermost first."""
    spec, root = document.analysis.spec, document.analysis.root
    if not (spec and root):
        return []
    ancestry = _ancestry_at(document, root, position)
    finished = set()
    for outer, inner in pairwise(ancestry):
        before = outer.parts[: outer.parts.index(inner)]
        finished |= {node for step in before for node in (step, *step.walk())}
    modules = [node for node in reversed(ancestry[:-1]) if node is root or node.is_module]
    if ancestry:
        visible = [node for node in members_of(modules) if node in finished]
    else:
        visible = members_of([root])
    named = [node for node in visible if not node.name_follows_place and node.repetition is None]
    open_repeats = [
        node for node in ancestry if isinstance(node, Repeat) and not node.name_follows_place
    ]
    return [*named, *open_repeats, *_inputs(spec)]


def _ancestry_at(document: Document, root: Node, position: Position) -> list[Node]:
    """Return the nodes from the root down to the last step that starts at or before `position`.

    Of a step that is built several times, the first node is taken.
    """
    parents: dict[Node, Node] = {}
    nearest = None
    pending = [root]
    while pending:
        node = pending.pop()
        parents |= dict.fromkeys(node.parts, node)
        pending += node.parts[::-1]
        is_before = node is not root and document.has(node.span) and node.span.start <= position
        if is_before and (nearest is None or node.span.start > nearest.span.start):
            nearest = node
    ancestry = [nearest] if nearest else []
    while ancestry and ancestry[-1] is not root:
        ancestry.append(parents[ancestry[-1]])
    return ancestry[::-1]


def _inputs(spec: Spec) -> list[Node]:
    given = spec.input
    if given is None:
        return []
    values = given.data if isinstance(given.data, dict) else {"input": given}
    return [Input("input", value.place, (), (), name=name) for name, value in values.items()]


def parameters_at(spec: Spec, cursor: Cursor) -> dict[str, Value]:
    """Return the parameters of the block around the cursor, and then the spec's."""
    block = spec.blocks.get(cursor.block or "")
    own = block.params if block else {}
    return own | {name: value for name, value in spec.params.items() if name not in own}
