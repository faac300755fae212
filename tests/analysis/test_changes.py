import pytest

import archspec
from archspec.analysis.changes import changes

CONV = "conv: {kernel: 3, padding: 1}"


@pytest.fixture
def changed(network):
    def between(old, new):
        nets = [network(f"input: [4, 16, 16]\nlayers: [{layers}]") for layers in (old, new)]
        found = changes(*nets)
        assert sum(c.parameters for c in found) == nets[1].parameters - nets[0].parameters
        assert sum(c.macs for c in found) == nets[1].macs - nets[0].macs
        return [(change.kind, *change.paths) for change in found]

    return between


def test_nothing_differs_from_itself():
    assert changes(archspec.load("unet"), archspec.load("unet")) == []


@pytest.mark.parametrize("wrap", ["{}", "sequence: {{name: s, layers: [{}]}}", "residual: [{}]"])
def test_an_inserted_layer_is_one_change_although_it_renumbers_the_rest(changed, wrap):
    old = wrap.format(f"{CONV}, relu, {CONV}, relu")
    new = wrap.format(f"conv, {CONV}, relu, {CONV}, relu")
    assert [kind for kind, _ in changed(old, new)] == ["added"]
    assert [kind for kind, _ in changed(new, old)] == ["removed"]


def test_layers_inserted_far_apart_among_hundreds_are_one_change_each(changed):
    many = ", ".join(["conv, relu"] * 150)
    found = changed(f"{many}, {many}", f"tanh, {many}, relu, {many}, conv")
    assert [kind for kind, _ in found] == ["added"] * 3


def test_named_steps_match_by_name(changed):
    old, new = "conv: {name: a}, conv: {name: b}", "conv: {name: b, bias: false}, conv: {name: c}"
    assert changed(old, new) == [("removed", "a"), ("changed", "b"), ("added", "c")]


def test_a_new_shape_is_one_change_for_each_stage_after_it(changed):
    stage = "sequence: {name: s, layers: [conv, batch_norm, relu]}"
    found = changed(f"conv, {stage}", f"conv: {{stride: 2}}, {stage}")
    assert found == [("changed", "conv"), ("resized", "s")]


def test_repetitions_that_change_alike_are_one_change(changed):
    old, new = "conv: {name: r, repeat: 2}", "conv: {name: r, repeat: 4, bias: false}"
    assert changed(old, new) == [("changed", "r.0", "r.1"), ("added", "r.2", "r.3")]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("residual: [conv]", "residual: {scale: 0.1, layers: conv}"),
        ("add: [conv, relu]", "multiply: [conv, relu]"),
        ("conv", "residual: [conv]"),
        ("add: [[conv, relu], tanh]", "add: [conv, [relu, tanh]]"),
        ("dropout: 0.1", "dropout: 0.2"),
        ("conv: {name: a}, conv: {name: b}, use: a", "conv: {name: a}, conv: {name: b}, use: b"),
        ("conv: {name: a}, reuse: a", "conv: {name: a}, conv"),
        ("relu", "gelu"),
    ],
)
def test_a_change_that_keeps_every_shape_is_still_one_change(changed, old, new):
    assert len(changed(old, new)) == 1


@pytest.mark.parametrize(
    "names", [("resnet18", "resnet50"), ("resnet50", "resnetv2_50"), ("vgg16_bn", "googlenet")]
)
def test_the_changes_add_up_to_the_totals(names):
    old, new = map(archspec.load, names)
    found = changes(old, new)
    assert sum(change.parameters for change in found) == new.parameters - old.parameters
    assert sum(change.macs for change in found) == new.macs - old.macs


def test_a_block_that_shadows_an_op_is_known_by_what_it_holds(cli, spec_file):
    block = "batch_norm: {params: {init: ones}, layers: [group_norm: {groups: 8}]}"
    shadowed = spec_file(f"extends: resnet18\nblocks: {{{block}}}")
    assert "batch_norm → block of group_norm" in cli("diff", "resnet18", shadowed).stdout
