import importlib
import json
import os
import subprocess
import sys

import pytest

from archspec.cli import COMMANDS

SMALL = ["resnet18", "--input", "1,32,32", "--set", "depths=[1,1,1,1]", "--set", "classes=7"]


def run(*args, **environment):
    command = [sys.executable, *args]
    return subprocess.run(command, capture_output=True, env=os.environ | environment, check=False)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_option_has_help(cli, name):

    command = importlib.import_module(f"archspec.cli.{name}").command
    assert command.help and cli(name, "--help").exit_code == 0
    assert not [
        p.name for p in command.params if p.param_type_name == "option" and not (p.help or p.hidden)
    ]


@pytest.mark.parametrize(
    "args",
    [
        "--help",
        "check resnet50",
        "inspect resnet50",
        "diff resnet18 resnet50",
        "list",
        "new",
        "schema",
        "export resnet18 --out {}/m.py",
    ],
)
def test_commands_that_do_not_import_torch(args, tmp_path):
    result = run("-X", "importtime", "-m", "archspec", *args.format(tmp_path).split())
    assert result.returncode == 0
    assert b"|torch" not in result.stderr.replace(b" ", b"")


def test_check_reports_every_spec(cli, spec_file):
    bad = spec_file("input: [3]\nlayers: [rellu]")
    result = cli("check", bad, "resnet18", "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["ok"], result.stderr) == (1, False, "")
    assert [spec["ok"] for spec in report["specs"]] == [False, True]
    expected = {
        "severity": "error",
        "code": "unknown-op",
        "file": str(bad),
        "line": 2,
        "column": 10,
    }
    assert expected.items() <= report["diagnostics"][0].items()


def test_build_confirms_what_inspect_reports(cli):
    inspected = json.loads(cli("inspect", *SMALL, "--json").stdout)
    built = json.loads(cli("build", *SMALL, "--json").stdout)
    assert (built["input"], built["output"], built["layers"]) == (
        [1, 32, 32],
        [7],
        inspected["layers"],
    )
    assert built["confirmed"] == {"layers": len(built["layers"]), "parameters": built["parameters"]}
    assert sum(layer["macs"] for layer in built["layers"]) == built["macs"]
    assert f"Total params: {built['parameters']:,}" in cli("build", *SMALL, "--torchinfo").stdout


@pytest.mark.parametrize(
    ("args", "status"),
    [
        ("inspect nothing.yaml", 1),
        ("inspect .", 1),
        ("inspect resnet18 --set classes=[", 1),
        ("inspect resnet18 --input 0,8,8", 1),
        ("inspect resnet18 --set classes", 2),
        ("inspect resnet18 --input big", 2),
        ("inspect", 2),
        ("inpsect resnet18", 2),
    ],
)
def test_exit_status(cli, args, status):
    result = cli(*args.split())
    assert (result.exit_code, result.stdout) == (status, "") and result.stderr


def test_with_json_an_error_is_the_result(cli):
    result = cli("build", "resnet18", "--set", "classes=[", "--json")
    assert json.loads(result.stdout)["diagnostics"][0]["code"] == "yaml-syntax"


def test_a_console_that_is_not_utf_8():
    result = run("-m", "archspec", "check", "resnet18", PYTHONIOENCODING="ascii")
    assert b"3x224x224" in result.stdout
