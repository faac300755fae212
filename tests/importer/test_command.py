import json

import pytest

import archspec

SOURCE = """
from torch import nn

def make(width=4):
    print("making")
    return nn.Sequential(nn.Conv2d(1, width, 3), nn.ReLU(), nn.Flatten(), nn.Linear(width * 36, 2))

def broken():
    raise RuntimeError("no luck")

def number():
    return 3
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "my_nets.py").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("source", ["my_nets:make", "my_nets.py:make"])
def test_a_callable_with_arguments(cli, source):
    result = cli("import", source, "--input", "1,8,8", "--arg", "width=5", "--out", "a/net.yaml")
    assert result.exit_code == 0
    assert "Equal to the original" in result.stdout
    assert archspec.load("a/net.yaml").parameters == 5 * 10 + 2 * 181


def test_without_a_file_the_spec_alone_is_printed(cli, network):
    assert network(cli("import", "my_nets:make", "--input", "1,8,8").stdout).output == (2,)


def test_json(cli):
    result = json.loads(cli("import", "my_nets:make", "--input", "1,8,8", "--json").stdout)
    assert (result["ok"], result["output"], result["notes"]) == (True, [2], [])


def test_an_edited_spec_is_not_lost(cli, folder):
    (folder / "net.yaml").write_text("# my work")
    command = ("import", "my_nets:make", "--input", "1,8,8", "--out", "net.yaml")
    assert cli(*command).exit_code == 1
    assert (folder / "net.yaml").read_text() == "# my work"
    assert cli(*command, "--overwrite").exit_code == 0
    assert archspec.load("net.yaml").output == (2,)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["resnet50"], "torchvision:NAME"),
        (["torchvision:resnet_50"], "did you mean `torchvision:resnet50`"),
        (["my_nets:mak"], "did you mean `my_nets:make`"),
        (["absent:make"], "No module named 'absent'"),
        (["absent.py:make"], "absent.py"),
        (["my_nets:broken"], "no luck"),
        (["my_nets:number"], "not an nn.Module"),
        (["my_nets:make"], "--input"),
        (["my_nets:make", "--arg", "depth=2"], "depth"),
        (["my_nets:make", "--out", "my_nets.py", "--overwrite"], ".yaml"),
    ],
)
def test_a_mistake_is_named(cli, arguments, cause):
    result = cli("import", *arguments)
    assert result.exit_code == 1
    assert cause in result.stderr
