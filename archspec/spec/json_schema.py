"""A JSON Schema for editors, made from the pydantic models and the op registry."""

import inspect
from typing import Any

from archspec.ops import MERGES, OPS
from archspec.spec.installed import load_installed_ops
from archspec.spec.patches import BRING_STEPS, PatchFile
from archspec.spec.schema import Settings, SpecFile
from archspec.spec.steps import COMMON_DESCRIPTIONS, CONTAINER_DESCRIPTIONS, CONTAINERS, HOLD_STEPS

Schema = dict[str, Any]

_STEP = {"$ref": "#/$defs/step"}
_PATCHES = {"$ref": "#/$defs/patches"}
_EXPRESSION = {"$ref": "#/$defs/expression"}


def json_schema() -> Schema:
    load_installed_ops()
    schema = SpecFile.model_json_schema()
    settings = _fields(Settings.model_json_schema())
    common = {name: {"description": text} for name, text in COMMON_DESCRIPTIONS.items()}
    common |= {name: settings[name] | common[name] for name in ("repeat", "expect")}
    branches = {"type": ["array", "object"], "items": _STEP, "additionalProperties": _STEP}
    known = settings | dict.fromkeys(HOLD_STEPS, _STEP) | {"branches": branches}
    known |= {key: {} for key in ("step", "stride", "until")}
    for merge in MERGES.values():
        known |= _fields(merge.model_json_schema())
    calls = {}
    for name, signature in CONTAINERS.items():
        arguments = {key: known[key] for key in signature.arguments}
        calls[name] = _call(arguments, common, CONTAINER_DESCRIPTIONS[name])
    for name, op in OPS.items():
        arguments = _fields(op.model_json_schema())
        calls[name] = _call(arguments, common, inspect.cleandoc(op.__doc__ or ""))

    top, definitions = schema["properties"], schema["$defs"]
    # Some YAML readers take 1e-3 or 1_000 for text.
    definitions["expression"] = {"type": "string", "pattern": r"\$|^[-+]?[\d_.]+([eE][-+]?\d+)?$"}
    definitions["calls"] = {"type": "object", "properties": calls}  # any other key is a block
    definitions["step"] = {
        "anyOf": [
            {"enum": list(OPS)},
            {"type": "string"},
            {"type": "array", "items": _STEP},
            {"allOf": [{"$ref": "#/$defs/calls"}], "minProperties": 1, "maxProperties": 1},
        ]
    }
    definitions["BlockFile"]["properties"]["layers"] |= _STEP
    totals = definitions["ExpectFile"]["properties"]
    for key in ("output", "parameters", "macs"):
        totals[key] |= settings[key]
    several = {"type": "object", "additionalProperties": settings["input"]}
    top["input"]["anyOf"] = [settings["input"], several]
    top["layers"] |= _STEP
    definitions["patch"] = PatchFile.model_json_schema()
    for verb in BRING_STEPS:
        definitions["patch"]["properties"][verb] |= _STEP
    top["patch"] |= _PATCHES
    definitions["patches"] = {
        "anyOf": [{"$ref": "#/$defs/patch"}, {"type": "array", "items": _PATCHES}]
    }
    top["defaults"]["properties"] = {
        name: {"$ref": f"#/$defs/calls/properties/{name}"} for name in calls
    }
    for key in ("include", "outputs", "ignore_keys", "allow"):  # one word may stand for a list
        top[key]["type"] = ["array", "string"]
    top["outputs"]["type"].append("object")
    top["keys"]["type"] = ["array", "object"]
    return {"$schema": "http://json-schema.org/draft-07/schema#", **schema, "title": "archspec"}


def _fields(model: Schema) -> Schema:
    return {name: _or_expression(field) for name, field in model.get("properties", {}).items()}


def _or_expression(schema: Schema) -> Schema:
    """Any value, and any part of one, may be an expression."""
    forms = []
    for form in schema.get("anyOf", [schema]):
        form = {key: part for key, part in form.items() if key not in ("title", "default")}
        if "anyOf" in form:
            form = _or_expression(form)
        if "items" in form:
            form["items"] = _or_expression(form["items"])
        if "properties" in form:
            form["properties"] = _fields(form)
        forms.append(form)
    return {"anyOf": [*forms, _EXPRESSION]}


def _call(arguments: Schema, common: Schema, description: str) -> Schema:
    named = {"type": "object", "properties": arguments | common, "additionalProperties": False}
    forms: list[Schema] = [named]
    if arguments:  # the first one may be given alone, as in `conv: 64`
        first = next(iter(arguments.values()))
        forms.append({"allOf": [first], "not": {"type": "object"}})
    return {"description": description, "anyOf": [*forms, {"type": "null"}]}
