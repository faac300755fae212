"""The op behind a decorated class or function: its arguments, shape rule, cost and call."""

import inspect
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Any, ClassVar, NamedTuple, cast, get_args

import torch
from pydantic import BeforeValidator, PydanticUserError, TypeAdapter
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from archspec.codegen.text import class_name, identifier
from archspec.diagnostics import ArchspecError, quote
from archspec.ops import UNKNOWN, Argument, Call, Op, Shape, ShapeError, TooSmall, show
from archspec.ops.operands import Operand, OptionalResult, Result
from archspec.spec.steps import COMMON
from archspec.syntax.arithmetic import whole

_INFERRED = ("in_channels", "in_shape")
_BATCH = 2  # a batch of 1 would hide a `squeeze`
_SCALARS = (bool, int, float, str)
_FUNCTION = """
class {name}(nn.Module):
    def __init__(self, **arguments):
        super().__init__()
        self.arguments = arguments

    def forward(self, x, **tensors):
        return {function}(x, **tensors, **self.arguments)
"""


class Plugin(NamedTuple):
    target: Any  # an nn.Module class, or a function
    shape: Callable[..., Sequence[int]] | None = None
    parameters: Callable[..., int] | None = None
    macs: Callable[..., int] | None = None


class PluginOp(Op):
    plugin: ClassVar[Plugin]
    keeps_rank = False
    opaque = True

    def output(self, shape: Shape) -> Shape:
        if _has_unknown_size(shape, *self.operand_shapes().values()):
            return ()
        if self.plugin.shape is None:
            output = self.observed_output(shape)
        else:
            with self.blaming("its shape rule"):
                output = tuple(map(operator.index, self.ask(self.plugin.shape, shape)))
        if not output or min(output) < 1:
            raise TooSmall(f"`{self.name}` leaves nothing of {show(shape)}")
        return output

    def observed_output(self, shape: Shape) -> Shape:
        """Find the output's shape by running the op on the meta device.

        An op with a rule for its MACs need not run there, so it is then tried on the CPU.
        """
        with self.blaming("finding its output's shape", rule="macs"), torch.no_grad():
            try:
                with torch.device("meta"):
                    result = self.run(shape, partial(torch.empty, _BATCH))
            except Exception:  # code that reads values fails there in many ways
                if self.plugin.macs is None:
                    raise
                with torch.random.fork_rng(devices=[]):
                    result = self.run(shape, partial(torch.rand, _BATCH))
        if not isinstance(result, torch.Tensor) or result.shape[:1] != (_BATCH,):
            raise ShapeError(f"`{self.name}` must give one tensor, with the batch first")
        return tuple(result.shape[1:])

    def parameters(self, shape: Shape) -> int:
        if _has_unknown_size(shape, *self.operand_shapes().values()):
            return 0
        with self.blaming("counting its parameters", rule="parameters"), torch.device("meta"):
            if self.plugin.parameters:
                return operator.index(self.ask(self.plugin.parameters, shape))
            made = self.make(shape)
            return sum(p.numel() for p in made.parameters()) if isinstance(made, nn.Module) else 0

    def reach(self, shape: Shape) -> tuple[()]:
        return ()  # reports leave the receptive field blank rather than guess

    def macs(self, shape: Shape) -> int:
        if _has_unknown_size(shape, *self.operand_shapes().values()):
            return 0
        with self.blaming("counting its MACs", rule="macs"), torch.device("meta"):
            if self.plugin.macs:
                return operator.index(self.ask(self.plugin.macs, shape))
            with FlopCounterMode(display=False) as counter:
                self.run(shape, partial(torch.empty, 1))
            return int(counter.get_total_flops()) // 2  # a MAC is two FLOPs

    def call(self, shape: Shape) -> Call:
        target = self.plugin.target
        inferred = (Argument(k, v, field="in") for k, v in self.inferred(shape).items())
        arguments = (*inferred, *self.passed(*self.settings()))
        imported = f"from {target.__module__} import {target.__name__}"
        if inspect.isclass(target):
            return Call(target.__name__, arguments, helpers=(imported,))
        name = identifier(class_name(self.name), {target.__name__})
        wrapper = _FUNCTION.format(name=name, function=target.__name__)
        return Call(name, arguments, helpers=(imported, wrapper))

    def inferred(self, shape: Shape) -> dict[str, Any]:
        wanted = inspect.signature(self.plugin.target).parameters
        return {k: v for k, v in zip(_INFERRED, (shape[0], shape), strict=True) if k in wanted}

    def settings(self) -> dict[str, Any]:
        """Its arguments other than those that name steps."""
        return {name: value for name, value in self if name not in self.operands()}

    def operand_shapes(self) -> dict[str, Shape]:
        return {name: value.shape for name, value in self if isinstance(value, Operand)}

    def run(self, shape: Shape, tensor: Callable[..., torch.Tensor]) -> object:
        others = {name: tensor(*other) for name, other in self.operand_shapes().items()}
        return self.make(shape)(tensor(*shape), **others)

    def make(self, shape: Shape) -> Callable[..., object]:
        target, arguments = self.plugin.target, self.inferred(shape) | self.settings()
        if not inspect.isclass(target):
            return partial(target, **arguments)
        return cast(nn.Module, target(**arguments)).eval()

    def ask(self, rule: Callable[..., Any], shape: Shape) -> Any:
        """Call a rule with the arguments that it names, or with all if it takes `**arguments`."""
        _, *wanted = inspect.signature(rule).parameters.values()
        known = self.inferred(shape) | dict(self) | self.operand_shapes()
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in wanted):
            known = {p.name: known[p.name] for p in wanted if p.name in known}
        return rule(shape, **known)

    @contextmanager
    def blaming(self, task: str, rule: str = "") -> Iterator[None]:
        """Whatever the user's code raises becomes a diagnostic at the step."""
        try:
            yield
        except ValueError as error:
            raise ShapeError(f"`{self.name}` does not fit here: {error}") from None
        except Exception as error:
            message = f"`{self.name}` failed in {task}: {type(error).__name__}: {error}"
            help = f"if it cannot run on the meta device, give `archspec.op` a rule for `{rule}`"
            raise ShapeError(message, help=help if rule else None) from None


