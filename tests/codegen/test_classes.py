"""Exported Python has one class for a block, however its calls differ, and computes the same."""

import random
import re
import runpy

import pytest
import torch
from oracles import interpret

import archspec
from archspec.codegen import generate
from archspec.runtime import verify
from archspec.syntax import dump_yaml

UNIT = {
    "params": {"out": 4, "stride": 1, "act": "relu", "gate": False, "widen": 1}
    | {"join": "residual if $stride == 1 and $in == $out else sequence"},
    "layers": {
        "$join": [
            {
                "sequence": {
                    "name": "body",
                    "layers": [
                        {"cell": {"out": "$in * $widen", "act": "$act", "when": "$widen > 1"}},
                        {"cell": {"stride": "$stride", "act": "$act"}},
                        {"sigmoid": {"when": "$gate"}},
                        {"conv": "$out"},
                    ],
                }
            },
            {"dropout": {"when": "$gate"}},
        ]
    },
}
CELL = {
    "params": {"out": "$in", "stride": 1, "act": "relu"},
    "layers": [{"conv": {"name": 0, "out": "$out", "stride": "$stride"}}, {"$act": {"name": 1}}],
}
CHOICES = {
    "out": [4, 6, "4 + 2 * ($i // 2)"],
    "stride": [1, 2, "2 if $i == 0 else 1"],
    "act": ["relu", "silu", "relu6 if $i == 1 else hardswish", "[relu, silu, relu6][$i]"],
    "gate": [True, False, "$i > 0"],
    "widen": [1, 2, "$i + 1"],
}


def class_names(network):
    return re.findall(r"(?m)^class (\w+)", generate(network).source)


@pytest.mark.parametrize("seed", range(40))
def test_calls_that_differ_in_form_share_a_class(seed, network):
    rng = random.Random(seed)

    def call():
        repeat = rng.choice([{}, {"repeat": 1}, {"repeat": 3}])
        given = {k: rng.choice(v if repeat else v[:2]) for k, v in CHOICES.items()}
        return {"unit": {k: v for k, v in given.items() if rng.random() < 0.6} | repeat}

    layers = [call() for _ in range(rng.randint(2, 5))]
    spec = {"input": [4, 9], "blocks": {"unit": UNIT, "cell": CELL}, "layers": layers}
    checked = network(dump_yaml(spec))
    assert not checked.warnings  # `cell` is used, although only under `$join`
    assert class_names(checked) == ["Cell", "Unit", "Spec"]
    model, x = archspec.build(checked).eval(), torch.randn(2, 4, 9)
    verify(model, checked)
    torch.testing.assert_close(model(x), interpret(checked, model, x))


@pytest.mark.parametrize(
    ("name", "block"),
    [("mobilenet_v3_large", "Bneck"), ("efficientnet_b0", "MbConv"), ("unet", "Up")],
)
def test_a_shipped_block_is_one_class(name, block):
    assert [found for found in class_names(archspec.load(name)) if block in found] == [block]


@pytest.mark.parametrize(
    ("name", "params"), [("squeezenet1_1", {}), ("mobilenet_v2", {}), ("googlenet", {"aux": True})]
)
def test_the_class_count_stays_an_argument_of_every_head(name, params, tmp_path):
    exported = archspec.export(name, tmp_path / "net.py", params)
    with torch.device("meta"):
        model = runpy.run_path(exported.path)[generate(exported.network).class_name](classes=7)
    expected = archspec.load(name, params | {"classes": 7}).parameters
    assert sum(parameter.numel() for parameter in model.parameters()) == expected


@pytest.mark.parametrize(
    "layers",
    [
        "[head: $classes, linear: $classes]",
        "[linear: $hidden, linear: $classes]",
        "[linear: {out: 4, repeat: $classes}, linear: $classes]",
    ],
)
def test_the_class_count_as_an_argument_sets_all_its_uses(spec_file, tmp_path, layers):
    spec = spec_file(f"""
        name: net
        input: [4]
        params: {{classes: 10, hidden: $classes}}
        blocks: {{head: {{params: {{width: ~}}, layers: [linear: $width]}}}}
        layers: {layers}
    """)
    made = runpy.run_path(archspec.export(spec, tmp_path / "net.py").path)["Net"]
    expected = archspec.build(spec, {"classes": 5})
    assert str(made(classes=5)) == str(expected)


def test_source_without_the_keys_table_does_not_claim_other_weights(tmp_path):
    source = " ".join(archspec.export("densenet121", tmp_path / "net.py").path.read_text().split())
    assert "loads torchvision" not in source and "converts weights that have other keys" in source
