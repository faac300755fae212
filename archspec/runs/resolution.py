"""The network that a spec or a run stands for, given the weights and the caller's overrides.

What the weights were trained as fills in all that the caller left open: parameters, the input's
size, the classes and the preprocessing.
"""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import prod
from pathlib import Path
from typing import Any

from archspec.analysis.heads import class_parameter, is_dense
from archspec.diagnostics import ArchspecError, SpecError, listing, quote
from archspec.network import Network, Node, check, load
from archspec.network.equivalence import difference
from archspec.ops import Shape, show
from archspec.runs.folder import RunFolder, is_run
from archspec.runs.provenance import GIVEN_PATCHES, Provenance
from archspec.runs.tasks import TaskRecord
from archspec.spec import Spec, read_spec, shipped_specs
from archspec.spec.files import SUFFIXES, is_shipped
from archspec.spec.model import Patches, same
from archspec.syntax import Value

type Source = Network | str | os.PathLike[str] | Mapping[str, Any]  # a spec or a run

# What torchvision's classifiers expect, and with them most files that do not say.
IMAGENET = {
    "mean": [0.485, 0.456, 0.406],
    "std": [0.229, 0.224, 0.225],
    "fit": "crop",
    "centre": 0.875,
}


@dataclass(frozen=True)
class Overrides:
    """As `archspec.load` takes them."""

    params: Mapping[str, Any] | None = None
    input: Sequence[int] | Mapping[str, Sequence[int]] | None = None
    outputs: Sequence[str] | None = None
    patch: Patches | None = None


@dataclass(frozen=True)
class Resolved:
    network: Network
    classes: list[str] | None = None  # the names of its outputs
    preprocessing: dict[str, Any] | None = None  # fields of `InputFormat`, if anything states them
    notes: list[str] = field(default_factory=list)
    task: TaskRecord | None = None  # what its outputs were trained for, if that is known
    is_cut: bool = False  # its first output is not the one that was trained


def find_run(source: Source) -> RunFolder | None:
    """Open the source as a run if it is a folder, unless it only shares its name with a spec."""
    if isinstance(source, Network | Mapping) or not (path := Path(source).expanduser()).is_dir():
        return None
    has_file = any(Path(f"{path}{suffix}").is_file() for suffix in SUFFIXES)
    if (has_file or os.fspath(source) in shipped_specs()) and not is_run(path):
        return None
    return RunFolder.open(path)


def resolve(
    source: Source | RunFolder, overrides: Overrides, trained: Provenance | None, exact: bool
) -> Resolved:
    """With `exact`, any network but the one that the weights were trained as is refused."""
    source = source.network() if isinstance(source, RunFolder) else source
    if trained is None:
        network = load(
            source, overrides.params, overrides.input, overrides.outputs, overrides.patch
        )
        return Resolved(network, preprocessing=network.spec.preprocessing or None)

    spec = source.spec if isinstance(source, Network) else read_spec(source)
    spec = spec.override(overrides.params, overrides.input, patch=overrides.patch)
    carried = _carried_params(spec, trained, exact)
    patched = _with_trained_patches(spec.override(carried), trained)
    whole = _at_trained_size(patched, trained, exact)
    notes = _adoption_notes(spec, whole, carried)
    whole = _with_trained_classes(whole, trained, exact)
    network = load(whole, outputs=overrides.outputs)
    changed = _difference(whole, trained)
    # The weights may be those of a backbone that was cut at the same outputs.
    if changed and (network is whole or _difference(network, trained)):
        message = f"{whole.name} is not the network that the weights were trained as: {changed}"
        if exact:
            help = "use their own run with no --set, or fine-tune this network with `train`"
            raise ArchspecError(message, help=help)
        notes.append(f"Note: {message}")

    main, trained_main = (next(iter(each.outputs.values())) for each in (network, whole))
    same_head = main is trained_main or _last_path(main) == _last_path(trained_main)
    is_named = same_head and _has_trained_outputs(network, trained)
    task = trained.task if is_named or (same_head and not trained.classes) else None
    classes = trained.classes if is_named else None
    return Resolved(network, classes, _preprocessing(network, trained), notes, task, not same_head)


def _has_trained_outputs(network: Network, trained: Provenance) -> bool:
    if not trained.classes or is_dense(network) != trained.is_dense:
        return False
    # Masks of two classes may be scored by one channel.
    return len(trained.classes) == max(network.output[0], 2 if trained.is_dense else 1)


def _last_path(node: Node) -> str:
    return list(node.walk())[-1].path


def _given(spec: Spec) -> set[str]:
    return {override.name for override in spec.overrides if not override.from_file}


