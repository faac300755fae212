import csv
import io
import json
import os
import subprocess
import sys

import pytest

import archspec
from archspec.report.inspection import Inspection
from archspec.spec import shipped_specs


@pytest.fixture(autouse=True)
def eighty_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def run(*args, **environment):
    command = [sys.executable, "-X", "importtime", "-m", "archspec", *args]
    return subprocess.run(command, capture_output=True, check=True, env=os.environ | environment)


def test_inception_resnet_fits_on_one_screen(cli):
    text = cli("inspect", "inception_resnet_v2").stdout
    assert len(text.splitlines()) <= 24
    (row,) = (line.split() for line in text.splitlines() if line.startswith("stage_b"))
    assert row[:6] == ["stage_b", "×20", "block_b", "1152×17×17", "23,438,080", "44%"]
    assert "53,160,938" in text


@pytest.mark.parametrize("name", shipped_specs())
def test_every_shipped_spec_fits_80_columns(cli, name):
    assert max(map(len, cli("inspect", name).stdout.splitlines())) <= 80


@pytest.mark.parametrize("name", ["resnet50", "densenet121", "vit_b_16", "inception_resnet_v2_tf"])
def test_the_innermost_rows_add_up_to_the_network(name):
    net = archspec.load(name)
    leaves = [row.part for row in Inspection(net, depth=99).rows if not row.part.children]
    assert sum(part.parameters for part in leaves) == net.parameters
    assert sum(part.macs for part in leaves) == net.macs


def test_only_repetitions_that_are_alike_are_folded():
    rows = Inspection(archspec.load("resnet50"), "layer3", depth=1).rows
    assert [row.label for row in rows] == ["0", "1–5 ×5"]


def test_numbered_blocks_in_a_row_are_folded_too():
    labels = [row.label for row in Inspection(archspec.load("inception_v4")).rows]
    assert "11–17 ×7" in labels


def test_repetitions_with_another_rate_are_folded_and_show_the_range(cli, spec_file):
    spec = spec_file("input: [4]\nlayers:\n  - dropout: {name: drop, p: $i / 10, repeat: 4}")
    assert "drop ×4 dropout 0–0.3" in cli("inspect", spec).stdout


def test_a_path_opens_one_block(cli):
    text = cli("inspect", "resnet18", "layer2.0").stdout
    assert "downsample" in text
    assert "layer3" not in text
    wrong = cli("inspect", "resnet18", "layr2")
    assert (wrong.exit_code, "did you mean `layer2`" in wrong.stderr) == (1, True)


def test_json(cli):
    result = json.loads(cli("inspect", "resnet18", "--json", "--memory", "1GiB").stdout)
    assert (result["parameters"], result["receptive_field"]) == (11_689_512, [435, 435])
    assert sum(layer["macs"] for layer in result["layers"]) == result["macs"]
    first = {"path": "conv1", "op": "conv", "output": [64, 112, 112], "parameters": 9408}
    assert result["layers"][0].items() >= first.items()
    assert result["memory"]["budget"] == 2**30
    assert result["sizes"][0]["smallest"] == 1


def test_csv_and_markdown(cli):
    rows = list(csv.DictReader(io.StringIO(cli("inspect", "resnet18", "--csv").stdout)))
    assert sum(int(row["parameters"]) for row in rows) == 11_689_512
    assert "| layer1 ×2 | basic | 64×56×56 |" in cli("inspect", "resnet18", "--markdown").stdout


def test_it_says_what_an_override_changed(cli):
    text = cli("inspect", "resnet18", "--set", "classes=10").stdout
    assert "not checked: `classes` overridden" in text
    assert "out 1000 → 10" in text
    assert "11,689,512 → 11,181,642" in text


def test_an_override_may_be_what_makes_the_spec_whole(cli, spec_file):
    spec = spec_file("input: [4]\nparams: {n: ~}\nlayers: [linear: $n]")
    assert cli("inspect", spec, "--set", "n=3").exit_code == 0


def test_several_inputs_and_outputs(cli, wired):
    text = cli("inspect", wired).stdout
    for words in ("right 3×32×32", "head 4, aux 4", "reuse tower", "use gate"):
        assert words in text


def test_warnings_go_to_standard_error(cli, spec_file):
    result = cli("inspect", spec_file("input: [3, 8, 8]\nlayers: [conv, batch_norm]"), "--csv")
    assert "bias-before-norm" in result.stderr
    assert "warning" not in result.stdout


def test_users_text_stays_text(cli, hostile):
    text = cli("inspect", hostile).stdout
    assert r"\x1b[31m" in text
    assert r"\x1b]0;title\x07" in text
    markdown = cli("inspect", hostile, "--markdown").stdout
    assert r"\<script\>" in markdown
    assert r"\[a\](b)" in markdown


@pytest.mark.parametrize(
    "options",
    [("--memory", "lots"), ("--depth", "0"), ("--csv", "--json"), ("--csv", "--markdown")],
)
def test_wrong_usage(cli, options):
    assert cli("inspect", "resnet18", *options).exit_code == 2


def test_a_report_never_replaces_a_spec(cli, wired):
    before = wired.read_text()
    assert cli("inspect", wired, "--svg", wired).exit_code == 1
    assert cli("inspect", wired, "--html", wired / "page.html").exit_code == 1
    assert wired.read_text() == before


def test_a_pipe_on_an_ascii_console_gets_plain_text_from_light_imports():
    result = run("inspect", "resnet18", "layer2", "--depth", "3", PYTHONIOENCODING="ascii")
    text = result.stdout.decode("ascii")
    assert "128x28x28" in text
    assert not set("?\x1b") & set(text)
    imported = {line.split()[-1] for line in result.stderr.decode().splitlines()}
    assert "pydantic" in imported
    assert not imported & {"torch", "numpy", "rich", "jinja2", "matplotlib"}
