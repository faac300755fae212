"""Finding where a run that has diverged first stopped being finite."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from archspec.diagnostics import ArchspecError, quote


class Diverged(ArchspecError):
    pass


def first_bad_tensor(model: nn.Module) -> str | None:
    """The key of the first weight or statistic that is not finite."""
    state = {key: t for key, t in model.state_dict().items() if t.is_floating_point()}
    # Zero times a value is zero unless it is infinite or NaN, and the sum cannot overflow.
    bad = torch.stack([(tensor * 0).sum() for tensor in state.values()]).isnan().tolist()
    return next((key for key, is_bad in zip(state, bad, strict=True) if is_bad), None)


@torch.no_grad()
def first_bad_layer(model: nn.Module, inputs: Sequence[Tensor]) -> str:
    """Run the batch again, and say where its values go wrong."""
    if not all(tensor.isfinite().all() for tensor in inputs):
        return "the input itself is not finite"
    bad: list[str] = []

    def watch(path: str, module: nn.Module, _inputs: Any, output: Any) -> None:
        results = [output, *module.buffers(recurse=False)]
        if not bad and not all(t.isfinite().all() for t in results if isinstance(t, Tensor)):
            bad.append(path)

    hooks = [m.register_forward_hook(partial(watch, path)) for path, m in model.named_modules()]
    model.forward(*inputs)
    for hook in hooks:
        hook.remove()
    return f"the first bad layer is {quote(bad[0], 200)}" if bad else "the scores overflow the loss"
