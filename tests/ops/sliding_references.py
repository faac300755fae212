"""Convolutions and pools by their definitions, with every padding done by hand."""

import math

import torch
from torch.nn import functional as F


def per_axis(value, x):
    return value if isinstance(value, tuple) else (value,) * (x.dim() - 2)


def function(name, x):
    return getattr(F, f"{name}{x.dim() - 2}d")


def extents(op, x):
    axes = zip(per_axis(op.kernel, x), per_axis(getattr(op, "dilation", 1), x), strict=True)
    return [dilation * (kernel - 1) + 1 for kernel, dilation in axes]


def margins(op, x, stride):
    """What goes before and after each axis, as docs/language.md defines the words."""
    if op.padding == "valid":
        return [(0, 0)] * (x.dim() - 2)
    if op.padding == "half":
        return [(extent // 2, extent // 2) for extent in extents(op, x)]
    if op.padding == "causal":
        return [(extent - 1, 0) for extent in extents(op, x)]
    if op.padding == "same":  # TensorFlow's rule
        axes = zip(x.shape[2:], extents(op, x), per_axis(stride, x), strict=True)
        totals = [max((math.ceil(n / step) - 1) * step + extent - n, 0) for n, extent, step in axes]
        return [(total // 2, total - total // 2) for total in totals]
    return [(side, side) for side in per_axis(op.padding, x)]


def padded(x, sides, value=0.0, mode="constant"):
    flat = [side for pair in reversed(sides) for side in pair]
    return F.pad(x, flat, mode, value if mode == "constant" else None)


def groups(op, x):
    return x.size(1) if op.groups == "depthwise" else op.groups


def convolve(op, x, weight, bias):
    assert weight.shape[2:] == per_axis(op.kernel, x) and (bias is not None) == op.bias
    inside = padded(x, margins(op, x, op.stride))
    return function("conv", x)(inside, weight, bias, op.stride, 0, op.dilation, groups(op, x))


def conv(op, module, x):
    return convolve(op, x, module.weight, module.bias)


def standardized_conv(op, module, x):
    rows = module.weight.flatten(1)
    variance, mean = torch.var_mean(rows, 1, correction=0, keepdim=True)
    rows = (rows - mean) / (variance + op.eps).sqrt()
    if op.gain:
        rows = rows * module.gain.view(-1, 1) * op.gain / math.sqrt(rows.size(1))
    return convolve(op, x, rows.view_as(module.weight), module.bias)


def conv_transpose(op, module, x):
    padding = [before for before, _ in margins(op, x, 1)]
    settings = op.stride, padding, op.output_padding, groups(op, x), op.dilation
    return function("conv_transpose", x)(x, module.weight, module.bias, *settings)


def max_pool(op, _module, x):
    stride, pool = op.stride or op.kernel, function("max_pool", x)
    sides = margins(op, x, stride)
    if op.padding == "same":
        return pool(padded(x, sides, -math.inf), op.kernel, stride)
    return pool(x, op.kernel, stride, [before for before, _ in sides], ceil_mode=op.ceil_mode)


def avg_pool(op, _module, x):
    stride, pool = op.stride or op.kernel, function("avg_pool", x)
    sides = margins(op, x, stride)
    if op.padding == "same":
        counted = padded(torch.ones_like(x), sides, float(op.count_include_pad))
        return pool(padded(x, sides), op.kernel, stride) / pool(counted, op.kernel, stride)
    padding = [before for before, _ in sides]
    return pool(x, op.kernel, stride, padding, op.ceil_mode, op.count_include_pad)


def global_pool(reduce):
    return lambda op, _module, x: reduce(x, tuple(range(2, x.dim())), op.keepdim)


def blur(op, _module, x):
    """A binomial kernel is the mean of two neighbours, taken again and again."""
    for axis, stride in enumerate(per_axis(op.stride, x), start=2):
        for _ in range(op.kernel - 1):
            x = x.unfold(axis, 2, 1).mean(-1)
        x = x.unfold(axis, 1, stride).squeeze(-1)
    return x


def pad(op, _module, x):
    after = op.padding if op.after is None else op.after
    sides = list(zip(per_axis(op.padding, x), per_axis(after, x), strict=True))
    return padded(x, sides, op.value, op.mode)


SLIDING = {
    "adaptive_avg_pool": lambda op, module, x: function("adaptive_avg_pool", x)(x, op.size),
    "adaptive_max_pool": lambda op, module, x: function("adaptive_max_pool", x)(x, op.size),
    "avg_pool": avg_pool,
    "blur": blur,
    "conv": conv,
    "conv_transpose": conv_transpose,
    "global_avg_pool": global_pool(torch.mean),
    "global_max_pool": global_pool(torch.amax),
    "max_pool": max_pool,
    "pad": pad,
    "standardized_conv": standardized_conv,
}
