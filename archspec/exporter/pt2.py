"""A torch.export program, with a batch axis of any size. It loads with PyTorch alone."""

import json
from pathlib import Path
from zipfile import ZipFile

import torch
from torch import nn

from archspec.exporter.exportable import Exportable
from archspec.runs.provenance import HEADER_KEY


def write(exportable: Exportable, file: Path) -> None:
    batch = [{0: torch.export.Dim.DYNAMIC} for _ in exportable.network.inputs]
    program = torch.export.export(exportable.model, exportable.example, dynamic_shapes=batch)
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # with paths of the exporting machine
    with file.open("wb") as opened:  # given a path, it would put the draft's name in the archive
        torch.export.save(program, opened, extra_files={HEADER_KEY: json.dumps(exportable.about)})
    with ZipFile(file, "a") as archive:
        archive.comment = exportable.seal.encode()  # the one place that no checksum covers


def read(exportable: Exportable, file: Path) -> nn.Module:
    loaded: nn.Module = torch.export.load(file).module()
    return loaded
