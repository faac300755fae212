"""Reads one step: what it calls, and which argument is which."""

import inspect
from functools import cache
from typing import NamedTuple

from archspec.diagnostics import Diagnostic, closest, fault, listing, quote
from archspec.ops import MERGES, OPS, Op
from archspec.spec import advice
from archspec.spec.installed import load_installed_ops
from archspec.spec.model import BlockDefinition, Spec
from archspec.syntax import Value

COMMON_DESCRIPTIONS = {
    "name": "Its name in reports and in the state_dict.",
    "repeat": "Apply it N times; $i counts from 0.",
    "when": "If false, the step passes its input through.",
    "expect": "The shape that it must put out.",
}
COMMON = tuple(COMMON_DESCRIPTIONS)  # the arguments that every step takes
HOLD_STEPS = ("layers", "branches", "shortcut", "project")


class Signature(NamedTuple):
    name: str
    arguments: tuple[str, ...]  # the first one first
    required: tuple[str, ...]
    op: type[Op] | None = None
    block: BlockDefinition | None = None

    @property
    def is_container(self) -> bool:
        return self.op is None and self.block is None


CONTAINERS = {
    name: Signature(name, arguments, arguments[:1])
    for name, arguments in {
        "sequence": ("layers",),
        **{name: ("branches", *merge.model_fields) for name, merge in MERGES.items()},
        "residual": ("layers", "scale", "shortcut", "project"),
        "use": ("step", "stride"),
        "reuse": ("step",),
        "branch": ("layers",),
        "spec": ("file", "params", "until", "head"),
    }.items()
}
CONTAINER_DESCRIPTIONS = {
    "sequence": "Steps in order.",
    **{name: inspect.cleandoc(merge.__doc__ or "") for name, merge in MERGES.items()},
    "residual": "shortcut(x) + scale * layers(x).",
    "use": "The result of an earlier named step.",
    "reuse": "Runs an earlier named step again, with the same weights.",
    "branch": "A branch of a merge that `when` can leave out, or that `repeat` makes several of.",
    "spec": "A whole spec as one step.",
}


# No block or plugin can have these names. The other containers came after release 0.1.0, so their
# names stay free for the specs that already use them.
RESERVED = ("sequence", "concat", "add", "multiply", "residual", "use", "reuse")


class Step(NamedTuple):
    callee: Value
    given: Value | None = None  # a mapping of arguments, or the first one alone


def steps_in(value: Value) -> list[Value]:
    """Wherever a list of steps goes, a single step may stand."""
    return value.data if isinstance(value.data, list) else [value]


def parse_step(value: Value) -> Step:
    if isinstance(value.data, str):
        return Step(value)
    if isinstance(value.data, list):
        return Step(Value("sequence", value.span), value)
    if not (isinstance(value.data, dict) and value.data):
        found = "nothing" if value.data is None else quote(value.plain())
        help = "a step is a name such as `relu`, or `conv: {out: 64}`"
        raise fault("bad-step", f"expected a step here, but found {found}", value.span, help=help)
    (name, given), *others = value.data.items()
    if others:
        extra, extra_value = others[0]
        help = f"if {quote(extra)} is an argument, put it inside: `{name}: {{{extra}: ...}}`"
        if extra in OPS or extra in CONTAINERS:
            help = "start each step with `- `"
        elif "type" in value.data or "op" in value.data:
            help = "the op is the key: `conv: {out: 64}`"
        message = f"a step has one key, but this has {listing(value.data)}"
        raise fault("bad-step", message, extra_value.place, help=help)
    return Step(Value(name, given.place, name), None if given.data is None else given)


def resolve(spec: Spec, callee: Value, name: object, inside: str | None = None) -> Signature:
    """Blocks come before ops, so that a new op breaks no spec; a block may wrap its namesake."""
    if not isinstance(name, str):
        raise fault("bad-step", f"{quote(name)} is not the name of an op or block", callee.span)
    if name in RESERVED:
        return CONTAINERS[name]
    if name in spec.blocks and not (name == inside and (name in OPS or name in CONTAINERS)):
        block = spec.blocks[name]
        required = tuple(key for key, value in block.params.items() if value.data is None)
        return Signature(name, tuple(block.params), required, block=block)
    if name in CONTAINERS and name not in OPS:
        return CONTAINERS[name]
    if name not in OPS:
        load_installed_ops()
    if name in OPS:
        return _signature(OPS[name])
    message = f"there is no op or block {quote(name)}"
    help = advice.for_callee(name, callees(spec), list(spec.params))
    raise fault("unknown-op", message, callee.span, help=help)


