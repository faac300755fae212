"""A layer gets its own weights, fitted to its input, or none. It never gets another's."""

import json
import re

import pytest
import torch
import torchvision
from PIL import Image
from safetensors.torch import save_file

import archspec
from archspec import ArchspecError
from archspec.runtime.weights import apply_weights, read_weights

pytestmark = pytest.mark.filterwarnings("ignore::archspec.runtime.weights.PartialLoadWarning")
pytestmark = [pytestmark, pytest.mark.filterwarnings("ignore::archspec.exporter.ExportWarning")]

STEM = "conv: {name: stem, out: 4, kernel: 5, padding: 2}"
A, B = "conv: {kernel: 3, padding: 1}", "conv: {kernel: 3, padding: 2, dilation: 2}"


@pytest.fixture
def carry(network, tmp_path):
    """Saves one network's weights and loads them into another: which layer got whose?"""

    def run(before, after, bare):
        old, new = (
            network(f"{{name: {name}, input: [4, 6, 6], layers: [{STEM}, {layers}]}}")
            for name, layers in (("old", before), ("new", after))
        )
        state = archspec.build(old).state_dict()
        file = tmp_path / "weights.safetensors"
        save_file(state, file) if bare else archspec.export(old, file, weights=state)
        loaded = archspec.build(new, weights=file).state_dict()
        return {
            ours.removesuffix(".weight"): theirs.removesuffix(".weight")
            for ours, tensor in loaded.items()
            for theirs, saved in state.items()
            if ours.endswith("weight") and "stem" not in ours and torch.equal(tensor, saved)
        }

    return run


@pytest.mark.parametrize(
    ("before", "after", "with_spec", "bare"),
    [
        ("conv: {when: true}, relu, conv", "conv: {when: false}, relu, conv", {"conv": "conv_1"}, {}),
        ("conv: {when: false}, relu, conv", "conv: {when: true}, relu, conv", {"conv_1": "conv"}, {}),
        (f"add: [{A}, {B}]", f"add: [{B}]", {"conv": "conv_1"}, {}),
        (f"add: [[conv, {A}], [conv, {B}]]", f"add: [[conv, {B}]]", {"conv": "conv_2", "conv_1": "conv_3"}, {}),
        ("add: [conv, conv]", "add: [conv]", {}, {}),
        (f"conv, {A}", A, {"conv": "conv_1"}, {"conv": "conv_1"}),
        (
            "sequence: {name: s, layers: [conv, conv]}",
            "sequence: {name: s, layers: [dropout, conv, conv]}",
            {"s.1": "s.0", "s.2": "s.1"},
            {"s.1": "s.0", "s.2": "s.1"},
        ),
        ("conv: {repeat: 2}", "conv: {repeat: 2, when: $i != 0}", {"conv.0": "conv.1"}, {}),
        ("conv: {repeat: 2}", "conv: {repeat: 1}", {"conv.0": "conv.0"}, {"conv.0": "conv.0"}),
        ("conv, conv", "conv, conv: {name: more}, conv", {"conv": "conv", "conv_1": "conv_1"}, {"conv": "conv", "conv_1": "conv_1"}),
    ],
)  # fmt: skip
def test_unnamed_steps_keep_their_own_weights(carry, before, after, with_spec, bare):
    assert carry(before, after, bare=False) == with_spec
    assert carry(before, after, bare=True) == bare


def test_a_backbone_of_alike_layers_loads_whole(network):
    text = "{input: [4], layers: {sequence: {name: s, layers: [linear: 4, linear: 4, linear: 4]}}}"
    state = archspec.build(network(text)).state_dict()
    backbone = archspec.build(network(text), outputs=["s.1"], weights=state)
    assert torch.equal(backbone.s[1].weight, state["s.1.weight"])


def test_the_published_densenet_keys_load(tmp_path):
    theirs = torchvision.models.DenseNet(4, (2, 2, 2, 2), 8).eval()
    old = {
        re.sub(r"(denselayer\d+\.[a-z]+)(\d)", r"\1.\2", key): tensor
        for key, tensor in theirs.state_dict().items()
        if "num_batches" not in key
    }
    assert "features.denseblock1.denselayer1.norm.1.weight" in old
    torch.save(old, file := tmp_path / "densenet.pth", _use_new_zipfile_serialization=False)
    ours = archspec.build("densenet121", {"growth": 4, "depths": [2] * 4}, weights=file).eval()
    x = torch.randn(1, 3, 64, 64)
    torch.testing.assert_close(ours(x), theirs(x))


def test_a_source_that_barely_fits_is_refused():
    state = archspec.build("resnet18").state_dict()
    renamed = {key.replace("layer", "stage"): tensor for key, tensor in state.items()}
    with pytest.raises(ArchspecError, match=r"(?s)only 7 of 102 tensors.*`keys`"):
        archspec.build("resnet18", weights=renamed)


