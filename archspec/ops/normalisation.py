"""Normalisation layers."""

from collections.abc import Mapping
from math import prod
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, model_validator

from archspec.ops.arguments import Count, Fraction, Integer, Positive
from archspec.ops.base import Argument, Call, NewOp, Op, channels_in, small_module
from archspec.ops.initialisation import Init, VectorInit
from archspec.ops.layout import Permute
from archspec.ops.shapes import (
    Shape,
    ShapeError,
    TooSmall,
    axis_of,
    channels_first,
    divide,
    show,
    spatial,
    torch_dim,
)
from archspec.ops.traced import Fields, Traced, tidy
from archspec.ops.traits import Affine

_CHANNEL_NORM = '''
class ChannelNorm(nn.Module):
    """Layer norm over the channels of a feature map."""

    def __init__(self, channels, eps=1e-5, elementwise_affine=True, bias=True):
        super().__init__()
        self.shape, self.eps = (channels,), eps
        self.weight = self.bias = None
        if elementwise_affine:
            self.weight = nn.Parameter(torch.ones(channels))
            self.bias = nn.Parameter(torch.zeros(channels)) if bias else None

    def extra_repr(self):
        return f"{self.shape}, eps={self.eps}"

    def forward(self, x):
        x = x.movedim(1, -1)
        x = nn.functional.layer_norm(x, self.shape, self.weight, self.bias, self.eps)
        return x.movedim(-1, 1)
'''


_RMS_CHANNELS = '''
class ChannelRMSNorm(nn.RMSNorm):
    """RMS norm over the channels of a feature map."""

    def forward(self, x):
        return super().forward(x.movedim(1, -1)).movedim(-1, 1)
'''


def _is_small(eps: float) -> float:
    if eps >= 1:  # as in `batch_norm: 64`
        raise ValueError("this sets `eps`, which must be below 1; channels are inferred: remove it")
    return eps


Epsilon = Annotated[Positive, AfterValidator(_is_small)]


class Norm(Op):
    """Subclasses declare `affine` and `init` themselves, to have their own first argument."""

    trailing = True

    @model_validator(mode="after")
    def _init_needs_weights(self) -> Self:
        if self.scheme() and not vars(self)["affine"]:
            raise ValueError("`init` has no weights to set, because `affine` is false")
        return self

    def scheme(self) -> Init | None:
        init: Init | None = vars(self)["init"]
        return None if init == Init("ones") else init  # which is how every norm starts

    def features(self, shape: Shape) -> int:
        return shape[0]

    def parameters(self, shape: Shape) -> int:
        return 2 * self.features(shape) if vars(self)["affine"] else 0

    def spellings(self, shape: Shape) -> dict[str, tuple[Any, ...]]:
        if self.scheme() or not vars(self)["affine"]:
            return {}
        return {"init": (None, Init("ones"))}

    @classmethod
    def from_torch(cls, call: Traced) -> Fields:
        weight, given = call.arguments["weight"], call.arguments
        if weight and not given["bias"] and "bias" not in cls.model_fields:
            raise ShapeError("it has a weight but no bias")
        fields = {"eps": given["eps"], "affine": weight is not None}
        # A norm that starts at zero lets its residual block start as the identity.
        return fields | {"init": "zeros"} if weight and weight.fill == 0 else fields


class BatchNorm(Norm):
    """Batch normalisation of each channel. `momentum` is PyTorch's: the weight of the new batch."""

    name = "batch_norm"
    synonyms = ("BatchNorm2d", "BatchNormalization", "bn")
    storage = "own"
    affine_in_evaluation = True
    tuning = ("momentum",)

    eps: Epsilon = 1e-5
    momentum: Fraction = 0.1
    affine: bool = True
    init: VectorInit | None = None

    def output(self, shape: Shape) -> Shape:
        if len(shape) > 1:
            spatial(shape, self.name)
        return shape

    def call(self, shape: Shape) -> Call:
        arguments = (channels_in("channels", shape[0]), *self.passed("eps", "momentum", "affine"))
        return Call(f"nn.BatchNorm{max(len(shape) - 1, 1)}d", arguments, self.scheme())

    def as_affine(self, state: Mapping[str, Any], prefix: str) -> Affine:
        weight = state.get(f"{prefix}weight", 1)
        bias = state.get(f"{prefix}bias", 0)
        scale = weight * (state[f"{prefix}running_var"] + self.eps) ** -0.5
        return Affine(scale, bias - state[f"{prefix}running_mean"] * scale)

    @classmethod
    def from_torch(cls, call: Traced) -> Fields:
        if not call.arguments["training"]:
            raise ShapeError("its statistics stay frozen in training")
        if call.arguments["running_mean"] is None:
            raise ShapeError("it keeps no running statistics")
        return super().from_torch(call) | {"momentum": tidy(call.arguments["momentum"])}


