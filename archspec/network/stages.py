"""The stages of a backbone: where its head starts, and its last feature map at each stride."""

from collections.abc import Iterator

from archspec.network.tree import Block, Layer, Merge, Node, Sequence, Use, Wire
from archspec.ops.shapes import is_known, positions


def drop_head(node: Sequence) -> bool:
    """End `node` before it pools or flattens its features. Returns whether any step is left."""
    first = None
    for step in reversed(node.children):
        if _pools_whole_map(step) or len(step.output) == 1:
            first = step
        elif any(size != 1 for size in positions(step.output)):
            break  # on a map of size 1, a head may have further steps after its pool
    if first is None:
        return bool(node.steps)
    # A step that also changes the stride is more than a head, and is cut in turn.
    strides = _Strides()
    strides.through(first, 1)
    downsamples = any(stride is not None and stride > 1 for stride in strides.after.values())
    kept = node.steps.index(first)
    if downsamples and isinstance(first, Sequence) and drop_head(first):
        kept += 1
    del node.steps[kept:]
    node.output = node.steps[-1].output if node.steps else node.input
    return bool(node.steps)


def stage_outputs(backbone: Node) -> dict[int, Node]:
    """For each stride, relative to what enters `backbone`, the last step that ends a stage."""
    strides = _Strides()
    strides.through(backbone, 1)
    found: dict[int, Node] = {}
    for open_blocks in (True, False):  # a step within a block serves only if no other does
        for step in _trunk(backbone, strides, open_blocks):
            stride = strides.after[step]
            if stride and stride == round(stride) and len(step.output) == len(backbone.input):
                found[round(stride)] = step
    return dict(sorted(found.items()))


def _trunk(node: Node, strides: "_Strides", open_blocks: bool) -> Iterator[Node]:
    """The steps that everything passes through, in order."""
    if not isinstance(node, Sequence):
        return
    for step in node.children:
        is_one_stage = isinstance(step, Block) and strides.ratio(step) <= 2
        if open_blocks or not is_one_stage:
            yield from _trunk(step, strides, open_blocks)
        if not isinstance(step, Wire) and (step.is_module or not isinstance(step, Sequence)):
            yield step


def _pools_whole_map(node: Node) -> bool:
    if isinstance(node, Layer):
        return node.op.pools_whole_map
    return isinstance(node, Sequence) and any(map(_pools_whole_map, node.children))


class _Strides:
    """The stride after each node. It is None once the positions no longer follow the input's."""

    def __init__(self) -> None:
        self.before: dict[Node, float | None] = {}
        self.after: dict[Node, float | None] = {}

    def ratio(self, node: Node) -> float:
        return (self.after[node] or 1) / (self.before[node] or 1)

    def through(self, node: Node, stride: float | None) -> float | None:
        self.before[node] = stride
        if isinstance(node, Layer):
            if stride and is_known(node.input):
                stride *= node.op.downsampling(node.input)
            stride = None if node.op.pools_whole_map or len(node.output) < 2 else stride
        elif isinstance(node, Merge):
            found = [self.through(branch, stride) for branch in node.branches]
            stride = next(filter(None, found), None)
        elif isinstance(node, Use):
            stride = self.after.get(node.target)
        else:
            for part in node.parts:
                stride = self.through(part, stride)
        self.after[node] = stride
        return stride
