"""Lets weights from another implementation load, through the spec's `keys` table."""

import re
from collections import OrderedDict
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, TypedDict

import torch
from torch import Tensor, nn

from archspec.diagnostics import ArchspecError, listing
from archspec.network import Network, Node
from archspec.spec import Spec
from archspec.spec.keys import StoredAs, upstream_keys

_STAMP = "archspec"  # in a state_dict's metadata
_VERBATIM = "archspec_verbatim"
# What DataParallel and training frameworks put before every key.
_PREFIXES = ("module.", "model.", "net.")


Naming = dict[str, StoredAs]  # for each of our keys


class Stamp(TypedDict):
    """What a built module notes in its state_dict, where keys and shapes could mislead."""

    input: list[int]
    table: list[Any]  # its spec's `keys`


def stamp_of(network: Network) -> Stamp:
    return {"input": list(network.input), "table": _key_tables(network.spec)}


def _key_tables(spec: Spec) -> list[Any]:
    return [{ours: theirs.plain() for ours, theirs in table.items()} for table in spec.keys]


def stamp_on(state: Mapping[str, Any]) -> Stamp | None:
    stamp: Stamp | None = getattr(state, "_metadata", {}).get("", {}).get(_STAMP)
    return stamp


def add_state_hooks(model: nn.Module, network: Network) -> None:
    """Have `load_state_dict` take other implementations' keys as well as ours."""
    has_positions = any(layer.op.holds_positions() for layer in network.layers)
    for node, spec in _specs(network):
        module: Any = model.get_submodule(node.path)
        stamp: Stamp = {"input": list(node.input), "table": _key_tables(spec)}
        if spec.keys or has_positions:
            module.register_state_dict_post_hook(partial(_add_stamp, stamp))
        if spec.keys:
            namings = [upstream_keys(table, module.state_dict()) for table in spec.keys]
            hook = partial(_before_loading, namings, spec.ignore_keys, stamp)
            module.register_load_state_dict_pre_hook(hook)


def _specs(network: Network) -> list[tuple[Node, Spec]]:
    """Each spec with the node that it makes, the outermost first."""
    return [(network.root, network.spec), *((node, node.spec) for node in network.embedded)]


def load_verbatim(model: nn.Module, state: Mapping[str, Any], strict: bool = True) -> None:
    """Load a state_dict that is known to be under our keys."""
    marked: Any = OrderedDict(state)
    marked._metadata = {path: {_VERBATIM: True} for path, _ in model.named_modules()}
    model.load_state_dict(marked, strict)


def translate(
    state: Mapping[str, Tensor],
    own: Mapping[str, Tensor],
    network: Network,
    is_ours: bool = False,
    within: str = "",
) -> dict[str, Tensor]:
    """`state` under the keys of `own`. What matches nothing stays as it is.

    `is_ours` says that a network with this same table wrote it. `within` is the path of the
    embedded spec that it is for, if any.
    """
    modules = []  # for each spec with tables: its prefix, its tensors and its namings
    for node, spec in _specs(network):
        prefix = f"{node.path}." if node.path else ""
        tensors = {k.removeprefix(prefix): t for k, t in own.items() if k.startswith(prefix)}
        modules.append((prefix, tensors, [upstream_keys(table, tensors) for table in spec.keys]))
    start = f"{within}." if within else ""
    modules = [module for module in modules if module[0].startswith(start)]
    _, tensors, namings = modules[0]
    theirs = {key for naming in namings for stored in naming.values() for key in stored.keys}
    bare = _without_wrappers(state, tensors.keys() | theirs)
    translated = {start + key: tensor for key, tensor in bare.items()}
    for prefix, tensors, namings in modules[1:] if is_ours else modules:
        _rename(namings, tensors, translated, prefix)
    return translated


def _add_stamp(stamp: Stamp, _model: nn.Module, _state: Any, _prefix: str, metadata: Any) -> None:
    metadata[_STAMP] = stamp


def _before_loading(
    namings: list[Naming],
    ignored: tuple[str, ...],
    stamp: Stamp,
    model: nn.Module,
    state: dict[str, Any],
    prefix: str,
    metadata: dict[str, Any],
    *_: Any,
) -> None:
    if metadata.get(_STAMP, {}).get("table") == stamp["table"] or _VERBATIM in metadata:
        return
    own = model.state_dict()
    _rename(namings, own, state, prefix)
    for key in [key.removeprefix(prefix) for key in state if key.startswith(prefix)]:
        if key not in own and any(fnmatchcase(key, pattern) for pattern in ignored):
            del state[prefix + key]


def _rename(
    namings: list[Naming], own: Mapping[str, Tensor], state: dict[str, Any], prefix: str
) -> None:
    """Convert what `state` has under `prefix` in place, if it is in one of the other namings."""
    if not namings:
        return
    given = {key.removeprefix(prefix): t for key, t in state.items() if key.startswith(prefix)}
    ours = {key: StoredAs((key,)) for key in own}

    def fit(naming: Naming) -> tuple[int, int]:
        found = _convert(naming, given)
        return len(found), sum(_same_sizes(tensor, own[key]) for key, tensor in found.items())

    # A key can belong to two namings and mean different layers, so the whole set decides.
    theirs = max(namings, key=fit)
    disputed = [key for key in _convert(theirs, given) if key in given and theirs[key] != ours[key]]
    if disputed and fit(theirs) == fit(ours):
        raise ArchspecError(
            "the weights are ambiguous: they fit the spec's own keys as well as those of its "
            f"`keys` table, and the two disagree on {listing(disputed, limit=4)}",
            help="give those layers names that the other implementation does not use",
        )
    if fit(theirs) <= fit(ours):
        return
    converted = _convert(theirs, given)
    for key in {key for name in converted for key in theirs[name].keys}:
        del state[prefix + key]
    state.update({prefix + key: _with_rank_of(own[key], t) for key, t in converted.items()})


def _convert(naming: Naming, state: Mapping[str, Any]) -> dict[str, Any]:
    """The tensors that `state` has for our keys, if it is in this naming."""
    found = {}
    for key, stored in naming.items():
        if not all(theirs in state for theirs in stored.keys):
            continue
        tensors = [state[theirs] for theirs in stored.keys]
        if stored.transpose:
            tensors = [tensor.T if tensor.dim() == 2 else tensor for tensor in tensors]
        if len(tensors) > 1 and len({tensor.shape[1:] for tensor in tensors}) > 1:
            continue
        found[key] = tensors[0] if len(tensors) == 1 else torch.cat(tensors)
        if stored.part:
            index, count = stored.part
            found[key] = found[key].tensor_split(count)[index]
    return found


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
    return {_without_legacy_dot(key, known): tensor for key, tensor in state.items()}


def _without_legacy_dot(key: str, known: Collection[str]) -> str:
    """Early PyTorch allowed a dot in a name, so the published DenseNets call `norm1` `norm.1`."""
    joined = re.sub(r"(?<=[A-Za-z])\.(\d+\.\w+)$", r"\1", key)
    return joined if key not in known and joined in known else key
