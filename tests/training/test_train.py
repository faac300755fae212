import base64
import io
import json
import random
import re
import shutil
import signal
import textwrap
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import TensorDataset

import archspec
from archspec import ArchspecError
from archspec.data import Loader
from archspec.ops import OPS
from archspec.runtime.plugins import load_plugin
from archspec.training import loop
from archspec.training.learner import Learner


def test_the_folder_holds_the_whole_story(trained):
    names = {path.name for path in trained.path.iterdir()} - {".lock"}
    pictures = {"samples.png", "curves.png", "confusion.png"}
    assert names >= {
        "run.json",
        "spec.yaml",
        "recipe.yaml",
        "checkpoint.pt",
        "report.html",
        *pictures,
    }
    assert all(Image.open(trained.path / name).width > 200 for name in pictures)
    assert (trained.classes, trained.network.output) == (["blue", "green", "red"], (3,))
    assert [row["epoch"] for row in trained.metrics] == list(range(1, 9))
    keys = {
        "train_loss",
        "train_top1",
        "val_loss",
        "val_top1",
        "lr",
        "seconds",
        "images_per_second",
    }
    assert trained.metrics[0].keys() >= keys
    assert trained.best["top1"] == 1 and trained.status == "finished"


def test_the_commands_agree_after_the_spec_is_gone(cli, tiny, photos, tmp_path):
    spec, out = shutil.copy(tiny, tmp_path), tmp_path / "run"
    trained = cli(
        "train",
        spec,
        "--data",
        photos,
        "--out",
        out,
        "--epochs",
        2,
        "--set",
        "dropout=0",
        "--input",
        "1,30,30",
    )
    assert "upscaled 2.7 times" in trained.stderr and "\x1b" not in trained.stderr
    Path(spec).unlink()
    moved = out.rename(tmp_path / "moved")
    scores = json.loads(cli("eval", moved, "--data", photos, "--json").stdout)
    assert re.search(f"top-1 {scores['top1']:.2%}.* on 7 validation samples", trained.stdout)
    best = archspec.Run.open(moved).best
    assert {"epoch": best["epoch"], **scores} == best


def test_mistakes_and_confusion_are_stored_as_data(train, photos, tmp_path):
    data = shutil.copytree(photos, tmp_path / "data")
    (data / "val/red/0.png").rename(data / "val/blue/wrong.png")
    stored = train(data=data, epochs=8, lr=0.03).folder.validation().model_dump(mode="json")
    assert stored["confusion"] == [[0, 0, 3], [0, 2, 1], [1, 1, 2], [2, 2, 1]]
    (mistake,) = stored["mistakes"]
    assert (Path(mistake["image"]).name, mistake["true"], mistake["predicted"]) == (
        "wrong.png",
        0,
        2,
    )
    assert Image.open(io.BytesIO(base64.b64decode(mistake["thumbnail"]))).size == (8, 8)


@pytest.mark.parametrize(("counts", "batch_size"), [((3, 2), 4), ((2, 1), 4), ((2, 1), 2)])
def test_no_batch_is_left_with_one_image(train, paint, tmp_path, counts, batch_size):
    for split in ("train", "val"):
        paint(tmp_path / "few" / split, blue=counts[0], red=counts[1])
    run = train(data=tmp_path / "few", batch_size=batch_size)
    assert (run.best["samples"], run.best["top5"], len(run.metrics)) == (sum(counts), 1, 2)


