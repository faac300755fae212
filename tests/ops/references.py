"""What ops compute, by other libraries or by their definitions, in evaluation.

Each takes the op for its arguments, our module for its weights alone, and the input.
"""

import math

import torch
from ops.sliding_references import SLIDING
from torch import nn
from torch.nn import functional as F
from torchvision.models.swin_transformer import ShiftedWindowAttention, _patch_merging_pad


def dim(op, x):
    return range(1, x.dim())[op.axis]


def with_weights_of(module, other):
    other.load_state_dict(module.state_dict())
    return other.eval()


def recurrent(op, module, x):
    kind = getattr(nn, op.name.upper())
    plain = kind(x.size(2), op.hidden, op.depth, op.bias, bidirectional=op.bidirectional)
    outputs, state = with_weights_of(module, plain.to(x.dtype))(x.transpose(0, 1))
    final = state[0] if op.name == "lstm" else state
    return torch.cat(list(final[-op.directions :]), 1) if op.last else outputs.transpose(0, 1)


def rotated(x, base):
    """As complex numbers, each turned by its position times its frequency."""
    half = x.size(-1) // 2
    angles = torch.outer(torch.arange(x.size(-2)), base ** -(torch.arange(half) / half))
    turned = torch.complex(x[..., :half], x[..., half:]) * torch.exp(1j * angles)
    return torch.cat([turned.real, turned.imag], -1)


def attention(op, module, x, context=None, mask=None):
    if context is None:
        parts = module.qkv(x).chunk(3, -1)
    else:
        parts = module.q(x), *module.kv(context).chunk(2, -1)
    heads = []
    for q, k, v in zip(*(part.chunk(op.heads, -1) for part in parts), strict=True):
        if op.rotary:
            q, k = rotated(q, op.rotary), rotated(k, op.rotary)
        scores = q @ k.mT / math.sqrt(q.size(-1))
        if op.causal:
            scores = scores.masked_fill(torch.ones_like(scores).triu(1) > 0, -math.inf)
        if mask is not None:
            scores = scores.masked_fill(~(mask[:, None] if mask.dim() == 2 else mask), -math.inf)
        heads.append(scores.softmax(-1) @ v)
    return module.proj(torch.cat(heads, -1))


def window_attention(op, module, x):
    theirs = ShiftedWindowAttention(x.size(-1), [op.window] * 2, [op.shift] * 2, op.heads)
    return with_weights_of(module, theirs.to(x.dtype))(x)


