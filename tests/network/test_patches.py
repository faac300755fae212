"""Patches: what they find, what they do, and that keys and weights follow."""

import warnings
from functools import partial

import pytest
import torch
import torchvision

import archspec
from archspec.analysis.changes import changes
from archspec.runtime.weights.loading import load_weights

SMALL = """
    input: [4, 8, 8]
    params: {depth: 3, width: 4}
    blocks:
      cell:
        params: {kernel: 3, drop: false}
        layers:
          - conv: {out: $width, kernel: $kernel, padding: half, bias: false}
          - batch_norm
          - dropout: {when: $drop}
          - conv: {out: $width, kernel: $kernel, padding: half}
    layers:
      - sequence: {name: stem, layers: [conv: 4, relu, conv: 4, conv: 4]}
      - cell: {name: stage, repeat: $depth}
      - concat: {name: mix, branches: {a: [conv: 2, relu], b: {conv: 3}, c: [conv: 5]}}
      - global_avg_pool
      - linear: {name: fc, out: 2}
"""


@pytest.fixture
def small(spec_file):
    path = spec_file(SMALL, "small.yaml")
    return lambda *patch, **params: archspec.load(path, params, patch=list(patch))


@pytest.fixture
def refusal(small):
    def refused(*patch, **params):
        with pytest.raises(archspec.SpecError) as caught:
            small(*patch, **params)
        return str(caught.value)

    return refused


def layers(network, start=""):
    return [f"{n.path}:{n.kind}" for n in network.layers if n.path.startswith(start)]


def loaded(network, state):
    model = archspec.build(network)
    with warnings.catch_warnings(action="ignore"):
        return model, load_weights(model, network, state)


@pytest.mark.parametrize(
    ("patches", "options"),
    [
        (
            "- {op: batch_norm, replace: {group_norm: 32}}",
            {"norm_layer": partial(torch.nn.GroupNorm, 32)},
        ),
        (
            "- {at: layer4.0.conv2, set: {stride: 1}}\n"
            "- {at: layer4.0.downsample.0, set: {stride: 1}}\n"
            "- {at: 'layer4.[12].conv2', set: {dilation: 2}}",
            {"replace_stride_with_dilation": [False, False, True]},
        ),
    ],
    ids=["group norm", "dilated"],
)
def test_it_equals_torchvisions_option(patches, options):
    network = archspec.loads(f"extends: resnet50\npatch:\n{patches}")
    theirs, ours = torchvision.models.resnet50(**options).eval(), archspec.build(network).eval()
    assert list(ours.state_dict()) == list(theirs.state_dict())
    ours.load_state_dict(theirs.state_dict())
    x = torch.randn(1, 3, 64, 64)
    torch.testing.assert_close(ours(x), theirs(x))


def test_a_gate_in_one_stage_keeps_every_pretrained_weight():
    network = archspec.loads(
        "extends: resnet50\ninclude: [seresnet50]\n"
        "patch: {at: layer3.*.bn3, after: {squeeze_excite: {name: se}}}"
    )
    _, report = loaded(network, torchvision.models.resnet50().state_dict())
    assert not report.unused and not network.warnings
    assert {key.rsplit(".", 2)[0] for key in report.new} == {f"layer3.{n}.se" for n in range(6)}


def test_block_b_without_a_branch():
    small = {"repeats": [1, 2, 1]}
    state = archspec.build("inception_resnet_v2", small).state_dict()
    patch = {"at": "stage_b.*.conv_bn", "remove": True}
    model, report = loaded(archspec.load("inception_resnet_v2", small, patch=patch), state)
    assert model.stage_b[0].conv.in_channels == 192
    assert {key.rpartition(".")[0] for key in report.new} == {"stage_b.0.conv", "stage_b.1.conv"}
    assert all(torch.equal(model.state_dict()[key], state[key]) for key in report.loaded)


