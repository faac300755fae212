"""Names the module, and the line of its own code, that a refusal is about."""

import re
import traceback
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from traceback import FrameSummary
from typing import Any

import torch
from torch import fx, nn
from torch.overrides import TorchFunctionMode

from archspec.diagnostics import printable, quote
from archspec.importer.calls import function_of
from archspec.ops import Shape

_NOT_THE_MODEL = (Path(torch.__file__).parent, Path(__file__).parents[1])


def describe(model: nn.Module, path: str) -> str:
    """A module, as errors name it."""
    cls = type(model.get_submodule(path)).__name__
    return f"{quote(path, 200)} ({cls})" if path else f"the model ({cls})"


def place_of_error(model: nn.Module, error: Exception) -> str:
    """The innermost of the model's modules that the error passed through, and the line there."""
    paths = {id(module): path for path, module in model.named_modules()}
    path, frames = "", []
    for frame, number in traceback.walk_tb(error.__traceback__):
        path = paths.get(id(frame.f_locals.get("self")), path)
        frames.append(FrameSummary(frame.f_code.co_filename, number, frame.f_code.co_name))
    return describe(model, path) + _location(frames)


def line_of_call(model: nn.Module, call: fx.Node, batch: list[Shape]) -> str:
    """Return the line of the model's code that made the call, as a clause of a message.

    A trace records only `forward` methods, so the model runs again to show what those call.
    """
    noted = re.findall(r'File "(.+)", line (\d+), in (.+)', call.meta.get("stack_trace") or "")
    frames = _model_frames(FrameSummary(file, int(number), name) for file, number, name in noted)
    if not frames:
        return ""
    watcher = _Watcher(function_of(call), frames[-1])
    with suppress(Exception), torch.no_grad(), watcher:  # the model's code may raise anything
        model(*map(torch.zeros, batch))
    return _location(watcher.stack or frames)


class _Watcher(TorchFunctionMode):
    """Records the stack of the first call to `function` that `line` makes, directly or not."""

    def __init__(self, function: str, line: FrameSummary) -> None:
        super().__init__()
        self.function, self.line = function, line
        self.stack: list[FrameSummary] = []

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if not self.stack and self.function in getattr(func, "__name__", ""):
            stack = traceback.extract_stack()
            self.stack = list(stack) if self.line in stack else []
        return func(*args, **(kwargs or {}))


def _model_frames(frames: Iterable[FrameSummary]) -> list[FrameSummary]:
    return [
        frame
        for frame in frames
        if not any(map(Path(frame.filename).is_relative_to, _NOT_THE_MODEL))
        and not frame.filename.startswith("<")
    ]


def _location(frames: list[FrameSummary]) -> str:
    if not (own := _model_frames(frames)):
        return ""
    frame = own[-1]
    code = f", {quote(frame.line, 100)}" if frame.line else ""
    return (
        f", at {printable(Path(frame.filename).name)}:{frame.lineno} in {quote(frame.name)}{code}"
    )
