"""A whole spec, and overriding it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from archspec.diagnostics import Diagnostic, Findings, Source, Span, fault, quote, suggest
from archspec.spec.patches import Patch, Round, parse_rounds, setting_as_patch
from archspec.syntax import Value, dump_yaml, parse_yaml

PARAMETER_SYNONYMS = {
    **dict.fromkeys(["num_classes", "n_classes", "nc", "out_features"], "classes"),
    **dict.fromkeys(["act_layer", "act", "nonlinearity"], "activation"),
    **dict.fromkeys(["drop_rate", "dropout_rate"], "dropout"),
    "layers": "depths",
}


type Patches = Mapping[str, Any] | Sequence[Mapping[str, Any]] | Value  # from a caller


class Fallback(NamedTuple):
    """The parameters and defaults of an included block's own file. The including spec's win."""

    params: dict[str, Value]
    defaults: dict[str, Value]


class BlockDefinition(NamedTuple):
    name: str
    span: Span
    params: dict[str, Value]
    layers: Value
    description: str = ""
    fallback: Fallback | None = None


class Override(NamedTuple):
    """A parameter set by an extending file or by the caller."""

    name: str
    value: Value
    replaced: Value | None
    idle: bool  # it had this value already
    from_file: bool


@dataclass(frozen=True)
class Spec:
    name: str
    span: Span
    description: str = ""
    written: Value | None = None  # the whole of its own file
    unsaved: Mapping[str, str] = field(default_factory=dict)  # texts that stand for files
    input: Value | None = None
    input_is_given: bool = False  # by the caller
    written_input: Value | None = None  # before any variant or caller changed it
    params: dict[str, Value] = field(default_factory=dict)
    defaults: dict[str, Value] = field(default_factory=dict)
    blocks: dict[str, BlockDefinition] = field(default_factory=dict)
    layers: Value | None = None
    patches: tuple[Round, ...] = ()
    given_rounds: int = 0  # how many of them, at the end, are the caller's
    outputs: Value | None = None
    outputs_are_given: bool = False  # by the caller, who may well leave steps unused
    expect: Value | None = None
    keys: tuple[dict[str, Value], ...] = ()  # a table for each other implementation
    # The specs that its steps have embedded, by the name that they gave. Each is read once.
    embedded: dict[str, "Spec"] = field(default_factory=dict)
    ignore_keys: tuple[str, ...] = ()
    preprocessing: dict[str, Any] = field(default_factory=dict)  # fields of `Pixels`
    allow: frozenset[str] = frozenset()
    overrides: tuple[Override, ...] = ()
    faults: tuple[Diagnostic, ...] = ()  # unknown keys, to report along with any other errors
    trusted: frozenset[Source] = frozenset()  # the files whose expectations still apply
    changed: tuple[str, ...] = ()  # what was overridden, which waives the other files' expectations

    def override(
        self,
        params: Mapping[str, Any] | None = None,
        input: Sequence[int] | Mapping[str, Sequence[int]] | None = None,
        outputs: Sequence[str] | Mapping[str, str] | None = None,
        patch: Patches | None = None,
    ) -> "Spec":
        """A name with a dot in `params` is a step's argument, and is set after `patch` applies."""
        spec = self
        settings = []
        findings = Findings()
        for name, data in (params or {}).items():
            with findings.collecting():
                value = as_value(data, f"--set {name}")
                if "." in name:
                    settings.append(setting_as_patch(name, value))
                else:
                    spec = spec._with_param(name, value)
        findings.raise_any()
        if patch:
            spec = spec.with_patches(parse_rounds(as_value(patch, "patch", flow=None)))
        if settings:
            spec = spec.with_patches((tuple(settings),))
        if input is not None:
            spec = spec._with_input(as_value(input, "--input"))
        if outputs is not None:
            names = [outputs] if isinstance(outputs, str) else outputs
            names = names if isinstance(names, Mapping) else list(names)
            given = as_value(names, "--outputs")
            spec = replace(spec, outputs=given, outputs_are_given=True, expect=None)
        return spec

    def with_patches(self, rounds: tuple[Round, ...]) -> "Spec":
        given = self.given_rounds + len(rounds)
        spec = replace(self, patches=self.patches + rounds, given_rounds=given)
        return spec.after_changing("patch")

    def all_patches(self) -> list[Patch]:
        return [patch for patches in self.patches for patch in patches]

    def _with_param(self, name: str, value: Value) -> "Spec":
        if name not in self.params:
            help = suggest(name, self.params, PARAMETER_SYNONYMS) or "it has no parameters"
            if name == "input":
                help = "set the input's shape with `--input`"
            span = Span(Source("--set", f"{name}={value.span.source.text}"), width=len(name))
            message = f"{quote(self.name)} has no parameter {quote(name)}"
            raise fault("unknown-parameter", message, span, help=help)
        idle = same(value, self.params[name])
        overrides = (
            *self.overrides,
            Override(name, value, self.params[name], idle, from_file=False),
        )
        spec = replace(self, params=self.params | {name: value}, overrides=overrides)
        return spec if idle else spec.after_changing(name)

    def _with_input(self, value: Value) -> "Spec":
        if self.input and isinstance(self.input.data, dict):
            if isinstance(value.data, dict):
                given = value.data
            else:  # a bare shape is for the first input
                given = {next(iter(self.input.data)): value}
            for name in given.keys() - self.input.data.keys():
                message = f"there is no input {quote(name)}"
                raise fault("unknown-key", message, value.span, help=suggest(name, self.input.data))
            value = Value(self.input.data | given, value.span)
        spec = replace(self, input=value, input_is_given=True)
        return spec if same(value, self.input) else spec.after_changing("input")

    def after_changing(self, *what: str) -> "Spec":
        """Return the spec with its expectations waived because `what` was overridden."""
        changed = tuple(dict.fromkeys((*self.changed, *what)))
        return replace(self, trusted=frozenset(), changed=changed) if what else self

    def blocks_in_play(self) -> dict[str, BlockDefinition]:
        """Return this file's blocks, and the other files' that the spec mentions, at any depth."""
        found = {n: b for n, b in self.blocks.items() if b.span.source is self.span.source}
        pending = [*filter(None, [self.layers]), *self.params.values(), *self.defaults.values()]
        pending += [v for block in found.values() for v in (block.layers, *block.params.values())]
        pending += [patch.written for patch in self.all_patches()]
        while pending and len(found) < len(self.blocks):
            for part in pending.pop().walk():
                words = part.data if isinstance(part.data, dict) else [part.text]
                for name in re.findall(r"\w+", " ".join(words)):
                    if name in self.blocks and name not in found:
                        found[name] = block = self.blocks[name]
                        pending += [block.layers, *block.params.values()]
                        if block.fallback:
                            pending += block.fallback.params.values()
        return {name: block for name, block in self.blocks.items() if name in found}

    def to_yaml(self) -> str:
        """One file that gives the same network without any other, overrides included."""
        return dump_yaml(self.document())

    def document(self) -> dict[str, Any]:
        """Return what `to_yaml` writes, as plain data."""
        blocks = {name: self._plain_block(block) for name, block in self.blocks_in_play().items()}
        key_tables = [_plain(table) for table in self.keys]
        left_out = self.blocks.keys() - blocks.keys()
        trusted = self.expect and self.expect.span.source in self.trusted
        rounds = [[self.plain_patch(patch) for patch in patches] for patches in self.patches]
        document = {
            "name": self.name,
            "description": self.description,
            "input": self.input and self.input.plain(),
            "params": _plain(self.params),
            "defaults": {
                name: self._steps(value)
                for name, value in self.defaults.items()
                if name not in left_out
            },
            "blocks": blocks,
            "layers": self.layers and self._steps(self.layers),
            "patch": rounds[0] if len(rounds) == 1 else rounds,
            "outputs": self.outputs and self.outputs.plain(),
            "expect": self.expect.plain() if self.expect and trusted else None,
            "keys": key_tables[0] if len(key_tables) == 1 else key_tables,
            "specs": {name: spec.document() for name, spec in self.embedded.items()},
            "ignore_keys": list(self.ignore_keys),
            "preprocessing": self.preprocessing,
            # A family file brings blocks and parameters that this member has no use for.
            "allow": sorted(self.allow | {"unused-block", "unused-parameter"}),
        }
        return {key: value for key, value in document.items() if value or key == "layers"}

    def _plain_block(self, block: BlockDefinition) -> dict[str, Any]:
        plain: dict[str, Any] = {}
        if block.description:
            plain["description"] = block.description
        plain["params"] = _plain(block.params)
        plain["layers"] = self._steps(block.layers)
        if block.fallback:
            plain["fallback"] = self._fallback(block.fallback)
        return plain

    def _fallback(self, fallback: Fallback) -> dict[str, Any]:
        params = {name: value for name, value in fallback.params.items() if name not in self.params}
        defaults = {name: self._steps(value) for name, value in fallback.defaults.items()}
        return {"params": _plain(params), "defaults": defaults}

    def plain_patch(self, patch: Patch) -> dict[str, Any]:
        plain: dict[str, Any] = self._steps(patch.written)
        if patch.verb == "set":  # what it sets must stay, even an expectation
            plain["set"] = {
                name: value.text if name == "name" else self._steps(value)
                for name, value in patch.value.data.items()
            }
        if at := patch.get("at"):  # as it was typed, since `1.10` is no number here
            plain["at"] = [item.text for item in at.items()] or at.text
        return plain

    def _steps(self, value: Value) -> Any:
        """Steps as plain data, less the expectations that no longer apply."""
        if isinstance(value.data, list):
            return [self._steps(item) for item in value.data]
        if not isinstance(value.data, dict):
            return value.data
        return {
            key: item.text if key == "name" and item.text else self._steps(item)
            for key, item in value.data.items()
            if key != "expect" or item.span.source in self.trusted
        }


def same(a: Value | None, b: Value | None) -> bool:
    return a is not None and b is not None and bool(a.plain() == b.plain())


def as_value(data: Any, name: str, flow: bool | None = True) -> Value:
    """Python data as if it had been typed, so that it is checked and reported like the rest."""
    if isinstance(data, Value):
        return data
    return parse_yaml(dump_yaml(builtin(data, name), flow).strip(), name)


def builtin(data: Any, name: str) -> Any:
    """Convert `data` to the built-in types that YAML can hold. Errors show `name` as the file."""
    if hasattr(data, "tolist"):  # NumPy and torch values
        return data.tolist()
    if isinstance(data, Mapping):
        return {str(key): builtin(item, name) for key, item in data.items()}
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return [builtin(item, name) for item in data]
    if type(data) not in (bool, int, float, str, type(None)):
        message = f"a {type(data).__name__} cannot be a value in a spec"
        help = "give a number, a word such as `relu`, or a list"
        raise fault("bad-value", message, Span(Source(name, repr(data))), help=help)
    return data


def _plain(values: dict[str, Value]) -> dict[str, Any]:
    return {name: value.plain() for name, value in values.items()}
