"""Files from before PyTorch 1.6, which PyTorch can still write."""

import argparse
import os

import pytest
import torch

from archspec import ArchspecError
from archspec.runtime.weights.files import read_torch_file


@pytest.fixture
def old_file(tmp_path):
    def save(content):
        torch.save(content, file := tmp_path / "old.pth", _use_new_zipfile_serialization=False)
        return file

    return save


def test_it_gives_what_pytorchs_trusting_reader_does(old_file):
    whole = torch.randn(4, 6)
    state = {"part": whole[1:3, 2:], "turned": whole.T, "one": torch.tensor(7), "none": whole[:0]}
    state["parameter"] = torch.nn.Parameter(torch.randn(3))
    for name in ["float64", "float16", "bfloat16", "int32", "int16", "int8", "uint8", "bool"]:
        state[name] = (9 * torch.rand(5)).to(getattr(torch, name))
    file = old_file({"model": state, "epoch": 3, "args": argparse.Namespace(lr=0.1)})
    ours, theirs = read_torch_file(file), torch.load(file, weights_only=False)
    torch.testing.assert_close(ours["model"], theirs["model"], rtol=0, atol=0)
    assert (ours["epoch"], ours["args"].lr) == (3, 0.1)


def test_it_runs_no_code(old_file, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(ArchspecError, match=r"mkdir, and loading it could run code"):
        read_torch_file(old_file({"weight": MakesFolder()}))
    assert not (tmp_path / "made").exists()


def test_a_file_that_is_cut_short_is_refused(old_file):
    file = old_file(torch.nn.Linear(3, 2).state_dict())
    content = file.read_bytes()
    for length in range(len(content)):
        file.write_bytes(content[:length])
        with pytest.raises(ArchspecError):
            read_torch_file(file)
