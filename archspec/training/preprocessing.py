"""Choosing how a run's samples are fitted to the network's input and normalised."""

import math
from statistics import median
from typing import Any

import torch

from archspec.data import Preprocessing, Samples
from archspec.data.datasets import Items
from archspec.data.images import channels_first, size_of
from archspec.data.loader import has_own_units
from archspec.data.samples import Files
from archspec.diagnostics import ArchspecError
from archspec.network import Network
from archspec.runs.recipe import Recipe
from archspec.runtime.builder import Blueprint
from archspec.runtime.progress import Reporter

_MEASURED = 256  # samples
_FAINT = 0.02  # a deviation of pixels at which the usual normalisation leaves almost nothing


def choose_preprocessing(
    recipe: Recipe, network: Network, samples: Samples, blueprint: Blueprint, reporter: Reporter
) -> Preprocessing:
    """The recipe's choices, over those that the weights were trained with, over the data's own."""
    from_recipe = (
        recipe.preprocessing.model_dump(exclude_unset=True) if recipe.preprocessing else {}
    )
    if samples.kinds == {Files} and len(network.input) != 3:
        raise ArchspecError(
            f"{network.name} takes {list(network.input)}, and images need [1 or 3, height, width]",
            help="change it with --input, or give arrays in an .npz file",
        )
    prepared = len(network.input) != 3 or has_own_units(samples)
    prepared |= gives_floats(samples) and not takes_images(network)
    from_recipe["prepared"] = prepared
    # Whoever made a Dataset of floats has chosen their units.
    keeps_units = Items in samples.kinds and gives_floats(samples)
    if keeps_units and prepared:
        return Preprocessing.of(network.input, from_recipe)

    from_weights = _from_weights(blueprint, prepared, reporter)
    choices = (network.spec.preprocessing if from_weights is None else from_weights) | from_recipe
    if from_weights is not None and blueprint.weights and blueprint.weights.run:
        return Preprocessing.of(network.input, choices)
    from_data = _statistics(samples, Preprocessing.of(network.input, choices))
    if from_weights is None:
        return Preprocessing.of(network.input, choices if keeps_units else from_data | choices)
    if max(from_data["std"]) < _FAINT < min(choices["std"]):  # as 12-bit data in 16-bit files is
        return Preprocessing.of(network.input, choices | from_data | from_recipe)
    return Preprocessing.of(network.input, choices)


def takes_images(network: Network) -> bool:
    return len(network.input) == 3 and network.input[0] in (1, 3)


def gives_floats(samples: Samples) -> bool:
    """Whether they are arrays or tensors of floats. A 16-bit image file does not count."""
    first = None if samples.kinds == {Files} else samples.read(0)
    return isinstance(first, torch.Tensor) and first.is_floating_point()


def typical_side(samples: Samples) -> float:
    """The median size of the images, as the side of a square."""
    pictures = (channels_first(samples.read(index)) for index in samples.spread(9))
    return median(math.sqrt(math.prod(size_of(picture))) for picture in pictures)


def _from_weights(
    blueprint: Blueprint, prepared: bool, reporter: Reporter
) -> dict[str, Any] | None:
    """What the weights expect, if they were trained on the same kind of samples."""
    weights = blueprint.weights
    if weights is None or (weights.preprocessing or {}).get("prepared", False) != prepared:
        return None
    expected = blueprint.preprocessing(reporter.say)
    if weights.provenance.trained_on or weights.run:
        return expected
    # Published weights keep the centre, where ImageNet has its objects. Other data need not.
    return expected | {"fit": "stretch", "centre": 1.0}


def _statistics(samples: Samples, fitting: Preprocessing) -> dict[str, Any]:
    """Each channel's mean and deviation, from some of the training samples."""
    unscaled = fitting.model_copy(update={"mean": [0.0], "std": [1.0]})
    means, variances = [], []
    for index in samples.spread(_MEASURED):
        picture = fitting.resize(samples.read(index, at_least=max(fitting.shape)))
        sample = unscaled.normalise(fitting.as_tensor(picture, samples.name(index))[None])[0]
        variance, mean = torch.var_mean(sample.double().reshape(len(sample), -1), 1, correction=0)
        means.append(mean)
        variances.append(variance)
    spread, mean = torch.var_mean(torch.stack(means), 0, correction=0)
    std = (spread + torch.stack(variances).mean(0)).sqrt()
    is_constant = std <= 1e-6 * mean.abs()
    return {"mean": _rounded(mean), "std": _rounded(std.masked_fill(is_constant, 1))}


def _rounded(values: torch.Tensor) -> list[float]:
    return [float(f"{value:.7g}") for value in values.tolist()]
