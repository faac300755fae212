"""Give each branch of a concatenation a dense gradient.

With the channels last, its gradient is a slice with gaps, on which a CPU's elementwise kernels
are up to ten times slower than a copy of it is.
"""

from archspec.network import Layer, Merge, Network
from archspec.network.dataflow import Dataflow
from archspec.ops.merges import Concat
from archspec.passes.rewrite import Rewrite


def compact_concat_gradients(network: Network) -> Rewrite:
    paths = {
        source.path
        for merge, sources in Dataflow(network).sources.items()
        if isinstance(merge, Merge) and isinstance(merge.op, Concat) and len(merge.output) == 3
        for source in sources
        if isinstance(source, Layer) and source.op.storage != "view"
    }
    return Rewrite(network, dense_gradients=frozenset(paths))
