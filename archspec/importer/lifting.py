"""Lifts what a user will want to change out of the steps, into `params` and `defaults`."""

from collections import Counter
from typing import Any

from archspec.importer.alignment import is_plain_activation
from archspec.importer.drafting import DraftBlock, DraftStep
from archspec.importer.spellings import OMITTED
from archspec.importer.steps import WIRES, TracedStep, op_defaults, weighted
from archspec.ops import OPS

# Arguments that tend to hold for a whole network. The others say what a layer is, and stay with it.
_CONVENTIONS = (
    "padding",
    "bias",
    "eps",
    "momentum",
    "ceil_mode",
    "count_include_pad",
    "approximate",
    "gain",
)
_GATES = {"sigmoid", "hardsigmoid", "tanh", "softmax", "log_softmax"}


def all_steps(steps: list[DraftStep], blocks: dict[str, DraftBlock]) -> list[DraftStep]:
    """Return every step that is written, in order. A block's steps follow its first call."""
    found = []
    pending = steps[::-1]
    unseen = dict(blocks)
    while pending:
        found.append(step := pending.pop())
        parts = [unseen.pop(step.kind).steps] if step.kind in unseen else step.parts.values()
        pending += reversed([inner for part in parts for inner in part])
    return found


def lift_classes(root: TracedStep, outputs: list[TracedStep]) -> dict[str, Any]:
    """Make `classes` of the width of the last layer before each output, if it is the output's."""
    if root.output == root.input:
        return {}
    (steps,) = root.parts
    count = root.output[0]
    params = {}
    for end in [steps.index(step) + 1 for step in outputs] or [len(steps)]:
        layer = _last_layer(steps[:end])
        if layer and layer.arguments.get("out") == (count,):
            layer.arguments["out"] = ("$classes",)
            params["classes"] = count
    return params


def lift_depths(steps: list[DraftStep]) -> dict[str, Any]:
    depths: list[int] = []
    for step in steps:
        for key, (best, *_) in step.arguments.items():
            if key in ("repeat", "depth") and isinstance(best, int):
                step.arguments[key] = (f"$depths[{len(depths)}]",)
                depths.append(best)
    return {"depths": depths} if depths else {}


def lift_activation(
    root: TracedStep, steps: list[DraftStep], blocks: dict[str, DraftBlock]
) -> dict[str, Any]:
    """If the network has one activation throughout, let a parameter choose it."""
    kinds = {step.kind for step in root.walk() if is_plain_activation(step)} - _GATES
    if len(kinds) != 1 or any("activation" in block.params for block in blocks.values()):
        return {}
    (kind,) = kinds
    activations = [step for step in steps if step.kind == kind]
    defaults = op_defaults(kind)
    have_defaults = all(
        defaults[name] in spellings
        for step in activations
        for name, spellings in step.arguments.items()
        if name in defaults
    )
    if not activations or not have_defaults:
        return {}
    for step in activations:
        step.kind = "$activation"
        step.arguments = {k: v for k, v in step.arguments.items() if k not in defaults}
    return {"activation": kind}


def shared_defaults(steps: list[DraftStep]) -> dict[str, dict[str, Any]]:
    """Return, for each op, the values that save writing if they become its defaults."""
    found: dict[str, dict[str, Any]] = {}
    for kind in dict.fromkeys(step.kind for step in steps if step.kind in OPS):
        for name, default in op_defaults(kind).items():
            column = [step.arguments[name] for step in steps if step.kind == kind]
            if name not in _CONVENTIONS or (OMITTED,) in column:
                continue
            counts = Counter(value for each in column for value in each if "$" not in str(value))
            commonest = max(counts, key=counts.__getitem__, default=default)
            if counts[commonest] > counts[default] + 1:  # stating it takes a line too
                found.setdefault(kind, {})[name] = commonest
    return found


def _last_layer(steps: list[TracedStep]) -> TracedStep | None:
    """Return the last layer with weights, unless it is in a branch or off the way to the end."""
    for step in reversed(steps):
        if step.weights:
            return step
        if step.kind in WIRES or len(step.parts) > 1:
            return None
        if weighted([step]):
            return _last_layer(step.parts[0])
    return None
