"""Traces a model in training mode with torch.export, and explains why one cannot be traced."""

import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr

import torch
from torch import nn
from torch.export import ExportedProgram
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from archspec.diagnostics import ArchspecError, listing
from archspec.importer.blame import place_of_error
from archspec.importer.sources import brief
from archspec.importer.stand_ins import standing_in
from archspec.ops import Shape, show

BATCH = 2


def trace(model: nn.Module, inputs: dict[str, Shape]) -> ExportedProgram:
    try:
        examples = tuple(torch.empty(BATCH, *shape) for shape in inputs.values())
        if any(map(nn.parameter.is_lazy, model.parameters())):
            model.eval()(*(example.zero_() for example in examples))
        with _silence(), standing_in(model):
            return torch.export.export(model.train(), examples, strict=False)
    except GuardOnDataDependentSymNode as error:
        place = place_of_error(model, error)
        message = f"cannot trace {place}: its control flow depends on the values of a tensor"
        raise ArchspecError(message, "a spec runs the same layers for every input") from error
    except Exception as error:  # the model's own code may raise anything
        place = place_of_error(model, error)
        shapes = listing(map(show, inputs.values()))
        raise ArchspecError(
            f"cannot trace {place} with an input of {shapes}: {brief(error)}",
            "if the model takes another shape, give that of one sample with `--input`",
        ) from error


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
