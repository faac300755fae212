import ast
import json

import pytest
import torch

import archspec
from archspec.codegen import generate, generate_family


def classes(source):
    return {node.name: node for node in ast.parse(source).body if isinstance(node, ast.ClassDef)}


def test_resnet50_is_one_block_class_and_four_loops():
    source = generate(archspec.load("resnet50")).source
    assert list(classes(source))[-2:] == ["Bottleneck", "Resnet50"]
    assert "def __init__(self, in_channels, width, stride=1)" in source
    assert source.count("in range(") == 4 and len(source.splitlines()) <= 105


def test_the_classes_work_with_other_arguments():
    namespace = {}
    exec(generate_family(archspec.load("resnet50")).source, namespace)
    assert namespace["Bottleneck"](12, 3, stride=2)(torch.zeros(2, 12, 8, 8)).shape == (2, 12, 4, 4)
    assert namespace["Resnet50"](classes=7)(torch.zeros(2, 3, 32, 32)).shape == (2, 7)


def test_source_does_not_grow_with_a_repeat(network):
    text = "input: [4, 8, 8]\nlayers: [concat: {repeat: N, branches: [identity, conv: 3]}]"
    short, long = (generate(network(text.replace("N", n))).source for n in ("5", "500"))
    assert short.count("\n") == long.count("\n")


@pytest.mark.parametrize(
    "text",
    [
        '"""\nimport os\n"""',
        "\\",
        "</script>",
        'x"',
        "\n# coding: utf-7\n+ACIAIgAi-",
        "\u2028\x1b",
        "torch.cat",
    ],
)
def test_users_text_stays_text(network, text):
    def code(words):
        spec = {"name": words, "description": words, "input": [4], "layers": ["cell"]}
        spec["blocks"] = {"cell": {"description": words, "layers": [{"linear": 2}]}}
        generated = generate(network(json.dumps(spec)))
        tree = ast.parse(generated.source.encode())
        for node in ast.walk(tree):
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                node.value.value = ""
            if isinstance(node, ast.ClassDef) and node.name == generated.class_name:
                node.name = "Net"
        return ast.dump(tree)

    assert code(text) == code("plain")


@pytest.mark.parametrize(
    "word",
    ["nn", "torch", "self", "lambda", "range", "l", "in_channels", "index", "Cell", "x", "super"],
)
def test_names_cannot_hide_what_the_source_needs(network, word):
    name = word if word != "lambda" else "a"
    checked = network(f"""
        name: {word}
        input: [4]
        params: {{{word}: 3}}
        blocks:
          cell:
            params: {{{word}: 2}}
            layers: [linear: {{name: {name}, out: ${word} + $i, repeat: 2}}, concat: [relu, use: {name}]]
          global_avg_pool1d: {{layers: [reshape: [1, -1], global_avg_pool]}}
        layers: [cell, cell: 5, global_avg_pool1d, linear: ${word}]
    """)
    assert archspec.build(checked)(torch.zeros(2, 4)).shape == (2, 3)
