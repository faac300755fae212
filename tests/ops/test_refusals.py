"""What a shape rule refuses must fail in PyTorch too, unless the docs say that we are stricter."""

from functools import cache

import pytest
import random_specs
import torch
from ops.cases import cases
from oracles import construct
from torch.nn import functional as F

from archspec.ops import ShapeError


def convolve(function):
    def run(op, x):
        rank, channels = x.dim() - 2, x.shape[1]
        groups = channels if op.groups == "depthwise" else op.groups
        kernel = op.kernel if isinstance(op.kernel, tuple) else (op.kernel,) * rank
        kind = getattr(torch.nn, function.format(rank))
        extra = {"output_padding": op.output_padding} if "Transpose" in function else {}
        sizes = (channels, op.out or channels, kernel, op.stride, padding(op))
        return kind(*sizes, dilation=op.dilation, groups=groups, **extra)(x)

    return run


def padding(op):
    return 0 if op.padding == "valid" else op.padding


def pool(function):
    return lambda op, x: getattr(F, function.format(x.dim() - 2))(
        x, op.kernel, op.stride or op.kernel, padding(op), ceil_mode=op.ceil_mode
    )


def pad(op, x):
    before, after = (
        side if isinstance(side, tuple) else (side,) * (x.dim() - 2)
        for side in (op.padding, op.padding if op.after is None else op.after)
    )
    return F.pad(
        x, [n for pair in zip(before, after, strict=True) for n in pair[::-1]][::-1], op.mode
    )


def dim(axis, x):
    return range(1, x.dim())[axis]  # the batch is no axis of a sample


# What a PyTorch user would write for the same arguments, without our shape rules.
BY_HAND = {
    "conv": convolve("Conv{}d"),
    "conv_transpose": convolve("ConvTranspose{}d"),
    "max_pool": pool("max_pool{}d"),
    "avg_pool": pool("avg_pool{}d"),
    "pad": pad,
    "reshape": lambda op, x: x[0].reshape(op.shape),
    "permute": lambda op, x: x[0].permute(op.axes),
    "flatten": lambda op, x: x.flatten(dim(op.axis, x)),
    "select": lambda op, x: x.select(dim(op.axis, x), op.index),
    "slice": lambda op, x: x.narrow(dim(op.axis, x), op.start, 1),
    "upsample": lambda op, x: F.interpolate(
        x, op.size, None if op.size else op.scale or 2, op.mode
    ),
    "split": lambda op, x: x.chunk(op.parts, dim(op.axis, x))[op.take],
    "pixel_shuffle": lambda op, x: F.pixel_shuffle(x, op.scale),
    "channel_shuffle": lambda op, x: x.unflatten(1, (op.groups, -1)),
    "group_norm": lambda op, x: F.group_norm(x[:1], op.groups),
    "instance_norm": lambda op, x: F.instance_norm(x),
}

# Where we refuse what PyTorch would let through. docs/language.md lists these.
STRICTER = (
    "needs a vector",  # linear on a feature map
    "needs a feature map",  # PyTorch would take the batch for channels
    "needs a 2-D feature map",
    "for a 1-D input",  # a list of sizes must have one for each axis
    "for a 2-D input",
    "for a 3-D input",
    "parts",  # a split into unequal parts
    "slice is empty",
    "would leave no axis",
    "padding is uneven",
    "needs tokens",  # PyTorch does not know where the features are
    "needs [",
    "must be less than the window",
    "acts between layers",
    "2 halves",  # where one would broadcast
    "tokens are more than",
    "takes one number",
    "`out` must be more",
    "leaves nothing",  # a transposed convolution may give an empty tensor
)


@cache
def refusals(name):
    """The refused cases on which PyTorch can be asked."""
    found = []
    for op, shape in cases(name, 400):
        try:
            op.output(shape)
        except ShapeError as error:
            by_rule = vars(op).get("padding") in ("half", "same", "causal")  # words of our own
            on_batch = vars(op).get("axis") == -len(shape) - 1
            reads_another = any(getattr(op, key) for key in op.operands())
            is_stricter = any(rule in str(error) for rule in STRICTER)
            if not (by_rule or on_batch or reads_another or is_stricter):
                found.append((op, shape))
    return found


# The other ops take any shape, or refuse only by the stricter rules.
CAN_BE_ASKED = [
    "attention",
    "avg_pool",
    "bias",
    "blur",
    "channel_shuffle",
    "clamp",
    "conv",
    "conv_transpose",
    "expand",
    "flatten",
    "glu",
    "group_norm",
    "instance_norm",
    "l2_normalize",
    "length",
    "log_softmax",
    "max",
    "max_pool",
    "mean",
    "normalize",
    "pad",
    "permute",
    "pixel_shuffle",
    "reshape",
    "select",
    "slice",
    "softmax",
    "split",
    "standardized_conv",
    "sum",
    "upsample",
    "window_attention",
]


def test_the_list_has_every_op_on_which_pytorch_can_be_asked():
    assert {name for name in random_specs.BUILT_IN if refusals(name)} == set(CAN_BE_ASKED)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CAN_BE_ASKED)
def test_what_we_refuse_fails_in_pytorch(name):
    run = BY_HAND.get(name, lambda op, x: construct(op.call(x.shape[1:]))(x))
    for op, shape in refusals(name):
        with pytest.raises((RuntimeError, ValueError, IndexError, NotImplementedError)):
            run(op, torch.randn(2, *shape))
            pytest.fail(f"PyTorch took {op!r} on {shape}")
