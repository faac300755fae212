"""The default for image classifiers: normalised Muon, growing images and the starting weights."""

import numpy as np
import pytest
import torch

import archspec
from archspec import ArchspecError
from archspec.data import open_data
from archspec.experiments.running import Runner
from archspec.runs.recipe import Recipe
from archspec.training import defaults
from archspec.training.defaults import resolve
from archspec.training.learner import Learner
from archspec.training.muon import NormalizedMuon
from archspec.training.optimizers import scale_invariant_layers

SPEC = """
    name: net
    input: [3, 32, 32]
    params: {classes: 2, pool: global_avg_pool}
    defaults: {conv: {kernel: 3, padding: half, bias: false}}
    layers:
      - [conv: {name: stem, out: 4}, batch_norm: {name: norm}, relu]
      - [conv: {name: trunk, out: 6}, max_pool: 2, batch_norm, relu]
      - [conv: {name: stated, init: kaiming_fan_in}, batch_norm, relu]
      - residual: [conv: {name: inner}, batch_norm, relu, conv: {name: bare}]
      - [conv: {name: zeroed, init: zeros, when: $pool == flatten}, batch_norm]
      - $pool
      - linear: {name: fc, out: $classes}
"""


@pytest.fixture
def spec(spec_file):
    return spec_file(SPEC)


@pytest.fixture(scope="module")
def stripes(tmp_path_factory):
    """The class is whether rows or columns alternate, which only the full size shows."""
    random = np.random.default_rng(0)
    labels = np.arange(160) % 2
    rows = np.arange(32)[:, None] % 2 * np.ones(32)
    pattern = np.where(labels[:, None, None, None], rows, rows.T)
    images = (100 * pattern + random.integers(0, 150, (160, 3, 32, 32))).astype(np.uint8)
    np.savez(file := tmp_path_factory.mktemp("stripes") / "stripes.npz", x=images, y=labels)
    return file


def chosen(stripes, *networks, **settings):
    """The defaults for as many samples as CIFAR-10 has."""
    data, recipe = open_data(stripes), Recipe(**{"epochs": 2} | settings)
    return resolve(recipe, networks, data, data.samples[np.arange(50_000) % 160], 1, None)


def test_a_short_run_gets_normalised_muon_on_growing_images(spec, stripes):
    recipe = chosen(stripes, archspec.load(spec))
    assert (recipe.optimizer, recipe.schedule) == ("normalized_muon", "trapezoid")
    assert recipe.grow_from == 0.5


@pytest.mark.parametrize(
    "setting",
    [
        {"weight_decay": 0.01},
        {"momentum": 0.8},
        {"epochs": 1},
        {"epochs": 5},
        {"epochs": 4, "batch_size": 128},
    ],
)
def test_another_length_or_a_decay_of_its_own_gets_plain_muon(spec, stripes, setting):
    recipe = chosen(stripes, archspec.load(spec), **setting)
    assert (recipe.optimizer, recipe.schedule, recipe.grow_from) == ("muon", "linear", 1)


@pytest.mark.parametrize("setting", [{"early_stop": 2}, {"schedule": "plateau"}])
def test_only_a_short_run_that_ends_as_planned_grows(spec, stripes, setting):
    assert chosen(stripes, archspec.load(spec), **setting).grow_from == 1


def test_images_grow_only_if_every_network_of_a_sweep_gains(spec, stripes):
    fixed_size = archspec.load(spec, {"pool": "flatten"})
    collapsing = archspec.load("resnet18", input=(3, 32, 32))
    grey = archspec.load(spec, input=(1, 32, 32))
    for other in (fixed_size, collapsing, grey):
        recipe = chosen(stripes, archspec.load(spec), other)
        assert (recipe.optimizer, recipe.grow_from) == ("muon", 1)


def test_a_network_of_one_size_cannot_be_made_to_grow(spec, stripes, train):
    with pytest.raises(ArchspecError, match="needs images of 16×16"):
        train(spec, stripes, params={"pool": "flatten"}, grow_from=0.5)


def test_only_weights_whose_scale_cancels_keep_their_norm(spec):
    network = archspec.load(spec, {"pool": "flatten"})
    found = scale_invariant_layers(network)
    assert {"stem", "trunk", "stated", "inner"} <= found and not {"bare", "zeroed", "fc"} & found

    model, x = archspec.build(network).double(), torch.randn(4, 3, 32, 32).double()
    torch.nn.init.normal_(model.zeroed.weight)
    for name in ("stem", "trunk", "stated", "inner", "bare"):
        before = model(x)
        model.get_submodule(name).weight.data *= 3
        assert torch.allclose(model(x), before, atol=1e-3) == (name in found)