def test_batch_norm_on_one_value_is_explained(train, tmp_path):
    with pytest.raises(ArchspecError, match=r"(?s)body\.2\.batch_norm.*at least 2"):
        train(batch_size=1, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_nothing_is_overwritten(train, trained, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for out, message in (
        (trained.path, "already holds a run"),
        (tmp_path, "not an empty folder"),
        (tmp_path / "notes.txt", "not an empty"),
    ):
        with pytest.raises(ArchspecError, match=message):
            train(out=out)


def test_a_cut_image_stops_the_run_before_it_begins(train, photos, tmp_path):
    data = shutil.copytree(photos, tmp_path / "data")
    (data / "val/red/1.png").write_bytes((data / "val/red/1.png").read_bytes()[:200])
    with pytest.raises(ArchspecError, match=r"red.1\.png cannot be read"):
        train(data=data, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_class_names_stay_text(cli, tiny, photos, tmp_path):
    data = shutil.copytree(photos / "train", tmp_path / "data")
    (data / "red").rename(data / "$\\frac{$ [bold]빨강\x1b[2J")
    run = archspec.train(tiny, data, tmp_path / "run", epochs=1)
    shown = cli("predict", run.path, data / "blue/0.png").stdout
    assert "[bold]빨강\\x1b[2J" in shown


@pytest.mark.parametrize(
    "layers",
    [
        "params: {outputs: 7, width: 7}\nlayers: [conv: $width, global_avg_pool, linear: $outputs]",
        "params: {classes: 7}\nlayers: [conv: $classes, global_avg_pool: {keepdim: true}]",
        "layers: [flatten, linear: 3, softmax]",
    ],
)
def test_other_heads_learn(train, network, layers):
    run = train(network(f"name: net\ninput: [3, 4, 4]\n{layers}"), epochs=4, lr=0.2)
    assert run.network.output[0] == 3 and run.best["top1"] == 1
    assert run.best["loss"] < 0.5  # a second softmax could not go below 0.55


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ("[flatten, linear: 10]", r"write `\$classes` here"),
        ("[conv: 3]", "needs a vector"),
    ],
)
def test_a_spec_that_cannot_classify_is_explained(train, network, layers, message):
    with pytest.raises(ArchspecError, match=message):
        train(network(f"name: net\ninput: [3, 4, 4]\nlayers: {layers}"))


@pytest.mark.parametrize("shape", [(5,), (2, 6), (3, 4, 4)])
def test_float_tensors_reach_the_network_unchanged(train, network, photos, shape):
    x = torch.randn(40, *shape, generator=torch.Generator().manual_seed(0))
    y = (x.flatten(1)[:, 0] > 0).long()
    spec = network(f"name: net\ninput: {list(shape)}\nlayers: [flatten, linear: 2]")
    run = train(spec, (TensorDataset(x[:30], y[:30]), TensorDataset(x[30:], y[30:])), epochs=5)
    loss = torch.nn.functional.cross_entropy(run.model()(x[30:]), y[30:])
    assert run.best["loss"] == pytest.approx(loss.item(), rel=1e-5)
    with pytest.raises(ArchspecError, match="already transformed"):
        archspec.predict(run, photos / "val")


def test_the_process_is_left_as_it_was(train):
    def state():
        handlers = signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)
        return random.getstate(), torch.get_rng_state().tolist(), handlers

    before = state()
    archspec.evaluate(train())
    assert state() == before


def test_the_seed_decides(train, last, assert_same_run):
    first = train(seed=1)
    assert_same_run(first, train(seed=1, workers=1))
    assert not torch.equal(last(first)["fc.weight"], last(train(seed=2))["fc.weight"])


@pytest.mark.parametrize(
    ("key", "what"),
    [("body.1.conv.weight", "the loss"), ("body.1.batch_norm.running_var", "`running_var`")],
)
def test_divergence_names_the_layer_and_keeps_the_checkpoint(
    train, last, tmp_path, monkeypatch, key, what
):
    update = Learner.update

    def spoil(self, step, lr):
        update(self, step, lr)
        if step == 3:
            self.model.state_dict()[key][0] = torch.inf

    monkeypatch.setattr(Learner, "update", spoil)
    layer = key.rpartition(".")[0]
    with pytest.raises(
        ArchspecError, match=f"{what} is not finite, and the first bad layer is `{layer}`"
    ):
        train(out=tmp_path / "run")
    run = archspec.Run.open(tmp_path / "run")
    assert (run.status, len(run.metrics)) == ("failed", 1)
    assert all(tensor.isfinite().all() for tensor in last(run).values())


def test_running_out_of_memory_gives_advice_and_frees_the_folder(train, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Learner, "backward", lambda *_: torch.empty(2**55))
        with pytest.raises(ArchspecError, match=r"(?s)not enough memory.*--batch-size"):
            train(out=tmp_path / "run")
    assert train(out=tmp_path / "run").status == "finished"


def test_early_stopping_and_max_steps_end_a_run(train):
    idle = train(epochs=9, early_stop=2, lr=1e-12, params={"norm": "identity"})
    assert len(idle.metrics) == 3
    assert [row["step"] for row in train(epochs=None, max_steps=7).metrics] == [3, 6, 7]


def test_tensorboard_gets_the_metrics(train):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    run = train(tensorboard=True)
    logged = events.EventAccumulator(str(run.path / "tensorboard")).Reload().Scalars("val_loss")
    assert [event.value for event in logged] == pytest.approx(
        [row["val_loss"] for row in run.metrics]
    )


def test_fine_tuning_keeps_the_backbone_and_its_preprocessing(
    train, trained, paint, tmp_path, capsys
):
    data = paint(tmp_path / "two", blue=9, red=9)
    run = train(data=data, weights=trained, freeze=["backbone"])
    assert "new: fc.weight" in capsys.readouterr().err
    assert run.preprocessing == trained.preprocessing
    torch.testing.assert_close(
        run.model().body.state_dict(), trained.model().body.state_dict(), rtol=0, atol=0
    )


