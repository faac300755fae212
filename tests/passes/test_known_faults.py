"""What is trained, scored and returned by `run.model()` is one network."""

import copy
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from PIL import Image

import archspec
from archspec.ops import OPS
from archspec.passes import recompute_blocks
from archspec.runtime.plugins import load_plugin
from archspec.runtime.rewriting import rewrite

HEAD = "global_avg_pool, linear: $classes"


def spec(layers):
    return f"name: net\ninput: [3, 8, 8]\nparams: {{classes: 3}}\nlayers: [{layers}]"


@pytest.mark.parametrize(
    ("layers", "ends_in_softmax"),
    [
        (f"standardized_conv: {{out: 4, kernel: 3, bias: false}}, batch_norm, relu, {HEAD}", False),
        ("global_avg_pool, multiply: [linear: $classes, [linear: $classes, softmax]]", False),
        ("conv: $classes, global_avg_pool: {keepdim: true}, softmax, flatten", True),
        ("conv: $classes, softmax, global_avg_pool", True),
        ("global_avg_pool, linear: $classes, softmax, dropout: 0.1", True),
        ("global_avg_pool, softmax: {name: s}, linear: $classes, reuse: s", True),
    ],
)
def test_train_eval_and_predict_agree_with_the_plain_module(
    train, network, photos, layers, ends_in_softmax
):
    run = train(network(spec(layers)), epochs=3, lr=0.05)
    paths = sorted(photos.glob("val/*/*"))
    output = run.model()(torch.stack([run.preprocessing(Image.open(path)) for path in paths]))
    expected = (output if ends_in_softmax else output.softmax(1)).detach()
    labels = [run.classes.index(path.parent.name) for path in paths]
    loss = pytest.approx(-expected[range(len(paths)), labels].log().mean().item(), rel=1e-4)
    assert (run.best["loss"], archspec.evaluate(run).loss) == (loss, loss)
    found = [prediction.top[0][1] for prediction in archspec.predict(run, paths)]
    assert found == pytest.approx(expected.amax(1).tolist(), rel=1e-4)


UNIT = "conv: 4, sequence: {name: unit, layers: [conv: {out: 4, bias: false}, batch_norm, relu]}"


@pytest.mark.parametrize(
    ("layers", "settings"),
    [
        (f"{UNIT}, conv: {{out: 4, repeat: 0}}", {}),
        (f"{UNIT}, add: {{repeat: 9, branches: [conv, use: unit]}}", {}),
        (f"{UNIT}, residual: {{repeat: 9, layers: [conv, reuse: unit]}}", {}),
        (f"{UNIT}, reuse: {{step: unit, repeat: 4}}", {}),
        (f"{UNIT}, conv: {{name: all, repeat: 4}}, add: [identity, use: all.1]", {}),
        pytest.param(f"{UNIT}, conv: {{repeat: 4}}", {"compile": True}, marks=pytest.mark.slow),
    ],
)
def test_recomputing_gives_the_same_run(train, network, last, layers, settings):
    checked = network(spec(f"{layers}, {HEAD}"))
    with_it, without = (last(train(checked, recompute=on, **settings)) for on in (True, False))
    torch.testing.assert_close(with_it, without, rtol=0, atol=1e-4 if settings else 0)


def test_a_plugin_may_view_its_input(train, network, tmp_path, monkeypatch):
    source = "import archspec\n@archspec.op\ndef viewing(x):\n    return x.view(len(x), -1)"
    (tmp_path / "viewing_op.py").write_text(source)
    monkeypatch.setitem(OPS, "viewing", None)  # so that it is removed afterwards
    load_plugin(tmp_path / "viewing_op.py")
    run = train(network(spec("conv: {out: 4, bias: false}, batch_norm, viewing, linear: 3")))
    assert archspec.evaluate(run).top1 == run.best["top1"] > 0.5


def test_recomputing_keeps_less():
    thin = {"depths": [1, 9, 9, 9], "widths": [4] * 4, "classes": 3}
    network = archspec.load("resnet", thin, input=(3, 32, 32))
    plain, kept = archspec.build(network), []
    for model in (plain, rewrite(copy.deepcopy(plain), network, recompute_blocks)):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda t, into=sizes: into.append(t.nbytes) or t, lambda t: t
        ):
            model(torch.randn(4, 3, 32, 32))
        kept.append(sum(sizes))
    assert kept[1] < 0.55 * kept[0]


def on_two_threads(*arguments, cwd=None):
    """A new process, since a crash must not take the tests with it."""
    tests = str(Path(__file__).parents[1] / "support")
    environment = os.environ | {
        "OMP_NUM_THREADS": "2",
        "OMP_WAIT_POLICY": "PASSIVE",
        "PYTHONPATH": tests,
    }
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=environment, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.mark.parametrize("precision", ["fp32", pytest.param("bf16", marks=pytest.mark.slow)])
def test_a_narrow_network_trains_on_two_threads(cli, tmp_path, precision):
    cli("new", tmp_path / "small.yaml")
    train = f"train small.yaml --set width=8 --data shapes --epochs 1 --precision {precision}"
    printed = on_two_threads(
        "-m", "archspec", *train.split(), "--out", "run", "--json", cwd=tmp_path
    )
    assert json.loads(printed)["top1"] > 0.3


@pytest.mark.parametrize("count", [60, pytest.param(300, marks=pytest.mark.slow)])
def test_random_networks_take_a_step_on_two_threads(count):
    assert on_two_threads(Path(__file__).with_name("one_step.py"), count).endswith(
        f"{count} done\n"
    )
