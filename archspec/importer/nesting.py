"""Recovers the tree from the graph: modules, sequences and branches, and `use` for the rest."""

from collections import Counter
from typing import NamedTuple

from archspec.importer.graph import Graph, GraphNode, ModuleCall, home
from archspec.importer.steps import TracedStep, weighted
from archspec.ops.shapes import with_size


class Item(NamedTuple):
    """A layer or a whole module as one vertex of a graph. A merge has no step yet."""

    inputs: list[GraphNode]
    output: GraphNode
    step: TracedStep | None = None


def nest(graph: Graph, named: bool) -> tuple[TracedStep, list[TracedStep]]:
    """The whole model, and the steps that it returns if those are several."""
    items = _Modules(graph).items(graph.nodes, 0)
    inputs = {
        n: TracedStep("input", n.shape, n.shape, name=name) for name, n in graph.inputs.items()
    }
    source = next(iter(inputs))
    outputs = []
    if len(inputs) == len(graph.outputs) == 1 and not named:
        steps = _series(items, source, inputs[source])
    else:
        wiring = _Wiring(items, source, inputs)
        steps = wiring.run(graph.outputs)
        if len(graph.outputs) > 1 or named:
            outputs = [wiring.tap(node) for node in graph.outputs]
            steps = wiring.steps
    root = TracedStep("sequence", source.shape, graph.outputs[0].shape, {}, [steps], origin="")
    return root, outputs


class _Modules:
    def __init__(self, graph: Graph) -> None:
        self.readers = graph.readers()
        self.position = {node: index for index, node in enumerate(graph.nodes)}

    def items(self, nodes: list[GraphNode], depth: int) -> list[Item]:
        groups: dict[ModuleCall | GraphNode, list[GraphNode]] = {}
        for node in nodes:
            owner = node.scope[depth] if depth < len(node.scope) else node
            groups.setdefault(owner, []).append(node)
        items = []
        for key, members in groups.items():
            if isinstance(key, GraphNode):
                items.append(Item(key.inputs, key, _layer(key)))
            else:
                items += self.module(key, members, depth + 1)
        return sorted(items, key=lambda item: self.position[item.output])

    def module(self, frame: ModuleCall, nodes: list[GraphNode], depth: int) -> list[Item]:
        """Return the module as one item, or its contents if it has several inputs or outputs."""
        inside, items = set(nodes), self.items(nodes, depth)
        sources = {source for node in nodes for source in node.inputs} - inside
        results = [node for node in nodes if not inside.issuperset(self.readers[node])]
        if len(sources) > 1 or len(results) > 1:
            return items
        (source,), (result,) = sources, results
        body = _series(items, source, None)
        step = TracedStep(
            "sequence", source.shape, result.shape, {}, [body], {}, frame.path, frame.cls
        )
        return [Item([source], result, step)]


def _layer(node: GraphNode) -> TracedStep | None:
    if node.op is None:
        return None
    shape = node.inputs[0].shape
    arguments = {name: (value,) for name, value in node.op} | node.op.spellings(shape)
    step = TracedStep(node.kind, shape, node.shape, arguments, weights=node.weights)
    if keys := list(node.weights.values()):
        # A parameter that belongs to no layer of its own gives the step its name.
        step.origin = keys[0] if node.kind in ("learned", "bias") else home(keys)
    return step


def _series(items: list[Item], source: GraphNode, before: TracedStep | None) -> list[TracedStep]:
    """Split the items into steps wherever only one value is still needed.

    `before` is the step that gave `source`.
    """
    last_read = {node: index for index, item in enumerate(items) for node in item.inputs}
    steps: list[TracedStep] = []
    start, reach = 0, last_read.get(source, 0)
    for index, item in enumerate(items):
        if index >= reach:
            steps += _parallel(items[start : index + 1], source, steps[-1] if steps else before)
            start, source = index + 1, item.output
        reach = max(reach, last_read.get(item.output, 0))
    return steps


