"""Rewrites of a checked network that keep what it computes, or change it in one stated way.

A pass is a function from a network to a `Rewrite`. It decides from the tree and from the traits
that ops declare, and needs no torch. `archspec.runtime.rewriting` applies it to a built module.
"""

from archspec.passes.concat_gradients import compact_concat_gradients
from archspec.passes.depthwise import widen_slow_depthwise
from archspec.passes.final_softmax import end_in_logits
from archspec.passes.final_squash import drop_final_squash
from archspec.passes.layout import avoid_channels_last
from archspec.passes.norm_folding import fold_norms
from archspec.passes.pools import simplify_pools
from archspec.passes.recompute import recompute_blocks
from archspec.passes.rewrite import Pass, Rewrite
from archspec.passes.small_maps import multiply_small_maps

__all__ = [
    "Pass",
    "Rewrite",
    "avoid_channels_last",
    "compact_concat_gradients",
    "drop_final_squash",
    "end_in_logits",
    "fold_norms",
    "multiply_small_maps",
    "recompute_blocks",
    "simplify_pools",
    "widen_slow_depthwise",
]
