"""Each format is read back here as a user would, without archspec."""

import json
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import archspec
from archspec.exporter import ExportWarning, pt2

pytestmark = pytest.mark.filterwarnings("ignore::archspec.exporter.ExportWarning")

SMALL = """
name: small
input: [3, 8, 8]
params: {classes: 3}
layers:
  - [conv: {name: stem, out: 4, kernel: 3, bias: false}, batch_norm, relu]
  - [global_avg_pool, dropout, linear: {name: fc, out: $classes}]
"""
TWO_WAYS = """
input: {image: [2, 6], extra: [4]}
layers:
  - [flatten, linear: {name: image, out: 4}]
  - add: {name: add, branches: [identity, use: extra]}
outputs: [add, image]
"""
CLASSES = ["cat", 'say "hi"\n', "고양이"]


def read_onnx(path, *inputs):
    session = onnxruntime.InferenceSession(path)
    feed = {given.name: x.numpy() for given, x in zip(session.get_inputs(), inputs, strict=True)}
    outputs = [torch.from_numpy(output) for output in session.run(None, feed)]
    return outputs, session.get_modelmeta().custom_metadata_map["archspec"]


def read_pt2(path, *inputs):
    extra = {"archspec": ""}
    result = torch.export.load(path, extra_files=extra).module()(*inputs)
    return list(result.values()) if isinstance(result, dict) else [result], extra["archspec"]


READERS = {".onnx": read_onnx, ".pt2": read_pt2}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    (folder / "small.yaml").write_text(SMALL)
    for label, name in enumerate(CLASSES):
        (folder / "photos" / name).mkdir(parents=True)
        for k in range(5):
            Image.new("RGB", (8, 8), (80 * label, 20 * k, 9)).save(
                folder / f"photos/{name}/{k}.png"
            )
    return archspec.train(folder / "small.yaml", folder / "photos", out=folder / "run", epochs=1)


@pytest.mark.parametrize("suffix", READERS)
def test_a_run_takes_any_batch_and_carries_its_classes(run, suffix, tmp_path, cli):
    out = tmp_path / "new" / f"model{suffix}"
    result = cli("export", run.path, "--out", out, "--json")
    assert (result.exit_code, result.stderr) == (0, "")
    assert json.loads(result.stdout)["difference"] < 1e-5
    assert list(out.parent.iterdir()) == [out]
    assert archspec.__path__[0].encode() not in out.read_bytes()
    assert torch.__path__[0].encode() not in out.read_bytes()

    x = torch.randn(7, 3, 8, 8)
    (found,), about = READERS[suffix](out, x)
    torch.testing.assert_close(found, archspec.build(run.network, weights=run).eval()(x))
    assert json.loads(about)["classes"] == run.classes == sorted(CLASSES)
    assert json.loads(about)["preprocessing"] == run.preprocessing.model_dump()


def test_source_and_safetensors_together_are_the_trained_model(run, tmp_path):
    source = runpy.run_path(archspec.export(run, tmp_path / "small.py").path)
    weights = archspec.export(run, tmp_path / "small.safetensors").path
    model, x = source["Small"]().eval(), torch.randn(2, 3, 8, 8)
    model.load_state_dict(load_file(weights))
    assert torch.equal(model(x), archspec.build(run.network, weights=run).eval()(x))

    about = json.loads(safe_open(weights, "pt").metadata()["archspec"])
    assert list(source["CLASS_NAMES"]) == about["classes"] == run.classes
    assert list(source["INPUT_PREPROCESSING"]["mean"]) == about["preprocessing"]["mean"]


@pytest.mark.download
def test_published_weights_bring_their_classes_and_preprocessing(tmp_path):
    exported = archspec.export(
        "resnet18", tmp_path / "resnet18.safetensors", weights="hf:timm/resnet18.a1_in1k"
    )
    assert exported.classes[:2] == ["tench", "goldfish"]
    assert exported.preprocessing["interpolation"] == "bicubic"


def test_source_needs_no_torch(run, tmp_path):
    script = (
        "import sys; from archspec.cli import cli; cli(sys.argv[1:], standalone_mode=False);"
        "sys.exit('torch' in sys.modules)"
    )
    command = [sys.executable, "-c", script, "export", run.path, "--out", tmp_path / "net.py"]
    assert subprocess.run(command, check=False).returncode == 0
    assert "class Small(nn.Module)" in (tmp_path / "net.py").read_text()


@pytest.mark.parametrize("suffix", READERS)
def test_several_inputs_and_outputs(suffix, network, tmp_path):
    checked = network(TWO_WAYS)
    model, inputs = archspec.build(checked).eval(), (torch.randn(4, 2, 6), torch.randn(4, 4))
    out = archspec.export(checked, tmp_path / f"two{suffix}", weights=model.state_dict()).path
    found, about = READERS[suffix](out, *inputs)
    torch.testing.assert_close(found, list(model(*inputs).values()))
    assert json.loads(about)["inputs"] == {"image": [2, 6], "extra": [4]}


