"""Loading weights into a built network, with a report of what loaded, what did not and why."""

import warnings
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import torch
from torch import Tensor, nn

from archspec.analysis.heads import class_layers
from archspec.diagnostics import ArchspecError, SpecError, listing, plural, printable
from archspec.network import Network, check
from archspec.ops import Shape, show
from archspec.runtime.loading import instantiate
from archspec.runtime.weights.adapting import adapt_channels, adapt_positions, shorten_tables
from archspec.runtime.weights.alignment import source_keys
from archspec.runtime.weights.files import Weights
from archspec.runtime.weights.placing import WeightsSource, place, read_sources
from archspec.runtime.weights.renaming import load_verbatim, stamp_of, translate

_COUNTER = "num_batches_tracked"  # older files lack it, and no result depends on it
_SHOWN = 8


class PartialLoadWarning(UserWarning):
    """Some of the network kept its initial values, or some of the source went unused."""


@dataclass(frozen=True)
class WeightsReport:
    source: str
    loaded: list[str]
    adapted: dict[str, str]  # loaded after a change: key → the change
    new: dict[str, str]  # left at their initial values: key → why
    unused: list[str]  # in the source, with no place in the network
    foreign: list[str]  # the unused ones that show the source to be another network

    @property
    def complete(self) -> bool:
        return not (self.adapted or self.new or self.unused)

    def as_dict(self) -> dict[str, Any]:
        fields = {key: value for key, value in asdict(self).items() if key != "foreign"}
        return {"complete": self.complete, **fields}

    def warn_if_incomplete(self) -> None:
        if not self.complete:
            warnings.warn(str(self), PartialLoadWarning, stacklevel=3)

    def __str__(self) -> str:
        total = plural(len(self.loaded) + len(self.new), "tensor")
        lines = [f"Loaded {len(self.loaded):,} of {total} from {self.source}"]
        unused = dict.fromkeys(self.unused, "not in the network")
        for title, keys in (("adapted", self.adapted), ("new", self.new), ("unused", unused)):
            lines += [f"  {title}: {key} ({why})" for key, why in list(keys.items())[:_SHOWN]]
            if len(keys) > _SHOWN:
                lines.append(f"  {title}: {len(keys) - _SHOWN:,} more")
        return "\n".join(map(printable, lines))


def load_weights(model: nn.Module, network: Network, source: WeightsSource) -> WeightsReport:
    """Load every tensor that fits. Warn if the load is partial, and raise if too little fits."""
    report = apply_weights(model, network, place(read_sources(source), network, exact=False))
    report.warn_if_incomplete()
    return report


def apply_weights(
    model: nn.Module, network: Network, weights: Weights, head: Collection[str] = ()
) -> WeightsReport:
    """As `load_weights`, for callers that show the report. Layers in `head` are left as built."""
    ours = _without_counters(model.state_dict())
    whole, whole_state = _whole_network(network, model)
    trained = _trained_network(weights)
    stamp = stamp_of(trained) if trained else weights.stamp
    is_ours = stamp is not None and stamp["table"] == stamp_of(network)["table"]
    source = translate(weights.state, whole_state, network, is_ours)
    if source.keys() != weights.state.keys():  # so the keys are no longer those of that network
        trained = None

    with_counters = source
    source = _without_counters(source)
    places = source_keys(whole, _without_counters(whole_state), source, trained)
    theirs = {key: source[places[key]] for key in ours if key in places}
    adapted = adapt_channels(theirs, ours, network)
    adapted |= adapt_positions(theirs, network, _trained_input(weights, stamp))
    adapted |= shorten_tables(theirs, ours, network)
    new = _reasons_not_to_load(theirs, ours, head, source.keys() - places.values())
    loaded = {key: theirs[key] for key in ours if key not in new}
    _require_fit(loaded, ours, source, weights, network)

    for key in list(loaded):
        if (counter := f"{layer_of(places[key])}.{_COUNTER}") in with_counters:
            loaded[f"{layer_of(key)}.{_COUNTER}"] = with_counters[counter]
    load_verbatim(model, loaded, strict=False)

    used = {places[key] for key in theirs}
    placed = set(places.values())
    unused = [key for key in source if key not in used and not _is_ignored(key, network)]
    foreign = [key for key in unused if key not in placed and source[key].is_floating_point()]
    adapted = {key: change for key, change in adapted.items() if key in loaded}
    keys = list(_without_counters(loaded))
    return WeightsReport(weights.source, keys, adapted, new, unused, foreign)


