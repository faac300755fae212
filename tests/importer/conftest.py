import copy

import pytest
import torch
from torch import nn

import archspec


def randomise(model):
    """Apart from the importer's own way, so that its proof does not vouch for itself."""
    for parameter in model.parameters():
        spread = (2 / parameter[0].numel()) ** 0.5 if parameter.dim() > 1 else 0.2
        nn.init.normal_(parameter, 0.5 if parameter.dim() == 1 else 0, spread)
    for name, buffer in model.named_buffers():
        if "running" in name:
            nn.init.uniform_(buffer, 0.5, 1.5)


@pytest.fixture
def imported(tmp_path):
    """Imports a module, and compares what the written file builds with it."""

    def run(model, shape=(3, 16, 16)):
        out = tmp_path / "imported.yaml"
        result = archspec.import_model(model, shape, out, overwrite=True)
        assert not archspec.load(out).warnings
        torch.manual_seed(0)
        reference, built = copy.deepcopy(model), archspec.build(out)
        randomise(reference)
        built.load_state_dict(reference.state_dict(), strict=not result.left_out)
        x = torch.randn(4, *shape)
        expected, found = reference.eval()(x.clone()), built.eval()(x)
        found = tuple(found.values()) if isinstance(found, dict) else found
        size = (expected[0] if isinstance(expected, tuple) else expected).abs().max().item()
        torch.testing.assert_close(found, expected, rtol=0, atol=1e-4 * size)
        return result

    return run
