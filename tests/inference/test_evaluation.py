import csv
import io
import json
import re
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

import archspec
from archspec import ArchspecError


def probabilities(run, paths):
    images = torch.stack([run.preprocessing(Image.open(path)) for path in paths])
    return run.model()(images).softmax(1).detach()


@pytest.mark.parametrize("batch_size", [None, 3])
def test_eval_equals_a_plain_loop(trained, photos, batch_size):
    paths = sorted(photos.glob("val/*/*"))
    labels = [trained.classes.index(path.parent.name) for path in paths]
    loss = -probabilities(trained, paths)[range(7), labels].log().mean()
    scores = archspec.evaluate(trained, photos, batch_size=batch_size)
    assert (scores.samples, scores.top1, scores.loss) == (
        7,
        1,
        pytest.approx(loss.item(), rel=1e-4),
    )


def test_predict_equals_the_model(cli, trained, photos):
    paths = sorted(photos.glob("val/red/*"))
    results = json.loads(cli("predict", trained.path, photos / "val/red", "--json").stdout)
    assert [result["image"] for result in results] == [str(path) for path in paths]
    for result, expected in zip(results, probabilities(trained, paths), strict=True):
        found = {entry["label"]: entry["probability"] for entry in result["top"]}
        assert next(iter(found)) == "red"
        assert found == pytest.approx(
            dict(zip(trained.classes, expected.tolist(), strict=True)), abs=1e-5
        )


def test_a_folder_with_some_classes_is_matched_by_name(trained, paint, tmp_path):
    scores = archspec.evaluate(trained, paint(tmp_path / "some", green=2, red=3))
    assert (scores.labels.tolist(), scores.top1) == ([1, 1, 2, 2, 2], 1)
    (tmp_path / "some/red").rename(tmp_path / "some/reds")
    with pytest.raises(ArchspecError, match="did you mean `red`"):
        archspec.evaluate(trained, tmp_path / "some")


def test_the_figures_equal_scikit_learns(cli, trained, paint, tmp_path):
    metrics = pytest.importorskip("sklearn.metrics")
    data = paint(tmp_path / "unseen", blue=9, green=3, red=6)
    for name, other in (("blue/0", "red"), ("blue/1", "green"), ("red/2", "green")):
        (data / f"{name}.png").rename(data / other / f"{name.replace('/', '')}.png")
    true = [path.parent.name for path in sorted(data.glob("*/*"))]
    guessed = [prediction.top[0][0] for prediction in archspec.predict(trained, data)]
    found = json.loads(cli("eval", trained.path, "--data", data, "--json").stdout)
    precision, recall, _, samples = metrics.precision_recall_fscore_support(
        true, guessed, average=None
    )
    for key, expected in (("precision", precision), ("recall", recall), ("samples", samples)):
        assert [row[key] for row in found["per_class"]] == pytest.approx(expected)
    assert found["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(true, guessed)
    )
    assert found["task"] == "classification" and found["top1"] < 1
    shown = cli("eval", trained.path, "--data", data).stdout
    assert re.search(r"green +5 +100.0% +60.0%", shown) and "balanced accuracy" in shown


def test_csv_keeps_text_as_text_and_names_what_it_leaves_out(cli, train, paint, tmp_path):
    data = paint(tmp_path / "data", blue=4, red=4)
    (data / "red").rename(data / '=SUM(1,"2")')
    run = train(data=data, epochs=6, lr=0.03)
    (data / "notes.txt").write_text("hello")
    result = cli("predict", run.path, data, "--csv")
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert list(rows[0]) == ["image", "label", "probability", "label_2", "probability_2"]
    assert [row["label"] for row in rows] == ['\'=SUM(1,"2")'] * 4 + ["blue"] * 4
    assert "not an image" in result.stderr and "notes.txt" in result.stderr


