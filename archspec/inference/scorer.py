"""A trained model made fast for scoring."""

from typing import Any, Protocol

import torch
from torch import nn

from archspec.analysis.heads import activations
from archspec.data import Batch, Preprocessing
from archspec.passes import avoid_channels_last, fold_norms, multiply_small_maps
from archspec.runtime.device import Hardware
from archspec.runtime.rewriting import rewrite
from archspec.tasks import Task

PASSES = (fold_norms, multiply_small_maps, avoid_channels_last)

# The most values that a batch's activations may have.
_CPU_ACTIVATIONS = 2**27
_GPU_ACTIVATIONS = 2**31


class Scoring(Protocol):
    """From a batch's inputs to what the task's loss takes."""

    task: Task
    preprocessing: Preprocessing
    hardware: Hardware
    batch_size: int

    def __call__(self, inputs: Any) -> Any: ...


class _InFp32(nn.Module):
    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, x: torch.Tensor) -> Any:
        with torch.autocast(x.device.type, enabled=False):
            return self.layer(x.float())


class Scorer:
    """Scoring with PyTorch. `model` is the plain module."""

    def __init__(
        self, model: nn.Module, task: Task, preprocessing: Preprocessing, hardware: Hardware
    ) -> None:
        self.model = hardware.place(rewrite(model, task.network, *task.passes, *PASSES)).eval()
        if hardware.precision != "fp32":
            for path in task.exact_layers:
                self.model.set_submodule(path, _InFp32(self.model.get_submodule(path)))
        self.task = task
        self.preprocessing = preprocessing
        self.hardware = hardware
        budget = _GPU_ACTIVATIONS if hardware.is_gpu else _CPU_ACTIVATIONS
        self.batch_size = max(1, min(256, budget // activations(task.network)))

    @torch.no_grad()
    def __call__(self, inputs: Any) -> Any:
        on_device = Batch(inputs, None).to(self.hardware.device).inputs
        with self.hardware.autocast(), self.hardware.without_tf32():
            return self.model(*self.task.inputs(on_device, self.preprocessing))
