import subprocess
import sys

import pytest

import archspec
from archspec.ops import UNKNOWN
from archspec.ops.shapes import is_known
from archspec.spec import shipped_specs

HEAD = "input: [3, 32, 32]\nlayers:\n  - conv: {name: first, out: 8, kernel: 3}\n  - max_pool: 2\n"


def shapes(analysis):
    return {node.path: node.output for node in analysis.root.children}


def test_a_sound_spec_gives_the_network_that_load_does():
    analysis = archspec.analyze(shipped_specs()["resnet"].read_text(encoding="utf-8"))
    assert analysis.ok and analysis.diagnostics == []
    assert analysis.network.parameters == analysis.root.parameters == 11_689_512


@pytest.mark.parametrize(
    "line",
    [
        *("  -", "  - con", "  - conv:{", "  - conv: {", "  - conv: {out", "  - conv: {out: "),
        *(
            '  - conv: {out: "$',
            "  - conv: {kernel: [1, ",
            "  - residual:",
            "  - *",
            "  - [",
            "  - &",
        ),
        *("  conv", "out", "expect: {", "blocks:\n  half:", "blocks:\n  half:\n    params: {a: 1}"),
        *(
            "patch:\n  - at: first",
            "patch:\n  - {at: fi",
            "include: com",
            "\t- relu",
            "  - conv: 'a",
        ),
    ],
)
@pytest.mark.parametrize("below", ["", "description: The rest is sound.\n"])
def test_a_half_typed_line_leaves_the_shapes_above_it(line, below):
    analysis = archspec.analyze(f"{HEAD}{line}\n{below}")
    assert not analysis.ok and analysis.diagnostics
    assert list(shapes(analysis).items())[:2] == [("first", (8, 30, 30)), ("max_pool", (8, 15, 15))]


def test_no_size_after_a_half_typed_step_is_trusted():
    analysis = archspec.analyze(
        f"{HEAD}  - conv: {{name: a, out: 4\n  - relu\n  - use: a\n  - linear: 2\n"
    )
    assert [found.code for found in analysis.diagnostics] == ["yaml-syntax"]
    assert [node.output for node in analysis.root.children[2:]] == [()] * 4
    assert analysis.root.parameters is UNKNOWN and analysis.root.children[0].parameters == 224


@pytest.mark.parametrize(
    "line",
    [
        "  - conv:\n      out: 8\n      kernel: [3,",
        "  - conv:\n      out: 8\n      stride 2",
        *("  max_pool: 2", "   - max_pool: 2", "\t- max_pool: 2", "    max_pool: 2"),
    ],
)
def test_a_broken_line_is_not_just_left_out(line):
    analysis = archspec.analyze(f"{HEAD}{line}\n  - relu\n")
    assert analysis.root.children[0].output == (8, 30, 30)
    assert not is_known(analysis.root.children[-1].output)


@pytest.mark.parametrize("defaults", [" {conv: {padding: half", "\n  conv: {padding: half"])
def test_defaults_hold_before_their_brace_is_closed(defaults):
    assert shapes(archspec.analyze(f"defaults:{defaults}\n{HEAD}"))["first"] == (8, 32, 32)


def test_other_errors_stay_while_a_step_is_typed():
    analysis = archspec.analyze(HEAD.replace("kernel", "kernal") + "  - conv: {\n")
    assert [found.code for found in analysis.diagnostics] == ["unknown-key", "yaml-syntax"]


def test_two_broken_lines():
    analysis = archspec.analyze(f"{HEAD}  - conv: {{\n  - relu\n  - conv: {{out: [\n  - relu\n")
    assert shapes(analysis)["max_pool"] == (8, 15, 15)


def test_unsaved_files_stand_for_those_on_disk(spec_file, tmp_path):
    base = spec_file("{input: [4], layers: [linear: 1]}", "base.yaml")
    unsaved = {
        base: "{input: [4], include: new, layers: [wide, spec: inner]}",
        tmp_path / "new.yaml": "blocks: {wide: {layers: [linear: 7]}}",
        tmp_path / "inner.yaml": "{input: [1], layers: [linear: 2 * $in]}",
    }
    assert archspec.analyze("extends: base", tmp_path / "a.yaml", unsaved).network.output == (14,)
    assert archspec.analyze("extends: base", tmp_path / "a.yaml").network.output == (1,)


def test_a_diagnostic_has_its_whole_range():
    text = "input: [3, 8, 8]\nlayers:\n  - conv:\n      kernel:\n        - 1\n        - 2\n        - 3  # x\n"
    found = archspec.analyze(text).diagnostics[0].as_dict()
    assert [found[key] for key in ("line", "column", "end_line", "end_column")] == [5, 9, 7, 12]


def test_it_needs_no_torch():
    code = "import sys, archspec; archspec.analyze('{input: [3], layers: [rleu]}'); "
    code += "import archspec.editor.lsp.server; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_spec_cannot_name_a_pipe_or_a_device():
    (found,) = archspec.analyze("extends: /dev/stdin").diagnostics
    assert found.code == "file"
