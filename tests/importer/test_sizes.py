"""An imported spec takes other sizes than the one that it was traced at."""

import pytest
import torch
import torch.nn.functional as F
import torchvision
from torch import nn

import archspec


class Up(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.conv = nn.Conv2d(channels + 4, 4, 3, padding=1)

    def forward(self, x, skip):
        return self.conv(torch.cat([F.interpolate(x, skip.shape[2:], mode="bilinear"), skip], 1))


class Hourglass(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.ModuleList(nn.Conv2d(channels, 4, 3, 2, 1) for channels in (3, 4, 4))
        self.up = nn.ModuleList([Up(4), Up(4)])

    def forward(self, x):
        fine = self.down[0](x)
        coarse = self.down[1](fine)
        merged = self.up[1](self.up[0](self.down[2](coarse), coarse), fine)
        return F.interpolate(merged, x.shape[2:])


def segmenter(name):
    return lambda: torchvision.models.get_model(name, weights_backbone=None)


MODELS = {
    "hourglass": Hourglass,
    "fixed size": lambda: nn.Sequential(nn.Conv2d(3, 2, 1), nn.Upsample(128)),
    "swin": lambda: torchvision.models.SwinTransformer([4, 4], 8, [2, 2], [2, 4], [3, 3]),
    "lraspp": segmenter("lraspp_mobilenet_v3_large"),
    "deeplab": segmenter("deeplabv3_mobilenet_v3_large"),
}


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(n, marks=[pytest.mark.slow] if n in ("lraspp", "deeplab") else [])
        for n in MODELS
    ],
)
def test_it_equals_the_model_at_an_odd_size(name):
    torch.manual_seed(0)
    model, x = MODELS[name]().eval(), torch.randn(2, 3, 45, 83)
    network = archspec.import_model(model, (3, 64, 64)).network
    built = archspec.build(network).eval()
    built.load_state_dict(model.state_dict())
    torch.testing.assert_close(built(x), dict(y) if isinstance(y := model(x), dict) else y)
    assert archspec.load(network, input=x.shape[1:]).parameters == network.parameters


class Halving(nn.Module):
    def forward(self, x):
        return F.interpolate(F.max_pool2d(x, 4), (x.size(2) // 2, x.size(3) // 2))


def test_a_calculated_size_is_named_as_fixed():
    imported = archspec.import_model(Halving(), (3, 32, 32))
    assert "size: 16" in imported.text and "only at this input size" in imported.notes[0]
