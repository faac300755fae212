"""Finds spec files, reads them, and applies `extends` and `include`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from archspec.diagnostics import Diagnostic, Findings, Note, Source, Span, closest, fault, quote
from archspec.spec.model import BlockDefinition, Fallback, Override, Spec, builtin, same
from archspec.spec.patches import parse_rounds
from archspec.spec.schema import validate_structure
from archspec.syntax import Value, dump_yaml, parse_yaml, read_yaml
from archspec.syntax.loader import require_small

MAX_FILES = 64
# Below what file systems allow, so that a suffix and a folder still fit.
_MAX_PATH_BYTES = 2000
_MAX_NAME_BYTES = 250
SUFFIXES = (".yaml", ".yml")

Unsaved = Mapping[str, str]  # texts to read in place of files, by their real paths


def shipped_specs() -> dict[str, Path]:
    package = Path(__file__).parents[1]
    # A wheel has them inside the package, and a checkout beside it.
    folder = package / "specs" if (package / "specs").is_dir() else package.parent / "specs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def read_spec(
    source: str | os.PathLike[str] | Mapping[str, Any], unsaved: Unsaved | None = None
) -> Spec:
    """Read the spec at a path, with a name, or in a mapping."""
    if isinstance(source, Mapping):  # as YAML, it gets the same diagnostics as a file
        return parse_spec(dump_yaml(builtin(source, "network")), "network")
    name = os.fspath(source)
    unsaved = unsaved or {}
    path = locate(name, None, Span(Source(name, "")), unsaved)
    return _read(path, None, unsaved)


def parse_spec(text: str | bytes, name: str) -> Spec:
    """Read a spec from its text. `name` is shown in errors, and stands for its path."""
    reader = _Reader({})
    spec = reader.assemble(Path(name), parse_yaml(text, name))
    return replace(spec, faults=tuple(reader.faults))


def embedded_spec(around: Spec, name: str, written_at: Span) -> Spec:
    """The spec that a step of `around` names. It is looked for beside the file that names it."""
    if name not in around.embedded:
        asker, unsaved = Path(written_at.source.name), around.unsaved
        if not _is_file(asker, unsaved):  # as for a name from --set
            asker = Path(asker.name)
        path = locate(name, asker, written_at, unsaved)
        around.embedded[name] = _read(path, written_at, unsaved)
    return around.embedded[name]


def _read(path: Path, named_at: Span | None, unsaved: Unsaved) -> Spec:
    reader = _Reader(unsaved)
    spec = reader.read(path, named_at)
    return replace(spec, faults=tuple(reader.faults))


def is_shipped(source: Source) -> bool:
    """Whether it is a shipped spec, and so not the user's."""
    return Path(source.name).resolve() in map(Path.resolve, shipped_specs().values())


def _is_file(path: Path, unsaved: Unsaved) -> bool:
    return path.is_file() or (bool(unsaved) and os.path.realpath(path) in unsaved)


def locate(name: str, asker: Path | None, span: Span, unsaved: Unsaved) -> Path:
    """Find the spec that the file `asker` names, or that the user names if `asker` is None.

    A file beside `asker` comes first, but a file that names itself means the shipped spec.
    """
    if "\0" in name:
        raise fault("file", f"{quote(name)} is no file name", span)
    has_long_part = any(len(os.fsencode(part)) > _MAX_NAME_BYTES for part in Path(name).parts)
    if has_long_part or len(os.fsencode(name)) > _MAX_PATH_BYTES:
        raise fault("file", f"{quote(name)} is too long for a file name", span)
    folder = asker.parent if asker else Path()
    beside = [folder / (name + suffix) for suffix in ("", *SUFFIXES)]
    shipped = shipped_specs()
    for path in beside:
        if _is_file(path, unsaved) and not (path == asker and name in shipped):
            return path
        # The user may name a pipe. A spec may not, since reading one can wait for ever.
        if asker is None and path.exists() and not path.is_dir():
            return path
    if name in shipped:
        return shipped[name]
    if name and beside[0].is_dir():
        raise fault("file", f"{quote(name, 200)} is a folder, not a spec", span)

    typed = Path(name)
    siblings = (folder / typed.parent).glob("*.y*ml")
    known = {stem: stem for stem in shipped}
    known |= {sibling.stem: str(typed.parent / sibling.name) for sibling in siblings}
    help = "`archspec list` shows the shipped specs"
    if match := closest(typed.stem, known):
        help = f"did you mean `{known[match]}`?"
    message = f"there is no spec file or shipped spec {quote(name, 200)}"
    raise fault("file", message, span, help=help)


