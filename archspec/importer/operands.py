"""The tensors that do not depend on the input: weights, constants and random masks."""

from math import prod
from typing import Any, NamedTuple

from torch import Tensor
from torch.export.graph_signature import InputKind, InputSpec

from archspec.diagnostics import quote
from archspec.ops import ShapeError
from archspec.ops.layout import RESHAPES
from archspec.ops.traced import Constant, RandomMask, Stored

MAX_CONSTANT = 100_000  # values; ops recognise a constant by looking at them
_KEPT_BUFFERS = ("running_mean", "running_var", "relative_position_index")  # as our ops have them
_KEEP_VALUES = (*RESHAPES, "to", "contiguous", "clone", "lift_fresh_copy", "alias")


class StandardizedWeight(NamedTuple):
    """A convolution's weight, with each filter normalised."""

    weight: Stored
    eps: float
    gain: Stored | None


def held_tensor(spec: InputSpec, tensor: Tensor) -> Stored | Constant:
    key, shape, values = spec.target or "", tuple(tensor.shape), tensor.detach().flatten()
    if spec.kind != InputKind.PARAMETER and not key.endswith(_KEPT_BUFFERS):
        return Constant(shape, tuple(values.tolist()) if len(values) <= MAX_CONSTANT else ())
    some = values[:MAX_CONSTANT].double()
    fill = float(f"{some[0]:.6g}") if some.min() == some.max() else None
    return Stored(key, shape, fill, float(some.square().mean().sqrt()))


def without_input(function: str, arguments: dict[str, Any], result: Any) -> Any:
    """The result of a call that reads no value of the input."""
    first = next(iter(arguments.values()))
    shape = tuple(getattr(result, "shape", ()))
    match first, function:
        case _, "empty" | "new_empty":
            return Constant(shape, ())
        case _, "zeros" | "new_zeros":  # as for a recurrent layer, which the error should name
            return Constant(shape, (0.0,))
        case Constant(), "bernoulli" if isinstance(arguments.get("p"), float):
            return RandomMask(shape, arguments["p"])
        case RandomMask(), "div" if isinstance(arguments["other"], float):
            return first._replace(scale=first.scale / arguments["other"])
        case Stored() | Constant(), _ if function in _KEEP_VALUES:
            return first._replace(shape=shape)
        case Stored() | Constant(), "slice" if shape == first.shape:  # as in `weight[:, None]`
            return first
        case Stored(), "mul" if isinstance(arguments["other"], float):
            return first._replace(factor=first.factor * arguments["other"])
        case Stored(), "batch_norm":
            return StandardizedWeight(first, arguments["eps"], arguments["weight"])
        case Stored(), "layer_norm" if arguments["weight"] is None:
            return StandardizedWeight(first, arguments["eps"], None)
        case StandardizedWeight(gain=None), "mul" if isinstance(arguments["other"], Stored):
            return first._replace(gain=arguments["other"])
        case StandardizedWeight(gain=Stored() as gain), "mul":
            return first._replace(gain=without_input(function, arguments | {"self": gain}, result))
        case StandardizedWeight(), _ if function in RESHAPES:
            return first._replace(weight=first.weight._replace(shape=shape))
        case Stored(), "expand" | "repeat" if prod(shape[1:]) == prod(first.shape):
            return first._replace(shape=(1, *shape[1:]))
        case Constant(), "detach" | "expand":
            return first
        case Stored(), _:
            raise ShapeError(f"it calculates with the parameter {quote(first.key, 200)} alone")
    raise ShapeError("it makes a tensor that does not depend on the input")
