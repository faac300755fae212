"""The shipped networks that are more than a chain of convolutions, against their references."""

import pytest
import timm
import torch
import torchvision
from oracles import count_macs
from shipped_specs.catalogue import CONVOLUTIONAL, SHIPPED
from shipped_specs.test_references import assert_same_logits, randomise, two_images
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

import archspec

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def seeded_and_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def twin(name, theirs, params=None):
    ours = archspec.build(name, params).eval()
    ours.load_state_dict(theirs.state_dict(), strict=True)
    return ours


def test_swin():
    randomise(theirs := torchvision.models.swin_t(), two_images((3, 64, 64)))
    ours = twin("swin_t", theirs)
    assert ours.state_dict().keys() == theirs.state_dict().keys()
    for size in [(224, 224), (97, 250)]:
        x = two_images((3, *size))
        assert_same_logits(ours(x), theirs(x))
    assert count_macs(theirs, x) == archspec.load("swin_t", input=x.shape[1:]).macs


def test_deeplab():
    theirs = torchvision.models.segmentation.deeplabv3_resnet50(weights_backbone=None)
    randomise(theirs, two_images((3, 64, 64)))
    ours, x = twin("deeplabv3_resnet50", theirs), two_images((3, 131, 305))
    assert_same_logits(ours(x), theirs(x)["out"])
    assert count_macs(theirs, x) == archspec.load("deeplabv3_resnet50", input=x.shape[1:]).macs


def test_feature_pyramid():
    theirs = resnet_fpn_backbone(
        backbone_name="resnet50", weights=None, norm_layer=torch.nn.BatchNorm2d
    )
    randomise(theirs, two_images((3, 64, 64)))
    ours, x = twin("fpn_resnet50", theirs), two_images((3, 200, 333))
    found, expected = ours(x), theirs(x)
    assert list(found) == list(expected)
    for key in expected:
        assert_same_logits(found[key], expected[key])
    assert count_macs(theirs, x) == archspec.load("fpn_resnet50", input=x.shape[1:]).macs


@pytest.mark.parametrize("scale, width, name", [(4, 26, "26w_4s"), (2, 48, "48w_2s")])
def test_res2net(scale, width, name):
    theirs, x = timm.create_model(f"res2net50_{name}"), two_images((3, 75, 101))
    randomise(theirs, x)
    params = {"scale": scale, "base_width": width}
    assert_same_logits(twin("res2net50", theirs, params)(x), theirs(x))
    assert count_macs(theirs, x) == archspec.load("res2net50", params, x.shape[1:]).macs


def test_diffusion_unet():
    from diffusers import UNet2DModel

    theirs = UNet2DModel(
        block_out_channels=(128, 256, 256, 256),
        down_block_types=("DownBlock2D", "AttnDownBlock2D", "DownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "UpBlock2D", "AttnUpBlock2D", "UpBlock2D"),
        attention_head_dim=None,
        norm_eps=1e-6,
        downsample_padding=0,
        flip_sin_to_cos=False,
        freq_shift=1,
    ).eval()
    ours, steps = twin("ddpm_unet", theirs), torch.tensor([3, 900])
    for size in [(32, 32), (16, 40)]:
        x = two_images((3, *size))
        expected = theirs(x, steps).sample
        torch.testing.assert_close(ours(sample=x, timestep=steps), expected, rtol=0, atol=1e-4)


def test_gpt2():
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(n_layer=2, n_embd=48, vocab_size=99, initializer_range=0.2)
    theirs = GPT2LMHeadModel(config).eval()
    ours = twin("gpt2", theirs, {"depth": 2, "width": 48, "vocabulary": 99})
    for length in (1, 37, 1024):
        tokens = torch.randint(99, (2, length))
        assert_same_logits(ours(tokens), theirs(tokens).logits)


@pytest.mark.parametrize("backbone", sorted(CONVOLUTIONAL))
def test_a_decoder_fits_every_backbone(backbone):
    assert backbone in SHIPPED
    network = archspec.load("backbone_unet", {"backbone": backbone}, (3, 107, 139))
    with torch.device("meta"):
        assert archspec.build(network)(torch.empty(2, 3, 171, 75)).shape == (2, 2, 171, 75)
