"""Steps, scopes and names, as docs/language.md states them."""

import pytest
import torch
from torch import nn

import archspec
from archspec.spec.names import is_free


def paths(network):
    return [layer.path for layer in network.layers]


def of(layers, more=""):
    return f"input: [4, 8, 8]\nlayers: {layers}\n{more}"


BLOCK = "blocks: {cell: {params: {out: 4}, layers: [conv: $out, relu]}}"


@pytest.mark.parametrize(
    ("layers", "expected"),
    [
        ("[conv, relu, conv, conv]", "conv relu conv_1 conv_2"),
        ("[conv, conv: {name: conv}]", "conv_1 conv"),
        ("[cell, cell: {name: b}]", "cell.conv cell.relu b.conv b.relu"),
        ("[conv, residual: [conv, concat: [conv: 2, conv: 2]]]", "conv conv_1 conv_2 conv_3"),
        ("\n  residual: {name: r, layers: relu}", "r.relu"),
        ("[residual: {name: r, layers: [conv, relu]}]", "r.conv r.relu"),
        ("[sequence: {name: s, layers: [conv, relu, conv]}]", "s.0 s.1 s.2"),
        ("[sequence: {name: s, layers: [conv, residual: conv, conv: {name: c}]}]", "s.0 s.1 s.c"),
        ("[conv: {repeat: 2}]", "conv.0 conv.1"),
        ("[cell: {name: s, repeat: 1}]", "s.0.conv s.0.relu"),
        ("[sequence: {name: s, repeat: 2, layers: [conv, relu]}]", "s.0.0 s.0.1 s.1.0 s.1.1"),
        ("[residual: {name: s, repeat: 1, layers: conv}]", "s.0.conv"),
        ("[conv: {repeat: 0}, relu]", "relu"),
        ("[concat: {branches: {a: conv, b: [conv, relu], c: cell}}]", "a b.0 b.1 c.conv c.relu"),
        ("[add: {name: m, branches: {a: {conv: {name: c}}}}]", "m.a.c"),
        ("[sequence: {name: s, layers: [conv: {when: false}, relu]}]", "s.0"),
        ("[conv: {name: c, when: false}, relu: {name: c}]", "c"),
        ("[conv: {name: s, repeat: 3, when: $i > 0}]", "s.0 s.1"),
        ("[conv: {name: no}, conv: {name: 7}, conv: {name: true}]", "no 7 true"),
    ],
)
def test_names(network, layers, expected):
    checked = network(of(layers, BLOCK))
    assert paths(checked) == expected.split()
    model = archspec.build(checked)
    assert {key.rpartition(".")[0] for key in model.state_dict()} <= set(expected.split())
    assert all(not list(model.get_submodule(path).children()) for path in expected.split())


@pytest.mark.parametrize(
    "name", ["class", "forward", "training", '"a\\"b"', '"a\\nb"', "a.b", "[1]", "$i", "_x"]
)
def test_names_that_would_change_the_source_are_refused(errors, name):
    (found,) = errors(of(f"[conv: {{name: {name}}}]"))
    assert found.code == "bad-name"


def test_no_free_name_is_an_attribute_of_a_module():
    assert not [name for name in dir(nn.Sequential()) if is_free(name)]


def test_scopes(network):
    checked = network("""
        input: [3]
        params: {width: 5, double: $width * 2, act: relu}
        defaults: {linear: {out: $width}, inner: {extra: 1}}
        blocks:
          inner:
            params: {width: $width + 1, extra: 0, total: $width + $extra}
            layers: [linear: $total, linear: $in, linear: $double, linear, $act]
          counted: {layers: [linear: $i + 1]}
        layers:
          - inner
          - inner: {width: $in, extra: 10}
          - counted: {repeat: 2}
    """)
    widths = [layer.output[0] for layer in checked.layers if layer.kind == "linear"]
    assert widths == [7, 3, 10, 5, 13, 5, 10, 5, 1, 2]


def test_a_parameter_may_hold_a_block(network):
    text = of("[$kind: {out: 6}]", f"params: {{kind: cell}}\n{BLOCK}")
    assert paths(network(text)) == ["cell.conv", "cell.relu"]
    assert paths(network(text, params={"kind": "conv"})) == ["conv"]


def test_a_block_may_wrap_the_op_of_its_name(network):
    checked = network(of("[upsample]", "blocks: {upsample: {layers: [upsample: 2, conv]}}"))
    assert paths(checked) == ["upsample.upsample", "upsample.conv"]


@pytest.mark.parametrize("out", ["064", "64.0", "$w / 2", "0.1 * 3 * $w / 0.6"])
def test_whole_numbers(network, out):
    assert network(of(f"[conv: {out}]", "params: {w: 128}")).output[0] == 64


@pytest.mark.parametrize(
    "arguments",
    [
        "kernel: 1:7",
        "stride: on",
        "out: true",
        "out: 2.5",
        "out: 0",
        "out: '8'",
        "out: 2024-13-45",
        "bias: 1",
        "out: ",
        "kernel: []",
        "repeat: -1",
        "when: no",
        "init: {normal: x}",
    ],
)
def test_values_that_are_refused(errors, arguments):
    (found,) = errors(of(f"\n  - conv:\n      {arguments}"))
    assert (found.code, found.line) == ("bad-value", 4)


