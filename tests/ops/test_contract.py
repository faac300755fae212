"""Every op in the registry against PyTorch, on generated arguments."""

import random

import pytest
import random_specs
import torch
from ops.references import REFERENCES
from oracles import construct, count_macs
from pydantic import ValidationError
from torch.nn import functional as F

from archspec.ops import OPS, ShapeError, Tokens
from archspec.ops.operands import Operand


def cases(name, count=200):
    rng = random.Random(name)
    for _ in range(count):
        shape = rng.choice([tuple, tuple, Tokens])(random_specs.shape(rng))
        shape = tuple(shape) if len(shape) == 1 else shape
        shape = rng.choice([shape, (1,)]) if OPS[name].takes_integers else shape

        def other(shape=shape):
            if any(mark.weights for mark in OPS[name].operands().values()):
                return Operand((5, rng.choice(shape)))
            related = [shape, shape[:1], (3, *shape[1:]), (shape[0],) * 2, (3, *shape[:-1])]
            return Operand(tuple(rng.choice([*related, random_specs.shape(rng)])))

        try:
            yield OPS[name](**random_specs.arguments(rng, name, len(shape), step=other)), shape
        except ValidationError:
            continue


def fitting_cases(name):
    """Each with its module, an input, and the other tensors that it reads."""
    torch.manual_seed(0)
    found = []
    for op, shape in cases(name):
        try:
            op.output(shape)
        except ShapeError:
            continue
        limit = op.index_limit()
        x = torch.randint(limit, (2, *shape)) if limit else torch.randn(2, *shape)
        others = {
            key: torch.randn(*([] if mark.weights else [2]), *getattr(op, key).shape)
            for key, mark in op.operands().items()
            if getattr(op, key)
        }
        found.append((op, shape, construct(op.call(shape)), x, others))
    assert len(found) >= 3
    return found


@pytest.mark.parametrize("name", random_specs.BUILT_IN)
def test_shape_parameters_and_macs(name):
    for op, shape, module, x, others in fitting_cases(name):
        assert module(x.clone(), **others).shape == (2, *op.output(shape)), (op, shape)
        assert sum(p.numel() for p in module.parameters()) == op.parameters(shape), (op, shape)
        with torch.backends.mkldnn.flags(enabled=False):  # whose LSTM hides its products
            assert count_macs(module.eval(), x, **others) == op.macs(shape), (op, shape)
        if op.storage == "own":  # what lets a ReLU overwrite it
            assert module(x, **others).data_ptr() != x.data_ptr()
            result = module(x.requires_grad_(x.is_floating_point()), **others)
            torch.relu_(result).sum().backward()


@pytest.mark.parametrize("name", REFERENCES)
@torch.no_grad()
def test_values(name):
    for op, shape, module, x, others in fitting_cases(name):
        for parameter in module.eval().parameters():
            parameter.normal_(std=0.5)
        if "mask" in others:
            others["mask"] = (others["mask"] > 0).index_fill(-1, torch.tensor(0), True)
        expected = REFERENCES[name](op, module, x.clone(), **others)
        found = module(x, **others)
        torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4, msg=f"{op!r} {shape}")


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


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", random_specs.BUILT_IN)
def test_what_we_refuse_fails_in_pytorch(name):
    for op, shape in cases(name, 400):
        try:
            op.output(shape)
        except ShapeError as error:
            by_rule = vars(op).get("padding") in ("half", "same")  # PyTorch has no word for these
            on_batch = vars(op).get("axis") == -len(shape) - 1
            reads_another = any(getattr(op, key) for key in op.operands())
            if by_rule or on_batch or reads_another or any(rule in str(error) for rule in STRICTER):
                continue
            run = BY_HAND.get(name, lambda op, x: construct(op.call(x.shape[1:]))(x))
            with pytest.raises((RuntimeError, ValueError, IndexError, NotImplementedError)):
                run(op, torch.randn(2, *shape))
                print("PyTorch took", repr(op), shape, error)