def _parallel(items: list[Item], source: GraphNode, before: TracedStep | None) -> list[TracedStep]:
    """Return the steps for items that `_series` cannot split: one step, a merge or wiring."""
    *others, last = items
    if last.step and len(last.inputs) == 1:
        return [last.step]
    groups = _independent(last.inputs, others)
    if last.step or len(groups) == 1:
        return _Wiring(items, source, {source: before} if before else {}).run([last.output])
    branches = []
    for inputs, needed in groups:
        inner = [item for item in others if item.output in needed]
        if len(inputs) > 1:
            inner.append(Item(inputs, _partial(last.output, inputs)))
        branches.append(_series(inner, source, before))
    return [_merge(last.output, source, branches)]


def _independent(
    inputs: list[GraphNode], items: list[Item]
) -> list[tuple[list[GraphNode], set[GraphNode]]]:
    """Neighbouring inputs of a merge, grouped so that no two groups need the same item."""
    groups: list[tuple[list[GraphNode], set[GraphNode]]] = []
    for node in inputs:
        members, needed = [node], {node}
        for item in reversed(items):
            if item.output in needed:
                needed.update(item.inputs)
        needed &= {item.output for item in items}
        while any(needed & theirs for _, theirs in groups):
            earlier, theirs = groups.pop()
            members, needed = earlier + members, needed | theirs
        groups.append((members, needed))
    return groups


def _partial(merge: GraphNode, inputs: list[GraphNode]) -> GraphNode:
    """The merge of only some of the inputs."""
    shape = merge.shape
    if merge.kind == "concat":
        shape = with_size(shape, merge.axis, sum(node.shape[merge.axis] for node in inputs))
    return GraphNode(merge.kind, inputs, shape, axis=merge.axis)


def _merge(node: GraphNode, source: GraphNode, branches: list[list[TracedStep]]) -> TracedStep:
    step = TracedStep(node.kind, source.shape, node.shape, parts=branches)
    sizes = [sum(layer.kind != "learned" for layer in weighted(branch)) for branch in branches]
    if node.kind == "concat":
        step.arguments["axis"] = (node.axis,)
    elif node.kind == "multiply":
        branches.sort(key=bool)  # the empty branch, which is the gated value, comes first
    elif node.kind == "add" and len(sizes) == len(set(sizes)) == 2:
        layers, shortcut = branches if sizes[0] > sizes[1] else branches[::-1]
        step.kind = "residual"
        step.parts = [layers, shortcut]
        step.arguments["scale"] = (1.0,)
        if layers[-1].kind == "scale" and layers[-1].arguments["shift"] == (0,):
            step.arguments["scale"] = layers.pop().arguments["factor"]
    return step


class _Wiring:
    """A graph that does not nest: what is read twice comes in order, and `use` fetches it."""

    def __init__(
        self, items: list[Item], source: GraphNode, known: dict[GraphNode, TracedStep]
    ) -> None:
        self.items = {item.output: item for item in items}
        self.current = source
        self.steps: list[TracedStep] = []
        self.done: dict[GraphNode, TracedStep | None] = {source: None, **known}

    def run(self, outputs: list[GraphNode]) -> list[TracedStep]:
        reads = Counter(node for item in self.items.values() for node in item.inputs)
        reads.update(node for item in self.items.values() if item.step for node in item.inputs[1:])
        for node in self.items:
            if reads[node] > 1 or node in outputs:
                self.advance(node)
        if self.current is not outputs[0]:
            self.advance(outputs[0])
        return self.steps

    def advance(self, node: GraphNode) -> None:
        steps = self.towards(node)
        self.steps += steps
        self.current = node
        self.done[node] = steps[-1]

    def towards(self, node: GraphNode) -> list[TracedStep]:
        steps: list[TracedStep] = []  # last first
        while node is not self.current:
            if node in self.done:
                steps.append(
                    TracedStep("use", self.current.shape, node.shape, target=self.tap(node))
                )
                break
            item = self.items[node]
            if item.step is None:
                steps.append(_merge(node, self.current, [*map(self.towards, item.inputs)]))
                break
            steps.append(item.step)
            node, *like = item.inputs
            if like:
                item.step.target = self.tap(like[0])
        return steps[::-1]

    def tap(self, node: GraphNode) -> TracedStep:
        """A step that can be named for this value. Naming a merge would change the keys in it."""
        step = self.done[node]
        if step is None or (step.parts and not step.is_module):
            place = self.steps.index(step) + 1 if step in self.steps else 0
            step = self.done[node] = TracedStep("identity", node.shape, node.shape)
            self.steps.insert(place, step)
        step.pinned = True
        return step
