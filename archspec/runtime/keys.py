"""Lets weights from another implementation load, through the spec's `keys` table."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from torch import Tensor, nn

from archspec.network import Network
from archspec.spec.keys import upstream_keys


def translate(state: Mapping[str, Tensor], model: nn.Module, network: Network) -> dict[str, Tensor]:
    """`state` under our keys. What is already under them, or matches nothing, stays as it is."""
    translated = dict(state)
    _rename(upstream_keys(network.spec.keys, model.state_dict()), model, translated, "")
    return translated


def accept_upstream_keys(model: nn.Module, network: Network) -> None:
    """Have `load_state_dict` take the other implementation's keys as well as ours."""
    if network.spec.keys:
        table = upstream_keys(network.spec.keys, model.state_dict())
        model.register_load_state_dict_pre_hook(partial(_rename, table))  # type: ignore[no-untyped-call]


def _rename(
    table: dict[str, str], model: nn.Module, state: dict[str, Any], prefix: str, *_: Any
) -> None:
    own = model.state_dict(prefix=prefix)
    given = {key for key in state if key.startswith(prefix)}
    theirs = (own.keys() - {prefix + key for key in table.values()}) | {prefix + k for k in table}
    # A key can belong to both namings and mean different layers, so the whole set decides.
    if len(given & theirs) <= len(given & own.keys()):
        return
    moved = {
        prefix + ours: state.pop(prefix + key)
        for key, ours in table.items()
        if prefix + key in state
    }
    state.update(moved)
    for key in given & theirs | moved.keys():
        if key in state and key in own and _same_but_for_ones(state[key], own[key]):
            state[key] = state[key].reshape(own[key].shape)


def _same_but_for_ones(a: Tensor, b: Tensor) -> bool:
    """As a 1×1 convolution is a linear layer. A 1×7 kernel is no 7×1, so the ranks must differ."""
    return a.dim() != b.dim() and a.squeeze().shape == b.squeeze().shape
