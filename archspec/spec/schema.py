"""The structure of a spec file. Arguments are validated later, once expressions are evaluated."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from archspec.diagnostics import Diagnostic, SpecError, closest
from archspec.diagnostics.message import AllowedCode
from archspec.ops.arguments import Dimensions, Integer, Natural
from archspec.spec.pixels import Pixels
from archspec.syntax import StrictModel, Value, validate

SYNONYMS = {
    **dict.fromkeys(["parameters", "args", "arguments", "variables"], "params"),
    **dict.fromkeys(["input_shape", "input_size", "inputs"], "input"),
    **dict.fromkeys(["steps", "model", "network", "backbone"], "layers"),
    **dict.fromkeys(["base", "inherits", "parent"], "extends"),
    "modules": "blocks",
    **dict.fromkeys(["patches", "edits", "overrides"], "patch"),
    "params": "parameters",
    "flops": "macs",
}


def _as_text(value: Any) -> Any:
    """`name: 2024` and `name: true` are text here; the spec takes them as they were typed."""
    return value if isinstance(value, list | dict) else str(value)


def _none_as_empty(value: Any) -> Any:
    return {} if value is None else value


def _word_as_list(value: Any) -> Any:
    if value is None:
        return []
    return [value] if isinstance(value, str) else value


def _table_as_list(value: Any) -> Any:
    return [value] if isinstance(value, dict) else value


def _number_as_bool(value: Any) -> Any:
    return bool(value) if type(value) in (int, float) else value


def _paths(outputs: Any) -> Any:
    return list(outputs.values()) if isinstance(outputs, dict) else outputs


Text = Annotated[str, BeforeValidator(_as_text), Field(title="text")]
Table = Annotated[dict[str, Any], BeforeValidator(_none_as_empty)]
Words = BeforeValidator(_word_as_list)


class FallbackFile(StrictModel):
    params: Table = Field(default_factory=dict)
    defaults: Table = Field(default_factory=dict)


class BlockFile(StrictModel):
    description: Text = Field("", description="What the block is.")
    params: Table = Field({}, description="Parameters with their defaults; ~ marks a required one.")
    layers: Any = Field(description="The block's steps.")
    fallback: FallbackFile | None = Field(
        None, description="`params` and `defaults` that apply within it where the spec gives none."
    )


class ExpectFile(StrictModel):
    steps: Table = Field({}, description="Shapes by path, for steps that another file wrote.")
    output: Any = Field(None, description="The shape of the (first) output.")
    parameters: Any = Field(None, description="The number of parameters.")
    macs: Any = Field(None, description="Multiply-accumulates for one sample.")


class SpecFile(StrictModel):
    name: Text = Field("", description="The network's name; by default the file's.")
    description: Text = Field("", description="What the network is.")
    extends: str | None = Field(None, description="A spec to start from: a name or a path.")
    include: Annotated[list[str], Words] = Field([], description="Specs whose blocks to bring in.")
    input: Any = Field(None, description="One sample's shape, channels first, with no batch axis.")
    params: Table = Field({}, description="Parameters, which `--set` can override.")
    defaults: Table = Field({}, description="Arguments for every use of an op or block.")
    blocks: Annotated[dict[str, BlockFile], BeforeValidator(_none_as_empty)] = Field(
        {}, description="Named groups of steps, with parameters."
    )
    layers: Any = Field(None, description="The network's steps.")
    patch: Any = Field(None, description="Changes to steps, which are found by path or by op.")
    outputs: Annotated[list[str], Words, BeforeValidator(_paths)] = Field(
        [],
        description="The named steps to return, or a mapping from each result's key to its step.",
    )
    expect: ExpectFile | None = Field(None, description="Totals that the network must have.")
    keys: Annotated[list[dict[str, Any]], BeforeValidator(_table_as_list)] = Field(
        [], description="Patterns from our weight keys to upstream's, or a list of such tables."
    )
    specs: Table = Field({}, description="Whole specs, by the `file` that `spec` steps give.")
    ignore_keys: Annotated[list[str], Words] = Field(
        [], description="Patterns of keys that weights may have and this network does not need."
    )
    preprocessing: Pixels | None = Field(
        None, description="How images are prepared for weights that do not say so themselves."
    )
    allow: Annotated[list[AllowedCode], Words] = Field([], description="Warnings to silence.")


class Settings(StrictModel):
    """The values in a spec that belong to no op, once evaluated. Each is validated alone."""

    input: Dimensions = (1,)
    repeat: Natural = 1
    when: Annotated[bool, BeforeValidator(_number_as_bool)] = True
    expect: Dimensions = (1,)
    scale: float = 1.0
    axis: Integer = 0
    step: Text = ""
    file: str = ""
    params: dict[str, Any] = Field(default_factory=dict)
    head: bool = True
    output: Dimensions = (1,)
    parameters: Natural = 0
    macs: Natural = 0


def validate_structure(document: Value) -> list[Diagnostic]:
    """Unknown keys are returned, and put right in `document` so that checking can go on."""
    try:
        validate(SpecFile, document, SYNONYMS)
    except SpecError as error:
        if any(found.code != "unknown-key" for found in error.diagnostics):
            raise
        _correct(document, SpecFile)
        if blocks := document.data.get("blocks"):
            for block in blocks.items():
                _correct(block, BlockFile)
        if expect := document.data.get("expect"):
            _correct(expect, ExpectFile)
        if preprocessing := document.data.get("preprocessing"):
            _correct(preprocessing, Pixels)
        try:
            validate(SpecFile, document)
        except SpecError:
            raise error from None
        return error.diagnostics
    return []


def _correct(table: Value, model: type[StrictModel]) -> None:
    """Rename each unknown key to the one that was probably meant, or else drop it."""
    given = table.data if isinstance(table.data, dict) else {}
    for key in [key for key in given if key not in model.model_fields]:
        value = given.pop(key)
        if meant := closest(key, model.model_fields, SYNONYMS):
            given.setdefault(meant, value)