def test_nothing_is_renumbered(small):
    network = small(
        {"at": "stem.0", "after": ["tanh", {"conv": 4}]},
        {"at": "stem.2", "remove": True},
        {"at": "stem.3", "replace": "gelu"},
        {"at": "stage.1", "remove": True},
        {"at": "stage.2.conv", "remove": True},
        {"at": "stage.2.conv_1", "before": {"conv": 4}},
    )
    stem = ["stem.0:conv", "stem.tanh:tanh", "stem.conv:conv", "stem.1:relu", "stem.3:gelu"]
    assert layers(network, "stem") == stem
    assert layers(network, "stage.2") == [
        "stage.2.batch_norm:batch_norm",
        "stage.2.conv_2:conv",
        "stage.2.conv_1:conv",
    ]
    assert {key.rpartition(".")[0] for key in archspec.build(network).state_dict()} == {
        layer.path for layer in network.layers if layer.parameters
    }


def test_paths_are_those_before_the_round(small, refusal):
    network = small({"at": "stage.0", "remove": True}, {"at": "stage.1", "set": {"kernel": 1}})
    assert [network.calls[f"stage.{n}.conv"][0].op.kernel for n in (1, 2)] == [1, 3]
    assert "there is no `tanh`" in refusal(
        {"at": "stem.0", "after": "tanh"}, {"op": "tanh", "remove": True}
    )
    swapped = small({"op": "relu", "replace": "tanh"}, {"op": "conv", "after": "relu"})
    assert layers(swapped, "stem")[:3] == ["stem.0:conv", "stem.relu:relu", "stem.1:tanh"]


def test_a_variant_patches_what_its_base_has_patched(spec_file):
    spec_file(SMALL, "small.yaml")
    spec_file("extends: small\npatch: {op: batch_norm, after: {dropout: 0.1}}", "one.yaml")
    two = """
        extends: one
        patch:
          - {at: stage.0.dropout, set: {p: 0.5}}
          - {at: stage.0.batch_norm, after: tanh}
          - {at: stage, set: {repeat: 4}}
    """
    network = archspec.load(spec_file(two))
    assert [layer.op.p for layer in network.layers if layer.kind == "dropout"] == [0.5] + [0.1] * 3
    assert layers(network, "stage.0")[2:4] == ["stage.0.tanh:tanh", "stage.0.dropout:dropout"]
    assert changes(network, archspec.loads(network.spec.to_yaml())) == []


def test_steps_that_another_patch_switches_on_are_patched_too(small):
    network = small({"op": "batch_norm", "replace": {"group_norm": 2}}, **{"stage.repeat": 5})
    assert [layer.kind for layer in network.layers].count("group_norm") == 5


def test_a_replacement_is_switched_off_with_its_step(small):
    spec = small({"op": "cell", "set": {"drop": True}}).spec
    spec = spec.override(patch=[{"op": "dropout", "replace": "tanh"}])
    network = archspec.loads(spec.to_yaml(), {"stage.1.drop": False})
    assert [n.path for n in network.layers if n.kind == "tanh"] == [
        "stage.0.dropout",
        "stage.2.dropout",
    ]


def test_a_parameter_switches_a_patch_and_wins_over_a_blocks(network, spec_file):
    spec_file(SMALL, "small.yaml")
    text = """
        extends: small
        params: {kernel: 5, wide: true}
        patch: {at: stage.*.conv, set: {kernel: $kernel + 2 * $i}, when: $wide}
    """
    for wide, expected in ((True, [5, 7, 9]), (False, [3, 3, 3])):
        calls = network(text, params={"wide": wide}).calls
        assert [calls[f"stage.{n}.conv"][0].op.kernel for n in range(3)] == expected


def test_in_is_what_enters_the_patched_step(small):
    network = small({"at": "mix.a.0", "after": {"conv": {"out": "3 * $in", "name": "wide"}}})
    assert network.calls["mix.a.wide"][0].output == (6, 8, 8)


@pytest.mark.parametrize(
    ("at", "channels"), [("mix.a", 8), ("mix.a.*", 8), ("mix.b", 7), (["mix.a", "mix.c.0"], 3)]
)
def test_removing_all_of_a_branch_drops_it(small, at, channels):
    assert small({"at": at, "remove": True}).calls["fc"][0].input == (channels,)


def test_a_residual_without_its_layers_is_its_shortcut():
    patch = {"at": "layer2.*.[cbr]*[0-9]", "remove": True}, {"at": "layer2.*.relu", "remove": True}
    network = archspec.load("resnet18", patch=list(patch))
    assert layers(network, "layer2") == [
        "layer2.0.downsample.0:conv",
        "layer2.0.downsample.1:batch_norm",
    ]
    model, x = archspec.build(network).eval(), torch.randn(1, 64, 8, 8)
    assert torch.equal(model.layer2(x), model.layer2[0].downsample(x))


