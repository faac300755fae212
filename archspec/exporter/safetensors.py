"""The weights alone, under the keys of the exported source. They are read into a new module."""

from pathlib import Path

import torch
from torch import nn

from archspec.exporter.exportable import Exportable
from archspec.runtime.loading import instantiate
from archspec.runtime.weights import read_weights
from archspec.runtime.weights.files import serialise


def write(exportable: Exportable, file: Path) -> None:
    about = exportable.about | exportable.provenance.model_dump() | {"seal": exportable.seal}
    file.write_bytes(serialise(exportable.model.state_dict(), about, format="pt"))


def read(exportable: Exportable, file: Path) -> nn.Module:
    with torch.random.fork_rng(devices=[]):
        fresh = instantiate(exportable.network)
    fresh.load_state_dict(read_weights(file).state)
    return fresh.eval()
