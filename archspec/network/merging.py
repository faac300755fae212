"""What to say when the branches of a merge do not fit."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

from archspec.diagnostics import Diagnostic, Note, Span
from archspec.network.tree import Block, Layer, Merge, Node, Residual, Sequence, Use
from archspec.ops import Shape, show
from archspec.ops.merges import Unequal
from archspec.ops.shapes import is_known

# How many branches one diagnostic marks as the cause, and how many it gives the shape of.
_MAX_BLAMED = 8
_MAX_LISTED = 16


def merged_shape(node: Merge) -> Shape:
    shapes = [branch.output for branch in node.branches]
    if not all(shapes):
        return ()
    try:
        return node.op.output(shapes)
    except Unequal as unequal:
        raise Mismatch(node, unequal.axes, unequal.output) from None


@dataclass
class Mismatch(Exception):
    merge: Merge
    axes: list[int]  # those that differ; none if the ranks do
    output: Shape  # as far as it is known

    def sizes(self, shape: Shape) -> Shape:
        """The part of a shape that is in dispute."""
        inside = self.axes and len(shape) > self.axes[-1]
        return tuple(shape[axis] for axis in self.axes) if inside else shape

    def odd_branches(self) -> list[Sequence]:
        """Return the branches that differ from the majority, or all in a tie, except identities."""
        branches = self.merge.branches
        sizes = [self.sizes(branch.output) for branch in branches]
        votes = Counter(sizes)
        most = max(votes.values())
        majority = [size for size in votes if votes[size] == most]
        odd = [b for b, size in zip(branches, sizes, strict=True) if majority != [size]]
        return [branch for branch in odd if branch.children]

    def skips(self) -> list[Use]:
        return [node for node in self.merge.walk() if isinstance(node, Use)]

    def changes(self, branch: Node) -> list[Node]:
        """Return the steps of `branch` that change the sizes in dispute."""
        return [n for n in steps_of(branch) if self.sizes(n.input) != self.sizes(n.output)]

    def parting(self, branch: Sequence) -> Node | None:
        """Return the step at which the sizes of `branch` diverge from another branch's."""
        own = self.sizes(branch.output)
        other = next((b for b in self.merge.branches if self.sizes(b.output) != own), branch)
        changes = self.changes(branch)
        if self.axes[:1] == [0] or not self.axes:  # channels change freely on the way
            return changes[-1] if changes else None
        for ours, theirs in zip_longest(changes, self.changes(other)):
            if not (ours and theirs) or self.sizes(ours.output) != self.sizes(theirs.output):
                return ours
        return None

    def diagnostic(self) -> Diagnostic:
        merge = self.merge
        labels: dict[Span, list[str]] = {}
        # Across a long skip, the sizes parted before any branch began.
        parted_earlier = self.skips() and any(self.axes)
        suspects = [] if parted_earlier else self.odd_branches()[:_MAX_BLAMED]
        for branch in suspects:
            if (step := self.parting(branch)) and not isinstance(step, Use):
                change = f"{show(self.sizes(step.input))} → {show(self.sizes(step.output))}"
                labels.setdefault(step.span, []).append(f"the sizes part here, {change}")
        notes = []
        for number, branch in enumerate(merge.branches[:_MAX_LISTED]):
            gives = f"{self.title(number)} {show(branch.output)}"
            if steps := list(steps_of(branch)):
                labels.setdefault(steps[-1].span, []).append(gives)
            else:
                notes.append(Note(gives))
        notes += [Note("; ".join(texts), span) for span, texts in labels.items()]
        return Diagnostic(
            "shape-mismatch", self.message(), merge.span, notes=tuple(notes), help=merge.op.rule
        )

    def title(self, number: int) -> str:
        if isinstance(self.merge, Residual):
            return "the layers give" if number == 0 else "the shortcut gives"
        return f"branch {number + 1} gives"

    def message(self) -> str:
        distinct = dict.fromkeys(self.sizes(branch.output) for branch in self.merge.branches)
        if self.axes == [0]:
            what = "channels"
        elif self.axes and 0 not in self.axes:
            what = "size"
        else:
            what = "shape"
        if what == "size" and all(len(set(sizes)) == 1 for sizes in distinct):
            distinct = dict.fromkeys(sizes[:1] for sizes in distinct)
        against = " against ".join(map(show, list(distinct)[:4]))
        is_residual = isinstance(self.merge, Residual)
        parts = "the layers and the shortcut" if is_residual else "the branches"
        return f"{parts} of this `{self.merge.kind}` differ in {what}: {against}"


def steps_of(branch: Node) -> Iterator[Node]:
    """A branch's steps as they were written, looking through sequences and repeats."""
    for node in branch.children:
        if isinstance(node, Sequence) and not isinstance(node, Block):
            yield from steps_of(node)
        else:
            yield node


def rounding_layer(skip: Use, root: Node) -> Layer | None:
    """Return the first layer that `skip` bypasses whose stride does not divide its input."""
    nodes = list(root.walk())
    start = nodes.index(skip.target) + len(list(skip.target.walk())) if skip.target in nodes else 0
    for node in nodes[start : nodes.index(skip)]:
        if isinstance(node, Layer) and is_known(node.input):
            reach = node.op.reach(node.input) or ()
            axes = zip(reach, node.input[1:], strict=False)
            if any(axis.stride > 1 and size % axis.stride for axis, size in axes):
                return node
    return None
