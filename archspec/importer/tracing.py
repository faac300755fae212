"""Traces a model in training mode with torch.export, and explains why one cannot be traced."""

import io
import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr

import torch
from torch import nn
from torch.export import ExportedProgram
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from archspec.diagnostics import ArchspecError, listing, quote
from archspec.importer.sources import brief
from archspec.ops import Shape, show

BATCH = 2


def trace(model: nn.Module, inputs: dict[str, Shape]) -> ExportedProgram:
    try:
        examples = tuple(torch.empty(BATCH, *shape) for shape in inputs.values())
        if any(map(nn.parameter.is_lazy, model.parameters())):
            model.eval()(*(example.zero_() for example in examples))
        with _silence():
            return torch.export.export(model.train(), examples, strict=False)
    except GuardOnDataDependentSymNode as error:
        message = f"{_place(model, error)}: its control flow depends on the values of a tensor"
        raise ArchspecError(message, "a spec runs the same layers for every input") from error
    except Exception as error:  # the model's own code may raise anything
        shapes = listing(map(show, inputs.values()))
        raise ArchspecError(
            f"{_place(model, error)} with an input of {shapes}: {brief(error)}",
            "if the model takes another shape, give that of one sample with `--input`",
        ) from error


def describe(model: nn.Module, path: str) -> str:
    """A module, as errors name it."""
    cls = type(model.get_submodule(path)).__name__
    return f"{quote(path, 200)} ({cls})" if path else f"the model ({cls})"


def _place(model: nn.Module, error: Exception) -> str:
    """The innermost of the model's modules that the error passed through, and the line there."""
    paths = {id(module): path for path, module in model.named_modules()}
    place = describe(model, "")
    for frame, number in traceback.walk_tb(error.__traceback__):
        path = paths.get(id(frame.f_locals.get("self")))
        if path is not None and frame.f_globals is not vars(nn.modules.module):
            line = traceback.FrameSummary(frame.f_code.co_filename, number, "").line
            place = describe(model, path) + (f" at {quote(line, 100)}" if line else "")
    return f"cannot trace {place}"


@contextmanager
def _silence() -> Iterator[None]:
    """Before it raises, torch.export logs a traceback and prints the graph so far."""
    level = logging.root.manager.disable
    logging.disable()
    try:
        with redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(level)
