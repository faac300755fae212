"""The weights alone, under the keys of the exported source. They are read into a new module."""

from pathlib import Path

import torch
from safetensors.torch import save
from torch import nn

from archspec.exporter.subject import Subject
from archspec.runtime import build
from archspec.runtime.weight_files import METADATA_KEY, read_weights


def write(subject: Subject, file: Path) -> nn.Module:
    # Copies, because the format refuses tensors that share memory, as a plugin's might.
    state = {
        key: tensor.clone(memory_format=torch.contiguous_format)
        for key, tensor in subject.model.state_dict().items()
    }
    file.write_bytes(save(state, {"format": "pt", METADATA_KEY: subject.about}))
    with torch.random.fork_rng(devices=[]):
        fresh = build(subject.network)
    fresh.load_state_dict(read_weights(file).state)
    return fresh.eval()
