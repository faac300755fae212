"""Weights for the specs within a network: which one a source is for, and its keys there."""

import os
import re
from collections.abc import Mapping, Sequence
from math import prod
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from archspec.analysis.heads import class_layers
from archspec.diagnostics import ArchspecError, SpecError, listing, quote, suggest
from archspec.network import Layer, Network, check
from archspec.network.equivalence import difference
from archspec.network.tree import Embedded
from archspec.runs.provenance import Provenance
from archspec.runtime.loading import instantiate
from archspec.runtime.weights.files import Weights, read_weights
from archspec.runtime.weights.renaming import stamp_on, translate

type OneSource = str | os.PathLike[str] | Mapping[str, Tensor]
type WeightsSource = OneSource | Sequence[OneSource] | Mapping[str, OneSource]


class Given(NamedTuple):
    step: str | None  # the embedded spec that they are for, if the caller says
    weights: Weights


def read_sources(source: WeightsSource) -> list[Given]:
    """One source or several. Each may be `STEP=SOURCE`, or stand under its step in a mapping."""
    if isinstance(source, Mapping):
        if not source or any(isinstance(value, Tensor) for value in source.values()):
            return [Given(None, _read(source))]  # type: ignore[arg-type]
        return [Given(step, _read(each)) for step, each in source.items()]  # type: ignore[arg-type]
    if not isinstance(source, str | os.PathLike):
        return [given for each in source for given in read_sources(each)]
    named = re.fullmatch(r"([\w.]+)=(.+)", source) if isinstance(source, str) else None
    if named and not Path(source).exists():  # a file may be called `epoch=3.ckpt`
        if not (named[2].startswith("hf:") or Path(named[2]).expanduser().exists()):
            raise ArchspecError(f"there are no weights at {source}, nor at {named[2]}")
        return [Given(named[1], _read(named[2]))]
    return [Given(None, _read(source))]


def _read(source: OneSource) -> Weights:
    if isinstance(source, Mapping):
        return Weights("the given state_dict", dict(source), stamp=stamp_on(source))
    return read_weights(os.fspath(source))


def place(sources: list[Given], network: Network, exact: bool) -> Weights:
    """The sources as weights for the whole network. `exact` is as for `resolve`."""
    steps = [node.path for node in network.embedded]
    if not steps and len(sources) == 1 and sources[0].step is None:
        return sources[0].weights
    with torch.device("meta"):
        own = instantiate(network).state_dict()
    parts: dict[str, Weights] = {}
    for step, weights in sources:
        if step is not None and step not in steps:
            help = suggest(step, steps) or "only a `spec` step takes weights of its own"
            raise ArchspecError(f"{network.name} has no spec at {quote(step)}", help=help)
        step = step or _best_fit(weights, own, network, steps)
        if step in parts or (len(sources) > 1 and "" in (step, *parts)):
            raise ArchspecError(
                f"there are two sources of weights for {quote(step or network.name)}",
                help="give each for one `spec` step, as STEP=SOURCE",
            )
        parts[step] = weights
    if "" in parts:
        return parts[""]
    for node in network.embedded:
        if exact and node.path in parts:
            _require_same(node, parts[node.path])
    return _joined(parts, own, network)


def _require_same(node: Embedded, weights: Weights) -> None:
    """Refuse a spec that, as far as it is built, is not what the weights were trained as."""
    if (trained := weights.provenance.parsed_spec) is None:
        return
    last = [inner for inner in node.walk() if isinstance(inner, Layer)][-1]
    end = [last.path.removeprefix(f"{node.path}.")]
    shape = weights.provenance.input or node.input
    try:
        then, now = (
            check(spec.override(input=shape, outputs=end), fixes=False)
            for spec in (trained, node.spec)
        )
        change = difference(then, now)
    except SpecError as error:
        change = error.diagnostics[0].message
    if change:
        raise ArchspecError(
            f"{quote(node.path)} is not the network that {weights.source} was trained as: {change}",
            help="give the step the `params` that it was trained with, or fine-tune with `train`",
        )


def _best_fit(weights: Weights, own: dict[str, Tensor], network: Network, steps: list[str]) -> str:
    """The step that the most tensors fit, or the empty path for the network itself."""

    def fit(step: str) -> int:
        state = translate(weights.state, own, network, within=step)
        return sum(key in own and own[key].shape == tensor.shape for key, tensor in state.items())

    fits = {step: fit(step) for step in ("", *steps)}
    best = [step for step, count in fits.items() if count == max(fits.values())]
    if len(best) > 1 and best[0]:
        raise ArchspecError(
            f"{weights.source} fits {listing(best)} equally",
            help=f"say which, as `{best[0]}={weights.source}`; that can be given for each",
        )
    return best[0]


def _joined(parts: dict[str, Weights], own: dict[str, Tensor], network: Network) -> Weights:
    """Merge the parts' weights.

    Keep their preprocessing, without its shape, if they agree on the mean and the deviation. Keep
    the classes of the part that holds the network's head.
    """
    state = {
        key: tensor
        for step, weights in parts.items()
        for key, tensor in translate(weights.state, own, network, within=step).items()
    }
    stated = [
        {key: value for key, value in weights.preprocessing.items() if key != "shape"}
        for weights in parts.values()
        if weights.preprocessing
    ]
    if len({repr((each.get("mean"), each.get("std"))) for each in stated}) > 1:
        stated = []
    task = classes = None
    heads = class_layers(network)
    for step, weights in parts.items():
        has_head = heads and all(head.startswith(f"{step}.") for head in heads)
        if has_head and len(weights.classes or ()) == prod(network.output):
            task, classes = weights.provenance.task, weights.classes
    return Weights(
        " and ".join(weights.source for weights in parts.values()),
        state,
        Provenance(task=task, classes=classes, preprocessing=next(iter(stated), None)),
        parts=tuple(weights.without_tensors() for weights in parts.values()),
    )
