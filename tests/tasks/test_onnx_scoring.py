"""For each task: scoring with an exported ONNX file, and exporting it in 8 bits."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from PIL import Image

import archspec
from archspec import ArchspecError
from archspec.exporter import int8

QUICK = {"epochs": 10, "lr": 0.05}


@pytest.fixture
def job(scenes, tints, segmenter, scorer):
    """A spec that ends in some step, and its data."""

    def make(task, ending="identity"):
        spec = segmenter if task == "segmentation" else scorer
        network = archspec.load(
            spec, patch={"at": "head" if spec == segmenter else "fc", "after": ending}
        )
        if task == "segmentation":
            return network, scenes()
        cells = {
            "classification": lambda r, g, b: ["red" if r > g else "green"],
            "multilabel": lambda r, g, b: [int(r > 0.5), int(g > 0.5)],
            "regression": lambda r, g, b: [4e5 + 3e5 * r],
        }
        return network, tints(["a", "b"] if task == "multilabel" else ["y"], cells[task])

    return make


@pytest.mark.parametrize(
    ("task", "ending"),
    [
        ("classification", "softmax"),
        ("multilabel", "sigmoid"),
        pytest.param("classification", "identity", marks=pytest.mark.slow),
        pytest.param("regression", "identity", marks=pytest.mark.slow),
        pytest.param("segmentation", "softmax", marks=pytest.mark.slow),
    ],
)
def test_the_file_scores_as_its_run_does(train, job, tmp_path, task, ending):
    network, data = job(task, ending)
    run = train(network, data, **QUICK)
    archspec.export(run, file := tmp_path / "model.onnx")
    scores = archspec.evaluate(file, data)
    assert (scores.samples, scores.loss) == (
        run.best["samples"],
        pytest.approx(run.best["loss"], rel=1e-3),
    )
    assert scores.metrics == pytest.approx(archspec.evaluate(run).metrics, rel=1e-3)


def test_the_file_is_not_scored_on_its_training_samples(train, tiny, photos, tmp_path):
    run = train(tiny, photos)
    archspec.export(run, file := tmp_path / "model.onnx")
    assert archspec.evaluate(file, photos).samples == run.best["samples"]
    with pytest.raises(ArchspecError, match="runs as it is"):
        archspec.evaluate(file, photos, precision="bf16")


def test_other_files_are_refused(cli, photos, tmp_path):
    (file := tmp_path / "other.onnx").write_bytes(b"nonsense")
    assert "is no ONNX file" in cli("eval", file, "--data", photos).stderr


@pytest.mark.parametrize(
    "task",
    [
        "regression",
        *(
            pytest.param(t, marks=pytest.mark.slow)
            for t in ("classification", "multilabel", "segmentation")
        ),
    ],
)
def test_int8_reports_what_the_file_scores(cli, train, job, tmp_path, task):
    network, data = job(task)
    run, file = train(network, data, **QUICK), tmp_path / "model.onnx"
    result = cli("export", run.path, "--out", file, "--int8", "--tolerance", 20, "--json")
    assert result.exit_code == 0, result.output
    report = json.loads(result.stdout)["int8"]
    name = report["metric"]["name"]
    assert report["scores"]["fp32"] == pytest.approx(run.best[name], rel=1e-3)
    assert report["scores"]["int8"] == pytest.approx(archspec.evaluate(file, data).metrics[name])
    assert onnx.TensorProto.INT8 in {
        tensor.data_type for tensor in onnx.load(file).graph.initializer
    }
    assert str(tmp_path).encode() not in file.read_bytes()

    image = Image.open(next(tmp_path.rglob("0.png"))).convert("RGB")
    sample = run.preprocessing(image)[None]
    (found,) = onnxruntime.InferenceSession(file).run(None, {"input": sample.numpy()})
    expected = run.model()(sample).detach().numpy()
    assert np.abs(found - expected).max() < 0.15 * np.abs(expected).max()
    assert cli("export", run.path, "--out", file).exit_code == 0  # it is known as our own


def test_a_file_that_has_lost_too_much_is_not_written(cli, train, job, tmp_path, monkeypatch):
    quantize = int8.quantize

    def with_wrong_ranges(source, feeds, in_float):
        return quantize(source, [{"input": feed["input"] / 100} for feed in feeds], in_float)

    monkeypatch.setattr(int8, "quantize", with_wrong_ranges)
    run = train(*job("regression"), **QUICK)
    (file := tmp_path / "model.onnx").touch()
    result = cli("export", run.path, "--out", file, "--int8")
    assert (result.exit_code, file.read_bytes()) == (
        1,
        b"",
    ) and "nothing was written" in result.stderr


@pytest.mark.slow
def test_early_layers_stay_in_float_where_8_bits_would_drown_the_signal(tmp_path):
    """The class is in a channel a thousand times weaker than its neighbour."""
    network = archspec.loads(
        "{input: [2, 4, 4], layers: [conv: {repeat: 4}, global_avg_pool, linear: 2]}"
    )
    state = {
        key: torch.zeros_like(each) for key, each in archspec.build(network).state_dict().items()
    }
    for number, scales in enumerate([(1000, 1), (0.001, 1), (1, 1), (1, 1)]):
        state[f"conv.{number}.weight"][:, :, 0, 0] = torch.diag(torch.tensor(scales))
    state["linear.weight"][:, 1] = torch.tensor([-1.0, 1.0])
    inputs = torch.randn(100, 2, 4, 4, generator=torch.Generator().manual_seed(0))
    data = torch.utils.data.TensorDataset(inputs, (inputs[:, 1].mean((1, 2)) > 0).long())
    options = {"weights": state, "lr": 1e-12, "epochs": 1, "val_fraction": 0.4}
    run = archspec.train(network, data, tmp_path / "run", **options)
    report = archspec.export(run, tmp_path / "model.onnx", int8=True, data=data, tolerance=5).int8
    assert report.scores["int8"] >= 0.95 and 1 < report.layers_in_float < report.layers


def test_a_file_remembers_its_column_and_int8_finds_moved_images(train, paint, tmp_path):
    files = sorted(paint(tmp_path / "pictures", blue=20, red=20).glob("*/*"))
    other = {"blue": "red", "red": "blue"}
    rows = [f"{f.parent.name}/{f.name},{other[f.parent.name]},{f.parent.name}" for f in files]
    (table := tmp_path / "tables" / "labels.csv").parent.mkdir()
    table.write_text("\n".join(["image,label,corrected", *rows]))
    run = train(data=table, target="corrected", images=tmp_path / "pictures", epochs=8, lr=0.03)

    moved = str((tmp_path / "pictures").rename(tmp_path / "moved"))
    archspec.export(run, file := tmp_path / "model.onnx", int8=True, images=moved)
    for source, weights in ((file, None), (run.folder.network(), run.path / "best.safetensors")):
        scores = archspec.evaluate(source, table, weights=weights, images=moved, split="all")
        assert scores.top1 > 0.9


def test_a_file_that_ends_before_the_trained_head_is_not_scored(train, photos, tmp_path):
    archspec.export(train(), file := tmp_path / "features.onnx", outputs=["global_avg_pool"])
    with pytest.raises(ArchspecError, match="not the one that was trained"):
        archspec.predict(file, [photos / "val"])


@pytest.fixture(scope="module")
def serve():
    """The names that the serving code in the docs defines."""
    page, names = Path(__file__).parents[2] / "docs/export.md", {}
    for block in re.findall(r"```python\n(# serve\w*\.py\n.*?)```", page.read_text("utf-8"), re.S):
        exec(block.replace("from serve import Model", ""), names)
    return names


@pytest.mark.parametrize("ending", ["identity", "softmax"])
def test_masks_are_served_as_the_docs_say(train, job, serve, tmp_path, ending):
    network, data = job("segmentation", ending)
    archspec.export(train(network, data, **QUICK), file := tmp_path / "model.onnx")
    images = sorted((data / "val/images").iterdir())
    model = serve["Segmenter"](file, gives_probabilities=ending == "softmax")
    for image, prediction in zip(images, archspec.predict(file, images), strict=True):
        assert len(np.unique(prediction.mask)) > 1
        np.testing.assert_array_equal(model.mask(image), prediction.mask)


def test_the_docs_serve_a_regression_in_its_own_units(train, job, serve, tmp_path):
    network, data = job("regression")
    archspec.export(train(network, data, **QUICK), file := tmp_path / "model.onnx")
    image = next(Path(data).parent.rglob("*.png"))
    (prediction,) = archspec.predict(file, [image])
    assert serve["Model"](file).predict(image) == pytest.approx(prediction.values, rel=1e-4)
