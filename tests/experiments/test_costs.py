"""Sweeps without data: their axes, budgets and order, and measured time."""

import json
import subprocess
import sys

import pytest

import archspec
from archspec.analysis.conditions import Condition

MLP = "input: [8]\nparams: {width: 4, act: relu}\nlayers: [linear: $width, $act, linear: 2]"


@pytest.fixture
def mlp(spec_file):
    return spec_file(MLP, "mlp.yaml")


def widths(table):
    return [point["params"]["width"] for point in table.points]


def test_specs_patches_and_arguments_are_axes(cli, mlp, spec_file):
    other = spec_file("input: [8]\nlayers: [linear: 3]", "other.yaml")
    file = spec_file("patch: {at: linear, after: layer_norm}", "normed.yaml")
    options = ("--set", "width=1,2", "--set", "linear.bias=true,false", "--patch", file)
    points = json.loads(cli("sweep", mlp, other, *options, "--json").stdout)["points"]
    assert [(p["spec"], p["patch"]) for p in points[::4]] == [
        ("mlp", "none"),
        ("mlp", "normed"),
        ("other", "none"),
    ]
    assert len(points) == 8 + 4  # `other` has no width
    for point in points:
        patch = {"at": "linear", "after": "layer_norm"} if point["patch"] == "normed" else None
        network = archspec.load(mlp.with_stem(point["spec"]), point["params"], patch=patch)
        assert point["parameters"] == network.parameters


def test_a_budget_and_an_order(mlp):
    table = archspec.sweep(
        mlp, {"width": range(1, 20)}, where="20 <= macs < 60", sort="-parameters"
    )
    assert widths(table) == [5, 4, 3, 2]
    assert "over the budget: 15 points" in str(table)


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("macs < 5M", True),
        ("MACs < 4.9 M", False),
        ("params <= 2k and memory < 1GiB", True),
        ("memory < 1GB", False),
        ("latency < 0.02s", True),
        ("latency < 10ms or width > 8", False),
        ("act == relu and max(macs, 1) > 4e6", True),
    ],
)
def test_conditions_as_people_write_them(text, holds):
    figures = {"macs": 4_950_000, "parameters": 2000, "memory": 1.05e9, "latency": 12.5}
    figures |= {"width": 8, "act": "relu"}
    assert Condition(text, {"width", "act"}).holds(figures.get) is holds


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--where", "flops < 5"), "did you mean `macs`"),
        (("--where", "macs"), "compares nothing"),
        (("--where", "macs <"), "cannot be used"),
        (("--where", "width > 1 and mcas < 5"), "cannot be used"),
        (("--sort", "mac"), "did you mean `macs`"),
        (("--set", "lr=0.1,0.2"), "give --data"),
        (("--seeds", "3"), "give --data"),
        (("--data", "shapes"), "give --out"),
        (("--patch", "{at: linear}"), "a patch needs one of"),
    ],
)
def test_refusals(cli, mlp, options, words):
    result = cli("sweep", mlp, "--set", "width=1,2", *options)
    assert result.exit_code == 1 and words in result.stderr


def test_trials_are_drawn_from_the_points_that_fit(mlp):
    def draw(trials, seed=0):
        axes = {"width": range(-500, 500), "linear_1.out": range(1, 10**9)}
        return archspec.sweep(mlp, axes, where="width % 2 == 0", trials=trials, seed=seed)

    few, more = widths(draw(3)), widths(draw(6))
    assert len(more) == 6 and all(width > 0 and width % 2 == 0 for width in more)
    assert set(few) < set(more) and few != widths(draw(3, seed=1))


def test_costs_need_no_torch(mlp):
    code = "import sys, archspec; archspec.sweep(sys.argv[1], {'width': [1, 2]}, where='macs < 99')"
    code += "; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, mlp], check=False).returncode == 0


@pytest.fixture
def clock(monkeypatch):
    """Each linear layer takes a millisecond for each of its outputs, and nothing else any time."""
    import torch

    from archspec.experiments import timing

    now, linear = [0.0], torch.nn.Linear.forward

    def forward(self, x):
        now[0] += self.out_features
        return linear(self, x)

    monkeypatch.setattr(torch.nn.Linear, "forward", forward)
    monkeypatch.setattr(timing.Timer, "_now", lambda self: now[0])


def test_each_stage_gets_its_own_time(cli, spec_file, clock):
    spec = """
        input: [4]
        layers:
          - linear: {name: shared, out: 4}
          - linear: {name: stage, out: 4 + $i, repeat: 3}
          - residual: [linear: 6, linear: 6]
          - linear: 4
          - reuse: shared
    """
    result = json.loads(cli("inspect", spec_file(spec), "--time", "--json").stdout)
    times = [stage["latency_ms"] for stage in result["stages"] if stage["depth"] == 1]
    assert times == [4, 4 + 5 + 6, 12, 4, 4] and result["latency_ms"] == sum(times)
    assert "39.0 ms" in cli("inspect", spec_file(spec), "--time").stdout


def test_a_budget_on_latency_measures_it(mlp, clock):
    table = archspec.sweep(mlp, {"width": [30, 10, 20]}, where="latency < 25", sort="latency")
    assert [point["latency_ms"] for point in table.points] == [12, 22]
