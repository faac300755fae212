"""Scoring with an exported ONNX file, in ONNX Runtime on the CPU."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from archspec.analysis.heads import activations
from archspec.data import Preprocessing
from archspec.diagnostics import ArchspecError, printable
from archspec.network import Layer, Network, check
from archspec.network.dataflow import Dataflow
from archspec.ops.activation import Sigmoid
from archspec.runs.provenance import ONNX_KEY, Provenance
from archspec.runs.records import parse_json, parse_record
from archspec.runs.resolution import Overrides, resolve
from archspec.runtime.builder import Blueprint
from archspec.runtime.device import Hardware
from archspec.runtime.weights import Weights
from archspec.tasks import Task

try:
    import onnxruntime
except ImportError as error:
    help = 'install it with `pip install "archspec-torch[onnx]"`'
    raise ArchspecError(f"an ONNX file needs the package {error.name}", help=help) from None

_ACTIVATIONS = 2**26  # values in a batch
_TINY = torch.finfo(torch.float32).tiny


def start_session(content: bytes) -> Any:
    """Start a session from a file's bytes alone, so that it cannot depend on files beside it."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 4  # what goes wrong is raised as well
    # Idle threads that spin would take the cores from the loading of images.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def open_onnx(source: str | os.PathLike[str]) -> tuple[Any, Blueprint]:
    """Return the file's session, and what the file records of the network and its training."""
    path = Path(source).expanduser()
    try:
        content = path.read_bytes()
    except OSError as error:
        raise ArchspecError(f"cannot read {path}: {error.strerror}") from None
    try:
        session = start_session(content)
    except Exception as error:  # ONNX Runtime's errors have no common base
        reason = printable(str(error).partition("\n")[0][:200])
        raise ArchspecError(f"{path} is no ONNX file that can be run: {reason}") from None

    header = session.get_modelmeta().custom_metadata_map.get(ONNX_KEY, "{}")
    provenance = parse_record(Provenance, parse_json(header.encode(), path), path)
    if provenance.parsed_spec is None:
        help = "export it again with this version of archspec"
        raise ArchspecError(f"{path} does not say what network it holds", help=help)
    if provenance.untrained:
        raise ArchspecError(f"{path} was exported without trained weights")
    resolved = resolve(check(provenance.parsed_spec), Overrides(), provenance, exact=True)
    return session, Blueprint(resolved, Weights(str(path), {}, provenance), None, exact=True)


class OnnxScorer:
    """As `Scorer`, from a batch's inputs to what the task's loss takes."""

    def __init__(self, session: Any, task: Task, preprocessing: Preprocessing) -> None:
        self.session = session
        self.task = task
        self.preprocessing = preprocessing
        self.hardware = Hardware(torch.device("cpu"), "fp32")
        self.batch_size = max(1, min(256, _ACTIVATIONS // activations(task.network)))
        self._as_logits = _inverse_of_ending(task)

    def feed(self, inputs: Any) -> dict[str, Any]:
        tensors = self.task.inputs(inputs, self.preprocessing)
        arrays = (tensor.contiguous().numpy() for tensor in tensors)
        return dict(zip(self.task.network.inputs, arrays, strict=True))

    def __call__(self, inputs: Any) -> Any:
        network = self.task.network
        main, *others = map(torch.from_numpy, self.session.run(None, self.feed(inputs)))
        outputs = [self._as_logits(main), *others]
        if network.returns_dict:
            return dict(zip(network.outputs, outputs, strict=True))
        return outputs[0]


def _inverse_of_ending(task: Task) -> Callable[[Tensor], Tensor]:
    """Return the function that turns the file's main output back into logits.

    The file keeps a final softmax or sigmoid, which the task's passes would leave out.
    """
    network: Network = task.network
    rewrites = [each(network) for each in task.passes]
    name = next(iter(network.outputs))
    graph = Dataflow(network)
    if any(name in rewrite.logarithms for rewrite in rewrites):
        return _logarithm
    node = graph.outputs[name]
    while isinstance(node, Layer) and not node.parameters:
        if any(node.path in rewrite.replaced for rewrite in rewrites):
            return _logit if isinstance(node.op, Sigmoid) else _logarithm
        node = graph.sources[node][0]
    return lambda logits: logits


def _logarithm(probabilities: Tensor) -> Tensor:
    return probabilities.clamp(min=_TINY).log()


def _logit(probabilities: Tensor) -> Tensor:
    return _logarithm(probabilities) - _logarithm(1 - probabilities)
