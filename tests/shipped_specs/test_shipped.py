"""Every shipped spec checks, builds, trains and exports."""

import subprocess
import sys

import onnxruntime
import pytest
import torch
from oracles import count_macs
from shipped_specs.catalogue import FIGURES, SHIPPED, WITH_CLASSES, cases, small_input

import archspec
from archspec.runtime import verify

# One of each kind of block, with fewer repetitions where that only saves time.
FAMILIES = {
    "alexnet": {},
    "backbone_unet": {},
    "convnext_tiny": {"depths": [1, 1, 2, 1]},
    "densenet121": {"depths": [2, 2, 2, 2]},
    "efficientnet_b0": {"depths": [1, 2, 1, 1, 1, 1, 1]},
    "googlenet": {"aux": True},
    "inception_resnet_v2": {"repeats": [1, 1, 1]},
    "inception_resnet_v2_tf": {"repeats": [1, 1, 1]},
    "inception_v3": {},
    "inception_v4": {},
    "mobilenet_v2": {},
    "mobilenet_v3_large": {},
    "regnet_y_400mf": {"depths": [1, 1, 1, 2]},
    "res2net50": {"depths": [2, 1, 1, 1]},
    "resnet18": {},
    "resnet1d": {},
    "resnetv2_50": {"depths": [1, 1, 1, 2]},
    "resnext50_32x4d": {"depths": [1, 1, 1, 2]},
    "seresnet50": {"depths": [1, 1, 1, 2]},
    "shufflenet_v2_x1_0": {"depths": [2, 2, 2]},
    "squeezenet1_1": {},
    "swin_t": {"depths": [2, 2, 1, 1]},
    "unet": {"width": 8},
    "vgg16_bn": {},
    "vit_b_16": {"depth": 2},
}


def test_every_published_network_is_shipped():
    assert {*FIGURES, "unet", "resnet1d"} <= set(SHIPPED)


@pytest.mark.parametrize("name", SHIPPED)
def test_it_checks_without_warnings_and_states_its_figures(name):
    network = archspec.load(name)
    assert (network.name, network.warnings) == (name, ())
    assert network.description
    assert network.expectations >= 5


@pytest.mark.parametrize("name", WITH_CLASSES)
def test_classes_sets_the_width_of_the_output(name):
    network = archspec.load(name, {"classes": 7})
    assert (network.output[0], network.warnings) == (7, ())


@pytest.mark.parametrize("name", cases(WITH_CLASSES))
def test_it_builds_and_takes_a_training_step(name):
    torch.manual_seed(0)
    network = archspec.load(name, {"classes": 3}, small_input(name))
    model = archspec.build(network)
    assert verify(model, network) == (len(network.layers), network.parameters)

    logits = model(torch.randn(4, *network.input))
    labels = torch.randint(3, (4, *network.output[1:]))
    torch.nn.functional.cross_entropy(logits, labels).backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())
    *_, last = model.parameters()
    before = last.detach().clone()
    torch.optim.SGD(model.parameters(), lr=0.1).step()
    assert not torch.equal(last, before)


@pytest.mark.parametrize("shape", [(1, 32), (1, 16, 32), (1, 16, 16, 32)])
def test_unet_follows_the_rank_of_its_input(shape):
    network = archspec.load("unet", {"width": 2}, shape)
    model, x = archspec.build(network).eval(), torch.randn(2, *shape)
    assert model(x).shape == (2, 2, *shape[1:])
    assert count_macs(model, x) == network.macs


@pytest.mark.slow
def test_exported_python_passes_ruff(tmp_path):
    for name in SHIPPED:
        archspec.export(name, tmp_path / f"{name}.py")
    archspec.export("googlenet", tmp_path / "with_heads.py", {"aux": True})
    for command in (["check", "--select", "B,C4,E,F,I,RET,SIM,UP,W"], ["format", "--check"]):
        ruff = [sys.executable, "-m", "ruff", *command, "--isolated", "--no-cache", tmp_path]
        assert subprocess.run(ruff, check=False).returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", FAMILIES)
@torch.no_grad()
def test_onnx_runs_at_another_batch_size(name, tmp_path):
    torch.manual_seed(0)
    network = archspec.load(name, FAMILIES[name], small_input(name))
    model, x = archspec.build(network), torch.randn(5, *network.input)
    for parameter in model.parameters():  # a zeroed layer would hide all before it
        parameter.add_(torch.randn_like(parameter), alpha=0.01)
    archspec.export(network, tmp_path / "model.onnx", weights=model.state_dict())
    assert [file.name for file in tmp_path.iterdir()] == ["model.onnx"]

    found = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"input": x.numpy()})
    result = model.eval()(x)
    expected = result.values() if isinstance(result, dict) else [result]
    for theirs, ours in zip(found, expected, strict=True):
        tolerance = 1e-4 * float(ours.abs().max())
        torch.testing.assert_close(torch.from_numpy(theirs), ours, rtol=0, atol=tolerance)
