"""A torch.export program, with a batch axis of any size. It loads with PyTorch alone."""

from pathlib import Path

import torch
from torch import nn

from archspec.exporter.subject import Subject
from archspec.runtime.weight_files import METADATA_KEY


def write(subject: Subject, file: Path) -> nn.Module:
    batch = [{0: torch.export.Dim.DYNAMIC} for _ in subject.network.inputs]
    program = torch.export.export(subject.model, subject.example, dynamic_shapes=batch)
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # with paths of the exporting machine
    torch.export.save(program, file, extra_files={METADATA_KEY: subject.about})
    loaded: nn.Module = torch.export.load(file).module()
    return loaded