class _Reader:
    def __init__(self, unsaved: Unsaved) -> None:
        self.unsaved = unsaved
        self.done: dict[str, Spec] = {}
        self.open: list[str] = []  # the files that are being read, the outermost first
        self.faults: list[Diagnostic] = []

    def read(self, path: Path, named_at: Span | None) -> Spec:
        key = os.path.realpath(path)
        if key in self.open:
            chain = [Path(file).name for file in (*self.open[self.open.index(key) :], key)]
            message = f"specs extend or include each other in a circle: {' → '.join(chain)}"
            raise fault("cycle", message, named_at)
        if key not in self.done:
            if len(self.done) + len(self.open) >= MAX_FILES:
                raise fault("limit", f"the spec spans over {MAX_FILES} files, the limit", named_at)
            self.open.append(key)
            self.done[key] = self.assemble(path, self.document(path, named_at))
            self.open.pop()
        return self.done[key]

    def document(self, path: Path, named_at: Span | None) -> Value:
        text = self.unsaved.get(os.path.realpath(path))
        if text is None:
            return read_yaml(path, named_at)
        require_small(text, str(path), named_at)
        return parse_yaml(text, str(path))

    def follow(self, name: Value, path: Path) -> Spec:
        return self.read(locate(name.text, path, name.span, self.unsaved), name.span)

    def assemble(self, path: Path, document: Value) -> Spec:
        if not isinstance(document.data, dict):
            problem = "this file is empty" if document.data is None else "this is not a spec"
            help = "a spec has `input:` and `layers:`; `archspec new` writes a starter"
            raise fault("bad-value", problem, document.span, help=help)
        self.faults += validate_structure(document)
        keys = {key: value for key, value in document.data.items() if value.data is not None}
        spec = _file_spec(path, keys, Span(document.span.source))
        spec = replace(spec, written=document, unsaved=self.unsaved)
        for name, inner in _table(keys.get("specs")).items():
            spec.embedded[name] = self.assemble(path.with_name(Path(name).name or "spec"), inner)
        included = [self.follow(name, path) for name in _as_list(keys.get("include"))]
        spec = _include(spec, included)
        return _extend(self.follow(keys["extends"], path), spec) if "extends" in keys else spec


def _table(value: Value | None) -> dict[str, Value]:
    return value.data if value and value.data else {}


def _as_list(value: Value | None) -> list[Value]:
    if value is None:
        return []
    return value.data if isinstance(value.data, list) else [value]


def _text(value: Value | None) -> str:
    return value.text.strip() if value else ""


def _fallback(given: dict[str, Value]) -> Fallback | None:
    return Fallback(_table(given.get("params")), _table(given.get("defaults"))) if given else None


def _file_spec(path: Path, keys: dict[str, Value], span: Span) -> Spec:
    """Return the spec of one file alone, before `include` and `extends` are applied."""
    blocks = {
        name: BlockDefinition(
            name,
            block.place,
            _table(block.data.get("params")),
            block.data["layers"],
            _text(block.data.get("description")),
            _fallback(_table(block.data.get("fallback"))),
        )
        for name, block in _table(keys.get("blocks")).items()
    }
    outputs = keys.get("outputs")
    if outputs and not isinstance(outputs.data, dict):
        outputs = Value(_as_list(outputs), outputs.span)
    return Spec(
        name=_text(keys.get("name")) or path.stem,
        span=span,
        description=_text(keys.get("description")),
        input=keys.get("input"),
        written_input=keys.get("input"),
        params=_table(keys.get("params")),
        defaults=_table(keys.get("defaults")),
        blocks=blocks,
        layers=keys.get("layers"),
        patches=parse_rounds(keys.get("patch")),
        outputs=outputs,
        expect=keys.get("expect"),
        keys=tuple(table.data for table in _as_list(keys.get("keys")) if table.data),
        ignore_keys=tuple(word.text for word in _as_list(keys.get("ignore_keys"))),
        preprocessing=keys["preprocessing"].plain() if "preprocessing" in keys else {},
        allow=frozenset(word.text for word in _as_list(keys.get("allow"))),
        trusted=frozenset([span.source]),
    )


