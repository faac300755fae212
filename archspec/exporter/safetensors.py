"""The weights alone, under the keys of the exported source. They are read into a new module."""

from pathlib import Path

import torch
from torch import nn

from archspec.exporter.subject import Subject
from archspec.runtime.loading import instantiate
from archspec.runtime.weights import read_weights
from archspec.runtime.weights.files import serialise


def write(subject: Subject, file: Path) -> None:
    about = subject.about | subject.provenance.model_dump() | {"seal": subject.seal}
    file.write_bytes(serialise(subject.model.state_dict(), about, format="pt"))


def read(subject: Subject, file: Path) -> nn.Module:
    with torch.random.fork_rng(devices=[]):
        fresh = instantiate(subject.network)
    fresh.load_state_dict(read_weights(file).state)
    return fresh.eval()