def test_adaptive_pools_with_uneven_windows_reach_onnx(network, tmp_path):
    pools = "[adaptive_max_pool: [2, 4, 3], adaptive_avg_pool: [2, 4, 3]]"
    checked = network(f"{{input: [2, 5, 3, 7], layers: {{concat: {pools}}}}}")
    x = torch.randn(4, 2, 5, 3, 7)
    (found,), _ = read_onnx(archspec.export(checked, tmp_path / "pools.onnx").path, x)
    expected = [torch.nn.AdaptiveMaxPool3d((2, 4, 3))(x), torch.nn.AdaptiveAvgPool3d((2, 4, 3))(x)]
    torch.testing.assert_close(found, torch.cat(expected, 1))


@pytest.mark.parametrize("suffix", [".py", ".safetensors"])
def test_class_names_do_not_outlive_their_head(run, suffix, tmp_path):
    exported = archspec.export(run, tmp_path / f"model{suffix}", outputs=["stem"])
    assert exported.classes is None
    assert exported.preprocessing["shape"] == [3, 8, 8]


def test_weights_are_all_trained_or_said_to_be_untrained(run, spec_file, tmp_path):
    with pytest.warns(ExportWarning, match="untrained"):
        archspec.export(spec_file(SMALL), tmp_path / "a.safetensors")
    with pytest.raises(archspec.ArchspecError, match=r"(?s)random weights.*new: fc.weight"):
        state = run.model().state_dict()
        archspec.export(spec_file(SMALL), tmp_path / "b.safetensors", {"classes": 5}, weights=state)


def test_pools_with_ceil_mode_are_valid_onnx(network, tmp_path):
    pools = [
        f"[{kind}: {{kernel: {kernel}, stride: {stride}, padding: {padding}, ceil_mode: true{more}}}, flatten]"
        for kind, more in (
            ("max_pool", ""),
            ("avg_pool", ""),
            ("avg_pool", ", count_include_pad: false"),
        )
        for kernel, stride, padding in ((2, 2, 1), (3, 2, 0), (3, 3, 1), (1, 2, 0), (3, 2, 1))
    ]
    checked = network(f"{{input: [2, 5, 6], layers: {{concat: [{', '.join(pools)}]}}}}")
    out, x = archspec.export(checked, tmp_path / "pools.onnx").path, torch.randn(4, 2, 5, 6)
    onnx.checker.check_model(out, full_check=True)
    torch.testing.assert_close(read_onnx(out, x)[0][0], archspec.build(checked)(x))


@pytest.mark.slow
def test_a_large_onnx_file_is_whole(network, tmp_path):
    out = tmp_path / "alone" / "large.onnx"
    archspec.export(network("{input: [20500], layers: [linear: 20000]}"), out)
    assert list(out.parent.iterdir()) == [out] and out.stat().st_size > 4 * 20500 * 20000
    assert read_onnx(out, torch.zeros(1, 20500))[0][0].shape == (1, 20000)
    out.unlink()


def test_it_repeats_and_leaves_the_global_generator_alone(spec_file, tmp_path):
    first = load_file(archspec.export(spec_file(SMALL), tmp_path / "a.safetensors").path)
    torch.rand(1)
    state = torch.get_rng_state()
    second = load_file(archspec.export(spec_file(SMALL), tmp_path / "b.safetensors").path)
    assert torch.equal(state, torch.get_rng_state())
    assert torch.equal(first["stem.weight"], second["stem.weight"])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda y: y * 1.01, "differs from the module's"),
        (lambda y: y * torch.nan, "differs from the module's"),
        (lambda y: y[:1], "at batch size 3 is 1×3"),
        (lambda y: y.no_such_thing, "cannot be exported to .pt2"),
    ],
)
def test_a_wrong_export_never_appears(spoil, message, spec_file, tmp_path, monkeypatch, cli):
    monkeypatch.setattr(pt2, "write", lambda _subject, file: file.write_text("wrong"))
    monkeypatch.setattr(pt2, "read", lambda exportable, _file: lambda x: spoil(exportable.model(x)))
    spec, out = spec_file(SMALL), tmp_path / "model.pt2"
    out.write_text("earlier")
    result = cli("export", spec, "--out", out, "--overwrite")
    assert result.exit_code == 1 and message in result.stderr
    assert out.read_text() == "earlier"
    assert set(tmp_path.iterdir()) == {spec, out}


