"""What is exported: a module with its weights, and what is known of how they were trained."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any, Self

import torch
from torch import Tensor, nn

from archspec.network import Network
from archspec.runtime import build, verify
from archspec.runtime.verification import example_inputs
from archspec.runtime.weight_files import Weights, imagenet_classes, read_weights
from archspec.runtime.weights import apply_weights


@dataclass(frozen=True)
class Subject:
    network: Network
    model: nn.Module
    classes: list[str] | None = None
    preprocessing: dict[str, Any] | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, network: Network, source: str | os.PathLike[str] | Mapping[str, Tensor] | None
    ) -> Self:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)  # so that every format gets the same weights
            model = build(network).eval()
        verify(model, network)
        if source is None:
            untrained = f"no weights were given, so {network.name} is exported untrained"
            return cls(network, model, notes=(untrained,) if network.parameters else ())
        if isinstance(source, Mapping):
            weights = Weights("the given state_dict", dict(source))
        else:
            weights = read_weights(os.fspath(source))
        report = apply_weights(model, network, weights)
        # The names describe a trained head, not a new one.
        classes = None if report.new else _class_names(network, weights)
        notes = () if report.complete else (str(report),)
        return cls(network, model, classes, _preprocessing(network, weights), notes)

    @property
    def example(self) -> tuple[Tensor, ...]:
        """Inputs to trace with. A batch of 1 would be taken for a constant."""
        return example_inputs(self.network, batch=2)

    @property
    def about(self) -> str:
        """The JSON that every format carries."""
        network = self.network
        facts = {
            "name": network.name,
            "inputs": {name: node.output for name, node in network.inputs.items()},
            "outputs": {name: node.output for name, node in network.outputs.items()},
            "classes": self.classes,
            "preprocessing": self.preprocessing,
        }
        return json.dumps(facts)


def _class_names(network: Network, weights: Weights) -> list[str] | None:
    names = weights.classes
    if names is None and weights.source.startswith("hf:timm/"):  # it names only other classes
        names = imagenet_classes()
    return list(names) if names and len(names) == prod(network.output) else None


def _preprocessing(network: Network, weights: Weights) -> dict[str, Any] | None:
    if not weights.preprocessing:
        return None
    from archspec.data import Preprocessing  # it imports torchvision

    return Preprocessing.of(network.input, weights.preprocessing).model_dump()
