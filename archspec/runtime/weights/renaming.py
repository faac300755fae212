"""Lets weights from another implementation load, through the spec's `keys` table."""

import re
from collections import OrderedDict
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any, TypedDict

from torch import Tensor, nn

from archspec.diagnostics import ArchspecError, listing
from archspec.network import Network
from archspec.spec.keys import upstream_keys

_STAMP = "archspec"  # in a state_dict's metadata
_VERBATIM = "archspec_verbatim"
# What DataParallel and training frameworks put before every key.
_PREFIXES = ("module.", "model.", "net.")


class Stamp(TypedDict):
    """What a built module notes in its state_dict, where keys and shapes could mislead."""

    input: list[int]
    table: dict[str, str]  # its spec's `keys`


def stamp_of(network: Network) -> Stamp:
    table = {ours: theirs.text for ours, theirs in network.spec.keys.items()}
    return {"input": list(network.input), "table": table}


def stamp_on(state: Mapping[str, Any]) -> Stamp | None:
    stamp: Stamp | None = getattr(state, "_metadata", {}).get("", {}).get(_STAMP)
    return stamp


def add_state_hooks(model: nn.Module, network: Network) -> None:
    """Have `load_state_dict` take the other implementation's keys as well as ours."""
    stamp = stamp_of(network)
    if network.spec.keys or any(layer.op.holds_positions() for layer in network.layers):
        model.register_state_dict_post_hook(partial(_add_stamp, stamp))  # type: ignore[no-untyped-call]
    if network.spec.keys:
        table = upstream_keys(network.spec.keys, model.state_dict())
        model.register_load_state_dict_pre_hook(partial(_before_loading, table, stamp))  # type: ignore[no-untyped-call]


def load_verbatim(model: nn.Module, state: Mapping[str, Any], strict: bool = True) -> None:
    """Load a state_dict that is known to be under our keys."""
    marked: Any = OrderedDict(state)
    marked._metadata = {"": {_VERBATIM: True}}
    model.load_state_dict(marked, strict)


def translate(
    state: Mapping[str, Tensor], own: Mapping[str, Tensor], network: Network, is_ours: bool = False
) -> dict[str, Tensor]:
    """`state` under the keys of `own`. What matches nothing stays as it is.

    `is_ours` says that a network with this same table wrote it.
    """
    table = upstream_keys(network.spec.keys, own)
    translated = _without_wrappers(state, own.keys() | table.keys())
    if not is_ours:
        _rename(table, own, translated)
    return translated


def _add_stamp(stamp: Stamp, _model: nn.Module, _state: Any, _prefix: str, metadata: Any) -> None:
    metadata[_STAMP] = stamp


def _before_loading(
    table: dict[str, str],
    stamp: Stamp,
    model: nn.Module,
    state: dict[str, Any],
    prefix: str,
    metadata: dict[str, Any],
    *_: Any,
) -> None:
    is_ours = metadata.get(_STAMP, {}).get("table") == stamp["table"]
    if not (is_ours or _VERBATIM in metadata):
        prefixed = {prefix + theirs: prefix + ours for theirs, ours in table.items()}
        _rename(prefixed, model.state_dict(prefix=prefix), state)


def _rename(table: dict[str, str], own: Mapping[str, Tensor], state: dict[str, Any]) -> None:
    """Rename in place, if `state` is in the other naming. `table` is from their keys to ours."""
    ours = {key: key for key in own}
    theirs = {key: key for key in own.keys() - table.values()} | table

    def fit(naming: dict[str, str]) -> tuple[int, int]:
        known = [key for key in naming if key in state]
        return len(known), sum(_same_sizes(state[key], own[naming[key]]) for key in known)

    # A key can belong to both namings and mean different layers, so the whole set decides.
    disputed = [key for key in table if key in state and key in own and table[key] != key]
    if fit(theirs) == fit(ours) and disputed:
        raise ArchspecError(
            "the weights are ambiguous: they fit the spec's own keys as well as those of its "
            f"`keys` table, and the two disagree on {listing(disputed, limit=4)}",
            help="give those layers names that the other implementation does not use",
        )
    if fit(theirs) <= fit(ours):
        return
    moved = {theirs[key]: state.pop(key) for key in theirs if key in state}
    state.update({key: _with_rank_of(own[key], tensor) for key, tensor in moved.items()})


def _with_rank_of(ours: Any, theirs: Any) -> Any:
    """Add or drop axes of size 1, as a 1×1 convolution is a linear layer. A 1×7 is no 7×1."""
    if not isinstance(theirs, Tensor) or theirs.dim() == ours.dim():
        return theirs
    if _same_sizes(theirs, ours):
        return theirs.reshape(ours.shape)
    has_batch_axis = theirs.dim() == ours.dim() + 1 and len(theirs) == 1  # as a position table may
    return theirs[0] if has_batch_axis else theirs


def _same_sizes(a: Any, b: Any) -> bool:
    """Whether they are tensors that differ at most in axes of size 1."""
    are_tensors = isinstance(a, Tensor) and isinstance(b, Tensor)
    return are_tensors and a.squeeze().shape == b.squeeze().shape


def _without_wrappers(state: Mapping[str, Tensor], known: Collection[str]) -> dict[str, Tensor]:
    """Drop what wrappers added to the keys, unless the network has such a name itself."""
    state = {key.replace("_orig_mod.", ""): tensor for key, tensor in state.items()}
    while not any(key in known for key in state):
        prefix = next((p for p in _PREFIXES if any(key.startswith(p) for key in state)), None)
        if prefix is None:
            break
        state = {key.removeprefix(prefix): tensor for key, tensor in state.items()}
    return {_modern(key, known): tensor for key, tensor in state.items()}


def _modern(key: str, known: Collection[str]) -> str:
    """Early PyTorch allowed a dot in a name, so the published DenseNets call `norm1` `norm.1`."""
    joined = re.sub(r"(?<=[A-Za-z])\.(\d+\.\w+)$", r"\1", key)
    return joined if key not in known and joined in known else key
