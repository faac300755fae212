"""From a spec to a checked network, or to every error in it."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from archspec.diagnostics import Diagnostic, Findings, Note, SpecError, plural
from archspec.network import lints
from archspec.network.equivalence import difference
from archspec.network.expansion import Expansion
from archspec.network.finishing import cut_after, finish
from archspec.network.integers import infer_integers
from archspec.network.network import Network
from archspec.network.tree import Block
from archspec.spec import Spec, read_spec
from archspec.spec.files import parse_spec
from archspec.spec.model import Patches
from archspec.spec.static_check import StaticCheck

# With one of these, a parameter may seem unread only because its reader is at fault.
_ERRORS_THAT_HIDE_READS = ("unknown-parameter", "unknown-key", "bad-expression", "bad-step")


def load(
    source: str | os.PathLike[str] | Mapping[str, Any] | Network,
    params: Mapping[str, Any] | None = None,
    input: Sequence[int] | Mapping[str, Sequence[int]] | None = None,
    outputs: Sequence[str] | Mapping[str, str] | None = None,
    patch: Patches | None = None,
) -> Network:
    """Read and check a spec, given by its path or name or as a mapping. It needs no torch.

    `params` and `input` override the spec's. `outputs` picks the steps to return, by their paths,
    and drops whatever follows the last of them. `patch` is as that key of a spec. A faulty spec
    raises SpecError.
    """
    if isinstance(source, Network) and not (params or patch) and input is None and outputs is None:
        return source
    spec = source.spec if isinstance(source, Network) else read_spec(source)
    return check(spec.override(params, input, outputs, patch))


def loads(
    text: str,
    params: Mapping[str, Any] | None = None,
    input: Sequence[int] | Mapping[str, Sequence[int]] | None = None,
    outputs: Sequence[str] | Mapping[str, str] | None = None,
    patch: Patches | None = None,
) -> Network:
    """As `load`, for YAML text. Files that it names are looked for in the working folder."""
    return check(parse_spec(text, "network").override(params, input, outputs, patch))


@dataclass(frozen=True)
class Analysis:
    """All that checking has found, whether or not the spec has errors."""

    diagnostics: list[Diagnostic]
    spec: Spec | None = None  # None if it could not be read
    root: Block | None = None  # after an error, sizes and costs that depend on it are UNKNOWN
    network: Network | None = None  # only without errors

    @property
    def ok(self) -> bool:
        return self.network is not None


def check(spec: Spec, fixes: bool = True) -> Network:
    """Without `fixes`, errors come faster, but with no advice that needs inference to run again."""
    analysis = analyze_spec(spec, fixes)
    if analysis.network is None:
        raise SpecError(analysis.diagnostics)
    return analysis.network


def analyze_spec(spec: Spec, fixes: bool = True) -> Analysis:
    expansion = Expansion(spec)
    findings = expansion.findings
    if not expansion.finished:
        return Analysis(in_order(findings), spec)
    static = StaticCheck(spec, findings).run()
    if not any(found.code in _ERRORS_THAT_HIDE_READS for found in findings):
        findings.add(*lints.unread_overrides(spec, static))
    if findings:
        from archspec.network.repairs import with_repairs  # only a faulty spec pays for the import

        errors = in_order(with_repairs(expansion) if fixes else findings)
        finish(expansion.root, set())
        return Analysis(errors, spec, expansion.root)
    try:
        network = _completed(expansion, static)
    except SpecError as error:
        return Analysis(error.diagnostics, spec, expansion.root)
    return Analysis(list(network.warnings), spec, network.root, network)


def _completed(expansion: Expansion, static: StaticCheck) -> Network:
    """Add what needs a tree without errors: totals, the network's expectations, and warnings."""
    spec = expansion.spec
    network = Network(spec, expansion.root, expansion.inputs, expansion.outputs)
    cut_after(network.root, set(network.outputs.values()))
    finish(network.root, network.tapped)
    integers = infer_integers(network)
    expectations = expansion.expander.expectations
    expectations.of_network(expansion.scope, network.output, network.root)

    warnings = Findings()
    found = (*lints.warnings(expansion, static, network.tapped), *_surplus_items(network))
    warnings.add(*(warning for warning in found if warning.code not in spec.allow))
    silenceable = (
        replace(w, notes=(*w.notes, Note(f"`allow: [{w.code}]` in the spec silences this")))
        for w in warnings
    )
    return replace(
        network,
        integers=integers,
        warnings=tuple(in_order(silenceable)),
        expectations=len(expectations.held),
        waived=len(expectations.waived),
    )


def _surplus_items(network: Network) -> Iterator[Diagnostic]:
    """Warn of a list that was made longer, if the network is the same without one of its items."""
    spec = network.spec
    for name, value, replaced, _, _ in spec.overrides:
        if not (replaced and spec.params[name] is value and isinstance(replaced.data, list)):
            continue
        items, usual = value.items(), len(replaced.data)
        if len(items) <= usual:
            continue
        # Lists are read from the front, and their last item often as `[-1]`.
        for index in reversed(range(len(items))[-2:]):
            shorter = replace(value, data=items[:index] + items[index + 1 :])
            if _is_same(network, replace(spec, params=spec.params | {name: shorter})):
                message = f"item {index + 1} of `{name}` changes no layer"
                help = f"the list that it replaces has {plural(usual, 'item')}"
                yield Diagnostic("idle-override", message, items[index].span, help=help)
                break


def _is_same(network: Network, spec: Spec) -> bool:
    expansion = Expansion(spec)
    if expansion.findings:
        return False
    other = Network(spec, expansion.root, expansion.inputs, expansion.outputs)
    finish(other.root, other.tapped)
    return difference(network, other) is None


def in_order(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    return sorted(diagnostics, key=lambda d: (d.file or "", d.line or 0, d.column or 0))
