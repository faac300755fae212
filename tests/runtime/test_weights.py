import argparse
import json

import pytest
import torch
import torchvision
from PIL import Image
from safetensors.torch import save_file

import archspec
from archspec.runtime.weights import PartialLoadWarning, load_weights, read_weights

SPEC = """
    name: tiny
    input: [3, 8, 8]
    params: {classes: 1000}
    layers:
      - conv: {out: 4, kernel: 3, bias: false}
      - batch_norm
      - global_avg_pool
      - linear: {name: fc, out: $classes}
"""


@pytest.fixture
def state(network):
    return archspec.build(network(SPEC)).state_dict()


@pytest.fixture
def load(network, tmp_path):
    def save_and_load(content, **overrides):
        torch.save(content, tmp_path / "weights.pt")
        model = archspec.build(checked := network(SPEC, **overrides))
        return model, load_weights(model, checked, tmp_path / "weights.pt")

    return save_and_load


def test_torchvisions_state_gives_torchvisions_logits(tmp_path):
    theirs, x = torchvision.models.resnet18().eval(), torch.randn(1, 3, 64, 64)
    save_file(theirs.state_dict(), tmp_path / "weights.safetensors")
    ours = archspec.build("resnet18", weights=tmp_path / "weights.safetensors").eval()
    assert torch.equal(ours(x), theirs(x))


@pytest.mark.parametrize("prefix", ["", "module._orig_mod.", "_orig_mod.module.", "model."])
@pytest.mark.parametrize("wrapper", [None, "state_dict", "model_state_dict"])
def test_wrappers_are_seen_through(load, state, prefix, wrapper):
    content = {prefix + key: tensor for key, tensor in state.items()}
    model, report = load(
        {wrapper: content, "args": argparse.Namespace(lr=1)} if wrapper else content
    )
    assert report.complete
    torch.testing.assert_close(model.state_dict(), state)


def test_another_head_is_new_and_warns(load, state):
    with pytest.warns(PartialLoadWarning, match="new: fc.weight .1000×4 in the source, 10×4 here"):
        model, report = load(state, params={"classes": 10})
    assert list(report.as_dict()["new"]) == ["fc.weight", "fc.bias"]
    assert torch.equal(model.conv.weight, state["conv.weight"])


def test_missing_and_unused_tensors_are_reported(load, state):
    state["aux.weight"] = state.pop("conv.weight")
    del state["batch_norm.num_batches_tracked"]
    with pytest.warns(PartialLoadWarning):
        _, report = load(state)
    assert (report.new, report.unused) == ({"conv.weight": "not in the source"}, ["aux.weight"])


def test_colour_filters_answer_a_grey_image_as_before(load, state):
    with pytest.warns(PartialLoadWarning, match="adapted: conv.weight"):
        grey, _ = load(state, input=(1, 8, 8))
    x = torch.randn(2, 1, 8, 8)
    torch.testing.assert_close(grey(x), load(state)[0](x.expand(2, 3, 8, 8)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"other.weight": torch.ones(1)}, "no tensor in .* fits tiny"),
        ({"fc.bias": torch.full([1000], torch.nan)}, "non-finite values in `fc.bias`"),
        ([1, 2], "holds no state_dict"),
        (torch.nn.ReLU(), "could run code"),
    ],
)
def test_useless_content_is_refused(load, content, message):
    with pytest.raises(archspec.ArchspecError, match=message):
        load(content)


def test_a_pickle_never_runs(load, tmp_path):
    class Writes:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    with pytest.raises(archspec.ArchspecError, match="could run code"):
        load({"state_dict": Writes()})
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("name", "save"), [("a.pt", torch.save), ("a.safetensors", save_file)])
def test_a_cut_or_missing_file_is_named(state, tmp_path, name, save):
    with pytest.raises(archspec.ArchspecError, match=f"no weights at .*{name}"):
        read_weights(file := tmp_path / name)
    save(state, file)
    file.write_bytes(file.read_bytes()[:5000])
    with pytest.raises(archspec.ArchspecError, match=f"{name} is damaged"):
        read_weights(file)


def test_the_hub_gives_weights_with_their_preprocessing(state, tmp_path, monkeypatch):
    save_file(state, tmp_path / "model.safetensors")
    config = {
        "label_names": ["a", "b"],
        "pretrained_cfg": {"mean": [0.5], "std": [0.2], "crop_pct": 0.9},
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    monkeypatch.setattr(
        "huggingface_hub.hf_hub_download", lambda _, name, revision: tmp_path / name
    )
    weights = read_weights("hf:owner/name")
    assert weights.classes == ["a", "b"]
    assert weights.preprocessing.items() >= {"std": [0.2], "centre": 0.9}.items()


def test_a_hub_failure_is_explained(monkeypatch):
    def fail(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", fail)
    with pytest.raises(archspec.ArchspecError, match="hf:owner/name: no route"):
        read_weights("hf:owner/name")


@pytest.mark.download
@pytest.mark.parametrize(
    ("spec", "name"),
    [
        ("resnet18", "resnet18.a1_in1k"),
        pytest.param("resnet50", "resnet50.a1_in1k", marks=pytest.mark.slow),
        pytest.param(
            "inception_resnet_v2_tf", "inception_resnet_v2.tf_in1k", marks=pytest.mark.slow
        ),
    ],
)
def test_a_photograph_gets_timms_own_prediction(spec, name, tmp_path):
    timm, photographs = pytest.importorskip("timm"), pytest.importorskip("skimage.data")
    (cat := Image.fromarray(photographs.chelsea())).save(tmp_path / "cat.png")
    theirs = timm.create_model(name, pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(theirs))
    with torch.no_grad():
        expected = theirs(transform(cat)[None]).softmax(1)[0].topk(5).values.tolist()
    (prediction,) = archspec.predict(spec, tmp_path / "cat.png", weights=f"hf:timm/{name}")
    assert prediction.top[0][0] in ("tabby", "tiger cat", "Egyptian cat")
    assert [probability for _, probability in prediction.top] == pytest.approx(expected, abs=1e-4)
