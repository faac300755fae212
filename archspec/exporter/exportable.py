"""What is exported: a module with its weights, and what is known of how they were trained."""

from dataclasses import dataclass
from math import prod
from typing import Any, Self

import torch
from torch import Tensor, nn

from archspec.exporter.seal import blank_seal
from archspec.network import Network
from archspec.runs.provenance import Provenance
from archspec.runtime import verify
from archspec.runtime.builder import Blueprint
from archspec.runtime.verification import example_inputs
from archspec.runtime.weights.files import imagenet_classes
from archspec.spec.pixels import InputFormat


@dataclass(frozen=True)
class Exportable:
    network: Network
    model: nn.Module
    provenance: Provenance
    seal: str
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, blueprint: Blueprint) -> Self:
        network, resolved, weights = blueprint.network, blueprint.resolved, blueprint.weights
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)  # so that every format gets the same weights
            model, report = blueprint.build()
        verify(model.eval(), network)

        notes = list(resolved.notes)
        if not blueprint.is_trained and network.parameters:
            notes.append(f"no trained weights were given, so {network.name} is exported untrained")
        elif report and report.adapted:
            notes.append(str(report))
        preprocessing = None
        if resolved.preprocessing:
            preprocessing = InputFormat.of(network.input, resolved.preprocessing).model_dump()
        provenance = Provenance(
            task=resolved.task,
            classes=resolved.classes or _published_classes(blueprint),
            target=weights.provenance.target if weights else None,
            preprocessing=preprocessing,
            spec=network.spec.to_yaml(),
            untrained=not blueprint.is_trained,
            is_cut=resolved.is_cut,
            trained_on=weights.provenance.trained_on if weights else None,
            overrides=blueprint.overrides(network),
        )
        return cls(network, model, provenance, blank_seal(blueprint.is_trained), tuple(notes))

    @property
    def example(self) -> tuple[Tensor, ...]:
        """Inputs to trace with. A batch of 1 would be taken for a constant."""
        return example_inputs(self.network, batch=2)

    @property
    def about(self) -> dict[str, Any]:
        """What every format carries, as JSON."""
        network = self.network
        return {
            "name": network.name,
            "inputs": {name: node.output for name, node in network.inputs.items()},
            "outputs": {name: node.output for name, node in network.outputs.items()},
            "task": self.provenance.task and self.provenance.task.model_dump(),
            "classes": self.provenance.classes,
            "preprocessing": self.provenance.preprocessing,
        }


def _published_classes(blueprint: Blueprint) -> list[str] | None:
    """timm names a model's classes only if they are not ImageNet's."""
    weights = blueprint.weights
    if weights and weights.classes is None and weights.source.startswith("hf:timm/"):
        names = imagenet_classes()
        return names if len(names) == prod(blueprint.network.output) else None
    return None
