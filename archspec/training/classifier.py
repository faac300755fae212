"""A network seen as a classifier: its class count, its heads and its logits."""

from contextlib import suppress
from math import prod
from typing import Any

from torch import Tensor, nn

from archspec.diagnostics import ArchspecError, SpecError, fault, listing
from archspec.network import Layer, Network, load
from archspec.ops import show
from archspec.runtime import build
from archspec.runtime.weight_files import Weights

# What torchvision's classifiers expect, and with them most files that do not say.
IMAGENET = {
    "mean": [0.485, 0.456, 0.406],
    "std": [0.229, 0.224, 0.225],
    "fit": "crop",
    "centre": 0.875,
}


def class_count(network: Network) -> int:
    if len(network.inputs) > 1:
        raise ArchspecError(
            f"{network.name} takes {listing(network.inputs)}; a classifier takes one input"
        )
    if prod(network.output) != network.output[0]:
        raise ArchspecError(
            f"{network.name} puts out {show(network.output)}, not one score for each class",
            help="end it with `global_avg_pool` and `linear: $classes`",
        )
    return network.output[0]


def takes_images(network: Network) -> bool:
    return len(network.input) == 3 and network.input[0] in (1, 3)


def with_classes(network: Network, count: int) -> Network:
    """The network with `count` outputs, by whichever of its parameters sets them."""
    if (present := class_count(network)) == count:
        return network
    names = [name for name, value in network.params.items() if value == present]
    for name in sorted(names, key=lambda name: "class" not in name.lower()):
        with suppress(SpecError):
            if class_count(changed := load(network, params={name: count})) == count:
                return changed
    raise fault(
        "bad-shape",
        f"there are {count:,} classes, and {network.name} always puts out {present:,} scores",
        next(iter(heads(network)), network.root).span,
        help=f"write `$classes` here, and add `classes: {count}` under `params`",
    )


def heads(network: Network) -> list[Layer]:
    """For each output of class scores, the last layer that has weights."""
    found, last = [], None
    ends = {
        list(node.walk())[-1] for node in network.outputs.values() if node.output == network.output
    }
    for node in network.root.walk():
        if isinstance(node, Layer) and node.parameters:
            last = node
        if node in ends and last:
            found.append(last)
    return found


def activations(network: Network) -> int:
    """About how many values one sample leaves in memory for the backward pass."""
    return prod(network.input) + network.root.count_outputs()


def build_classifier(network: Network) -> nn.Module:
    """The module without a final softmax, which the loss and `predict` apply themselves."""
    model = build(network)
    for output in network.outputs.values():
        if (last := list(output.walk())[-1]).kind == "softmax":
            model.set_submodule(last.path, nn.Identity())
    return model


def logits(output: Tensor | dict[str, Tensor]) -> list[Tensor]:
    """The main scores, then those of any auxiliary heads."""
    main, *others = output.values() if isinstance(output, dict) else [output]
    return [scores.flatten(1).float() for scores in (main, *others) if scores.shape == main.shape]


def trained_preprocessing(weights: Weights) -> dict[str, Any]:
    choices = weights.preprocessing or IMAGENET
    return {key: value for key, value in choices.items() if key not in ("shape", "prepared")}


def preprocessing_notes(weights: Weights) -> list[str]:
    if weights.preprocessing:
        return []
    return [f"{weights.source} does not say how its images were prepared: assuming as for ImageNet"]
