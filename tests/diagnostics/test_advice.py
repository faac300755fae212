import json
import pickle

import pytest

import archspec

START = "input: [4, 8, 8]\nparams: {width: 4}\nblocks: {cell: {params: {out: 4}, layers: [conv: $out]}}\n"


@pytest.mark.parametrize(
    ("step", "ours"),
    [
        ("Conv2d: 8", "conv"),
        ("nn.BatchNorm2d", "batch_norm"),
        ("BatchNormalization", "batch_norm"),
        ("MaxPooling2D: 2", "max_pool"),
        ("GlobalAveragePooling2D", "global_avg_pool"),
        ("Concatenate: [relu, relu]", "concat"),
        ("cel", "cell"),
        ("conv: {kernel_size: 3}", "kernel"),
        ("conv: {out_channels: 3}", "out"),
        ("conv: {filters: 3}", "out"),
        ("conv: {strid: 2}", "stride"),
        ("conv: {use_bias: false}", "bias"),
        ("dropout: {rate: 0.1}", "p"),
        ("cell: {otu: 3}", "out"),
        ("conv: $widht", "$width"),
        ("conv: width", "$width"),
        ("conv: $in_channels", "$in"),
        ("conv: {init: kaiming_fanout}", "kaiming_fan_out"),
        ("conv 8", "conv: 8"),
    ],
)
def test_our_word_is_suggested(errors, step, ours):
    (found,) = errors(f"{START}layers:\n  - {step}")
    assert f"`{ours}`" in found.help and found.line == 5


def test_suggestions_for_overrides_and_spec_names(cli, spec_file):
    result = cli("check", spec_file(START + "layers: [cell: $width]"), "--set", "widht=2")
    assert result.exit_code == 1 and "did you mean `width`" in result.stderr
    assert "did you mean `resnet50`" in cli("check", "resnet_50").stderr


def test_mistakes_in_steps_that_are_not_built_are_found(errors):
    found = errors(
        "input: [4]\nblocks: {a: {layers: rellu}}\nlayers: [linear: {when: false, out: $x}]"
    )
    assert [(d.code, d.line) for d in found] == [("unknown-op", 2), ("unknown-parameter", 3)]


def test_a_wrong_stride_fails_one_expectation_not_all_that_follow(errors):
    steps = "conv: {stride: 3, expect: [4, 4, 4]}, conv: {stride: 2, expect: [4, 2, 2]}, flatten"
    assert (
        len(errors(f"input: [4, 8, 8]\nlayers: [{steps}]\nexpect: {{output: [16], macs: 1}}")) == 1
    )


def test_the_smallest_input_is_the_smallest():
    with pytest.raises(archspec.SpecError) as caught:
        archspec.load("inception_resnet_v2", input=(3, 74, 74))
    (found,) = caught.value.diagnostics
    assert found.help == "the smallest input that works is 3×75×75"
    assert archspec.load("inception_resnet_v2", input=(3, 75, 75)).output == (10,)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_no_fix_is_offered_that_does_not_fit(errors):
    (found,) = errors("input: [4, 8, 8]\nlayers: [add: [identity, reshape: [2, 16, 8]]]")
    assert "fits" not in found.help


def test_users_text_cannot_drive_the_terminal(cli, spec_file):
    result = cli("check", spec_file('input: [4]\nlayers: ["\\e[2J\\nerror: forged"]'))
    assert "\x1b" not in result.stderr and "\nerror: forged" not in result.stderr


@pytest.mark.parametrize(
    "text",
    [
        "layers: [conv: {stride: 2}]",  # a 1×1 kernel with a stride is meant to subsample
        "layers: [conv: {kernel: [1, 3], stride: 2}]",
        "layers: [conv, relu, batch_norm]",
        "layers: [conv, residual: [batch_norm, relu]]",  # the shortcut still sees the bias
        "layers: [conv: {name: a}, batch_norm, add: [identity, use: a]]",
        "layers: [residual: {layers: [conv: 8], shortcut: [conv: 8]}]",
        "layers: [residual: {layers: conv, shortcut: batch_norm}]",
        "layers: [conv: {name: a}, use: input, concat: [identity, use: a]]",
        "params: {kind: a}\nblocks: {a: {layers: relu}, b: {layers: tanh}}\nlayers: $kind",
        "params: {p: 0.1, on: false}\nlayers: [dropout: {p: $p, when: $on}]",
        "layers: [conv: {name: a}, batch_norm, reuse: a]",
        "layers: [conv: {name: a}, relu, residual: {layers: conv, shortcut: [use: a, conv]}]",
        "params: {act: none}\nlayers: [$act: {when: $act != none}]",
        "allow: [bias-before-norm]\nlayers: [conv, batch_norm]",
        "extends: resnet\nparams: {block: basic, classes: 10}",
    ],
)
def test_no_false_alarm(network, text):
    assert network(f"input: [4, 8, 8]\n{text}").warnings == ()


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("batch_norm: 64", "channels are inferred"),
        ("conv: {repeat: 2, stride: $width if i == 0 else 1}", "`$i`"),
        ("relu: {when: $in != width}", "`$width`"),
        ("conv: width * 2", "`$width * 2`"),
        ("softmax: {dim: 1}", "`axis: 0`"),
        ("concat: {axis: 1, branches: [conv: 8, conv: 6]}", "`axis: 0` on the `concat`"),
        ("conv: {init: he_normal}", "`kaiming_fan_in`"),
        ("conv: {init: normal}", "`{normal: 0.01}`"),
        ("conv: {padding_mode: reflect}", "`pad: "),
        ("conv: [8, 3, 1]", "name each part"),
        ("conv:{out: 8}", "`conv: {out: 8}`"),
        ("conv:\n      out:8", "`out: 8`"),
        ("repeat: {times: 3, layers: relu}", "`sequence: {repeat"),
        ("sum: [conv, identity]", "`add`"),
        ("SeparableConv2D: 8", "depthwise"),
        ("use: typo", "give the step a `name`"),
        ("[pool, linear: 3]", "`max_pool`"),
        (
            "residual: [conv: {kernel: 3}, relu, conv: {kernel: 3}]",
            "`padding: half` on each `conv`",
        ),
        ("concat: [conv, [max_pool: 3, conv]]", "`stride: 1, padding: half` on the `max_pool`"),
        ("residual: {layers: [conv: {stride: 2}], project: [conv]}", "`stride: 2` on the `conv`"),
    ],
)
def test_a_common_mistake_is_one_error_with_its_cure(errors, step, words):
    (found,) = errors(f"{START}layers:\n  - {step}")
    assert words in found.help


@pytest.mark.parametrize(("depths", "words"), [("1,1,1,1", "[1, 1, 1, 1]"), ("[1,2]", "2 items")])
def test_a_parameter_that_many_expressions_read_is_blamed_once(cli, depths, words):
    report = json.loads(cli("check", "resnet18", "--set", f"depths={depths}", "--json").stdout)
    (found,) = report["diagnostics"]
    assert found["file"] == "--set depths" and words in found["help"]


def test_an_unknown_key_of_the_file_hides_no_other_error(errors):
    found = errors(
        "input: [4]\nparms: {w: 2}\nblocks: {a: {param: {n: 1}, layers: [linear: $n]}}\nlayers: [a: $w, rellu]"
    )
    assert [(d.code, d.line) for d in found] == [
        ("unknown-key", 2),
        ("unknown-key", 3),
        ("unknown-op", 4),
    ]