def _include(spec: Spec, others: list[Spec]) -> Spec:
    findings = Findings()
    blocks: dict[str, BlockDefinition] = {}
    included = [_with_fallback(block, other) for other in others for block in other.blocks.values()]
    for block in included:
        first = blocks.setdefault(block.name, block)
        if not _same_block(first, block) and block.name not in spec.blocks:
            with findings.collecting():
                raise fault(
                    "duplicate-name",
                    f"two included files define the block {quote(block.name)} differently",
                    block.span,
                    Note("the other definition", first.span),
                    help="rename one, or define it in the including file",
                )
    findings.raise_any()
    trusted = spec.trusted.union(*(other.trusted for other in others))
    return replace(spec, blocks=blocks | spec.blocks, trusted=trusted)


def _with_fallback(block: BlockDefinition, home: Spec) -> BlockDefinition:
    """The block with its file's parameters and defaults to fall back on."""
    params, defaults = block.fallback or ({}, {})
    params = params | {name: value for name, value in home.params.items() if value.data is not None}
    defaults = _merge_defaults(defaults, home.defaults)
    return block._replace(fallback=Fallback(params, defaults)) if params or defaults else block


def _merge_defaults(base: dict[str, Value], own: dict[str, Value]) -> dict[str, Value]:
    return base | {name: _merge_arguments(base.get(name), value) for name, value in own.items()}


def _extend(base: Spec, spec: Spec) -> Spec:
    """Lay `spec` over `base`, and note what changes, since that waives the base's expectations."""
    defaults = _merge_defaults(base.defaults, spec.defaults)
    differing_params = [
        name for name, value in spec.params.items() if not same(value, base.params.get(name))
    ]
    changed = [name for name in differing_params if name in base.params]
    changed += [
        name
        for name, block in spec.blocks.items()
        if name in base.blocks and not _same_block(block, base.blocks[name])
    ]
    if any(not same(value, base.defaults.get(name)) for name, value in defaults.items()):
        changed.append("defaults")
    replaced = {key: getattr(spec, key) for key in ("input", "layers", "outputs")}
    changed += [k for k, value in replaced.items() if value and not same(value, getattr(base, k))]
    if spec.patches:
        changed.append("patch")

    base = base.after_changing(*changed)
    # Restating a value beside others that change is a matter of style, not an oversight.
    overrides = [
        Override(name, value, base.params.get(name), idle=not differing_params, from_file=True)
        for name, value in spec.params.items()
    ]
    return replace(
        spec,
        **{key: value or getattr(base, key) for key, value in replaced.items()},
        params=base.params | spec.params,
        defaults=defaults,
        blocks=base.blocks | spec.blocks,
        patches=base.patches + spec.patches,
        expect=spec.expect or base.expect,
        keys=spec.keys or base.keys,
        embedded=base.embedded | spec.embedded,
        written_input=base.written_input or spec.written_input,
        ignore_keys=(*base.ignore_keys, *spec.ignore_keys),
        preprocessing=base.preprocessing | spec.preprocessing,
        allow=base.allow | spec.allow,
        overrides=tuple(overrides),
        trusted=base.trusted | spec.trusted,
        changed=base.changed,
    )


def _merge_arguments(base: Value | None, value: Value) -> Value:
    if base and isinstance(base.data, dict) and isinstance(value.data, dict):
        return replace(value, data=base.data | value.data)
    return value


def _same_block(a: BlockDefinition, b: BlockDefinition) -> bool:
    def params(block: BlockDefinition) -> list[tuple[str, Any]]:
        """A list, because their order decides which one a bare argument sets."""
        return [(name, value.plain()) for name, value in block.params.items()]

    return params(a) == params(b) and same(a.layers, b.layers)