class LayerNorm(Norm):
    """Normalises across the channels or features or, with `axis: -1`, across the last axis."""

    name = "layer_norm"
    synonyms = ("LayerNormalization", "LayerNorm2d", "ln")
    defaults_to_features = True

    eps: Epsilon = 1e-5
    affine: bool = True
    init: VectorInit | None = None
    axis: Literal[0, -1] = 0
    bias: bool = True

    def parameters(self, shape: Shape) -> int:
        tensors = 0
        if self.affine:
            tensors = 2 if self.bias else 1
        return tensors * self.features(shape)

    def features(self, shape: Shape) -> int:
        return shape[self.axis]

    def call(self, shape: Shape) -> Call:
        arguments = (
            channels_in("features", self.features(shape)),
            *self.passed("eps"),
            Argument("elementwise_affine", self.affine, True, "affine"),
            *self.passed("bias"),
        )
        if self.axis == -1 or len(shape) == 1:
            return Call("nn.LayerNorm", arguments, self.scheme())
        return Call("ChannelNorm", arguments, self.scheme(), (_CHANNEL_NORM,))

    @classmethod
    def from_torch(cls, call: Traced) -> Fields:
        if len(call.arguments["normalized_shape"]) > 1:
            raise ShapeError("it normalises across several axes")
        bias = call.arguments["bias"] is not None or call.arguments["weight"] is None
        return super().from_torch(call) | {"axis": call.axis(-1), "bias": bias}

    @classmethod
    def from_run(cls, run: list[Op], shape: Shape) -> Fields | None:
        to_channels_last = (*range(1, len(shape)), 0)
        to_channels_first = (len(shape) - 1, *range(len(shape) - 1))
        match run:
            case [Permute(axes=there), LayerNorm(axis=-1) as norm, Permute(axes=back)]:
                fields = norm.model_dump(exclude={"axis", "init"})
                fields["init"] = norm.init.scheme if norm.init else None
                if there == to_channels_last and back == to_channels_first:
                    return fields
        return None


class GroupNorm(Norm):
    """Normalises each of `groups` groups of channels, sample by sample."""

    name = "group_norm"
    synonyms = ("GroupNormalization", "gn")
    storage = "own"

    groups: Count
    eps: Epsilon = 1e-5
    affine: bool = True
    init: VectorInit | None = None

    def output(self, shape: Shape) -> Shape:
        channels_first(shape, self.name)
        if divide(shape[0], "channels", self.groups, "groups") * prod(shape[1:]) < 2:
            raise TooSmall(f"each group of {show(shape)} has one value, too few to normalise")
        return shape

    def reach(self, shape: Shape) -> None:
        return None  # its statistics span the whole map

    def call(self, shape: Shape) -> Call:
        arguments = (
            Argument("groups", self.groups, positional=True),
            channels_in("channels", shape[0]),
            *self.passed("eps", "affine"),
        )
        return Call("nn.GroupNorm", arguments, self.scheme())

    @classmethod
    def from_torch(cls, call: Traced) -> Fields:
        return super().from_torch(call) | {"groups": call.arguments["num_groups"]}


class InstanceNorm(Norm):
    """Normalises each channel of each sample. As in PyTorch, it has no weights by default."""

    name = "instance_norm"
    synonyms = ("InstanceNorm2d",)

    eps: Epsilon = 1e-5
    affine: bool = False
    init: VectorInit | None = None

    def output(self, shape: Shape) -> Shape:
        if prod(spatial(shape, self.name)) < 2:
            raise TooSmall(f"each channel of {show(shape)} has one value, too few to normalise")
        return shape

    def reach(self, shape: Shape) -> None:
        return None  # its statistics span the whole map

    def call(self, shape: Shape) -> Call:
        arguments = (channels_in("channels", shape[0]), *self.passed("eps", "affine"))
        return Call(f"nn.InstanceNorm{len(shape) - 1}d", arguments, self.scheme())

    @classmethod
    def from_torch(cls, call: Traced) -> Fields:
        if call.arguments["running_mean"] is not None:
            raise ShapeError("it keeps running statistics")
        return super().from_torch(call)


class RMSNorm(NewOp):
    """Divides by the root mean square of the channels or features, and scales each by a weight."""

    name = "rms_norm"
    synonyms = ("RMSNormalization",)
    trailing = True
    defaults_to_features = True

    eps: Epsilon = 1e-6
    affine: bool = True
    axis: Literal[0, -1] = 0

    def parameters(self, shape: Shape) -> int:
        return shape[self.axis] if self.affine else 0

    def call(self, shape: Shape) -> Call:
        arguments = (
            channels_in("features", shape[self.axis]),
            Argument("eps", self.eps),
            Argument("elementwise_affine", self.affine, True, "affine"),
        )
        if self.axis == -1 or len(shape) == 1:
            return Call("nn.RMSNorm", arguments)
        return Call("ChannelRMSNorm", arguments, helpers=(_RMS_CHANNELS,))

    @classmethod
    def from_torch(cls, call: Traced) -> Fields:
        if len(call.arguments["normalized_shape"]) > 1:
            raise ShapeError("it normalises across several axes")
        eps = call.arguments["eps"] or 2.0**-23  # PyTorch's default: the epsilon of float32
        return {"eps": eps, "affine": call.arguments["weight"] is not None, "axis": call.axis(-1)}


class L2Normalize(NewOp):
    """Scales the channels or features, or another `axis`, to a Euclidean length of 1."""

    name = "l2_normalize"
    synonyms = ("l2_norm", "UnitNormalization")
    trailing = True
    defaults_to_features = True

    axis: Integer = 0

    def output(self, shape: Shape) -> Shape:
        axis_of(shape, self.axis)
        return shape

    def call(self, shape: Shape) -> Call:
        result = "nn.functional.normalize(x, dim=self.dim)"
        return small_module("L2Normalize", result, dim=torch_dim(self.axis))
