"""Sweeps that train: fair, resumable, and shared among processes."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

import archspec
from archspec.experiments import running
from archspec.experiments.timing import Timer
from archspec.runs.sweeps import SweepFolder
from archspec.training.learner import Learner


def runs_of(results):
    return [[archspec.Run.open(path) for path in variant["runs"]] for variant in results.variants]


def table(results):
    return [{k: v for k, v in variant.items() if k != "runs"} for variant in results.variants]


def test_its_runs_are_ordinary_runs(sweep, train, assert_same_run):
    results = sweep({"dropout": [0, 0.5]}, seeds=2)
    assert [(v["name"], v["seeds"]) for v in results.variants] == [
        ("dropout=0", 2),
        ("dropout=0.5", 2),
    ]
    assert_same_run(runs_of(results)[1][1], train(params={"dropout": 0.5}, epochs=1, seed=1))


def test_variants_share_recipe_split_and_batches(sweep, paint, tmp_path, monkeypatch, train):
    data, seen = paint(tmp_path / "loose", blue=12, red=12), []
    backward = Learner.backward

    def spy(self, batches, *others):
        seen.append([int(batch.inputs.sum()) for batch in batches])
        return backward(self, batches, *others)

    monkeypatch.setattr(Learner, "backward", spy)
    patch = {"op": "batch_norm", "replace": "identity"}
    plain, bare = runs_of(sweep(data=data, patches=[patch], seeds=2))
    steps = len(seen) // 4
    first, second, third, _ = (seen[n * steps : (n + 1) * steps] for n in range(4))
    assert first == second != third
    assert plain[0].recipe == bare[0].recipe
    assert plain[0].recipe.lr < train(data=data).recipe.lr  # alone, it would get another


def test_an_axis_of_the_recipe_changes_only_what_follows_from_it(sweep):
    results = sweep({"optimizer": ["adamw", "sgd"], "epochs": [1, 5]})
    recipes = [runs[0].recipe for runs in runs_of(results)]
    assert len({recipe.lr for recipe in recipes}) == 2
    assert len({recipe.augment for recipe in recipes}) == 1
    assert "differ in their recipe" in str(results).replace("\n", " ")


def test_again_it_adds_points_and_seeds_with_the_same_recipe(sweep):
    (first,), *_ = runs_of(sweep({"dropout": [0.2]}))
    written = (first.path / "checkpoint.pt").stat().st_mtime_ns
    results = sweep({"dropout": [0.2], "norm": ["batch_norm", "identity"]}, seeds=2)
    runs = runs_of(results)
    assert [len(own) for own in runs] == [2, 2] and runs[0][0].path == first.path
    assert (first.path / "checkpoint.pt").stat().st_mtime_ns == written
    assert runs[1][0].recipe == first.recipe


def test_an_edited_spec_is_another_variant(sweep, tiny, spec_file):
    sweep(specs=spec_file(tiny.read_text()))
    sweep(specs=spec_file(tiny.read_text() + "description: Only words.\n"))
    results = sweep(specs=spec_file(tiny.read_text().replace("relu", "tanh")))
    assert [variant["name"] for variant in results.variants] == ["edition=1", "edition=2"]


def test_failures_are_reported_and_the_rest_goes_on(sweep, monkeypatch):
    axes = {"lr": [1e30, 0.01], "dropout": [0.1, 7]}
    results = sweep(axes)
    failed, fine = results.variants
    assert failed["verdict"] == "failed" and "diverged" in failed["failures"]["0"]
    assert failed["mean"] is None and fine["verdict"] == "baseline"
    assert any("dropout=7" in note for note in results.notes)

    monkeypatch.setattr(running.Runner, "_train", lambda *_: pytest.fail("it ran again"))
    assert table(sweep(axes)) == table(results)


def test_a_passing_failure_is_tried_again(sweep, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(Learner, "update", lambda *_: 1 / 0)
        assert "ZeroDivisionError" in sweep().variants[0]["failures"]["0"]
    (variant,) = sweep().variants
    assert (variant["seeds"], variant["failed"]) == (1, 0)


def test_a_budget_counts_the_network_as_it_is_trained(sweep, tiny):
    trained = archspec.load(tiny, {"classes": 3}).parameters
    (variant,) = sweep({"body.repeat": [3, 4]}, where=f"parameters <= {trained}").variants
    assert variant["parameters"] == trained


def test_it_keeps_to_its_own_folder_and_data(sweep, paint, tmp_path, trained):
    sweep()
    with pytest.raises(archspec.ArchspecError, match="not the data that the sweep"):
        sweep(data=paint(tmp_path / "other", blue=9, red=9))
    for out, words in ((trained.path, "holds a run"), (tmp_path, "neither empty nor")):
        with pytest.raises(archspec.ArchspecError, match=words):
            sweep(out=out)


def test_it_leaves_a_run_that_another_process_has(sweep, tmp_path):
    with SweepFolder(tmp_path / "sweep").claim("dropout-0-seed0"):
        results = sweep({"dropout": [0, 0.5]})
    assert len(results.runs) == 1 and "no step yet: 1 run" in " ".join(results.notes)
    assert len(sweep({"dropout": [0, 0.5]}).runs) == 2


def test_each_gpu_gets_runs_of_its_own(monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 3)
    assert running.devices_named("auto") == ["cuda:0", "cuda:1", "cuda:2"]
    assert running.devices_named("cuda:0, cuda:2") == ["cuda:0", "cuda:2"]


@pytest.fixture
def start(tiny, photos):
    def process(out, *options):
        command = [sys.executable, "-m", "archspec", "sweep", tiny, "--set", "dropout=0,0.5"]
        command += ["--data", photos, "--seeds", "2", "--epochs", "12", "--batch-size", "8"]
        return subprocess.Popen(
            [*command, "--out", out, "--json", *options],
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    return process


@pytest.mark.slow
def test_killed_shared_or_unbroken_it_gives_one_table(start, tmp_path, assert_same_run):
    output, said = start(tmp_path / "whole").communicate()
    assert "4 runs" in said and "[3 of 4 runs done" in said
    whole = archspec.compare(tmp_path / "whole")
    assert json.loads(output)["variants"] == json.loads(json.dumps(whole.variants))

    for number, name in (
        (signal.SIGKILL, "dropout-0.5-seed0"),
        (signal.SIGTERM, "dropout-0-seed1"),
    ):
        process, metrics = start(tmp_path / "killed"), tmp_path / "killed" / name / "metrics.jsonl"
        while not (metrics.exists() and metrics.stat().st_size):
            assert process.poll() is None
            time.sleep(0.005)
        process.send_signal(number)
        process.communicate()
        assert process.returncode in (-number, 128 + number)
    start(tmp_path / "killed").communicate()

    machines = [start(tmp_path / "shared") for _ in range(2)]
    assert sum(process.communicate()[1].count("runs done") for process in machines) == 4

    for other in (archspec.compare(tmp_path / name) for name in ("killed", "shared")):
        assert table(other) == table(whole)
        for ours, theirs in zip(other.runs, whole.runs, strict=True):
            assert_same_run(ours.run.path, theirs.run.path)


@pytest.mark.slow
def test_several_devices_divide_the_runs(start, tmp_path):
    output, said = start(tmp_path / "out", "--device", "cpu,cpu").communicate()
    assert said.count("runs done") == 4 and output, said
    assert [variant["seeds"] for variant in json.loads(output)["variants"]] == [2, 2]


def test_a_sweep_of_a_run_starts_from_its_weights_and_its_patches(sweep, train):
    run = train(patch=[{"op": "relu", "replace": "gelu"}])
    patch = {"op": "batch_norm", "set": {"momentum": 0.2}}
    for (later,) in runs_of(sweep(specs=run.path, patches=[patch])):
        assert not later.folder.manifest.weights["new"]
        assert "gelu" in {layer.kind for layer in later.network.layers}


def test_runs_from_other_weights_under_one_name_are_other_variants(train, tiny, tmp_path):
    for seed in (0, 1):
        start = train(seed=seed)
        archspec.export(start, file := tmp_path / "start.safetensors", overwrite=True)
        train(weights=file, seed=seed, lr=1e-3, new_layer_boost=1, out=tmp_path / "all" / str(seed))
    assert [variant["seeds"] for variant in archspec.compare(tmp_path / "all").variants] == [1, 1]


def test_a_class_count_that_the_data_overrules_is_no_axis(sweep):
    with pytest.raises(archspec.ArchspecError, match="classes"):
        sweep({"classes": [7, 9]})


def test_latencies_at_another_batch_size_are_measured_again(sweep, monkeypatch):
    monkeypatch.setattr(Timer, "latency", lambda self, network: self.batch_size / 1000)
    found = [sweep(time=True, time_batch_size=n).variants[0]["latency_ms"] for n in (1, 8)]
    assert found[1] == pytest.approx(8 * found[0])


def test_variants_that_the_weights_fit_unequally_are_noted(sweep, train):
    deeper = {"at": "fc", "before": {"linear": {"name": "extra", "out": 8}}}
    results = sweep(specs=train().path, patches={"deeper": deeper})
    assert "from 0 to 2 tensors started untrained" in " ".join(str(results).split())