def sinusoids(op, _module, x):
    count, width = x.shape[1:]
    waves = [
        [(math.sin, math.cos)[k % 2](n / op.base ** (k // 2 * 2 / width)) for k in range(width)]
        for n in range(count)
    ]
    return x + torch.tensor(waves)


def timestep_embedding(op, _module, x):
    from diffusers.models.embeddings import get_timestep_embedding  # which takes seconds

    return get_timestep_embedding(
        x[:, 0], op.out, downscale_freq_shift=op.shift, max_period=op.base
    )


def rms_norm(op, module, x):
    from timm.layers import RmsNorm2d

    moved = x.movedim(dim(op, x), 1)
    theirs = with_weights_of(module, RmsNorm2d(moved.size(1), op.eps, op.affine))
    return theirs(moved.reshape(len(x), moved.size(1), -1, 1)).view_as(moved).movedim(1, dim(op, x))


def glu(op, _module, x):
    if op.gate == "sigmoid":
        return F.glu(x, dim(op, x))
    value, gate = x.tensor_split(2, dim(op, x))
    return value * {"silu": nn.SiLU, "gelu": nn.GELU, "relu": nn.ReLU}[op.gate]()(gate)


def tokens(op, _module, x):
    if op.axis == -1:
        return x
    last = x.permute(0, *range(2, x.dim()), 1)
    return last if op.grid else last.reshape(len(x), -1, x.size(1))


def feature_map(_op, _module, x, like=None):
    sizes = x.shape[1:-1] if like is None else like.shape[2:]
    return x.reshape(len(x), -1, x.size(-1)).mT.reshape(len(x), -1, *sizes)


def upsample(op, _module, x, like=None):
    size = op.size if like is None else like.shape[2:]
    linear = ("linear", "bilinear", "trilinear")[x.dim() - 3]
    mode = linear if op.mode == "linear" else op.mode
    return F.interpolate(x, size, None if size else op.scale or 2, mode, op.align_corners or None)


def crop(_op, _module, x, like):
    for axis in range(2, x.dim()):
        x = x.narrow(axis, (x.size(axis) - like.size(axis)) // 2, like.size(axis))
    return x


def by_channel(values, x):
    return torch.as_tensor(values, dtype=x.dtype).view(-1, *[1] * (x.dim() - 2))


def standardised(x, axes, eps):
    variance, mean = torch.var_mean(x, axes, correction=0, keepdim=True)
    return (x - mean) / (variance + eps).sqrt()


def scaled_and_shifted(op, module, x):
    if not op.affine:
        return x
    x = x * by_channel(module.weight, x)
    return x + by_channel(module.bias, x) if getattr(op, "bias", True) else x


def batch_norm(op, module, x):
    deviation = (by_channel(module.running_var, x) + op.eps).sqrt()
    return scaled_and_shifted(op, module, (x - by_channel(module.running_mean, x)) / deviation)


def layer_norm(op, module, x):
    moved = standardised(x.movedim(dim(op, x), 1), 1, op.eps)
    return scaled_and_shifted(op, module, moved).movedim(1, dim(op, x))


def group_norm(op, module, x):
    groups = standardised(x.reshape(len(x), op.groups, -1), 2, op.eps)
    return scaled_and_shifted(op, module, groups.view_as(x))


def instance_norm(op, module, x):
    return scaled_and_shifted(op, module, standardised(x.flatten(2), 2, op.eps).view_as(x))


def gelu(op, x):
    if op.approximate == "tanh":
        return x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2
    return x * torch.special.ndtr(x)


def pad_channels(op, x):
    counts = op.padding, op.padding if op.after is None else op.after
    before, after = (x.new_zeros(len(x), count, *x.shape[2:]) for count in counts)
    return torch.cat([before, x, after], 1)


def pixel_shuffle(op, x):
    batch, _, height, width = x.shape
    cells = x.reshape(batch, -1, op.scale, op.scale, height, width).permute(0, 1, 4, 2, 5, 3)
    return cells.reshape(batch, -1, height * op.scale, width * op.scale)


def sliced(op, x):
    indices = torch.arange(x.size(dim(op, x)))[op.start : op.stop : op.step]
    return x.index_select(dim(op, x), indices)


WITHOUT_WEIGHTS = {
    "channel_dropout": lambda op, x: x,
    "channel_shuffle": lambda op, x: x.unflatten(1, (op.groups, -1)).transpose(1, 2).flatten(1, 2),
    "clamp": lambda op, x: x.clamp(
        -math.inf if op.min is None else op.min, math.inf if op.max is None else op.max
    ),
    "dropout": lambda op, x: x,
    "elu": lambda op, x: torch.where(x > 0, x, op.alpha * x.expm1()),
    "expand": lambda op, x: x.expand(len(x), *op.shape),
    "flatten": lambda op, x: x.flatten(dim(op, x)),
    "gelu": gelu,
    "hardsigmoid": lambda op, x: (x / 6 + 0.5).clamp(0, 1),
    "hardswish": lambda op, x: x * (x / 6 + 0.5).clamp(0, 1),
    "identity": lambda op, x: x,
    "leaky_relu": lambda op, x: torch.where(x > 0, x, op.negative_slope * x),
    "length": lambda op, x: x.square().sum(dim(op, x), op.keepdim).sqrt(),
    "log_softmax": lambda op, x: x - x.logsumexp(dim(op, x), keepdim=True),
    "max": lambda op, x: x.max(dim(op, x), op.keepdim).values,
    "mean": lambda op, x: x.sum(dim(op, x), op.keepdim) / x.size(dim(op, x)),
    "mish": lambda op, x: x * x.logaddexp(torch.tensor(0)).tanh(),
    "noise": lambda op, x: op.std * torch.randn_like(x),
    "normalize": lambda op, x: (x - by_channel(op.mean, x)) / by_channel(op.std, x),
    "pad_channels": pad_channels,
    "permute": lambda op, x: torch.stack([sample.permute(op.axes) for sample in x]),
    "pixel_shuffle": pixel_shuffle,
    "power": lambda op, x: x**op.exponent,
    "relu": lambda op, x: x.clamp(min=0),
    "relu6": lambda op, x: x.clamp(0, 6),
    "reshape": lambda op, x: torch.stack([sample.reshape(op.shape) for sample in x]),
    "scale": lambda op, x: op.factor * x + op.shift,
    "select": lambda op, x: x.unbind(dim(op, x))[op.index],
    "selu": lambda op, x: (
        1.0507009873554805 * torch.where(x > 0, x, 1.6732632423543772 * x.expm1())
    ),
    "sigmoid": lambda op, x: 1 / (1 + (-x).exp()),
    "silu": lambda op, x: x / (1 + (-x).exp()),
    "slice": sliced,
    "softmax": lambda op, x: (x - x.logsumexp(dim(op, x), keepdim=True)).exp(),
    "softplus": lambda op, x: (op.beta * x).logaddexp(torch.tensor(0)) / op.beta,
    "split": lambda op, x: x.tensor_split(op.parts, dim(op, x))[op.take],
    "stochastic_depth": lambda op, x: x,
    "sum": lambda op, x: x.sum(dim(op, x), op.keepdim),
    "tanh": lambda op, x: 2 / (1 + (-2 * x).exp()) - 1,
}


def ignoring_module(reference):
    return lambda op, _module, x: reference(op, x)


REFERENCES = {
    **SLIDING,
    **{name: ignoring_module(reference) for name, reference in WITHOUT_WEIGHTS.items()},
    "batch_norm": batch_norm,
    "bias": lambda op, module, x: x + module.weight,
    "group_norm": group_norm,
    "instance_norm": instance_norm,
    "layer_norm": layer_norm,
    "learned": lambda op, module, x: module.weight.expand(len(x), *(op.shape or x.shape[1:])),
    "linear": lambda op, module, x: x @ module.weight.T + (module.bias if op.bias else 0),
    "prelu": lambda op, module, x: torch.where(x > 0, x, by_channel(module.weight, x) * x),
    "attention": attention,
    "crop": crop,
    "embedding": lambda op, module, x: F.one_hot(x, op.count).float() @ module.weight,
    "exp": lambda op, module, x: math.e**x,
    "feature_map": feature_map,
    "glu": glu,
    "gru": recurrent,
    "l2_normalize": lambda op, module, x: x / x.square().sum(dim(op, x), keepdim=True).sqrt(),
    "lstm": recurrent,
    "merge_patches": lambda op, module, x: _patch_merging_pad(x),
    "position_embedding": lambda op, module, x: (
        x + F.embedding(torch.arange(x.size(1)), module.weight)
    ),
    "rms_norm": rms_norm,
    "sinusoidal_positions": sinusoids,
    "tied_linear": lambda op, module, x, to: x @ to.T,
    "timestep_embedding": timestep_embedding,
    "tokens": tokens,
    "upsample": upsample,
    "window_attention": window_attention,
}
