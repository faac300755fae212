import json
import textwrap

import pytest

import archspec

INPUT = "input: [8, 16, 16]\n"

# Each is written as `before ⇒ after`.
FIXES = {
    "an op": "layers: [btach_norm] ⇒ layers: [batch_norm]",
    "another tool's op": "layers: [nn.Conv2d: 4] ⇒ layers: [conv: 4]",
    "an argument": "layers: [conv: {kernel_size: 3}] ⇒ layers: [conv: {kernel: 3}]",
    "a parameter": 'params: {width: 2}\nlayers: [conv: "2 * $widht"] ⇒ params: {width: 2}\nlayers: [conv: "2 * $width"]',
    "a step": "layers: [relu: {name: stem}, use: stme] ⇒ layers: [relu: {name: stem}, use: stem]",
    "two in turn": "layer: [rellu, conv: {strid: 2}] ⇒ layers: [relu, conv: {stride: 2}]",
    "in braces": "layers: [residual: [conv: {kernel: 3 }]] ⇒ layers: [residual: [conv: {kernel: 3, padding: half }]]",
    "a value": "layers: [residual: [conv: {kernel: 3, padding: 0}]] ⇒ layers: [residual: [conv: {kernel: 3, padding: half}]]",
    "a lone argument": "layers: [concat: [relu, max_pool: 3]] ⇒ layers: [concat: [relu, max_pool: {kernel: 3, stride: 1, padding: half}]]",
    "a bare name": "defaults: {conv: {kernel: 3}}\nlayers: [add: [relu, conv]] ⇒ defaults: {conv: {kernel: 3}}\nlayers: [add: [relu, conv: {padding: half}]]",
    "in a block": """
        layers:
          - residual:  # one
              - conv:
                  kernel: 3  # two
              # three
        ⇒
        layers:
          - residual:  # one
              - conv:
                  kernel: 3  # two
                  padding: half
              # three
    """,
}


def sides(case):
    return [f"{INPUT}{side.strip()}\n" for side in textwrap.dedent(case).split("⇒")]


@pytest.mark.parametrize("case", FIXES)
def test_fix_changes_only_what_is_wrong(cli, spec_file, case):
    before, after = sides(FIXES[case])
    file = spec_file(before)
    result = cli("check", "--fix", file)
    assert (result.exit_code, file.read_text()) == (0, after) and "Fixed" in result.stderr


@pytest.mark.parametrize(
    "layers",
    [
        "  - residual: [conv: {out: 4, stride: 2}]  # kept",
        "  - residual:  # kept\n    - conv: {out: 4, stride: 2}\n\n    - relu\n  - relu",
        "  - residual:  # kept\n      - conv: {out: 4, stride: 2}\n      - relu",
        "  - residual:  # kept\n      conv: {out: 4, stride: 2}".replace(
            "conv", "layers:\n        conv"
        ),
    ],
)
def test_a_projection_can_be_added_in_any_layout(layers):
    fixes = archspec.analyze(f"{INPUT}layers:\n{layers}\n").diagnostics[0].fixes
    (text,) = [fix.apply() for fix in fixes if "project" in fix.title]
    assert archspec.loads(text).output == (4, 8, 8) and "# kept" in text


@pytest.mark.parametrize(
    "text",
    [
        "layers: [residual: [conv: 4]]",  # its width, or a projection
        "layers: [xelu]",
        "layers: [softmin]",  # it is like `softmax`, but not enough
        "layers: [pixel_unshuffle: 2]",
        "layers: [swiglu]",
        "layers: [conv: {no_bias: true}]",
        "params: {width1: 4}\nlayers: [conv: $width2]",
        "layers: [relu: {name: part_a}, use: part_b]",
        "layers: [conv: {kernel: 3, stride: 2, repeat: 5}]",  # only a larger input would do
        "params: {p: 0}\nlayers: [add: [relu, conv: {kernel: 3, padding: $p}]]",
        "blocks: {unit: {layers: [conv: {kernel: 3}]}}\nlayers: [unit, add: [relu, unit]]",
        "layers: [conv: 4, batch_norm]",  # only a warning
        "layers: [residual: [conv: {kernel: 3}]]\nexpect: {parameters: 1}",
        "layers: [conv: &same {kernel: 3}, residual: [conv: *same]]",
    ],
)
def test_a_choice_is_left_to_the_user(cli, spec_file, text):
    file = spec_file(INPUT + text)
    assert "Fixed" not in cli("check", "--fix", file).output
    assert file.read_text() == INPUT + text


def test_a_fix_keeps_a_network_causal():
    text = "input: [8, 16]\nlayers: [add: [conv: {kernel: 3, padding: causal}, conv: {kernel: 3}]]"
    assert "half" not in "".join(fix.apply() for fix in archspec.analyze(text).diagnostics[0].fixes)


def test_inputs_that_fit_are_offered():
    text = "input: [3, 15, 15]\nlayers: [max_pool: 2, upsample: 2, add: [identity, use: input]]"
    fixes = archspec.analyze(text).diagnostics[0].fixes
    assert [archspec.loads(fix.apply()).input for fix in fixes] == [(3, 14, 14), (3, 16, 16)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_file_keeps_its_encoding_line_ends_and_mode(cli, tmp_path, encoding):
    before, after = (
        f"nmae: 😀\xa0é\n{side}".replace("\n", "\r\n") for side in sides(FIXES["in a block"])
    )
    (file := tmp_path / "spec.yaml").write_bytes(before.encode(encoding))
    file.chmod(0o640)
    assert cli("check", "--fix", file).exit_code == 0
    assert file.read_bytes() == after.replace("nmae", "name").encode(encoding)
    assert file.stat().st_mode & 0o777 == 0o640


def test_only_the_named_file_is_changed(cli, spec_file):
    base = spec_file(INPUT + "layers: [rellu]", "base.yaml")
    result = cli("check", "--fix", "--json", spec_file("extends: base"))
    assert result.exit_code == 1 and "rellu" in base.read_text()
    assert json.loads(result.stdout)["diagnostics"][0]["fixes"][0]["file"] == str(base)


def test_fix_takes_no_overrides(cli, spec_file):
    assert (
        cli("check", "--fix", "--input", "3,9,9", spec_file(INPUT + "layers: [relu]")).exit_code
        == 2
    )
