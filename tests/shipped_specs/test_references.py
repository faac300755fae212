"""Each shipped network is the one that torchvision or timm has under its name."""

import pytest
import timm
import torch
import torchvision
from shipped_specs.catalogue import FIGURES, cases
from shipped_specs.fingerprint import fingerprint
from torch import nn

import archspec

IN_TIMM = {
    "inception_resnet_v2_tf": "inception_resnet_v2",
    "inception_v4": "inception_v4",
    "resnetv2_50": "resnetv2_50",
    "seresnet50": "seresnet50",
}
WITH_AUX = ("googlenet", "inception_v3")
WITH_REFERENCE = [name for name, figures in FIGURES.items() if "fingerprint" not in figures]


def reference(name, aux=False):
    if name in IN_TIMM:
        return timm.create_model(IN_TIMM[name])
    options = {"aux_logits": aux, "init_weights": True} if name in WITH_AUX else {}
    return torchvision.models.get_model(name, **options)


@torch.no_grad()
def randomise(model, x):
    """Weights under which every layer matters, and the logits depend on the input."""
    for key, tensor in model.named_parameters():
        if tensor.squeeze().dim() > 1:
            tensor.normal_(std=(1.5 / tensor[0].numel()) ** 0.5)
        elif key.endswith("bias"):
            tensor.normal_(std=0.1)
        else:
            tensor.uniform_(0.5, 1.0)
    # Statistics near the true ones keep the signal alive through a hundred layers.
    norms = [module for module in model.eval().modules() if isinstance(module, nn.BatchNorm2d)]

    def calibrate(norm, inputs):
        norm.running_mean.normal_(float(inputs[0].mean()), 0.1 * float(inputs[0].std()))
        norm.running_var.uniform_(0.8, 1.25).mul_(inputs[0].var())

    hooks = [norm.register_forward_pre_hook(calibrate) for norm in norms]
    model(x)
    for hook in hooks:
        hook.remove()


def assert_same_logits(ours, theirs):
    scale = theirs.abs().max()
    assert (theirs[0] - theirs[1]).abs().max() > 1e-3 * scale, "the comparison could not fail"
    torch.testing.assert_close(ours / scale, theirs / scale, rtol=0, atol=1e-5)


def two_images(shape):
    return torch.randn(2, *shape) * torch.tensor([0.5, 1.5]).view(2, 1, 1, 1)


def randomness(model):
    """What only training shows: the rates of dropout and stochastic depth, and norms' momenta."""
    # EfficientNet's blocks that have no shortcut hold a stochastic depth that they never call.
    plain = [module for module in model.modules() if not getattr(module, "use_res_connect", True)]
    idle = [getattr(module, "stochastic_depth", None) for module in plain]
    rates = [m.p for m in model.modules() if getattr(m, "p", 0) and m not in idle]
    momenta = {module.momentum for module in model.modules() if hasattr(module, "momentum")}
    return sorted(rates), momenta


def assert_same_initial_spread(ours, theirs):
    for key, expected in theirs.items():
        if expected.is_floating_point() and expected.numel() >= 500 and "bias" not in key:
            found, expected = (t.square().mean().sqrt().item() for t in (ours[key], expected))
            assert found == pytest.approx(expected, rel=0.2), key


@pytest.mark.parametrize("name", FIGURES)
def test_parameters_and_macs_are_exact(name):
    network, figures = archspec.load(name), FIGURES[name]
    assert list(network.input) == figures["input"]
    assert (network.parameters, network.macs) == (figures["parameters"], figures["macs"])


@pytest.mark.parametrize("name", cases(WITH_REFERENCE))
@torch.no_grad()
def test_it_starts_trains_and_computes_as_the_reference(name):
    torch.manual_seed(0)
    ours, theirs = archspec.build(name).eval(), reference(name)
    if name not in IN_TIMM:  # whose defaults are not the papers': no dropout, and zeroed norms
        rates, momenta = randomness(theirs)
        assert randomness(ours) == (pytest.approx(rates), momenta)
        initial = {key: tensor.clone() for key, tensor in ours.state_dict().items()}
        ours.load_state_dict(theirs.state_dict())
        assert_same_initial_spread(initial, ours.state_dict())

    x = two_images(FIGURES[name]["input"])
    randomise(theirs, x)
    ours.load_state_dict(theirs.state_dict(), strict=True)
    assert_same_logits(ours(x), theirs(x))
    if not archspec.load(name).spec.keys:
        assert ours.state_dict().keys() == theirs.state_dict().keys()


@pytest.mark.slow
@pytest.mark.parametrize("name", WITH_AUX)
@torch.no_grad()
def test_auxiliary_heads(name):
    torch.manual_seed(0)
    ours, theirs = archspec.build(name, {"aux": True}).eval(), reference(name, aux=True)
    rates, momenta = randomness(theirs)
    assert randomness(ours) == (pytest.approx(rates), momenta)
    x = two_images(FIGURES[name]["input"])
    randomise(theirs, x)
    ours.load_state_dict(theirs.state_dict(), strict=True)

    theirs.training = True  # only the outermost module, which then returns its heads
    main, *heads = theirs(x)
    for found, expected in zip(ours(x).values(), [main, *reversed(heads)], strict=True):
        assert_same_logits(found, expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in FIGURES if name not in WITH_REFERENCE])
def test_fingerprint(name):
    found = fingerprint(archspec.build(name), FIGURES[name]["input"])
    assert found == pytest.approx(FIGURES[name]["fingerprint"], abs=1e-8)


@pytest.mark.slow
@pytest.mark.download
@pytest.mark.filterwarnings("error::archspec.runtime.weights.PartialLoadWarning")
@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("resnet18", "resnet18.a1_in1k"),
        ("resnet50", "resnet50.a1_in1k"),
        ("inception_resnet_v2_tf", "inception_resnet_v2.tf_in1k"),
    ],
)
@torch.no_grad()
def test_published_weights(name, published):
    torch.manual_seed(0)
    ours = archspec.build(name, weights=f"hf:timm/{published}").eval()
    x = two_images(FIGURES[name]["input"])
    assert_same_logits(ours(x), timm.create_model(published, pretrained=True).eval()(x))
