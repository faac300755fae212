"""Runs stretches of a module again in the backward pass, in place of keeping their activations."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from archspec.passes.rewrite import Stretch

Runnable = Callable[..., Any]


def recompute(model: nn.Module, stretches: Sequence[Stretch]) -> None:
    """Give the modules of these stretches a `forward` that checkpoints them."""
    by_module: dict[nn.Module, list[Runnable]] = defaultdict(list)
    for stretch in stretches:
        module = model.get_submodule(stretch.path)
        run: Runnable = module.forward
        if stretch.repetitions is not None:
            run = partial(_in_turn, [module.get_submodule(str(n)) for n in stretch.repetitions])
        layers = [inner for path in stretch.layers for inner in model.get_submodule(path).modules()]
        contexts = partial(_contexts, layers)
        by_module[module].append(partial(checkpoint, run, use_reentrant=False, context_fn=contexts))
    for module, steps in by_module.items():
        # torch.compile cannot trace a checkpoint that has contexts, so it must leave these alone.
        module.forward = partial(torch.compiler.disable(_in_turn), steps)  # type: ignore[no-untyped-call]


def _in_turn(steps: Sequence[Runnable], *inputs: Any) -> Any:
    for step in steps:
        inputs = (step(*inputs),)
    return inputs[0]


def _contexts(layers: list[nn.Module]) -> tuple[AbstractContextManager[None], ...]:
    """Return the contexts of the forward pass and of its recomputation.

    `checkpoint` rewinds only PyTorch's generator, so the second context rewinds the rest.
    """
    return nullcontext(), _Snapshot(layers, copy=True).restored()


class _Snapshot:
    """The buffers of some modules, and the generators of Python and NumPy, at one moment."""

    def __init__(self, modules: list[nn.Module], copy: bool) -> None:
        self.modules = modules
        self.buffers = [
            (module, name, buffer.clone() if copy else buffer)
            for module in modules
            for name, buffer in module.named_buffers(recurse=False)
        ]
        self.python, self.numpy = random.getstate(), np.random.get_state()

    def restore(self) -> None:
        for module, name, buffer in self.buffers:
            setattr(module, name, buffer)
        random.setstate(self.python)
        np.random.set_state(self.numpy)

    @contextmanager
    def restored(self) -> Iterator[None]:
        """The second run starts as the first did, and leaves no trace: a batch counts once."""
        present = _Snapshot(self.modules, copy=False)
        self.restore()
        try:
            yield
        finally:
            present.restore()
