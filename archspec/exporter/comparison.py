"""Holds an exported file against the module, at batch sizes other than the traced one."""

import io
import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from archspec.diagnostics import ArchspecError, printable, quote
from archspec.exporter.exportable import Exportable
from archspec.exporter.seal import close_seal
from archspec.ops import show
from archspec.runtime.verification import example_inputs

BATCHES = (1, 3)
TOLERANCE = 1e-3  # of an output's largest value; other runtimes sum in another order
_DRAWS = (torch.randn_like, torch.rand_like, torch.randn, torch.rand, torch.normal, torch.bernoulli)


def write_and_compare(exportable: Exportable, format: ModuleType, file: Path) -> float:
    """Write `file` and run it. Returns the largest relative difference from the module.

    `format` has `write`, and `read`, which makes a function like the module of the finished file.
    """
    with reporting_failure(exportable, file), torch.no_grad():
        if not _draws(exportable):
            return _compare(exportable, _written(exportable, format, file))
        # Two runtimes draw different numbers, so values are compared on a twin that draws none.
        with _FixedDraws():
            difference = _compare(exportable, _written(exportable, format, file))
        outputs = _listed(
            _written(exportable, format, file)(*_finite_case(exportable, BATCHES[-1])[0])
        )
        if not all(output.isfinite().all() for output in outputs):
            raise ArchspecError("the export's output is not finite", help="nothing was written")
        return difference


class _FixedDraws(TorchFunctionMode):
    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        return torch.full_like(result, 0.5) if func in _DRAWS else result


def _draws(exportable: Exportable) -> bool:
    """Whether the module draws random numbers in evaluation, as any plugin may."""
    if not any(layer.op.draws or layer.op.opaque for layer in exportable.network.layers):
        return False
    with torch.random.fork_rng([]):
        before = torch.get_rng_state()
        exportable.model(*example_inputs(exportable.network))
        return not torch.equal(before, torch.get_rng_state())


def _written(exportable: Exportable, format: ModuleType, file: Path) -> Callable[..., Any]:
    format.write(exportable, file)
    close_seal(file)
    exported: Callable[..., Any] = format.read(exportable, file)
    return exported


def _compare(exportable: Exportable, exported: Callable[..., Any]) -> float:
    differences = []
    for batch in BATCHES:
        inputs, expected = _finite_case(exportable, batch)
        found = _listed(exported(*inputs))
        for name, ours, theirs in zip(exportable.network.outputs, expected, found, strict=True):
            differences.append(_difference(f"{quote(name)} at batch size {batch}", ours, theirs))
    return max(differences)


def _finite_case(exportable: Exportable, batch: int) -> tuple[Sequence[Tensor], list[Tensor]]:
    """Inputs and the module's outputs. A network that takes roots needs positive inputs."""
    signed = example_inputs(exportable.network, batch)
    for inputs in (signed, [x.abs() for x in signed]):
        outputs = _listed(exportable.model(*inputs))
        if all(output.isfinite().all() for output in outputs):
            return inputs, outputs
    message = "the module's output is not finite, so the export cannot be checked"
    raise ArchspecError(message, help="`archspec probe` shows where the values blow up")


def _listed(result: Tensor | list[Tensor] | Mapping[str, Tensor]) -> list[Tensor]:
    if isinstance(result, Tensor):
        return [result]
    return list(result.values() if isinstance(result, Mapping) else result)


def _difference(what: str, expected: Tensor, found: Tensor) -> float:
    if found.shape != expected.shape:
        problem = f"is {show(tuple(found.shape))}, and the module's {show(tuple(expected.shape))}"
    else:
        largest = max(float(expected.abs().max()), 1e-30)
        if (difference := float((found - expected).abs().max()) / largest) <= TOLERANCE:
            return difference
        problem = f"differs from the module's by {difference:.2g} of its largest value"
    raise ArchspecError(f"the exported {what} {problem}", help="nothing was written")


@contextmanager
def reporting_failure(exportable: Exportable, file: Path) -> Iterator[None]:
    """PyTorch's exporters print graphs, log and warn at length. The user gets the cause alone."""
    level, sink = logging.root.manager.disable, io.StringIO()
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(sink), redirect_stderr(sink):
            yield
    except (ArchspecError, OSError):
        raise
    except Exception as error:  # they have no common base, and a plugin may raise anything
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        reason = printable(str(cause).strip().partition("\n")[0][:300])
        message = f"{exportable.network.name} cannot be exported to {file.suffix}: {reason}"
        raise ArchspecError(message, help="nothing was written") from error
    finally:
        logging.disable(level)
