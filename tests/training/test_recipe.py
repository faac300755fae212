from pathlib import Path

import numpy as np
import pytest
import torch
from torch.optim import lr_scheduler

import archspec
from archspec.data import open_data
from archspec.runs.recipe import Augment, Recipe, load_recipe
from archspec.runtime.weights import Weights
from archspec.training.defaults import resolve
from archspec.training.schedule import Schedule

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("text", "line", "help"),
    [
        ("epochs: 2\nlearning_rate: 1e-3", 2, "did you mean `lr`?"),
        ("optimizer: adamm", 1, "did you mean `adam`?"),
        ("augment:\n  flp: true", 2, "did you mean `flip`?"),
        ("epochs: true", 1, None),
        ("lr: .nan", 1, None),
    ],
)
def test_a_faulty_recipe_points_at_its_line(spec_file, text, line, help):
    with pytest.raises(archspec.SpecError) as caught:
        load_recipe(spec_file(text))
    (diagnostic,) = caught.value.diagnostics
    assert (diagnostic.span.line, diagnostic.help) == (line, help)


def test_settings_win_over_the_file(spec_file):
    recipe = load_recipe(spec_file("{lr: 1e-3, epochs: 2}"), epochs=np.int64(5), lr=None)
    assert (recipe.lr, recipe.epochs) == (0.001, 5)
    with pytest.raises(archspec.SpecError, match="did you mean `epochs`"):
        load_recipe(epoch=3)


def test_the_example_recipes_load():
    stl10 = load_recipe(ROOT / "examples/stl10_recipe.yaml")
    assert (stl10.optimizer, stl10.lr, stl10.batch_size, stl10.epochs) == ("adam", 1e-3, 8, 5)
    assert (stl10.schedule, stl10.factor, stl10.patience) == ("plateau", 0.1, 10)
    assert load_recipe(ROOT / "examples/fine_tune_recipe.yaml").freeze


def test_the_manual_has_every_setting():
    manual = (ROOT / "docs/training.md").read_text(encoding="utf-8")
    assert [
        key for key in Recipe.model_fields | Augment.model_fields if f"`{key}`" not in manual
    ] == []


def test_unknown_images_are_never_mirrored(tiny, photos):
    def flips(source):
        data = open_data(source)
        return resolve(Recipe(), [archspec.load(tiny)], data, data.train, 1, None).augment.flip

    assert flips("shapes") and not flips(photos)


def test_the_fine_tuning_rate_follows_the_size_of_the_weights(tiny, photos):
    def rates(size):
        weights, data = Weights("", {"w": torch.tensor([[size, -size]] * 50)}), open_data(photos)
        recipe = resolve(Recipe(), [archspec.load(tiny)], data, data.train, 1, weights)
        return recipe.lr, recipe.lr * recipe.new_layer_boost

    (small, small_head), (large, large_head) = rates(0.04), rates(0.2)
    assert (large, large_head) == pytest.approx((5 * small, small_head), rel=0.1)


LOSSES = [5, 4, 4, 4, 4, 3, 3.5, 3.5, 3.5, 3.5]


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("linear", lambda o: lr_scheduler.LinearLR(o, 1, 0, 10)),
        ("trapezoid", lambda o: lr_scheduler.LambdaLR(o, lambda step: min(1, (10 - step) / 6))),
        ("cosine", lambda o: lr_scheduler.CosineAnnealingLR(o, 10)),
        ("steps", lambda o: lr_scheduler.MultiStepLR(o, [2, 7], 0.5)),
        ("plateau", lambda o: lr_scheduler.ReduceLROnPlateau(o, factor=0.5, patience=1)),
    ],
)
def test_schedules_equal_pytorchs(name, reference):
    recipe = Recipe(
        schedule=name, epochs=10, batch_size=4, lr=0.1, milestones=[2, 7], factor=0.5, patience=1
    )
    optimizer = torch.optim.SGD([torch.zeros(1)], 0.1)
    ours, theirs = Schedule(recipe, samples=4), reference(optimizer)
    for step, loss in enumerate(LOSSES):
        assert ours.lr(step, LOSSES[:step]) == pytest.approx(optimizer.param_groups[0]["lr"])
        optimizer.step()
        theirs.step(*[loss] * (name == "plateau"))


def test_warm_up_rises_to_the_peak():
    schedule = Schedule(Recipe(epochs=5, batch_size=4, lr=1.0, warmup_steps=3), samples=4)
    assert [schedule.lr(step, []) for step in range(5)] == [0.25, 0.5, 0.75, 1, 0.5]


@pytest.mark.parametrize("ranks", [1, 2, 3])
@pytest.mark.parametrize("accumulate", [1, 3])
def test_an_epoch_sees_each_sample_once(ranks, accumulate):
    for samples in range(2 * ranks, 70):
        schedule = Schedule(Recipe(epochs=1, batch_size=4 * ranks, accumulate=accumulate), samples)
        seen = []
        for step, indices in schedule.rest_of_epoch(0):
            shares = [schedule.requests(step, indices, rank, ranks) for rank in range(ranks)]
            assert len({len(share) for share in shares}) == 1
            seen += [request.indices for share in shares for request in share]
        assert sorted(torch.cat(seen).tolist()) == list(range(samples))
        assert all(2 <= len(batch) <= 5 for batch in seen)


def test_a_published_network_learns_new_classes_above_its_first_stage(photos, tmp_path):
    start = archspec.build("resnet18").state_dict()

    def changed(name, **settings):
        options = {"weights": start, "input": (3, 96, 96), "max_steps": 2, "batch_size": 4}
        run = archspec.train("resnet18", photos, tmp_path / name, **options, **settings)
        state = run.model().state_dict()
        return {key.split(".")[0] for key in start if not torch.equal(state[key], start[key])}

    assert changed("default") == {"layer2", "layer3", "layer4", "fc"}
    assert {"conv1", "layer1"} <= changed("own rate", lr=1e-3)
    assert {"conv1", "layer1"} <= changed("nothing frozen", freeze=[])


@pytest.mark.parametrize(("trained_for", "is_transfer"), [(10, True), (3, False)])
def test_only_the_head_tells_whether_the_classes_are_new(train, network, trained_for, is_transfer):
    text = """
        input: [3, 8, 8]
        params: {classes: 10}
        layers: [conv: 3, conv: 8, batch_norm, global_avg_pool, linear: $classes]
    """  # the first layer has as many outputs as the data has classes
    weights = archspec.build(network(text, params={"classes": trained_for})).state_dict()
    recipe = train(network(text), weights=weights, max_steps=1).folder.recipe()
    assert (recipe.new_layer_boost == 1 and recipe.lr > 1e-3) == is_transfer


def test_a_frozen_backbone_keeps_the_weights_of_layers_that_hold_layers(train, network):
    windowed = network("""
        input: [3, 8, 8]
        params: {classes: 10}
        layers:
          - [conv: 8, tokens: {grid: true}, window_attention: {heads: 2, window: 4}]
          - [feature_map, global_avg_pool, linear: {name: fc, out: $classes}]
    """)
    start = archspec.build(windowed).state_dict()
    state = train(windowed, weights=start, freeze=["backbone"]).model().state_dict()
    changed = {key for key in start if not torch.equal(state[key], start[key])}
    assert changed == {"fc.weight", "fc.bias"}
