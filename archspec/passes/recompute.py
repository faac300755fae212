"""Save memory: keep only what enters each block, and run the block again in the backward pass.

Outputs, gradients, statistics and the state_dict all stay as they are.
"""

from collections.abc import Iterator
from math import ceil, sqrt

from archspec.network import Layer, Network, Node, Repeat, Reuse
from archspec.passes.rewrite import Rewrite, Stretch

_PARTS = 8  # no stretch should hold more than one such part of the network's activations


def recompute_blocks(network: Network) -> Rewrite:
    stretches = []
    for block in _blocks(network):
        for repetitions, nodes in _divide(network, block):
            inside = [inner for node in nodes for inner in node.walk()]
            layers = frozenset(node.path for node in inside if isinstance(node, Layer))
            stretches.append(Stretch(block.path, repetitions, layers))
    return Rewrite(network, recomputed=tuple(stretches))


def share_kept(network: Network) -> float:
    """The part of the activations that remains: all outside the stretches, and the largest one."""
    total = max(1, network.root.count_outputs())
    sizes = [size for block in _blocks(network) for size in _stretch_sizes(network, block)]
    return (total - sum(sizes) + max(sizes, default=0)) / total


def _blocks(network: Network) -> Iterator[Node]:
    """The outermost blocks. One that holds much of the network is taken in parts, if it has any."""
    limit = network.root.count_outputs() / _PARTS

    def within(parent: Node) -> Iterator[Node]:
        for node in parent.children:
            # What a `reuse` runs is a module from elsewhere, and is decided on there.
            if isinstance(node, Layer | Reuse) or not node.count_outputs():
                continue
            small = node.is_module and max(_stretch_sizes(network, node)) <= limit
            parts = [] if small else list(within(node))
            if parts:
                yield from parts
            elif node.is_module:
                yield node

    return within(network.root)


def _stretch_sizes(network: Network, block: Node) -> list[int]:
    return [sum(map(Node.count_outputs, nodes)) for _, nodes in _divide(network, block)]


def _divide(network: Network, block: Node) -> list[tuple[range | None, list[Node]]]:
    """A repeat of n goes in about √n stretches, which needs the least memory."""
    is_repeat = isinstance(block, Repeat) and block.is_regular
    if not (is_repeat and all(_is_sealed(network, n) for n in block.children)):
        return [(None, [block])]
    count = len(block.children)
    length = ceil(count / round(sqrt(count)))
    return [
        (range(start, min(start + length, count)), block.children[start : start + length])
        for start in range(0, count, length)
    ]


def _is_sealed(network: Network, repetition: Node) -> bool:
    """Whether one tensor goes in and one comes out, with no `use` or `reuse` across its border."""
    inside = set(repetition.walk())
    wires = {wire for node in inside for wire in node.wires}
    if any(wire.target not in inside for wire in wires):
        return False
    if not inside.isdisjoint(network.outputs.values()):
        return False
    return all(wires.issuperset(network.uses[node]) for node in inside if node in network.uses)
