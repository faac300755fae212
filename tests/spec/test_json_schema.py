import json

import jsonschema
import pytest
import yaml

import archspec
from archspec.spec import shipped_specs
from archspec.spec.json_schema import json_schema
from archspec.syntax import read_yaml

VALIDATOR = jsonschema.Draft7Validator(json_schema())


@pytest.mark.parametrize("name", shipped_specs())
def test_shipped_specs_validate_and_are_clean(name):
    path = shipped_specs()[name]
    VALIDATOR.validate(read_yaml(path).plain())
    VALIDATOR.validate(yaml.safe_load(path.read_bytes()))
    assert not archspec.load(name).warnings


@pytest.mark.parametrize(
    "text",
    [
        "layer: []",
        "layers: [conv: {kernel_size: 3}]",
        "layers: [conv: {out: 0}]",
        "layers: [conv: {padding: full}]",
        "layers: [concat: [[dropout: 2]]]",
        "layers: [{conv: 8, relu: ~}]",
        "blocks: {a: {layers: [residual: {scal: 1}]}}",
        "defaults: {conv: {bias: 3}}",
    ],
)
def test_mistakes_do_not(text):
    assert not VALIDATOR.is_valid(yaml.safe_load(text))


def test_the_starter_points_to_the_schema(cli, tmp_path):
    path = tmp_path / "mine.yaml"
    assert cli("new", path).exit_code == 0
    schema = json.loads(
        (tmp_path / path.read_text().split("\n")[0].split("$schema=")[1]).read_text()
    )
    assert schema == json.loads(cli("schema").stdout)
    jsonschema.validate(read_yaml(path).plain(), schema)
    assert not archspec.load(path).warnings

    path.write_text("my work")
    assert cli("new", path).exit_code == 1 and path.read_text() == "my work"
