import csv
import io
import json

import pytest

import archspec

MLP = "input: [4]\nparams: {width: 8, note: x}\nlayers: [linear: $width, relu]\nallow: [unused-parameter]"


def test_one_inserted_layer_is_one_line(cli, spec_file):
    a = spec_file("input: [3, 8, 8]\nlayers: [conv: 4, relu, conv: 4, relu]", "a.yaml")
    b = spec_file("input: [3, 8, 8]\nlayers: [conv: 4, relu, dropout, conv: 4, relu]", "b.yaml")
    marked = [
        line for line in cli("diff", a, b).stdout.splitlines() if line.startswith(tuple("+-~·"))
    ]
    assert [line.split()[:2] for line in marked] == [["+", "dropout"]]


@pytest.mark.parametrize("specs", [["resnet18"], ["resnet18", "resnet18"]])
def test_a_spec_against_its_override(cli, specs):
    result = json.loads(cli("diff", *specs, "--set", "depths=[2,2,5,2]", "--json").stdout)
    (change,) = result["changes"]
    assert (change["change"], change["path"]) == ("added", "layer3.2–4")
    assert change["parameters"] == result["after"]["parameters"] - result["before"]["parameters"]


def test_an_override_applies_to_whichever_has_the_parameter(cli):
    result = json.loads(cli("diff", "resnet18", "unet", "--set", "width=8", "--json").stdout)
    assert result["after"]["parameters"] == archspec.load("unet", {"width": 8}).parameters
    assert cli("diff", "resnet18", "unet", "--set", "widht=8").exit_code == 1


def test_diff_formats(cli):
    pair = ("diff", "inception_resnet_v2", "inception_resnet_v2_projected")
    assert "+ stage_b.0–19.shortcut ×20" in cli(*pair).stdout
    assert "| changed | stem.max_pool | kernel 3 → 4" in cli(*pair, "--markdown").stdout
    rows = csv.DictReader(io.StringIO(cli(*pair, "--csv").stdout))
    assert sum(int(row["parameters"]) for row in rows) == 127_289_898 - 53_160_938
    assert "No layer differs" in cli("diff", "resnet", "resnet18").stdout


def test_a_grid_has_what_loading_each_point_gives(cli):
    options = ("--set", "depths=[1,1,1,1],[2,1,1,1]", "--set", "classes=2..6:4", "--size", "32,48")
    points = json.loads(cli("sweep", "resnet", *options, "--json").stdout)["points"]
    assert len(points) == 8
    for point in points:
        net = archspec.load("resnet", point["params"], point["input"])
        assert (point["parameters"], point["macs"]) == (net.parameters, net.macs)


def test_a_point_that_does_not_fit_is_listed_with_its_reason(cli):
    result = cli("sweep", "inception_resnet_v2_projected", "--size", "224,299", "--memory", "16GB")
    misfit, fit = result.stdout.splitlines()[1:3]
    assert result.exit_code == 0
    assert "25 against 26" in misfit
    assert "127,289,898" in fit


def test_a_size_keeps_the_channels_that_a_parameter_sets(cli, spec_file):
    spec = spec_file("input: [$c, 8]\nparams: {c: 3}\nlayers: [conv]")
    result = json.loads(cli("sweep", spec, "--set", "c=1,2", "--size", "5", "--json").stdout)
    assert [point["input"] for point in result["points"]] == [[1, 5], [2, 5]]


def test_a_sweep_fails_if_no_point_fits(cli, spec_file):
    assert cli("sweep", spec_file(MLP), "--set", "width=0,0.5").exit_code == 1


def test_a_spreadsheet_gets_no_formula(cli, spec_file):
    text = cli("sweep", spec_file(MLP), "--set", "note='=1+1','@x',-3", "--csv").stdout
    assert [row["$note"] for row in csv.DictReader(io.StringIO(text))] == ["'=1+1", "'@x", "-3"]


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ((), 2, "something to sweep"),
        (("--set", "width"), 2, "NAME=A,B,C"),
        (("--set", "width=8..1"), 2, "no values"),
        (("--set", "width=1", "--set", "width=2"), 2, "twice"),
        (("--set", "widht=1,2"), 1, "did you mean `width`"),
        (("--set", "width=1..999999999999"), 1, "limit"),
        (("--size", "8"), 1, "axes after the channels"),
    ],
)
def test_bad_sweeps(cli, spec_file, options, status, words):
    result = cli("sweep", spec_file(MLP), *options)
    assert result.exit_code == status
    assert words in result.stderr
