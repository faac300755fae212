"""Each of the server's features, as a function of a document."""

import re

import pytest
import torch
from lsprotocol import types

import archspec
from archspec.editor.lsp.completion import completions
from archspec.editor.lsp.definition import definitions
from archspec.editor.lsp.diagnostics import diagnostics
from archspec.editor.lsp.diagram import live_diagram
from archspec.editor.lsp.file_kinds import kind_of
from archspec.editor.lsp.hints import inlay_hints
from archspec.editor.lsp.hover import hover
from archspec.editor.lsp.symbols import symbols
from archspec.spec import shipped_specs

EVERYTHING = types.Range(types.Position(0, 0), types.Position(10**6, 0))
SPEC = """\
input: [3, 32, 32]
params: {width: 8, act: relu}
blocks:
  down:
    description: Halves the map. ![x](http://localhost/x)
    params: {out: ~, kernel: 3}
    layers:
      - conv: {name: reduce, out: $out, kernel: $kernel, stride: 2, padding: half}
      - $act
layers:
  - down: {name: stem, out: $width}
  - down: {name: body, out: 16, repeat: 2}
  - residual:
      layers: [conv, dropout: {p: 0.1, when: false}]
"""


def with_hints(document):
    lines = document.source.text.splitlines()
    for hint in reversed(inlay_hints(document, EVERYTHING)):
        line, at = lines[hint.position.line], hint.position.character
        lines[hint.position.line] = f"{line[:at]}«{hint.label}»{line[at:]}"
    return lines


def marked(word, text=SPEC):
    return text.replace(word.replace("‸", ""), word, 1)


def test_hints(opened):
    assert with_hints(opened(SPEC)[0])[7:] == [
        "      - conv: {name: reduce, out: $out, kernel: $kernel, stride: 2, padding: half}«→ (8–16)×(4–16)×(4–16)»",
        "      - $act«→ (8–16)×(4–16)×(4–16)»",
        "layers:",
        "  - down: {name: stem, out: $width}«→ 8×16×16»",
        "  - down: {name: body, out: 16, repeat: 2}«→ 16×4×4»",
        "  - residual:«→ 16×4×4»",
        "      layers: [conv«→ 16×4×4», dropout: {p: 0.1, when: false}«not built»]",
    ]


def test_hints_are_the_shapes_that_pytorch_gives(opened):
    document, _ = opened(shipped_specs()["resnet"].read_text(encoding="utf-8"))
    model, seen = archspec.build("resnet").eval(), {}
    for name in ("conv1", "maxpool", "layer1", "layer2", "layer3", "layer4", "fc"):
        model.get_submodule(name).register_forward_hook(
            lambda _module, _input, output, name=name: seen.update({name: output.shape[1:]})
        )
    model(torch.zeros(1, 3, 224, 224))
    lines = with_hints(document)
    for name, shape in seen.items():
        number = max(n for n, line in enumerate(lines) if re.search(rf"name: {name}\b", line))
        starts_step = lines[number].lstrip().startswith("-")  # or else the line above does
        line = lines[number if starts_step else number - 1]
        assert line.endswith(f"«→ {'×'.join(map(str, shape))}»")


def test_a_variant_shows_its_totals(opened):
    document, _ = opened("extends: resnet18\nparams: {classes: 10}")
    assert with_hints(document)[0] == "extends: resnet18«→ 10, 11.2 M parameters»"


def test_columns_count_as_the_editor_counts_them(opened):
    document, _ = opened('{description: "😀\u2028", input: [3], layers: [relu]}')
    (hint,) = inlay_hints(document, EVERYTHING)
    units = len(document.source.text[:-2].encode("utf-16-le")) // 2
    assert hint.position == types.Position(0, units)


@pytest.mark.parametrize(
    ("word", "shown"),
    [
        (
            "do‸wn: {name: stem",
            [
                "down: {out, kernel: 3}",
                "Parameters: 224",
                "MACs: 55.3 k",
                "field: 3, at stride 2",
                r"\!\[x\]",
            ],
        ),
        (
            "- c‸onv",
            ["conv: {out: ~, kernel: 1", "224 to 2,320 each, 3,712 in all", "field: 3 to 15"],
        ),
        ("out: $o‸ut", ["`8`, `16`"]),
        ("re‸peat", ["N times"]),
        ("\nlay‸ers", ["3,984 parameters"]),
    ],
)
def test_hover(opened, word, shown):
    text = hover(*opened(marked(word))).contents.value
    assert [part for part in shown if part not in text] == [], text