def _has_unknown_size(*shapes: Shape) -> bool:
    """Whether an earlier error left a size unknown, which a user's rule would not expect."""
    return any(size is UNKNOWN for shape in shapes for size in shape)


def fields_of(target: Any) -> dict[str, Any]:
    """The arguments that a spec can give, as pydantic fields."""
    parameters = list(inspect.signature(target, eval_str=True).parameters.values())
    if not inspect.isclass(target):
        parameters = parameters[1:]  # a function's first is its input
    tensors = _further_tensors(target)
    fields = {}
    for parameter in parameters:
        name, required = parameter.name, parameter.default is parameter.empty
        if name in tensors:
            continue
        if name in _INFERRED or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        annotation = _annotation(parameter)
        is_free = not (name in (*COMMON, "plugin") or name[0] == "_" or hasattr(PluginOp, name))
        if annotation and is_free:
            fields[name] = (annotation, ... if required else parameter.default)
        elif annotation or required:
            reason = "a spec cannot hold its type" if is_free else "archspec uses that name"
            raise ArchspecError(f"{target.__name__} cannot take {quote(name)} as an op: {reason}")
    return fields | tensors


def _further_tensors(target: Any) -> dict[str, Any]:
    """Return a field for each tensor that `target` is called with after its input.

    A parameter counts as a tensor if it is annotated as one, or is required by a `forward`.
    """
    is_class = inspect.isclass(target)
    signature = inspect.signature(target.forward if is_class else target, eval_str=True)
    fields = {}
    skipped = 2 if is_class else 1  # the input, and a method's `self`
    for parameter in list(signature.parameters.values())[skipped:]:
        required = parameter.default is parameter.empty
        is_tensor = torch.Tensor in (parameter.annotation, *get_args(parameter.annotation))
        is_named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        if is_named and (is_tensor or (is_class and required)):
            fields[parameter.name] = (Result, ...) if required else (OptionalResult, None)
    return fields


def _annotation(parameter: inspect.Parameter) -> Any:
    """The type to validate with, or None for one that YAML cannot express, such as a tensor."""
    kind, default = parameter.annotation, parameter.default
    has_default = default is not parameter.empty
    if has_default and not isinstance(default, (*_SCALARS, list, tuple, type(None))):
        return None
    if kind is parameter.empty:
        kind = type(default) if isinstance(default, _SCALARS) else Any
    try:
        TypeAdapter(kind)
    except PydanticUserError:
        return None
    sequence = tuple if "tuple" in str(kind).lower() else list

    def convert(value: Any) -> Any:
        """As for every op, 64.0 is a whole number. YAML has no tuples."""
        return sequence(map(convert, value)) if isinstance(value, list) else whole(value)

    return kind if kind is Any else Annotated[kind, BeforeValidator(convert)]
