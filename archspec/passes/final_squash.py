"""Make a network that ends in a sigmoid, or in a softmax over its channels, put out logits.

It is for several labels and for masks. Afterwards, that function of each such output is what the
output was.
"""

from archspec.diagnostics import fault
from archspec.network import Layer, Network, Node
from archspec.network.dataflow import Dataflow
from archspec.ops.activation import Sigmoid
from archspec.ops.layout import Identity
from archspec.passes.rewrite import Rewrite


def drop_final_squash(network: Network) -> Rewrite:
    paths = [layer.path for layer, is_last in _final_squashes(network) if is_last]
    return Rewrite.replacing(network, dict.fromkeys(paths, Identity()))


def require_logits(network: Network, takes_softmax: bool) -> None:
    """Refuse a network that the pass would leave putting out probabilities."""
    for layer, is_last in _final_squashes(network):
        if not is_last:
            message = f"the loss takes logits, but other steps work on this `{layer.kind}`"
            raise fault("bad-step", message, layer.span, help="remove it, or move it to the end")
        if not (takes_softmax or isinstance(layer.op, Sigmoid)):
            message = f"a `{layer.kind}` lets only one output be high, and here each stands alone"
            raise fault("bad-step", message, layer.span, help="remove it, or write `sigmoid`")


def _final_squashes(network: Network) -> list[tuple[Layer, bool]]:
    """Those after the last weights of a scored output, each with whether it can be left out."""
    graph, found = Dataflow(network), []
    for end in (node for node in graph.outputs.values() if node.output == network.output):
        node: Node = end
        is_last = not graph.readers[end]
        while isinstance(node, Layer) and not node.parameters:
            if isinstance(node.op, Sigmoid) or node.op.softmax_axis(node.input) == 0:
                found.append((node, is_last and len(network.calls[node.path]) == 1))
                break
            is_last &= node.op.storage == "view"
            node = graph.sources[node][0]
            is_last &= len(graph.readers[node]) == 1
    return found
