"""One step at one place in the walk: what it calls, and with which arguments."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple

from archspec.diagnostics import Note, Span, SpecError, fault, listing
from archspec.network.scope import LazyValue, Scope, setting
from archspec.ops import Shape, Tokens, show
from archspec.spec import Spec
from archspec.spec.advice import likely_callee
from archspec.spec.steps import COMMON, Signature, Step, bind, callees, parse_step, resolve
from archspec.syntax import Value, is_expression

Edits = Mapping[Span, dict[str, Value]]  # arguments to change, by the span of their step


class Site(NamedTuple):
    signature: Signature
    span: Span
    arguments: dict[str, LazyValue]
    shape: Shape
    scope: Scope
    is_understood: bool = True  # it is plain what the arguments mean
    # For each argument that a patch has set, that patch's turn.
    patched: Mapping[str, int] = MappingProxyType({})

    def scope_of(self, argument: str) -> Scope:
        """Where the steps that an argument holds are read."""
        return self.arguments[argument].scope if argument in self.patched else self.scope

    def fields(self) -> tuple[str, Span, Shape, Shape, dict[str, Value]]:
        """Return the first fields of this step's `Node`. The output starts as the input."""
        written = {name: lazy.value for name, lazy in self.arguments.items()}
        return self.signature.name, self.span, self.shape, self.shape, written

    def own(self) -> dict[str, LazyValue]:
        return {name: lazy for name, lazy in self.arguments.items() if name not in COMMON}

    def missing(self) -> list[str]:
        return [name for name in self.signature.required if name not in self.arguments]

    def require_arguments(self) -> None:
        if missing := self.missing():
            if not self.is_understood:  # it is there, under a name that has been reported
                raise SpecError
            name, blanks = self.signature.name, ", ".join(f"{key}: ..." for key in missing)
            message = f"`{name}` needs {listing(missing)}"
            raise fault("missing-key", message, self.span, help=f"write `{name}: {{{blanks}}}`")


def prepare(
    value: Value,
    shape: Shape,
    scope: Scope,
    edits: Edits,
    report: Callable[[SpecError, Scope], None],
) -> Site:
    """Resolve what a step calls, and gather its arguments from defaults, the step and `edits`.

    A misspelling is reported, and the walk goes on with what it stands for.
    """
    spec, step = scope.spec, parse_step(value)
    callee = LazyValue(step.callee, scope)
    name, written = step.callee.data, step.callee
    if is_expression(name):
        name, written = callee.get(), callee.origin().value
    try:
        signature = resolve(spec, written, name, scope.block)
    except SpecError as error:
        when = None
        if step.given and isinstance(step.given.data, dict):
            when = step.given.data.get("when")
        if written is not step.callee and when and not setting("when", LazyValue(when, scope)):
            # As in `$act: {when: $act != none}`: what is never built needs no op.
            switched_off = {"when": LazyValue(when, scope)}
            identity = resolve(spec, written, "identity")
            return Site(identity, step.callee.span, switched_off, shape, scope)
        if (guess := _guess(spec, step, name, scope)) is None:
            raise
        report(error, scope)
        signature = guess

    own = bind(step.given, signature)
    arguments: dict[str, LazyValue] = {}
    faults, is_understood = own.faults, own.is_understood
    # Where a block has an op's name, that name's defaults are the block's.
    tables = (scope.fallback.defaults, spec.defaults) if scope.fallback else (spec.defaults,)
    for table in tables:
        if signature.name in table and (signature.block or signature.name not in spec.blocks):
            defaults = bind(table[signature.name], signature)
            outer = scope._replace(params={})  # a default sees no block's parameters
            arguments |= {key: LazyValue(given, outer) for key, given in defaults.arguments.items()}
            faults = faults + defaults.faults
            is_understood = is_understood and defaults.is_understood
    # A residual takes only one of these two, so its own replaces a default for either.
    if own.arguments.keys() & {"shortcut", "project"} and signature.is_container:
        arguments = {k: v for k, v in arguments.items() if k not in ("shortcut", "project")}
    for key, given in (own.arguments | edits.get(step.callee.span, {})).items():
        arguments[key] = LazyValue(given, scope)
    if faults:
        report(SpecError(faults), scope)
    return Site(signature, step.callee.span, arguments, shape, scope, is_understood)


def _guess(spec: Spec, step: Step, name: object, scope: Scope) -> Signature | None:
    """What a misspelt step calls, if its arguments bear that out."""
    meant = likely_callee(name, callees(spec)) if isinstance(name, str) else None
    if meant is None or meant == scope.block:
        return None
    signature = resolve(spec, step.callee, meant)
    arguments, _, is_understood = bind(step.given, signature)
    return signature if is_understood and arguments.keys() >= set(signature.required) else None


def require_clear_width(site: Site) -> None:
    """Refuse `$in` as a width along the last axis, where it counts the first axis instead."""
    out = site.arguments.get("out")
    if out is None or "ambiguous-in" in site.scope.spec.allow or not out.reads_in():
        return
    entry, shape = out.scope.shape, site.shape
    counts_tokens = len(shape) > 1 and entry[:-1] == shape[:-1] and entry[0] != entry[-1]
    if counts_tokens and not isinstance(entry, Tokens):
        raise fault(
            "ambiguous-in",
            f"`$in` is {entry[0]} here, the first axis of {show(entry)}, but this "
            f"`{site.signature.name}` works on the last",
            out.value.span,
            Note(f"its input is {show(shape)}", site.span),
            help=f"`$shape[-1]` counts the {entry[-1]} features; `$shape[0]` is what 0.1.0 took",
        )
