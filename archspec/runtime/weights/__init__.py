"""Weights: finding and reading them, and loading them into a built network.

files, hub   read a source
configs      what published files say of their training
placing      which embedded spec a source is for
renaming     from another implementation's keys to ours
alignment    which of the source's layers each of ours is, where names follow from places
adapting     fits a first convolution to other channels, and a position table to another size
loading      puts those together, and reports on the result
"""

from archspec.runtime.weights.files import Weights, read_weights
from archspec.runtime.weights.loading import (
    PartialLoadWarning,
    WeightsReport,
    apply_weights,
    load_weights,
)

__all__ = [
    "PartialLoadWarning",
    "Weights",
    "WeightsReport",
    "apply_weights",
    "load_weights",
    "read_weights",
]