def test_an_output_that_is_never_finite_is_refused(network, tmp_path):
    root = "power: 0.5"
    positive = network(f"{{input: [4], layers: [{root}]}}")
    assert archspec.export(positive, tmp_path / "a.pt2").difference == 0
    negative = network(f"{{input: [4], layers: [scale: -1, {root}]}}")
    with pytest.raises(archspec.ArchspecError, match="not finite"):
        archspec.export(negative, tmp_path / "b.pt2")


def test_it_never_overwrites_a_runs_file_or_what_it_reads(run, tmp_path, cli):
    copy = shutil.copytree(run.path, tmp_path / "run")
    weights = copy / "best.safetensors"
    before = weights.read_bytes()
    (link := tmp_path / "link.safetensors").symlink_to(weights)
    for out in (weights, link):
        result = cli("export", "alexnet", "--out", out, "--overwrite")
        assert result.exit_code == 1 and "is a file of the run" in result.stderr
    alone = shutil.copy(weights, tmp_path)
    result = cli("export", copy / "spec.yaml", "--weights", alone, "--out", alone, "--overwrite")
    assert result.exit_code == 1 and "is an input of this export" in result.stderr
    assert weights.read_bytes() == before


def test_mistakes_are_named(spec_file, tmp_path, cli):
    spec, weights = spec_file(SMALL), tmp_path / "w.safetensors"
    about = json.dumps({"preprocessing": {"std": [0]}})
    save_file(archspec.build(spec).state_dict(), weights, {"archspec": about})
    for arguments, code, message in [
        (["--out", tmp_path / "model.pt"], 2, "`.pt2`"),
        (["--out", tmp_path / "net.py", "--weights", weights], 1, "cannot hold weights"),
        (["--out", spec / "net.py"], 1, "could not write"),
        (["--out", tmp_path / "m.pt2", "--weights", tmp_path / "none.pt"], 1, "no weights at"),
        (["--out", tmp_path / "m.pt2", "--weights", weights], 1, "`std`"),
    ]:
        result = cli("export", spec, *arguments)
        assert result.exit_code == code and message in result.stderr
    assert set(tmp_path.iterdir()) == {spec, weights}


@pytest.mark.parametrize("suffix", [".py", ".onnx", ".pt2", ".safetensors"])
def test_only_an_unedited_export_is_replaced(cli, spec_file, tmp_path, suffix):
    out = tmp_path / f"model{suffix}"
    export = ["export", spec_file("{input: [4], layers: [linear: 2]}"), "--out", out]
    assert [cli(*export).exit_code for _ in range(2)] == [0, 0]
    edited = bytearray(out.read_bytes())
    edited[len(edited) // 3] ^= 1
    for content in (edited, b"class Mine: ..."):
        out.write_bytes(content)
        assert "--overwrite" in cli(*export).stderr and out.read_bytes() == content
    assert cli(*export, "--overwrite").exit_code == 0


def test_trained_weights_are_not_replaced_by_untrained_ones(cli, run, spec_file, tmp_path):
    copied = shutil.copy(run.path / "best.safetensors", tmp_path)
    exported = archspec.export(run, tmp_path / "trained.safetensors").path
    for out in (copied, exported):
        assert cli("export", spec_file(SMALL), "--out", out).exit_code == 1
    assert cli("export", run.path, "--out", exported).exit_code == 0


@pytest.mark.parametrize("fit", ["stretch", "crop", "pad"])
@pytest.mark.parametrize("channels", [1, 3])
def test_the_serving_code_in_the_docs_agrees_with_predict(train, tmp_path, fit, channels):
    page = Path(__file__).parents[2] / "docs/export.md"
    serve = {}
    exec(re.search(r"```python\n(# serve\.py\n.*?)```", page.read_text("utf-8"), re.S)[1], serve)
    settings = {"fit": fit, "centre": 0.875, "interpolation": "bicubic"}
    run = train(input=(channels, 13, 18), preprocessing=settings, epochs=1)
    model = serve["Model"](archspec.export(run, tmp_path / "model.onnx").path)

    random, turned = np.random.default_rng(0), Image.Exif()
    turned[0x0112] = 6
    for number, size in enumerate(random.integers(9, 70, (30, 2))):
        image = Image.fromarray(random.integers(0, 256, (*size, 4), np.uint8))
        file = tmp_path / f"{number}.png"
        image.convert(["RGB", "L", "RGBA"][number % 3]).save(
            file, exif=turned if number % 2 else b""
        )
        expected = run.preprocessing(Image.open(file)).numpy()
        np.testing.assert_allclose(model.prepare(file), expected, atol=1e-5)
    (prediction,) = archspec.predict(run, file)
    assert model.predict(file) == pytest.approx(dict(prediction.top), abs=1e-5)
