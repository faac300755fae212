import json
import shutil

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


def test_scoring_the_training_folder_says_so(train, photos, capsys):
    run = train(data=photos / "train")
    assert archspec.evaluate(run, photos / "train").samples == 24
    assert "images that the run trained on" in capsys.readouterr().err
    assert archspec.evaluate(run).as_dict().items() <= run.best.items()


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
