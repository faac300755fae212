import os
import shutil
import signal
import subprocess
import sys

import pytest
import torch

import archspec
from archspec import ArchspecError
from archspec.runs.writer import lock
from archspec.training import loop, store
from archspec.training.learner import Learner

EVERYTHING = {
    "crop": 0.5,
    "shift": 1,
    "flip": True,
    "policy": "trivial",
    "erase": 0.3,
    "mixup": 0.2,
}
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"optimizer": "muon", "ema": 0.9, "augment": EVERYTHING, "precision": "bf16"},
        {"optimizer": "sgd", "schedule": "plateau", "patience": 0, "accumulate": 2, "clip": 1},
        {"optimizer": "rmsprop", "schedule": "cosine", "recompute": True},
    ],
)
def test_two_epochs_and_two_more_equal_four(train, assert_same_run, settings):
    paused = train(epochs=4, stop_after=2, **settings)
    assert (paused.status, len(paused.metrics)) == ("stopped", 2)
    assert_same_run(archspec.resume(paused), train(epochs=4, **settings))


@pytest.mark.parametrize("short", [{"epochs": 2}, {"epochs": None, "max_steps": 5}])
def test_a_finished_run_can_be_made_longer(train, last, short):
    steady = {"schedule": "constant", "warmup_steps": 0}
    longer = archspec.resume(train(**short, **steady), epochs=4)
    assert [row["step"] for row in longer.metrics] == [3, 6, 9, 12]
    torch.testing.assert_close(last(longer), last(train(epochs=4, **steady)), rtol=0, atol=0)


def test_resuming_a_finished_run_changes_nothing(train, assert_same_run):
    assert_same_run(archspec.resume(train()), train())


def interrupt(monkeypatch, owner, method, call, action):
    """Do `action` just before the given call of a method."""
    original, calls = getattr(owner, method), iter(range(1, 10**6))

    def wrapper(*args, **kwargs):
        if next(calls) == call:
            action()
        return original(*args, **kwargs)

    monkeypatch.setattr(owner, method, wrapper)


@pytest.mark.parametrize(
    ("owner", "method", "call", "step"), [(Learner, "backward", 5, 5), (loop, "score", 1, 3)]
)
def test_ctrl_c_saves_then_interrupts(
    train, assert_same_run, tmp_path, monkeypatch, request, owner, method, call, step
):
    # A shell's background job starts with Ctrl-C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    interrupt(monkeypatch, owner, method, call, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        train(out=tmp_path / "run")
    assert torch.load(tmp_path / "run/checkpoint.pt")["position"]["step"] == step
    assert_same_run(archspec.resume(tmp_path / "run"), train())


@posix
def test_a_full_disk_loses_nothing(train, assert_same_run, tmp_path, monkeypatch):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    fill = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))  # noqa: E731
    interrupt(monkeypatch, store.Store, "save_checkpoint", 3, fill)
    try:
        with pytest.raises(ArchspecError, match=r"(?s)checkpoint.pt: File too large.*--resume"):
            train(out=tmp_path / "run", epochs=3, quiet=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list((tmp_path / "run").glob(".draft*"))
    assert_same_run(archspec.resume(tmp_path / "run"), train(epochs=3))


def command(*arguments, **environment):
    environment = os.environ | {"OMP_NUM_THREADS": str(torch.get_num_threads())} | environment
    arguments = [sys.executable, "-m", "archspec", *map(str, arguments)]
    return subprocess.Popen(
        arguments, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


@posix
@pytest.mark.parametrize(("name", "status"), [("SIGTERM", 143), ("SIGKILL", -9)])
def test_a_killed_command_resumes(train, assert_same_run, tiny, photos, tmp_path, name, status):
    settings = ["--epochs", 12, "--batch-size", 8, "--precision", "fp32", "--device", "cpu"]
    with command("train", tiny, "--data", photos, "--out", tmp_path / "run", *settings) as process:
        next(line for line in process.stderr if line.startswith("Epoch 1/"))
        process.send_signal(getattr(signal, name))
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == status
    assert_same_run(archspec.resume(tmp_path / "run"), train(epochs=12))


def test_moved_and_renamed_data_resumes_exactly(train, photos, tmp_path, assert_same_run):
    data = shutil.copytree(photos / "train", tmp_path / "data")
    unbroken, run = train(data=data, epochs=3), train(data=data, epochs=3, stop_after=1)
    moved = data.rename(tmp_path / "moved")
    with pytest.raises(ArchspecError, match="no longer at"):
        archspec.resume(run)
    (moved / "red/0.png").rename(moved / "red/z.png")
    assert_same_run(archspec.resume(run, moved), unbroken)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda data: (data / "red/0.png").unlink(), "1 sample gone"),
        (lambda data: shutil.copy(data / "red/0.png", data / "red/9.png"), "1 sample new"),
        (
            lambda data: shutil.copy(data / "red/0.png", data / "red/1.png"),
            "1 sample gone or changed",
        ),
        (
            lambda data: (data / "red/0.png").rename(data / "blue/9.png"),
            "1 sample in another class",
        ),
    ],
)
def test_changed_data_does_not_resume(train, photos, tmp_path, change, said):
    run = train(data=(data := shutil.copytree(photos / "train", tmp_path / "data")), stop_after=1)
    change(data)
    with pytest.raises(ArchspecError, match=f"is not the data that .*: {said}"):
        archspec.resume(run)


def test_what_cannot_resume_is_explained(train):
    run = train(stop_after=1)
    with pytest.raises(ArchspecError, match="`seed` cannot change"):
        archspec.resume(run, seed=5, batch_size=8)
    held = lock(run.path)
    with pytest.raises(ArchspecError, match="another process"):
        archspec.resume(run)
    held.release()
    (run.path / "checkpoint.pt").write_bytes(b"PK")
    with pytest.raises(ArchspecError, match=r"checkpoint\.pt is damaged"):
        archspec.resume(run)
    (run.path / "run.json").write_text('{"format": 99}')
    with pytest.raises(ArchspecError, match="has format 99"):
        archspec.resume(run)


@pytest.mark.parametrize("name", ["checkpoint.pt", "best.safetensors"])
def test_zeros_inside_a_file_of_weights_are_found(train, network, name):
    run = train(
        network("{name: net, input: [3, 32, 32], layers: [flatten, linear: 3]}"), stop_after=1
    )
    content = bytearray((run.path / name).read_bytes())
    content[len(content) // 2 : len(content) // 2 + 4096] = bytes(4096)
    (run.path / name).write_bytes(content)
    with pytest.raises(ArchspecError, match=f"{name} is damaged"):
        archspec.resume(run) if name == "checkpoint.pt" else archspec.evaluate(run)


def test_the_record_of_the_rate_stays_true(train):
    run = archspec.resume(train(lr=0.01, stop_after=1), lr=0.002)
    (resumption,) = run.folder.manifest.resumed
    assert (run.recipe.lr, resumption.step, resumption.recipe) == (0.002, 3, {"lr": 0.01})
    before = {file: file.read_bytes() for file in run.path.iterdir()}
    with pytest.raises(ArchspecError, match="would train nothing"):
        archspec.resume(run, lr=0.5)
    archspec.resume(run, precision="bf16")
    assert {file: file.read_bytes() for file in run.path.iterdir()} == before