def test_a_normalised_step_turns_a_weight_alike_at_any_scale():
    torch.manual_seed(0)
    start, gradient = torch.randn(8, 4, 3, 3), torch.randn(8, 4, 3, 3)
    results = []
    for scale in (1, 100):
        weight = start * scale
        weight.grad = gradient / scale
        NormalizedMuon({weight: ...}, torch.float32, lr=7e-3, momentum=0.65).step()
        results.append(weight / scale)
    torch.testing.assert_close(*results)
    assert results[0].norm() == pytest.approx(start.norm())
    assert (results[0] - start).norm() / start.norm() == pytest.approx(0.1, rel=0.25)
    assert ((results[0] - start) * gradient).sum() < 0


def test_only_the_head_starts_otherwise_and_a_stated_init_stands(spec, stripes, train):
    still = {"max_steps": 1, "lr": 1e-12}
    ours = train(spec, stripes, optimizer="normalized_muon", **still).model()
    usual = train(spec, stripes, optimizer="sgd", **still).model()
    torch.testing.assert_close(ours.fc.weight, torch.zeros(2, 6))
    for name in ("stem", "trunk", "stated", "inner", "bare"):
        torch.testing.assert_close(*(m.get_submodule(name).weight for m in (ours, usual)))
    stated = train(spec, stripes, params={"fc.init": "ones"}, optimizer="normalized_muon", **still)
    torch.testing.assert_close(stated.model().fc.weight, torch.ones(2, 6))


GROWING = {"optimizer": "normalized_muon", "grow_from": 0.5, "batch_size": 16, "epochs": 5}


def test_images_grow_to_the_full_size_and_fine_detail_is_still_learnt(
    spec, stripes, train, monkeypatch
):
    sides, run_network = [], Learner._run

    def record(learner, *arguments):
        result = run_network(learner, *arguments)
        sides.append(learner._inputs[-1][0].size(-1))
        return result

    monkeypatch.setattr(Learner, "_run", record)
    run = train(spec, stripes, **GROWING | {"epochs": 10, "lr": 7e-3, "augment": {}})
    assert sides == [16] * 27 + [24] * 36 + [32] * 27
    assert archspec.evaluate(run).top1 == run.best["top1"] == 1


@pytest.mark.parametrize("pause", [1, 3])
def test_a_growing_run_resumes_exactly(spec, stripes, train, assert_same_run, pause):
    paused = train(spec, stripes, stop_after=pause, **GROWING)
    assert_same_run(archspec.resume(paused), train(spec, stripes, **GROWING))


def test_files_kept_from_the_scan_train_as_those_read_again(train, assert_same_run):
    settings = {"input": (3, 10, 12), "augment": {"shift": 1}}  # the size of the files
    paused = train(stop_after=1, **settings)  # a resumed run reads its files
    assert_same_run(archspec.resume(paused), train(**settings))


def test_a_zero_layer_in_the_trunk_and_the_head_do_not_block_each_other(spec, stripes, train):
    run = train(spec, stripes, params={"pool": "flatten"}, optimizer="normalized_muon", epochs=1)
    assert run.model().zeroed.weight.any()


def planned(spec, stripes, out, axes, monkeypatch):
    """The recipes of a sweep's runs, which are not trained."""
    recipes = []

    def keep(runner, _devices):
        recipes.extend(run.recipe for run in runner.runs)
        raise KeyboardInterrupt

    monkeypatch.setattr(Runner, "run_on", keep)
    monkeypatch.setattr(defaults, "_SHORT_RUN", range(4, 100))  # from two epochs here
    with pytest.raises(KeyboardInterrupt):
        archspec.sweep(spec, axes, data=stripes, out=out, batch_size=128, epochs=2)
    return recipes


@pytest.mark.parametrize(
    ("key", "values"),
    [("optimizer", ["normalized_muon", "sgd"]), ("epochs", [2, 1]), ("epochs", [2, 6])],
)
def test_the_order_of_an_axis_decides_nothing(spec, stripes, tmp_path, monkeypatch, key, values):
    forwards = planned(spec, stripes, tmp_path / "a", {key: values}, monkeypatch)
    backwards = planned(spec, stripes, tmp_path / "b", {key: values[::-1]}, monkeypatch)
    assert forwards == backwards[::-1]
    assert {recipe.grow_from for recipe in forwards} == {1}


def test_a_sweep_of_weight_decay_is_never_idle(spec, stripes, tmp_path, monkeypatch):
    axis = {"weight_decay": [0, 0.5]}
    assert planned(spec, stripes, tmp_path / "new", axis, monkeypatch)[0].optimizer == "muon"
    planned(spec, stripes, tmp_path / "begun", {"lr": [0.007]}, monkeypatch)
    with pytest.raises(ArchspecError, match="would show nothing"):
        planned(spec, stripes, tmp_path / "begun", axis, monkeypatch)
