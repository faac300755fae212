"""The module of one layer, with formulas for its arguments."""

from archspec.codegen.formulas import Formulas, RequiredFormula, Unsolved, simplified
from archspec.codegen.members import OpModule
from archspec.codegen.scope import ConstructorScope
from archspec.codegen.text import Raw, literal
from archspec.network import Layer
from archspec.ops import Call
from archspec.ops.activation import Activation
from archspec.ops.shapes import with_features

_WINDOW = ("kernel", "stride", "dilation")


def op_module(layer: Layer, call: Call, scope: ConstructorScope, channels: Formulas) -> OpModule:
    """`channels` are the formulas for the channel count that enters the layer."""
    _require_fixed_window(layer, scope)
    formulas = {}
    for argument in call.arguments:
        if argument.field == "in":
            formulas[argument.name] = channels
        else:
            formulas[argument.name] = scope.formulas(layer, argument.field or argument.name)
    if "kernel_size" in formulas and "padding" in formulas:
        halves = (simplified(f"({kernel}) // 2") for kernel in formulas["kernel_size"])
        formulas["padding"] += tuple(halves)
    for argument in call.arguments:
        if argument.value == layer.output:  # as the shape of a learned tensor is
            shapes = (with_features(layer.output, Raw(count)) for count in channels)  # type: ignore[arg-type]
            formulas[argument.name] += tuple(map(literal, shapes))
    formulas["init"] = scope.formulas(layer, "init")
    return OpModule(call, formulas, isinstance(layer.op, Activation))


def _require_fixed_window(layer: Layer, scope: ConstructorScope) -> None:
    """With `padding: same` the window decides the layer's class, so it cannot be an argument."""
    if vars(layer.op).get("padding") != "same":
        return
    formulas = (formula for name in _WINDOW for formula in scope.formulas(layer, name))
    if any(isinstance(formula, RequiredFormula) for formula in formulas):
        raise Unsolved
