"""A model and its optimiser: one step of training."""

import copy
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from archspec.analysis.heads import heads
from archspec.data import Batch, Preprocessing
from archspec.diagnostics import ArchspecError
from archspec.ops import Shape
from archspec.passes import (
    Pass,
    avoid_channels_last,
    compact_concat_gradients,
    multiply_small_maps,
    recompute_blocks,
    widen_slow_depthwise,
)
from archspec.runs.recipe import Recipe
from archspec.runtime.device import Hardware
from archspec.runtime.distributed import Ranks
from archspec.runtime.rewriting import rewrite
from archspec.runtime.weights.renaming import load_verbatim
from archspec.tasks import Task
from archspec.training.freezing import freeze
from archspec.training.hardware import should_recompute
from archspec.training.health import first_bad_layer
from archspec.training.norms import measure_norms, unsettled_norms
from archspec.training.optimizers import make_optimizers


class Learner:
    """`model` is rewritten for speed. `plain` is an ordinary module, to validate and to save."""

    def __init__(
        self,
        plain: nn.Module,
        task: Task,
        recipe: Recipe,
        preprocessing: Preprocessing,
        hardware: Hardware,
        ranks: Ranks,
        new_layers: list[str],
    ) -> None:
        self.task, self.recipe, self.preprocessing = task, recipe, preprocessing
        self.hardware, self.ranks = hardware, ranks
        network = task.network
        head_paths = [layer.path for layer in heads(network)]

        self.recomputes = should_recompute(network, recipe, hardware, ranks.size)
        usual = (*task.passes, *_speed_passes(recipe, hardware))
        passes = (*usual, recompute_blocks) if self.recomputes else usual
        # The two use the same tensors, unless `plain` is to hold an average.
        self.plain = plain.to(hardware.device).eval()
        model = rewrite(copy.deepcopy(plain) if recipe.ema else plain, network, *passes)
        self.model = hardware.place(model).train()
        self._for_measuring_norms = hardware.place(rewrite(plain, network, *usual)).eval()
        freeze(model, network, recipe.freeze, [*new_layers, *head_paths])
        self.optimizers = make_optimizers(model, network, recipe, new_layers, hardware.dtype)
        self.scaler = torch.GradScaler(hardware.device.type, enabled=hardware.precision == "fp16")
        self._parallel = None
        if ranks.size > 1:
            idle = task.has_idle_weights
            self._parallel = DistributedDataParallel(model, find_unused_parameters=idle)
        self._forward: Any = self._parallel or model
        if recipe.compile:
            self._forward = torch.compile(self._forward)
        self._inputs: list[tuple[Tensor, ...]] = []  # of the last step

    def backward(
        self, batches: list[Batch], samples_in_step: int, size: Shape | None = None
    ) -> Tensor:
        """Find the gradient of the mean loss over `samples_in_step`, on all processes.

        With `size`, the images are shrunk to it. Returns this process's summed loss and the task's
        tallies, on the CPU.
        """
        run = partial(self._run, size)
        self._inputs = []
        sums_on_cpu, copy_done = [], None
        for batch in batches:
            with self._sharing_gradients(batch is batches[-1]):
                sums = self.task.step(run, batch.to(self.hardware.device), self.preprocessing)
                if not (loss := sums[0]).requires_grad:
                    raise ArchspecError("the loss does not depend on any weight that is trained")
                sums_on_cpu.append(sums.detach().to("cpu", non_blocking=loss.is_cuda))
                if loss.is_cuda:
                    copy_done = torch.cuda.current_stream(loss.device).record_event()
                share = self.ranks.size / samples_in_step  # the processes' gradients are averaged
                torch.autograd.backward(self.scaler.scale(loss * share))
        if copy_done:  # this waits for the forward pass only: the GPU is busy with the backward
            copy_done.synchronize()
        return torch.stack(sums_on_cpu).double().sum(0)

    def update(self, step: int, lr: float) -> None:
        if self.recipe.clip:
            for optimizer in self.optimizers:
                self.scaler.unscale_(optimizer)
            _clip(self.model, self.recipe.clip)
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = lr * group.get("boost", 1)
            self.scaler.step(optimizer)
        self.scaler.update()
        self.model.zero_grad()
        if self.recipe.ema:
            self._average(min(self.recipe.ema, (1 + step) / (10 + step)))

    def model_to_validate(
        self, full_size_steps: int, batches: Iterable[Batch], keep: Collection[str] = ()
    ) -> nn.Module:
        """The ordinary module with the latest weights, or with their average.

        After only a few steps on images of the full size, it measures its batch norm statistics
        afresh on the training `batches`, except for the norms at the paths in `keep`.
        """
        if not self.recipe.ema:  # a plugin may replace a buffer, and so stop sharing it
            load_verbatim(self.plain, self.model.state_dict())
        unsettled = unsettled_norms(self.model, full_size_steps)
        if paths := [path for path in unsettled if path not in keep]:
            given = (batch.to(self.hardware.device).inputs for batch in batches)
            inputs = (self.task.inputs(each, self.preprocessing) for each in given)
            with self.hardware.autocast():
                measure_norms(self._for_measuring_norms, paths, inputs)
        self.ranks.broadcast_buffers(self.plain)
        changed = self.task.for_use(self.plain.state_dict())
        if not changed:
            return self.plain
        load_verbatim(model := copy.deepcopy(self.plain), changed, strict=False)
        return model

    def diagnose(self) -> str:
        with self.hardware.autocast():
            return first_bad_layer(
                self.model, list(map(torch.cat, zip(*self._inputs, strict=True)))
            )

    def state_dict(self) -> dict[str, Any]:
        """`model` and `average` can be used as weights. `as_trained` has what differs in those."""
        states = {"model": self.model.state_dict()}
        states |= {"average": self.plain.state_dict()} if self.recipe.ema else {}
        as_trained = {}
        for name, state in states.items():
            changed = self.task.for_use(state)
            as_trained[name] = {key: state[key] for key in changed}
            state.update(changed)
        return {
            "average": None,
            **states,
            "as_trained": as_trained,
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
            "scaler": self.scaler.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        as_trained = state["as_trained"]
        load_verbatim(self.model, state["model"] | as_trained.get("model", {}))
        if self.recipe.ema:
            load_verbatim(self.plain, state["average"] | as_trained.get("average", {}))
        for optimizer, saved in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])

    def _sharing_gradients(self, now: bool) -> AbstractContextManager[Any]:
        return self._parallel.no_sync() if self._parallel and not now else nullcontext()

    def _run(self, size: Shape | None, *inputs: Tensor) -> Any:
        if size:
            inputs = tuple(nn.functional.interpolate(x, size, mode="bilinear") for x in inputs)
        self._inputs.append(inputs)
        with self.hardware.autocast():
            return self._forward(*inputs)

    def _average(self, decay: float) -> None:
        pairs = zip(self.plain.state_dict().values(), self.model.state_dict().values(), strict=True)
        averages, latest = zip(
            *(pair for pair in pairs if pair[0].is_floating_point()), strict=True
        )
        torch._foreach_lerp_(averages, latest, 1 - decay)


def _clip(model: nn.Module, most: float) -> None:
    """In fp16, only an optimiser with an overflow skips its step, so the NaN must not spread."""
    norm = nn.utils.get_total_norm([p.grad for p in model.parameters() if p.grad is not None])
    nn.utils.clip_grads_with_norm_(model.parameters(), most, norm.nan_to_num(nan=torch.inf))


def _speed_passes(recipe: Recipe, hardware: Hardware) -> list[Pass]:
    passes: list[Pass] = []
    if recipe.grow_from in (None, 1):  # this one holds for a single input size
        passes.append(multiply_small_maps)
    if not hardware.is_gpu and not recipe.compile:
        passes.append(compact_concat_gradients)
    if not hardware.is_gpu and hardware.precision == "bf16":
        passes.append(widen_slow_depthwise)
    return [*passes, avoid_channels_last]