def test_project_is_built_only_where_shapes_differ(network):
    text = of(
        "[residual: {repeat: 2, name: r, layers: [conv: 8], project: [conv: {name: p, out: 8}]}]"
    )
    assert paths(network(text)) == ["r.0.conv", "r.0.p", "r.1.conv"]
    assert "r.1.p" in paths(network(text.replace("project", "shortcut")))


def test_what_the_containers_compute(network):
    x = torch.randn(2, 4, 8, 8)
    for layers, expected in {
        "[residual: {scale: 0.25, layers: tanh}]": x + 0.25 * x.tanh(),
        "[residual: {layers: tanh, shortcut: relu}]": x.relu() + x.tanh(),
        "[concat: [relu, identity]]": torch.cat([x.relu(), x], 1),
        "[add: [relu, tanh, identity]]": x.relu() + x.tanh() + x,
        "[multiply: [identity, global_avg_pool: true]]": x * x.mean((2, 3), keepdim=True),
        "[tanh: {name: a}, relu, concat: [identity, use: a]]": torch.cat(
            [x.tanh().relu(), x.tanh()], 1
        ),
        "[tanh, add: [identity, use: input]]": x.tanh() + x,
    }.items():
        torch.testing.assert_close(archspec.build(network(of(layers)))(x), expected)


def test_several_inputs_and_outputs_with_shared_weights(network):
    checked = network("""
        input: {left: [3, 8, 8], right: [3, 6, 6]}
        layers:
          - sequence: {name: encoder, layers: [conv: {out: 5, kernel: 3}, global_avg_pool]}
          - concat: [identity, [use: right, reuse: encoder]]
          - linear: {name: score, out: 1}
        outputs: [score, encoder]
    """)
    model, left, right = archspec.build(checked), torch.randn(2, 3, 8, 8), torch.randn(2, 3, 6, 6)
    both = torch.cat([model.encoder(left), model.encoder(right)], 1)
    expected = {"score": model.score(both), "encoder": model.encoder(left)}
    torch.testing.assert_close(model(left, right), expected)
    assert checked.parameters == 140 + 11


def test_any_layers_can_be_picked_as_outputs():
    picks = ["layer1.0.bn1", "layer2"]
    backbone, whole = (
        archspec.build("resnet18", outputs=picks).eval(),
        archspec.build("resnet18").eval(),
    )
    assert not hasattr(backbone, "layer3")
    assert not backbone.load_state_dict(whole.state_dict(), strict=False).missing_keys
    seen = {}
    for path in picks:
        whole.get_submodule(path).register_forward_hook(
            lambda m, i, y, path=path: seen.update({path: y.clone()})
        )
    x = torch.randn(1, 3, 64, 64)
    whole(x)
    torch.testing.assert_close(backbone(x), seen)


def test_init(network):
    model = archspec.build(
        network(
            of(
                "[conv: {out: 512, kernel: 3, init: kaiming_fan_out}, batch_norm: {init: zeros}, flatten, linear: {out: 9, init: {normal: 0.01}}]"
            )
        )
    )
    assert model.conv.weight.std().item() == pytest.approx((2 / (512 * 9)) ** 0.5, rel=0.05)
    assert model.linear.weight.std().item() == pytest.approx(0.01, rel=0.05)
    assert not (model.conv.bias.any() or model.linear.bias.any() or model.batch_norm.weight.any())


def test_a_reused_activation_leaves_the_shortcut_alone(network):
    model = archspec.build(network(of("[conv, relu: {name: act}, conv, residual: [reuse: act]]")))
    x = torch.randn(2, 4, 8, 8)
    entering = model.conv_1(model.conv(x).relu())
    torch.testing.assert_close(model(x), entering + entering.relu())


def test_a_residuals_own_shortcut_wins_over_a_default(network):
    text = of("[residual: {layers: relu, project: conv}]", "defaults: {residual: {shortcut: conv}}")
    assert paths(network(text)) == ["relu"]


@pytest.mark.parametrize("name", ["resnet18", "convnext_tiny", "densenet121"])
def test_a_list_item_that_nothing_reads_is_reported(name):
    (warning,) = archspec.load(name, {"depths": [3, 4, 6, 3, 9]}).warnings
    assert (warning.code, warning.message) == (
        "idle-override",
        "item 5 of `depths` changes no layer",
    )


def test_a_longer_list_that_is_read_whole_is_fine(network):
    text = """{input: [4], params: {sizes: [3]}, layers: {linear: {out: "$sizes[$i]", repeat: len($sizes)}}}"""
    assert not network(text, params={"sizes": [3, 3, 3]}).warnings


@pytest.mark.parametrize(("momentum", "warns"), [(0, True), (0.9997, True), (0.01, False)])
def test_a_momentum_in_another_convention_is_reported(network, momentum, warns):
    found = network(f"{{input: [4], layers: {{batch_norm: {{momentum: {momentum}}}}}}}").warnings
    assert [warning.code for warning in found] == ["odd-momentum"] * warns


def test_the_only_item_of_a_list_that_was_empty_is_not_reported(network):
    text = "{input: [4], params: {w: []}, layers: [linear: {out: '$w[$i]', repeat: len($w)}, relu]}"
    assert network(text, params={"w": [8]}).warnings == ()
