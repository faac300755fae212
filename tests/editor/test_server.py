"""`archspec lsp`, as a process."""

import os
import random

import pytest
from lsp_client import WHOLE_FILE, Client

from archspec.spec import shipped_specs

BASE = "input: [3, 8, 8]\nparams: {kernel: 3}\nlayers:\n  - conv: {kernel: $kernel}\n"
PLUGIN = """
import archspec, pathlib
pathlib.Path("ran").touch()
print("noise")

@archspec.op
def twice(x):
    return 2 * x
"""


def codes(client, path):
    return [found["code"] for found in client.diagnostics.get(path.as_uri(), [])]


def test_an_edit_reaches_the_files_that_extend_it(client, spec_file):
    base = spec_file(BASE, "base.yaml")
    opened = spec_file("extends: base\nparams: {kernel: 7}", "opened.yaml")
    closed = spec_file("extends: opened\n", "closed.yaml")
    client.write(opened, opened.read_text())
    client.write(base, BASE.replace("8, 8", "4, 4"))
    assert [hint["label"] for hint in client.hints(base)] == ["→ 3×2×2"]
    assert (codes(client, base), codes(client, opened)) == ([], ["input-too-small"])
    client.wait_until(lambda: codes(client, closed) == ["input-too-small"])

    client.notify("textDocument/didClose", textDocument={"uri": base.as_uri()})
    client.wait_until(lambda: codes(client, opened) == codes(client, closed) == [])


def test_a_quick_fix_and_its_advice(client, tmp_path):
    client.write(
        file := tmp_path / "a.yaml", "input: [3, 8, 8]\nlayers: [residual: [conv: {kernel: 3}]]"
    )
    (action,) = client.ask("codeAction", file, range=WHOLE_FILE, context={"diagnostics": []})
    (edit,) = action["edit"]["changes"][file.as_uri()]
    assert (edit["newText"], edit["range"]["start"]) == (
        ", padding: half",
        {"line": 1, "character": 36},
    )
    client.wait_until(lambda: "fits" in client.diagnostics[file.as_uri()][0]["message"])


def test_other_yaml_gets_nothing(client, tmp_path):
    client.write(file := tmp_path / "compose.yaml", "services: {a: [")
    assert client.hints(file) is None and client.diagnostics == {}


@pytest.mark.parametrize("named", [False, True])
def test_a_plugin_runs_only_if_it_is_named(tmp_path, named):
    (tmp_path / "mine.py").write_text(PLUGIN)
    (package := tmp_path / "mine-1.0.dist-info").mkdir()
    (package / "METADATA").write_text("Name: mine\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text("[archspec.ops]\nmine = mine\n")
    options = ["--plugin", "missing", "--plugin", "mine"] if named else []
    client = Client(tmp_path, *options, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    client.write(file := tmp_path / "a.yaml", "input: [3]\nlayers: [relu, twice]")
    assert len(client.hints(file)) == 1 + named
    assert (tmp_path / "ran").exists() == named and len(client.messages) == named
    assert client.close() == 0


def ask_everything(client, file, text, offset):
    position = {
        "line": text.count("\n", 0, offset),
        "character": offset - text.rfind("\n", 0, offset) - 1,
    }
    client.write(file, text)
    client.hints(file)
    client.ask("documentSymbol", file)
    for feature in ("completion", "hover", "definition"):
        client.ask(feature, file, position=position)


@pytest.mark.parametrize(
    "rest",
    [
        "  - " + "[" * 5000,
        "  - relu: {repeat: 100000000}",
        "  - conv: 1e999\0\ud800",
        'extends: "\\0"',
        "extends: /dev/stdin",
        "extends: a",
        "  - spec: a",
        "  - &a [*a]",
        "#" * 1_100_000,
        "  - ? [a]\n    : b\n  - '': 1\n  - ' '",
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_no_input_takes_it_down(client, tmp_path, rest):
    text, file = BASE + rest, tmp_path / "a.yaml"
    ask_everything(client, file, text, len(text))
    client.ask("codeAction", file, range=WHOLE_FILE, context={"diagnostics": []})
    client.request("archspec/diagram", uri=file.as_uri())
    assert codes(client, file)


def names():
    for name in shipped_specs():
        yield pytest.param(name, marks=[] if name in ("unet", "seresnet50") else [pytest.mark.slow])


@pytest.mark.parametrize("name", list(names()))
def test_typing_a_shipped_spec_from_nothing(client, tmp_path, name):
    text, file = shipped_specs()[name].read_text(encoding="utf-8"), tmp_path / "typed.yaml"
    generator, end = random.Random(0), 0
    while end < len(text):
        end = min(end + generator.randint(1, 15), len(text))
        ask_everything(client, file, text[:end], end)
    assert codes(client, file) == [] and client.hints(file)
