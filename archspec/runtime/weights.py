"""Loading weights into a built network, with a report of what loaded, what did not and why."""

import warnings
from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from archspec.diagnostics import ArchspecError, listing, plural, printable
from archspec.network import Network
from archspec.ops import show
from archspec.runtime.keys import translate
from archspec.runtime.weight_files import Weights, read_weights

# What DataParallel and training frameworks put before every key.
_PREFIXES = ("module.", "model.", "net.")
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

    @property
    def complete(self) -> bool:
        return not (self.adapted or self.new or self.unused)

    def as_dict(self) -> dict[str, Any]:
        return {"complete": self.complete, **asdict(self)}

    def __str__(self) -> str:
        total = plural(len(self.loaded) + len(self.new), "tensor")
        lines = [f"Loaded {len(self.loaded):,} of {total} from {self.source}"]
        unused = dict.fromkeys(self.unused, "not in the network")
        for title, keys in (("adapted", self.adapted), ("new", self.new), ("unused", unused)):
            lines += [f"  {title}: {key} ({why})" for key, why in list(keys.items())[:_SHOWN]]
            if len(keys) > _SHOWN:
                lines.append(f"  {title}: {len(keys) - _SHOWN:,} more")
        return "\n".join(map(printable, lines))


def load_weights(model: nn.Module, network: Network, source: str | Path) -> WeightsReport:
    """Load all that fits. Anything less than everything warns; nothing at all is an error."""
    report = apply_weights(model, network, read_weights(source))
    if not report.complete:
        warnings.warn(str(report), PartialLoadWarning, stacklevel=2)
    return report


def apply_weights(
    model: nn.Module, network: Network, weights: Weights, head: Collection[str] = ()
) -> WeightsReport:
    """As `load_weights`, for callers that show the report. Layers in `head` are left as built."""
    ours = _without_counters(model.state_dict())
    theirs = translate(_unwrapped(weights.state, ours), model, network)
    adapted = _adapt_to_grey(theirs, ours, network)
    new = _misfits(theirs, ours, head)
    loaded = [key for key in ours if key not in new]
    if not loaded:
        raise ArchspecError(
            f"no tensor in {weights.source} fits {network.name}",
            help=f"it has {_sample(theirs)}; the network has {_sample(ours)}",
        )
    if broken := [key for key in loaded if not theirs[key].float().isfinite().all()]:
        raise ArchspecError(f"{weights.source} has non-finite values in {listing(broken, limit=3)}")
    counters = [key for key in theirs if key.endswith(_COUNTER)]
    model.load_state_dict({key: theirs[key] for key in loaded + counters}, strict=False)
    unused = [key for key in _without_counters(theirs) if key not in ours]
    return WeightsReport(weights.source, loaded, adapted, new, unused)


def layer_of(key: str) -> str:
    return key.rpartition(".")[0]


def _without_counters(state: dict[str, Tensor]) -> dict[str, Tensor]:
    return {key: tensor for key, tensor in state.items() if not key.endswith(_COUNTER)}


def _unwrapped(state: dict[str, Tensor], ours: Collection[str]) -> dict[str, Tensor]:
    """Drop what wrappers added to the keys, unless the network has such a name itself."""
    state = {key.replace("_orig_mod.", ""): tensor for key, tensor in state.items()}
    while not any(key in ours for key in state):
        prefix = next((p for p in _PREFIXES if any(key.startswith(p) for key in state)), None)
        if prefix is None:
            break
        state = {key.removeprefix(prefix): tensor for key, tensor in state.items()}
    return state


def _adapt_to_grey(
    theirs: dict[str, Tensor], ours: dict[str, Tensor], network: Network
) -> dict[str, str]:
    """A colour filter, summed over its channels, answers a grey image just as it did before."""
    first = next((layer for layer in network.layers if layer.parameters), None)
    if first is None or first.kind != "conv" or (key := f"{first.path}.weight") not in theirs:
        return {}
    out, channels, *kernel = ours[key].shape
    if channels != 1 or theirs[key].shape != (out, 3, *kernel):
        return {}
    theirs[key] = theirs[key].sum(1, keepdim=True)
    return {key: "summed over three colour channels"}


def _misfits(
    theirs: dict[str, Tensor], ours: dict[str, Tensor], head: Collection[str]
) -> dict[str, str]:
    """The keys that cannot load, each with its reason."""
    reshaped = {key for key in ours if key in theirs and theirs[key].shape != ours[key].shape}
    spoilt = {layer_of(key) for key in reshaped}
    reasons = {}
    for key, tensor in ours.items():
        if key not in theirs:
            reasons[key] = "not in the source"
        elif key in reshaped:
            there, here = show(tuple(theirs[key].shape)), show(tuple(tensor.shape))
            reasons[key] = f"{there} in the source, {here} here"
        elif layer_of(key) in spoilt:
            reasons[key] = "the rest of its layer has another shape"
        elif layer_of(key) in head:
            reasons[key] = "trained for other classes"
    return reasons


def _sample(state: dict[str, Tensor]) -> str:
    shown = [f"{key} {show(tuple(tensor.shape))}" for key, tensor in list(state.items())[:3]]
    return listing(shown) or "no tensors"
