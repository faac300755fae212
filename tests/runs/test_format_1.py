"""Runs that release 0.1.0 wrote open whole, score as they did, and resume."""

import json
import os
import runpy
import shutil
from pathlib import Path

import pytest
import torch
from PIL import Image

import archspec
from archspec.data import open_data
from archspec.data.lineage import recorded_split
from archspec.runs import RunFolder
from archspec.runs.split import Role
from archspec.runtime.progress import Reporter

FOLDER = Path(__file__).with_name("format1")
IMAGES = runpy.run_path(FOLDER / "draw.py")
# The last validation loss and accuracy when 0.1.0 itself resumed them.
RESUMED = {"flat": (1.1469075, 1 / 3), "split": (0.8110124, 0.8)}


@pytest.fixture(params=RESUMED)
def old(request, tmp_path):
    """A copy of the run, pointed at its images, with those images and its stored validation."""
    run = shutil.copytree(FOLDER / request.param, tmp_path / request.param)
    data = IMAGES["draw" if request.param == "flat" else "draw_splits"](tmp_path / "data")
    manifest = json.loads((run / "run.json").read_text())
    manifest["data"]["source"] = str(data)
    (run / "run.json").write_text(json.dumps(manifest))
    return run, data, json.loads((run / "validation.json").read_text())


def test_it_scores_as_it_did_and_is_left_unchanged(old, cli, tmp_path):
    run, _, stored = old
    before = {file: file.read_bytes() for file in run.iterdir()}
    scores = archspec.evaluate(run)
    assert (scores.samples, scores.top1) == (stored["samples"], stored["top1"])
    assert scores.loss == pytest.approx(stored["loss"], rel=1e-5)
    opened = archspec.Run.open(run)
    assert (opened.status, len(opened.metrics), opened.best["top1"]) == ("stopped", 2, scores.top1)
    assert opened.recipe.val_fraction == 0.25
    assert cli("inspect", run, "--html", tmp_path / "page.html").exit_code == 0
    assert archspec.export(run, tmp_path / "w.safetensors").classes == ["blue", "green", "red"]
    assert {file: file.read_bytes() for file in run.iterdir()} == before


def test_it_resumes_to_where_the_release_did(old):
    run = archspec.resume(old[0])
    loss, top1 = RESUMED[run.path.name]
    assert (run.status, run.folder.manifest.format) == ("finished", 2)
    assert run.metrics[-1]["val_loss"] == pytest.approx(loss, rel=2e-3)
    assert run.metrics[-1]["val_top1"] == pytest.approx(top1)
    assert archspec.evaluate(run).top1 == run.best["top1"]


@pytest.mark.parametrize("file", ["", "best.safetensors", "checkpoint.pt"])
def test_its_weights_bring_its_size_and_classes(old, tiny, file):
    run, data, _ = old
    image = next(data.rglob("*.png"))
    classifier = archspec.Classifier(tiny, weights=run / file)
    assert classifier.classes == ["blue", "green", "red"]
    opened = archspec.Run.open(run)
    assert classifier.scorer.preprocessing == opened.preprocessing
    if file != "checkpoint.pt":
        with torch.no_grad():
            expected = opened.model()(opened.preprocessing(Image.open(image))[None]).softmax(1)
        assert classifier.predict(image)[0].top[0][1] == pytest.approx(expected.max().item())


@pytest.mark.parametrize("old", ["flat"], indirect=True)
def test_what_it_trained_on_is_known_after_a_move_or_new_files(old, train, tiny):
    run, data, stored = old
    held_out = trained_and_held(run, data)[1]
    for file in data.rglob("*.png"):
        os.utime(file, (0, 0))
    Image.effect_noise((12, 10), 50).save(added := data / "blue/00.png")
    os.utime(added, (2**32, 2**32))
    assert archspec.evaluate(run, data).samples == stored["samples"] + 1
    further = train(tiny, data, weights=run)
    assert trained_and_held(further.path, data)[1] <= held_out

    (data / "red/0.png").unlink()
    with pytest.raises(archspec.ArchspecError, match="no telling which"):
        train(tiny, data, weights=run)


def trained_and_held(run, data):
    split = recorded_split(RunFolder.open(run), open_data(data), Reporter(quiet=True))
    return [set(split.digests[split.rows(role)].tolist()) for role in (Role.TRAIN, Role.VAL)]