def test_a_table_that_swaps_keys_is_ambiguous(network, tmp_path):
    plain = "input: [4]\nlayers: [linear: {name: fc1, out: 4}, linear: {name: fc2, out: 4}]\n"
    theirs = archspec.build(network(plain)).state_dict()
    swapping = network(plain + 'keys: {"fc{n}": "fc{3 - n}"}')
    with pytest.raises(ArchspecError, match="ambiguous"):
        archspec.build(swapping, weights=theirs)
    model = archspec.build(swapping)
    with pytest.raises(ArchspecError, match="ambiguous"):
        model.load_state_dict(theirs)
    torch.save(model.state_dict(), file := tmp_path / "own.pt")  # its own are known as such
    again = archspec.build(swapping, weights=file)
    again.load_state_dict(torch.load(file))
    assert torch.equal(again.fc1.weight, model.fc1.weight)


@pytest.mark.parametrize("channels", [2, 4, 6])
def test_colour_filters_are_repeated_as_in_timm(channels):
    adapt_input_conv = pytest.importorskip("timm.models").adapt_input_conv
    state = archspec.build("squeezenet1_1").state_dict()
    model = archspec.build("squeezenet1_1", input=(channels, 64, 64), weights=state)
    expected = adapt_input_conv(channels, state["features.0.weight"])
    torch.testing.assert_close(model.features[0].weight, expected)


@pytest.mark.parametrize("naming", ["ours", "torchvision's"])
@pytest.mark.parametrize("grid", [(20, 20), (7, 28)])
def test_a_position_table_is_resampled_as_in_timm(naming, grid):
    resample = pytest.importorskip("timm.layers").resample_abs_pos_embed
    small = {"width": 8, "depth": 1, "heads": 2}
    original = archspec.build("vit_b_16", small)
    state = original.state_dict()
    if naming != "ours":
        state = torchvision.models.VisionTransformer(224, 16, 1, 2, 8, 32).state_dict()
        original.load_state_dict(state)
    size = (3, 16 * grid[0], 16 * grid[1])
    model = archspec.build("vit_b_16", small, size, weights=state)
    expected = resample(original.pos_embedding.weight[None], grid, (14, 14))[0]
    torch.testing.assert_close(model.pos_embedding.weight, expected)
    again = archspec.build("vit_b_16", small, size, weights=model.state_dict())
    assert torch.equal(again.pos_embedding.weight, model.pos_embedding.weight)


NET = "{name: net, input: [3, 8, 8], layers: [conv: 4, global_avg_pool, linear: 2]}"


@pytest.mark.parametrize("crop_mode", ["center", "squash", "border"])
@pytest.mark.parametrize("at_test_size", [False, True])
def test_images_are_prepared_as_timm_does(network, tmp_path, crop_mode, at_test_size):
    data, chelsea = pytest.importorskip("timm.data"), pytest.importorskip("skimage.data").chelsea()
    config = {"mean": [0.4, 0.5, 0.6], "std": [0.2] * 3, "interpolation": "bicubic"}
    config |= {"input_size": [3, 32, 32], "crop_pct": 0.9, "crop_mode": crop_mode}
    config |= {"test_input_size": [3, 48, 48], "test_crop_pct": 1.0}
    save_file(archspec.build(network(NET)).state_dict(), tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps({"pretrained_cfg": config}))
    given = (3, 48, 48) if at_test_size else None
    ours = archspec.Classifier(network(NET), tmp_path, input=given).scorer.preprocessing
    resolved = data.resolve_data_config(pretrained_cfg=config, use_test_size=at_test_size)
    cat = Image.fromarray(chelsea)
    torch.testing.assert_close(ours(cat), data.create_transform(**resolved)(cat))


@pytest.mark.parametrize("form", ["model.safetensors", "pytorch_model.bin"])
@pytest.mark.parametrize("sharded", [False, True])
def test_every_form_of_repository_loads(network, tmp_path, monkeypatch, form, sharded):
    from huggingface_hub.errors import EntryNotFoundError

    state = dict(archspec.build(checked := network(NET)).state_dict())
    places = {key: f"{key[0]}-{form}" if sharded else form for key in state}
    for name in set(places.values()):
        shard = {key: state[key] for key in state if places[key] == name}
        (torch.save if form.endswith("bin") else save_file)(shard, tmp_path / name)
    if sharded:
        (tmp_path / f"{form}.index.json").write_text(json.dumps({"weight_map": places}))

    def download(_repository, name, revision):
        if not (tmp_path / name).exists():
            raise EntryNotFoundError(name)
        return tmp_path / name

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    for source in ("hf:owner/name", tmp_path):
        assert apply_weights(archspec.build(checked), checked, read_weights(source)).complete
