"""A model of each family. benchmarks/import_models.py runs them all."""

import pytest
import timm
import torch
from torchvision import models

import archspec

slow = pytest.mark.slow
SMALL = (3, 64, 64)


@pytest.mark.parametrize(
    ("name", "most_lines"),
    [
        ("shufflenet_v2_x0_5", 70),
        ("mobilenet_v3_small", 90),
        pytest.param("squeezenet1_1", 70, marks=slow),
        pytest.param("mnasnet0_5", 80, marks=slow),
        pytest.param("densenet121", 80, marks=slow),
        pytest.param("efficientnet_b0", 90, marks=slow),
        pytest.param("regnet_y_400mf", 90, marks=slow),
        pytest.param("convnext_tiny", 80, marks=slow),
    ],
)
def test_torchvision(imported, name, most_lines):
    result = imported(models.get_model(name), SMALL)
    assert not result.notes
    assert len(result.text.splitlines()) <= most_lines
    depths = [depth + 1 for depth in result.network.params["depths"]]
    deeper = archspec.build(result.network, {"depths": depths, "classes": 7})
    assert deeper(torch.randn(2, *SMALL)).shape == (2, 7)


@slow
@pytest.mark.parametrize(
    "name", ["tf_efficientnet_lite0", "res2net50_48w_2s", "dla46_c", "vit_tiny_patch16_224"]
)
def test_timm(imported, name):
    model = timm.create_model(name)
    shape = model.pretrained_cfg["input_size"] if name == "vit_tiny_patch16_224" else SMALL
    assert not imported(model, shape).notes


@slow
def test_resnet50_becomes_resnet101_by_one_number(cli, tmp_path):
    out = tmp_path / "resnet50.yaml"
    assert cli("import", "torchvision:resnet50", "--out", out).exit_code == 0
    assert len(out.read_text().splitlines()) <= 100
    built, deeper = archspec.build(out, {"depths": [3, 4, 23, 3]}), models.resnet101()
    assert list(built.state_dict()) == list(deeper.state_dict())
    built.load_state_dict(deeper.state_dict())
    x = torch.randn(2, *SMALL)
    torch.testing.assert_close(built(x), deeper(x))


@slow
def test_inception_resnet_v2_is_short():
    result = archspec.import_model("timm:inception_resnet_v2", (3, 107, 107))
    assert len(result.text.splitlines()) <= 250
    assert result.network.params["depths"] == [10, 20, 9]


@slow
def test_auxiliary_heads_load_and_can_be_returned(imported):
    result = imported(models.googlenet(init_weights=False), SMALL)
    assert not result.left_out
    assert "`aux2` and `aux1`" in result.notes[0]
    built = archspec.build(result.network, outputs=["fc", "aux1"])
    assert list(built(torch.randn(2, *SMALL))) == ["fc", "aux1"]


@slow
def test_a_vision_transformer(imported):
    model = models.VisionTransformer(32, 8, 3, 2, 16, 32, dropout=0.1, num_classes=5)
    assert imported(model, (3, 32, 32)).network.params["depths"] == [3]
