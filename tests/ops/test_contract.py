"""Every op in the registry against PyTorch, on generated arguments."""

import random

import pytest
import random_specs
import torch
from oracles import construct, count_macs
from pydantic import ValidationError
from torch.nn import functional as F

from archspec.ops import OPS, ShapeError


def cases(name, count=120):
    rng = random.Random(name)
    for _ in range(count):
        shape = tuple(random_specs.shape(rng))
        try:
            yield OPS[name](**random_specs.arguments(rng, name, len(shape))), shape
        except ValidationError:
            continue


@pytest.mark.parametrize("name", random_specs.BUILT_IN)
def test_shape_parameters_and_macs(name):
    fitted = 0
    for op, shape in cases(name):
        try:
            output = op.output(shape)
        except ShapeError:
            continue
        fitted += 1
        module, x = construct(op.call(shape)), torch.randn(2, *shape)
        assert module(x.clone()).shape == (2, *output), (op, shape)
        assert sum(p.numel() for p in module.parameters()) == op.parameters(shape), (op, shape)
        assert count_macs(module.eval(), x) == op.macs(shape), (op, shape)
        if op.storage == "own":  # what lets a ReLU overwrite it
            assert module(x).data_ptr() != x.data_ptr()
            torch.relu_(module(x.requires_grad_())).sum().backward()
    assert fitted >= 3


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
    "leaves nothing",  # a transposed convolution may give an empty tensor
)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", random_specs.BUILT_IN)
def test_what_we_refuse_fails_in_pytorch(name):
    for op, shape in cases(name, 400):
        try:
            op.output(shape)
        except ShapeError as error:
            by_rule = vars(op).get("padding") in ("half", "same")  # PyTorch has no word for these
            on_batch = vars(op).get("axis") == -len(shape) - 1
            if by_rule or on_batch or any(rule in str(error) for rule in STRICTER):
                continue
            run = BY_HAND.get(name, lambda op, x: construct(op.call(x.shape[1:]))(x))
            with pytest.raises((RuntimeError, ValueError, IndexError, NotImplementedError)):
                run(op, torch.randn(2, *shape))
                print("PyTorch took", repr(op), shape, error)
