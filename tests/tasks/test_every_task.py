"""What each task shares with the others: resuming, processes, fine-tuning, sweeps and pages."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.utils.data import TensorDataset

import archspec
from archspec.report.run_page import write_run_page

VAE = Path(__file__).parents[2] / "examples" / "vae.yaml"


def elbo(output, image):
    divergence = output["mean"] ** 2 + output["log_variance"].exp() - output["log_variance"]
    return (output["logits"] - image).square().mean() + divergence.mean()


@pytest.fixture(params=["segmentation", "multilabel", "regression", "custom"])
def job(request, scenes, tints, segmenter, scorer):
    """A spec, its data, and what `train` and `resume` need besides."""
    if request.param == "segmentation":
        return segmenter, scenes(), {}
    if request.param == "multilabel":
        return scorer, tints(list("abc"), lambda *levels: [int(v > 0.5) for v in levels]), {}
    if request.param == "regression":
        return scorer, tints(["y"], lambda red, *_: [1e5 * red]), {}
    images = torch.rand(20, 1, 28, 28, generator=torch.Generator().manual_seed(0))
    return VAE, TensorDataset(images), {"loss": elbo}


@pytest.mark.parametrize("settings", [{"epochs": 5}, {"ema": 0.9, "accumulate": 2}])
def test_resuming_is_exact(train, job, assert_same_run, settings):
    spec, data, functions = job
    paused = train(spec, data, stop_after=1, **settings, **functions)
    archspec.resume(paused, data, **functions)
    assert_same_run(paused, train(spec, data, **settings, **functions))


def test_a_run_is_scored_tuned_exported_and_drawn(train, job, trained, tmp_path):
    spec, data, functions = job
    run = train(spec, data, **functions)
    scores = archspec.evaluate(run, data, **functions).as_dict()
    assert json.loads(json.dumps(scores | {"epoch": run.best["epoch"]})) == run.best

    archspec.export(run, file := tmp_path / "weights.safetensors")
    assert archspec.evaluate(spec, data, weights=file, **functions).as_dict() == scores
    tuned = train(spec, data, weights=run, lr=1e-9, max_steps=1, **functions)
    assert tuned.folder.manifest.weights["complete"]
    assert tuned.best["loss"] == pytest.approx(run.best["loss"], rel=0.05)

    page = write_run_page(run).read_text("utf-8")
    assert run.task in page and ("Worst cases" in page) == (run.task != "custom")
    assert ("Predicted against true" in page) == (run.task == "regression")
    with pytest.raises(archspec.ArchspecError, match="no metric in common"):
        archspec.compare(run, trained)


def test_a_head_for_another_task_starts_anew(train, tints, scorer):
    table = tints(list("abc"), lambda *levels: [int(level > 0.5) for level in levels])
    tuned = train(scorer, table, weights=train(scorer, table), task="regression")
    assert set(tuned.folder.manifest.weights["new"]) == {"fc.weight", "fc.bias"}


def test_sweep_and_compare(train, job, tmp_path):
    spec, data, functions = job
    options = {"data": data, "out": tmp_path / "sweep", "epochs": 1, "seeds": 2} | functions
    results = archspec.sweep(spec, {"lr": [0.001, 0.01]}, **options)
    for variant in results.variants:
        runs = [archspec.Run.open(path) for path in variant["runs"]]
        assert variant["metric"] in ("miou", "map", "mae", "loss")
        assert variant["values"] == [run.best[variant["metric"]] for run in runs] and len(runs) == 2


SCRIPT = """
import sys, archspec
from archspec.inference import scorer
from test_every_task import *

scorer._CPU_ACTIVATIONS = 1  # a batch for each sample, so that both processes get some
spec, data, out = sys.argv[1:]
functions = {"loss": elbo} if data.endswith(".pt") else {}
data = torch.load(data, weights_only=False) if functions else data
archspec.train(spec, data, out, epochs=2, batch_size=8, precision="fp32", **functions)
"""


@pytest.mark.slow
def test_two_processes_score_as_one_does(job, tmp_path):
    spec, data, functions = job
    if functions:
        torch.save(data, tmp_path / "data.pt")
    (script := tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    command += [script, spec, tmp_path / "data.pt" if functions else data, tmp_path / "run"]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(Path(__file__).parent)}, check=True)

    run = archspec.Run.open(tmp_path / "run")
    scores = archspec.evaluate(run, data, batch_size=1, **functions)
    assert run.folder.manifest.hardware.processes == 2 and run.best["samples"] == scores.samples
    for name, value in ({"loss": scores.loss} | scores.metrics).items():
        assert run.best[name] == pytest.approx(value, rel=1e-4)