def test_a_head_for_other_classes_is_new_even_if_it_fits(train, trained, paint, tmp_path):
    data = paint(tmp_path / "data", blue=8, green=8, red=8)
    (data / "blue").rename(data / "sky")
    run = train(data=data, weights=trained, freeze=["body.[01]"])
    assert list(run.folder.manifest.weights["new"]) == ["fc.weight", "fc.bias"]
    same = [
        torch.equal(a.conv.weight, b.conv.weight)
        for a, b in zip(run.model().body, trained.model().body, strict=True)
    ]
    assert same == [True, True, False]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--data", "absent"], 1, "neither a folder"),
        (["--lr", "nan"], 1, "not a finite number"),
        (["--epochs", "0"], 2, "--epochs"),
        (["--device", "cuda:99"], 1, "no cuda:99"),
        (["--freeze", "backbone"], 1, "random weights"),
        (["--recipe", "absent.yaml"], 1, "absent.yaml"),
        (["--resume", "run"], 2, "from the run"),
    ],
)
def test_bad_options_leave_nothing(cli, tiny, photos, tmp_path, arguments, status, message):
    result = cli("train", tiny, "--data", photos, "--out", tmp_path / "run", *arguments)
    assert (result.exit_code, message in result.stderr) == (status, True)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("data", ["shapes", "few"])
def test_an_idle_step_keeps_the_accuracy_of_trained_weights(train, network, paint, tmp_path, data):
    block = "conv: {out: 16, kernel: 3, stride: 2, bias: false}, batch_norm, relu"
    layers = f"[{block}, {block}, {block}, global_avg_pool, linear: 4]"
    if data == "few":
        data, layers = paint(tmp_path / "few", blue=40, red=40), layers.replace("4]", "2]")
    spec = network(f"{{name: net, input: [3, 32, 32], layers: {layers}}}")
    first = train(spec, data, epochs=6, batch_size=32, lr=0.02)
    idle = train(spec, data, weights=first, epochs=None, max_steps=1, lr=1e-9, batch_size=4)
    assert first.best["top1"] > 0.7
    assert idle.best["top1"] == pytest.approx(first.best["top1"], abs=0.04)


def test_warnings_about_the_spec_are_shown(train, network, capsys):
    train(
        network(
            "{name: net, input: [3, 4, 4], layers: [batch_norm: {momentum: 0}, flatten, linear: 3]}"
        )
    )
    assert "warning[odd-momentum]" in capsys.readouterr().err


def test_a_head_for_other_classes_is_new_back_to_its_matrix(train, network, paint, tmp_path):
    layers = "[conv: {out: 4, kernel: 4}, flatten, linear: 2, bias]"
    spec = network(f"{{name: net, input: [3, 8, 8], layers: {layers}}}")
    first = train(spec, paint(tmp_path / "one", blue=5, red=5))
    second = train(first, paint(tmp_path / "other", green=5, red=5))
    assert list(second.folder.manifest.weights["new"]) == [
        "linear.weight",
        "linear.bias",
        "bias.weight",
    ]


def test_a_plugin_with_unsaved_random_state_is_refused(train, network, tmp_path, monkeypatch):
    (tmp_path / "forgetful_op.py").write_text(
        textwrap.dedent("""
        import archspec, torch

        @archspec.op
        class Forgetful(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.register_buffer("gain", torch.rand(()), persistent=False)

            def forward(self, x):
                return x * self.gain
    """)
    )
    monkeypatch.setitem(OPS, "forgetful", None)  # so that it is removed afterwards
    load_plugin(tmp_path / "forgetful_op.py")
    with pytest.raises(
        ArchspecError, match="`gain` of this `forgetful` is random and is not saved"
    ):
        train(network("{name: net, input: [3, 4, 4], layers: [forgetful, flatten, linear: 3]}"))


def test_fine_tuning_sees_the_edges_of_wide_images(train, network, tmp_path):
    random = np.random.default_rng(0)
    for name, edge in (("blue", (0, 0, 255)), ("red", (255, 0, 0))):
        (tmp_path / "wide" / name).mkdir(parents=True)
        for index in range(30):
            pixels = random.integers(100, 156, (16, 48, 3), np.uint8)
            pixels[:, :4] = edge
            Image.fromarray(pixels).save(tmp_path / "wide" / name / f"{index}.png")
    spec = network("{name: net, input: [3, 16, 16], layers: [flatten, linear: 2]}")
    run = train(
        spec,
        tmp_path / "wide",
        weights=archspec.build(spec).state_dict(),
        val_fraction=0.4,
        lr=0.01,
    )
    assert run.best["top1"] == 1


def test_the_reported_rate_includes_the_wait_for_data(train, monkeypatch):
    clock, load = SimpleNamespace(now=0.0), Loader.load

    def load_in_a_second(loader, request):
        clock.now += 1
        return load(loader, request)

    monkeypatch.setattr(Loader, "load", load_in_a_second)
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: clock.now))
    assert train(epochs=1, batch_size=8, workers=0).metrics[0]["images_per_second"] == 8