def _carried_params(spec: Spec, trained: Provenance, exact: bool) -> dict[str, Value]:
    """Return the parameters that were overridden in training, unless edited in the spec since."""
    then = trained.parsed_spec
    if then is None or then.name != spec.name:
        return {}

    def was_overridden(name: str) -> bool:
        written = spec.params[name]
        if trained.overrides is None:  # an old run, which did not record them
            return exact or is_shipped(written.span.source)
        return name in trained.overrides and trained.overrides[name] == written.plain()

    return {
        name: value
        for name, value in then.params.items()
        if name in spec.params.keys() - _given(spec)
        and not same(value, spec.params[name])
        and was_overridden(name)
    }


def _with_trained_patches(spec: Spec, trained: Provenance) -> Spec:
    """Add the patches that a caller gave this same spec in training, before this caller's own."""
    then = trained.parsed_spec
    if then is None or then.name != spec.name:
        return spec
    count = len(spec.patches) - spec.given_rounds
    if (trained.overrides or {}).get(GIVEN_PATCHES) != count:
        return spec
    own, given = spec.patches[:count], spec.patches[count:]
    again = [spec.plain_patch(patch) for patches in given for patch in patches]
    earlier = (
        tuple(patch for patch in patches if then.plain_patch(patch) not in again)
        for patches in then.patches[count:]
    )
    if not (carried := tuple(filter(None, earlier))):
        return spec
    return replace(spec, patches=own, given_rounds=0).with_patches(carried + given)


def _at_trained_size(spec: Spec, trained: Provenance, exact: bool) -> Network:
    shape = trained.input
    then = trained.parsed_spec
    if shape is None or spec.input is None or spec.input_is_given:
        return check(spec)
    if then and (exact or then.name == spec.name):
        with suppress(SpecError):  # then it is another network, as the caller will find
            return check(spec.override(input=shape))

    network = check(spec)
    # To fine-tune published weights at a size of one's own is usual.
    takes_size = exact or then is not None or is_shipped(spec.input.span.source)
    if takes_size and len(shape) == len(network.input) and shape[1:] != network.input[1:]:
        with suppress(SpecError):
            return load(network, input=(network.input[0], *shape[1:]))
    return network


def _with_trained_classes(network: Network, trained: Provenance, exact: bool) -> Network:
    """Give the network as many outputs as the weights have classes.

    A count that the caller gave is kept. Without `exact`, so is one in the caller's own file.
    """
    if not trained.classes or is_dense(network) != trained.is_dense:
        return network
    if _has_trained_outputs(network, trained):
        return network
    name = class_parameter(network, len(trained.classes))
    if name is None or name in _given(network.spec):
        return network
    if exact or is_shipped(network.spec.params[name].span.source):
        return load(network, params={name: len(trained.classes)})
    return network


def _difference(network: Network, trained: Provenance) -> str | None:
    if trained.parsed_spec is None:
        return None
    inputs: dict[str, Shape] = {name: node.output for name, node in network.inputs.items()}
    shape = inputs if len(inputs) > 1 else network.input
    try:
        original = check(trained.parsed_spec.override(input=shape), fixes=False)
        if original.input != trained.input:
            return difference(original, network) or _scrambling(trained.parsed_spec, original)
        return difference(original, network)
    except SpecError as error:
        return f"theirs does not build here ({error.diagnostics[0].message})"


def _scrambling(spec: Spec, resized: Network) -> str | None:
    """Describe a layer that flattens another shape than it did in training, or return None.

    A 16×8 map flattens to a vector that fits the weights for an 8×16 one, in another order.
    """
    calls = check(spec, fixes=False).calls
    for layer in resized.layers:
        then = calls.get(layer.path, [layer])[0]
        flattens = len(layer.output) == 1 and prod(layer.input) == layer.output[0]
        if flattens and layer.output == then.output and layer.input != then.input:
            return f"{quote(layer.path)} flattens {show(layer.input)}, and did {show(then.input)}"
    return None


def _preprocessing(network: Network, trained: Provenance) -> dict[str, Any] | None:
    if trained.preprocessing is None:
        return IMAGENET | network.spec.preprocessing if network.spec.preprocessing else None
    if trained.test_centre and trained.test_size == network.input[1:]:
        return trained.preprocessing | {"centre": trained.test_centre}
    return trained.preprocessing


def _adoption_notes(spec: Spec, network: Network, carried: dict[str, Value]) -> list[str]:
    taken = [f"{name}={quote(value.plain())[1:-1]}" for name, value in carried.items()]
    if added := len(network.spec.all_patches()) - len(spec.all_patches()):
        taken.append(f"{added} patch" if added == 1 else f"{added} patches")
    if not same(spec.input, network.spec.input):
        taken.append(f"input {show(network.input)}")
    return [f"As the weights were trained: {listing(taken)}"] if taken else []