def layer_of(key: str) -> str:
    return key.rpartition(".")[0]


def _without_counters(state: dict[str, Tensor]) -> dict[str, Tensor]:
    return {key: tensor for key, tensor in state.items() if not key.endswith(_COUNTER)}


def _whole_network(network: Network, model: nn.Module) -> tuple[Network, dict[str, Tensor]]:
    """The network with the steps that follow its last output, and a state_dict of that."""
    if network.spec.outputs:
        whole = check(replace(network.spec, outputs=None, expect=None), fixes=False)
        if whole.parameters > network.parameters:
            with torch.random.fork_rng(devices=[]):
                return whole, instantiate(whole).state_dict()
    return network, model.state_dict()


def _trained_network(weights: Weights) -> Network | None:
    with suppress(SpecError):  # it may need a plugin that this network does not
        if spec := weights.provenance.parsed_spec:
            return check(spec, fixes=False)
    return None


def _trained_input(weights: Weights, stamp: Any) -> Shape | None:
    return tuple(stamp["input"]) if stamp else weights.provenance.input


def _is_ignored(key: str, network: Network) -> bool:
    patterns = list(network.spec.ignore_keys)
    patterns += [
        f"{node.path}.{each}" for node in network.embedded for each in node.spec.ignore_keys
    ]
    return any(fnmatchcase(key, pattern) for pattern in patterns)


def _reasons_not_to_load(
    theirs: dict[str, Tensor],
    ours: dict[str, Tensor],
    head: Collection[str],
    unplaced: Collection[str],
) -> dict[str, str]:
    """The keys that cannot load, each with its reason."""
    reshaped = {key for key in theirs if theirs[key].shape != ours[key].shape}
    reshaped_layers = {layer_of(key) for key in reshaped}
    reasons = {}
    for key, tensor in ours.items():
        if key not in theirs and key in unplaced:
            reasons[key] = "the unnamed steps around it changed, so the source's may be another"
        elif key not in theirs:
            reasons[key] = "not in the source"
        elif key in reshaped:
            there, here = show(tuple(theirs[key].shape)), show(tuple(tensor.shape))
            reasons[key] = f"{there} in the source, {here} here"
        elif layer_of(key) in reshaped_layers:
            reasons[key] = "the rest of its layer has another shape"
        elif layer_of(key) in head:
            reasons[key] = "trained for other classes"
    return reasons


def _require_fit(
    loaded: dict[str, Tensor],
    ours: dict[str, Tensor],
    source: dict[str, Tensor],
    weights: Weights,
    network: Network,
) -> None:
    """Raise unless half of the source or half of the network loads, with finite values.

    Either half will do, so that a backbone can load into a larger network. The head does not
    count, since it is so often for other classes.
    """
    head = class_layers(network)

    def sizes(state: dict[str, Tensor]) -> list[int]:
        return [tensor.numel() for key, tensor in state.items() if layer_of(key) not in head]

    fitting = sizes(loaded)
    sides = (sizes(ours), sizes(source))
    by_tensors = 2 * len(fitting) >= min(map(len, sides))
    by_values = 2 * sum(fitting) >= min(map(sum, sides))
    if not loaded or not (by_tensors or by_values):
        amount = f"only {len(loaded):,} of {len(source):,} tensors" if loaded else "no tensor"
        left = {key: tensor for key, tensor in source.items() if key not in loaded}
        empty = {key: tensor for key, tensor in ours.items() if key not in loaded}
        raise ArchspecError(
            f"{amount} in {weights.source} {'fit' if loaded else 'fits'} {network.name}",
            help=f"it has {_sample(left)}, and the network has {_sample(empty)}. If those are the "
            "same layers, give them the same `name`, or map them under `keys` in the spec",
        )
    if broken := [key for key, tensor in loaded.items() if not tensor.float().isfinite().all()]:
        raise ArchspecError(f"{weights.source} has non-finite values in {listing(broken, limit=3)}")


def _sample(state: dict[str, Tensor]) -> str:
    shown = [f"{key} {show(tuple(tensor.shape))}" for key, tensor in list(state.items())[:3]]
    return listing(shown) or "no tensors"