def test_a_patch_mends_a_network_that_does_not_fit(network):
    text = "input: [4, 8, 8]\nlayers: [residual: [conv: {kernel: 3}], linear: {axis: -1, out: 2}]"
    assert network(text, params={"conv.padding": 1}).output == (4, 8, 2)


def test_an_embedded_spec_has_its_own_patches_and_takes_more():
    params = {"backbone": "seresnet50", "encoder.layer1.repeat": 4}
    patch = {"at": "encoder.layer4", "op": "squeeze_excite", "remove": True}
    gates = [n.path for n in archspec.load("backbone_unet", params, patch=patch).layers]
    assert sum(path.endswith("se.fc1") for path in gates) == 4 + 4 + 6


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        ({"at": "stage.1.conv_2", "remove": True}, "the nearest paths are `stage.1.conv_1`"),
        ({"at": ["stem", "stme"], "remove": True}, "nothing is at `stme`"),
        ({"op": "batchnorm", "remove": True}, "did you mean `batch_norm`?"),
        ({"at": "stem", "op": "cell", "remove": True}, "no `cell` at or below `stem`"),
        ({"at": "stem.0", "set": {"kernal": 3}}, "did you mean `kernel`?"),
        ({"at": "mix.a", "set": {"kernel": 3}}, "`a` is a branch, and has no arguments"),
        ({"at": "stage.0", "set": {"repeat": 3}}, "set it on the repeat"),
        ({"at": "stem", "remove": True, "after": "relu"}, "a patch has one verb"),
        ({"at": "stem"}, "a patch needs one of"),
        ({"remove": True}, "needs `at`, `op` or both"),
        ({"at": "stem", "delete": True}, "did you mean `remove`?"),
        ({"at": "stem", "after": "rleu", "when": False}, "did you mean `relu`?"),
        ({"at": "mix.*", "remove": True}, "every branch of this `concat` is left out"),
        ({"at": "stage.0.conv", "after": {"relu": {"name": "conv_1"}}}, "are named `conv_1`"),
    ],
)
def test_refusals(refusal, patch, message):
    assert message in refusal(patch)


def test_an_error_shows_the_patch_and_the_step(errors):
    (error,) = errors(
        """
        extends: resnet18
        patch:
          - {op: relu, replace: gelu}
          - {at: layer2.0.conv1, set: {stride: 1}}
        """
    )
    assert error.code == "shape-mismatch" and error.file.endswith("resnet.yaml")
    assert [note.span.line for note in error.notes if note.text == "after this patch"] == [4]


def test_a_patch_without_effect_is_reported(small):
    network = small(
        {"at": "stage.1", "remove": True}, {"at": "stage.1.conv", "set": {"bias": True}}
    )
    assert [warning.code for warning in network.warnings] == ["idle-override"]


def test_weights_never_move_to_a_neighbour(small):
    first, second = ({"at": f"stem.{number}", "remove": True} for number in (2, 3))
    state = archspec.build(small(first)).state_dict()
    model, report = loaded(small(second), state)
    assert set(report.new) == {"stem.2.weight", "stem.2.bias"}
    assert torch.equal(model.get_submodule("stem.0").weight, state["stem.0.weight"])


def test_diff_names_the_step_that_went(small):
    found = changes(small(), small({"at": ["stem.2", "stage.0"], "remove": True}))
    assert [(change.kind, *change.paths) for change in found] == [
        ("removed", "stem.2"),
        ("removed", "stage.0"),
    ]


def test_a_run_keeps_its_patches(train, tiny):
    run = train(patch=[{"op": "relu", "replace": "tanh"}])
    for network in (run.network, train(weights=run).network):
        kinds = {layer.kind for layer in network.layers}
        assert "tanh" in kinds and "relu" not in kinds
    assert archspec.evaluate(tiny, weights=run).top1 == run.best["top1"]


def test_a_later_set_wins_over_that_of_one_repetition(small):
    one, every = ({"at": at, "set": {"kernel": k}} for at, k in [("stage.1", 5), ("stage", 1)])
    assert small(one, every).parameters == small(every).parameters
    assert small(every, one).parameters > small(every).parameters