@cache
def _signature(op: type[Op]) -> Signature:
    required = tuple(name for name, field in op.model_fields.items() if field.is_required())
    return Signature(op.name, tuple(op.model_fields), required, op=op)


def signature_of(spec: Spec, name: str, inside: str | None = None) -> Signature | None:
    """What a step of this name calls, as far as the text says. It may be a `$parameter`."""
    param = spec.params.get(name[1:]) if name.startswith("$") else None
    name = param.text if param else name
    if name not in callees(spec):
        return None
    return resolve(spec, Value(name, spec.span), name, inside)


def callees(spec: Spec) -> list[str]:
    return [*CONTAINERS, *OPS, *spec.blocks]


class BoundArguments(NamedTuple):
    arguments: dict[str, Value]
    faults: list[Diagnostic]
    is_understood: bool = True  # despite any faults, it is plain what was meant


def bind(given: Value | None, signature: Signature) -> BoundArguments:
    """A step's arguments by name. A misspelt one is reported, and bound to what it stands for."""
    if given is None or given.data is None:
        return BoundArguments({}, [])
    if not isinstance(given.data, dict):
        return _bind_first(given, signature)

    known = (*signature.arguments, *COMMON)
    arguments = {}
    faults = []
    is_understood = True
    for name, value in given.data.items():
        if name not in known:
            message = f"`{signature.name}` has no argument {quote(name)}"
            hint = advice.for_argument(name, known, is_step=name in OPS or name in CONTAINERS)
            if signature.name == "spec" and not closest(name, known):
                hint = "a parameter of the spec that it holds goes under `params: {...}`"
            faults.append(Diagnostic("unknown-key", message, value.place, help=hint))
            if name in advice.INFERRED:
                continue
            meant = closest(name, known, advice.ARGUMENT_SYNONYMS, sure=True)
            if meant and meant not in given.data and not advice.idiom(name, of_callee=False):
                arguments[meant] = value
            else:
                is_understood = False
        elif value.data is None and not value.text:
            faults.append(Diagnostic("bad-value", f"{quote(name)} has no value", value.place))
            is_understood = False
        else:
            arguments[name] = value
    if signature.is_container and signature.arguments[0] not in arguments:
        del faults[1:]  # steps or branches written straight under the container: one mistake
    return BoundArguments(arguments, faults, is_understood)


def _bind_first(given: Value, signature: Signature) -> BoundArguments:
    """Bind a value without a name, as in `conv: 64`, to the first argument."""
    words = (
        word
        for item in given.items()
        for word in (item.data if isinstance(item.data, dict) else [item.text])
    )
    if signature.op and any(word in OPS for word in words):
        message = f"`{signature.name}` is an op, and holds no steps"
        help = "branches go under `concat`, `add` or `multiply`, and a shortcut's under `residual`"
        error = Diagnostic("bad-step", message, given.span, help=help)
        return BoundArguments({}, [error], is_understood=False)
    if not signature.arguments:
        error = Diagnostic("unknown-key", f"`{signature.name}` takes no argument", given.span)
        return BoundArguments({}, [error], is_understood=False)
    return BoundArguments({signature.arguments[0]: given}, [])


def branches_in(value: Value) -> list[tuple[Value | None, Value]]:
    """Each branch, with its name if it has one."""
    if not (isinstance(value.data, list | dict) and value.data):
        message = "`branches` must be a list of branches, or a mapping from name to branch"
        raise fault("bad-value", message, value.span)
    if isinstance(value.data, list):
        return [(None, branch) for branch in value.data]
    return [(Value(name, branch.place, name), branch) for name, branch in value.data.items()]