@pytest.mark.parametrize("folders", [range(12), range(1, 13), [2, 10]])
def test_numbered_folders_and_unnamed_weights_have_two_orders(network, tmp_path, folders):
    order = sorted(map(str, range(1, 13) if 12 in folders else range(12)))  # as ImageFolder's
    for name in map(str, folders):
        (tmp_path / "data" / name).mkdir(parents=True)
        one_pixel = np.eye(12, dtype=np.uint8)[order.index(name)] * 255
        Image.fromarray(one_pixel[None]).save(tmp_path / "data" / name / "1.png")
    spec = network("""
        input: [1, 1, 12]
        preprocessing: {centre: 1, fit: stretch}
        layers: [flatten, linear: {out: 12, bias: false}]
    """)
    options = {"data": tmp_path / "data", "weights": {"linear.weight": torch.eye(12)}}
    with pytest.raises(ArchspecError, match=r"(?s)two orders.*--class-order sorted"):
        archspec.evaluate(spec, **options)
    assert archspec.evaluate(spec, class_order="sorted", **options).top1 == 1
    assert archspec.evaluate(spec, class_order="numeric", **options).top1 < 0.2


def test_numbers_meet_a_runs_folders_by_name(train, network, tmp_path):
    random, items = np.random.default_rng(0), []
    for label in range(12):
        (tmp_path / "data" / str(label)).mkdir(parents=True)
        for index in range(4):
            pixels = (200 * np.eye(12)[label] + random.integers(0, 50, (1, 12))).astype(np.uint8)
            Image.fromarray(pixels).save(tmp_path / f"data/{label}/{index}.png")
        items.append((pixels + 1, label))
    spec = network("{name: net, input: [1, 1, 12], layers: [flatten, linear: 12]}")
    run = train(spec, tmp_path / "data", epochs=8, lr=0.1)
    assert run.classes[:3] == ["0", "1", "10"] and archspec.evaluate(run, items).top1 == 1


def test_copied_weights_bring_their_classes_and_input(train, tiny, photos, tmp_path):
    run = train(input=(1, 12, 12))
    file = shutil.copy(run.path / "best.safetensors", tmp_path)
    assert archspec.predict(tiny, photos / "val", weights=file) == archspec.predict(
        run, photos / "val"
    )


def test_bare_weights_must_fill_the_network(trained, tiny, photos, tmp_path, capsys):
    torch.save(trained.model().state_dict(), file := tmp_path / "bare.pt")
    with pytest.raises(ArchspecError, match=r"(?s)random weights.*fc.weight"):
        archspec.evaluate(tiny, photos, weights=file)
    assert archspec.evaluate(tiny, photos, weights=file, params={"classes": 3}).samples == 7
    said = capsys.readouterr().err
    assert "assuming as for ImageNet" in said and "do not name their classes" in said


def test_faults_are_reported_as_json(cli, trained, tiny, tmp_path):
    for arguments, message in (
        (["predict", trained.path, tmp_path / "absent.png"], "absent.png cannot be read"),
        (["predict", trained.path, tmp_path], "no images in"),
        (["predict", tiny, tmp_path], "no trained weights"),
        (["eval", tmp_path], "not a training run"),
    ):
        result = cli(*arguments, "--json")
        assert result.exit_code == 1
        assert message in json.loads(result.stdout)["diagnostics"][0]["message"]


def test_images_in_memory_are_predicted_as_their_files(trained, photos):
    paths = sorted(photos.glob("val/red/*"))
    classifier = archspec.Classifier(trained)
    expected = [prediction.top for prediction in classifier.predict(paths)]
    assert [p.top for p in classifier.predict([Image.open(path) for path in paths])] == expected
    assert classifier.predict(Image.open(paths[0]))[0].top[0][0] == "red"


def test_corrected_labels_are_scored_and_noted(train, paint, tmp_path, capsys):
    paint(tmp_path / "data" / "train", blue=8, red=8)
    val = paint(tmp_path / "data" / "val", blue=3, red=3)
    run = train(data=tmp_path / "data")
    archspec.evaluate(run)
    assert "present labels" not in capsys.readouterr().err
    (val / "blue" / "0.png").rename(val / "red" / "moved.png")
    assert archspec.evaluate(run).loss != pytest.approx(run.best["loss"])
    assert "differ from the run's for 1 sample" in capsys.readouterr().err
