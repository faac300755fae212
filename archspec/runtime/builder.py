"""Builds the module from the same source that `export` writes."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from torch import nn

from archspec.codegen import generate
from archspec.network import Network, load
from archspec.runtime.capacity import require_room_for_weights
from archspec.runtime.keys import accept_upstream_keys
from archspec.runtime.loading import load_source


def build(
    source: str | os.PathLike[str] | Network,
    params: Mapping[str, Any] | None = None,
    input: Sequence[int] | Mapping[str, Sequence[int]] | None = None,
    weights: str | os.PathLike[str] | None = None,
    outputs: Sequence[str] | None = None,
) -> nn.Module:
    """An ordinary nn.Module from a checked network, or from a spec's path or name.

    `params`, `input` and `outputs` are as for `load`. `weights` is a file, a run's folder or
    `hf:REPO`; if not all of them load, a warning says which and why.
    """
    network = load(source, params, input, outputs)
    require_room_for_weights(network)
    generated = generate(network)
    model: nn.Module = getattr(load_source(generated.source), generated.class_name)()
    accept_upstream_keys(model, network)
    if weights is not None:
        from archspec.runtime.weights import load_weights

        load_weights(model, network, os.fspath(weights))
    return model
