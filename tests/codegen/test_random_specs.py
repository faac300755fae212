"""For a random spec, either the checker refuses or PyTorch agrees with all that it says."""

import copy
import os
import random
import subprocess
import sys

import pytest
import torch
from oracles import count_macs, interpret
from random_specs import SpecWriter

import archspec
from archspec.codegen import generate_family
from archspec.network import check
from archspec.runtime import verify
from archspec.spec import read_spec
from archspec.syntax import dump_yaml

BATCHES = int(os.environ.get("ARCHSPEC_TEST_BATCHES", "4"))  # raise it for a long search


def accepted(batch, folder):
    for seed in range(batch * 100, batch * 100 + 100):
        path = folder / f"spec{seed}.yaml"
        path.write_text(dump_yaml(SpecWriter(random.Random(seed)).spec()))
        try:
            network = check(read_spec(path), fixes=False)
        except archspec.SpecError as error:
            assert error.diagnostics and all(d.line for d in error.diagnostics), path
            continue
        if len(network.layers) < 300 and max(network.macs, network.parameters) < 3e7:
            yield path, network


@pytest.mark.parametrize("batch", range(BATCHES))
def test_pytorch_agrees(batch, tmp_path, fixed_noise):
    networks = list(accepted(batch, tmp_path))
    assert len(networks) >= 25
    for path, network in networks:
        print(path)
        torch.manual_seed(0)
        model = archspec.build(network).eval()
        assert verify(model, network) == (len(network.layers), network.parameters)

        x = torch.randn(2, *network.input)
        assert count_macs(model, x) == network.macs
        untouched = x.clone()
        model(x)
        assert torch.equal(x, untouched)
        # In double precision, since the references round otherwise than PyTorch's kernels do.
        exact = copy.deepcopy(model).double()
        expected = interpret(network, exact, x.double())
        torch.testing.assert_close(
            exact(x.double()), expected, rtol=1e-6, atol=1e-6, equal_nan=True
        )

        result = model(x.requires_grad_())  # nothing that backward needs was overwritten
        total = sum(y.sum() for y in (result.values() if isinstance(result, dict) else [result]))
        total.backward()

        path.with_suffix(".py").write_text(generate_family(network).source)
        path.write_text(network.spec.to_yaml())
        assert list(archspec.build(path).state_dict()) == list(model.state_dict())

    ruff = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", tmp_path]
    assert subprocess.run(ruff, check=False).returncode == 0