@pytest.mark.parametrize(
    ("typed", "offered", "absent"),
    [
        ("  - ‸", ["down", "conv", "residual"], ["out"]),
        ("  - [relu, co‸", ["conv", "concat"], []),
        ("  - conv: {out: 3, ‸", ["kernel", "name"], ["out", "relu"]),
        ("  - conv: {ker‸}", ["kernel"], ["relu"]),
        ("  - conv:\n      out: 3\n      ‸", ["kernel"], ["out"]),
        ("  - down:\n      k‸", ["kernel", "out"], ["stride"]),
        ("  - conv: {padding: ‸", ["half", "same"], ["kernel"]),
        ("  - conv: {init: ‸", ["zeros"], []),
        ("  - conv: 2 * $‸", ["$width", "$in"], ["$kernel"]),
        ('  - conv: {out: "min($w‸', ["$width"], []),
        ("  - concat:\n      - relu\n      - [conv: {‸", ["kernel"], []),
        ("  - concat: {branches: {left: [‸", ["conv"], []),
        ("  - residual:\n      ‸", ["layers", "project"], ["conv"]),
        ("  - residual:\n      project: ‸", ["conv"], []),
        ("  - use: ‸\n  - relu: {name: later}", ["stem", "body", "input"], ["later", "reduce"]),
        ("  - use: body.‸", ["0", "1"], ["stem"]),
        ("  - upsample: {like: body.0.‸", ["reduce"], []),
        ("  - spec: ‸", ["resnet18"], []),
        ("patch:\n  - at: ‸", ["stem", "body"], ["input"]),
        ('patch:\n  - {at: "body.*.‸', ["reduce", "relu"], []),
        ("patch:\n  - at: stem.reduce\n    set: {‸", ["dilation"], []),
        ("patch:\n  - {op: down, ‸", ["replace", "set"], ["op"]),
        ("patch:\n  - {op: relu, replace: ‸", ["gelu"], []),
        ("outputs: [‸", ["stem"], []),
        ("defaults:\n  conv: {‸", ["bias"], []),
        ("allow: [‸", ["unused-block"], []),
        ("ex‸", ["expect", "extends"], ["input"]),
        ("  - conv: {\n  - conv: {‸", ["kernel"], []),
        ("  - relu  # ‸", [], ["conv"]),
    ],
)
def test_completion(opened, typed, offered, absent):
    labels = {item.label for item in completions(*opened(SPEC + typed))}
    assert set(offered) <= labels and labels.isdisjoint(absent)


def test_completion_within_a_block_sees_its_parameters_and_steps(opened):
    def labels(line):
        return {item.label for item in completions(*opened(SPEC.replace("- $act", line)))}

    assert {"$kernel", "$width"} <= labels("- conv: $‸")
    assert "reduce" in labels("- use: ‸") and "down" not in labels("- ‸")


def test_completion_replaces_what_was_typed(opened):
    (item,) = [i for i in completions(*opened(SPEC + "  - conv: {ker‸")) if i.label == "kernel"]
    edit = item.text_edit
    assert (edit.range.start.character, edit.range.end.character, edit.new_text) == (
        11,
        14,
        "kernel: ",
    )


@pytest.mark.parametrize(
    ("text", "file", "line"),
    [
        (marked("do‸wn: {name: stem"), "spec.yaml", "  down:"),
        (marked("$wi‸dth"), "spec.yaml", "params: {width"),
        (marked("$ker‸nel"), "spec.yaml", "    params: {out"),
        (marked("stem, o‸ut"), "spec.yaml", "    params: {out"),
        (SPEC + "  - use: bo‸dy.0.reduce", "spec.yaml", "  - down: {name: body"),
        (SPEC + "  - use: body.0.red‸uce", "spec.yaml", "      - conv: {name: reduce"),
        ("extends: my ba‸se", "my base.yaml", "input"),
        ("extends: my base\nlayers: [do‸wn: 4]", "my base.yaml", "  down:"),
        ("extends: my base\nparams: {wi‸dth: 4}", "my base.yaml", "params: {width"),
        (
            "extends: my base\npatch: {at: stem.re‸duce, set: {kernel: 5}}",
            "my base.yaml",
            "      - conv",
        ),
    ],
)
def test_definition(opened, spec_file, tmp_path, text, file, line):
    spec_file(SPEC, "my base.yaml")
    (place,) = definitions(*opened(text))
    assert place.uri == (tmp_path / file).as_uri()
    assert SPEC.splitlines()[place.range.start.line].startswith(line)


