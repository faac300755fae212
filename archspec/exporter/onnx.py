"""One ONNX file, with a batch axis of any size. It is read back by ONNX Runtime."""

import json
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from archspec.diagnostics import ArchspecError
from archspec.exporter.exportable import Exportable
from archspec.inference.onnx_file import start_session
from archspec.network import Network
from archspec.passes import simplify_pools
from archspec.runs.provenance import HEADER_KEY, ONNX_KEY
from archspec.runtime.rewriting import rewrite

try:
    import onnx
    import onnxscript  # noqa: F401  (PyTorch's exporter needs it)
except ImportError as error:
    help = 'install it with `pip install "archspec-torch[onnx]"`'
    raise ArchspecError(f"ONNX export needs the package {error.name}", help=help) from None

_MOST_BYTES = 2**31 - 2**24  # protobuf's limit, less room for the graph


def write(exportable: Exportable, file: Path) -> None:
    network = exportable.network
    if (size := sum(t.nbytes for t in exportable.model.state_dict().values())) > _MOST_BYTES:
        message = f"the weights take {size / 1e9:.1f} GB, and one ONNX file holds at most 2.1 GB"
        raise ArchspecError(message, help="export to .pt2 or .safetensors")
    program = torch.onnx.export(
        rewrite(exportable.model, network, simplify_pools),
        exportable.example,
        input_names=list(network.inputs),
        output_names=_output_names(network),
        dynamic_shapes=[{0: "batch"} for _ in network.inputs],
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with paths of the exporting machine
    program.model.metadata_props[ONNX_KEY] = exportable.provenance.model_dump_json()
    program.model.metadata_props[HEADER_KEY] = json.dumps(
        exportable.about | {"seal": exportable.seal}
    )
    # Past 1.5 GiB, `program.save` would move the weights to a second file.
    onnx.save_model(program.model_proto, file, format="protobuf")


def read(exportable: Exportable, file: Path) -> Callable[..., list[Tensor]]:
    content = file.read_bytes()
    onnx.checker.check_model(content, full_check=True)
    session = start_session(content)

    def run(*inputs: Tensor) -> list[Tensor]:
        feed = {name: x.numpy() for name, x in zip(exportable.network.inputs, inputs, strict=True)}
        results = session.run(_output_names(exportable.network), feed)
        return [torch.from_numpy(result) for result in results]

    return run


def _output_names(network: Network) -> list[str]:
    """ONNX has one set of names, and a step may be named like an input."""
    return [f"{name}_output" if name in network.inputs else name for name in network.outputs]
