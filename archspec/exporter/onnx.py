"""One ONNX file, with a batch axis of any size. It is read back by ONNX Runtime."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from archspec.diagnostics import ArchspecError
from archspec.exporter.subject import Subject
from archspec.exporter.windows import with_plain_windows
from archspec.runtime.weight_files import METADATA_KEY

try:
    import onnxruntime
    import onnxscript  # noqa: F401  (PyTorch's exporter needs it)
except ImportError as error:
    help = 'install it with `pip install "archspec-torch[onnx]"`'
    raise ArchspecError(f"ONNX export needs the package {error.name}", help=help) from None

_MOST_BYTES = 2**31 - 2**24  # protobuf's limit, less room for the graph


def write(subject: Subject, file: Path) -> Callable[..., list[Tensor]]:
    network = subject.network
    if (size := sum(t.nbytes for t in subject.model.state_dict().values())) > _MOST_BYTES:
        message = f"the weights take {size / 1e9:.1f} GB, and one ONNX file holds at most 2.1 GB"
        raise ArchspecError(message, help="export to .pt2 or .safetensors")
    # ONNX has one set of names, and a step may be named like an input.
    outputs = [f"{name}_output" if name in network.inputs else name for name in network.outputs]
    program = torch.onnx.export(
        with_plain_windows(subject.model, network),
        subject.example,
        input_names=list(network.inputs),
        output_names=outputs,
        dynamic_shapes=[{0: "batch"} for _ in network.inputs],
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with paths of the exporting machine
    program.model.metadata_props[METADATA_KEY] = subject.about
    program.save(file, external_data=False)

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 4  # what goes wrong is raised as well
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])

    def run(*inputs: Tensor) -> list[Tensor]:
        feed = {name: x.numpy() for name, x in zip(network.inputs, inputs, strict=True)}
        return [torch.from_numpy(output) for output in session.run(outputs, feed)]

    return run