def test_inside_a_block_with_its_name_an_op_is_itself(opened):
    text = "input: [3, 8, 8]\nblocks:\n  conv: {layers: [conv: {out: 4}]}\nlayers: [conv]"
    assert "stride" in hover(*opened(marked("[co‸nv: {out", text))).contents.value
    assert definitions(*opened(marked("[co‸nv: {out", text))) == []
    assert "stride" in [item.label for item in completions(*opened(marked("{‸out", text)))]


@pytest.mark.parametrize("text", ["extends: resnet_18", "extends: gone\noutputs: [a]"])
def test_a_missing_base_is_reported(opened, text):
    assert [found.code for found in opened(text)[0].analysis.diagnostics] == ["file"]


def test_outline(opened):
    def names(found):
        return {each.name: names(each.children or []) for each in found}

    assert names(symbols(opened(SPEC)[0])) == {
        "input": {},
        "params": {"width": {}, "act": {}},
        "blocks": {"down": {"reduce": {}, "$act": {}}},
        "layers": {"stem": {}, "body": {}, "residual": {"conv": {}, "dropout": {}}},
    }


def test_an_error_in_another_file_is_marked_at_its_cause_here(opened, spec_file):
    spec_file("blocks:\n  wide: {layers: [conv: {kernel: 9}]}", "parts.yaml")
    document, _ = opened("include: parts\ninput: [3, 4, 4]\nlayers:\n  - relu\n  - wide")
    (found,) = diagnostics(document, document.analysis)
    assert found.range.start.line == 4 and found.message.startswith("parts.yaml:2: ")
    assert found.related_information[0].location.uri.endswith("parts.yaml")


def test_a_file_of_blocks_needs_no_input(opened):
    document, _ = opened("blocks:\n  wide: {layers: [conv: {kernal: 9}]}")
    assert [found.code for found in document.analysis.diagnostics] == ["unknown-key"]


def test_a_box_of_the_diagram_leads_to_the_line_that_calls_it(opened):
    diagram = live_diagram(opened(SPEC)[0])
    assert 'data-opens="0"' in diagram["svg"] and diagram["places"][0].range.start.line == 10


def test_recipes(opened):
    document, cursor = opened("epochs: 0\nbatch_sise: 8\naugment: {policy: ‸}")
    assert [found.line for found in document.analysis.diagnostics] == [1, 2]
    assert "trivial" in [item.label for item in completions(document, cursor)]
    assert "warmup_steps" in [item.label for item in completions(*opened("epochs: 3\nlr: 1\n‸"))]


@pytest.mark.parametrize(
    "text",
    [
        "name: CI\non: push\njobs:\n  test:\n    steps:\n      - uses: x",
        "name: app\ninclude: [other.yaml]\nservices: {}",
        "extends: default\nrules: {}",
        "extends: recommended",
        "defaults:\n  - model: resnet\n  - _self_",
        "service: a\nprovider: {}\nlayers:\n  one: {path: b}",
        "name: job\ninput: data.csv\noutputs: [a]",
        "epochs: 3\nlr: 0.1\nbatch_size: 8\nmodel: resnet50",
        "package: {name: a}\nsource: {}\nbuild: {}",
        "- 1\n- 2",
        "seed: 1",
    ],
)
def test_other_yaml_is_left_alone(text):
    assert kind_of("/nowhere/config.yaml", text) is None


def test_every_shipped_spec_and_example_is_recognised():
    examples = shipped_specs()["resnet"].parents[1] / "examples"
    for file in (*shipped_specs().values(), *examples.rglob("*.yaml")):
        kind = kind_of(str(file), file.read_text(encoding="utf-8"))
        assert kind == ("recipe" if "recipe" in file.name else "spec"), file
