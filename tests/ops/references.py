"""What ops compute, by other libraries or by their definitions, with our modules' weights."""

import math

import torch
from diffusers.models.embeddings import get_timestep_embedding
from timm.layers import RmsNorm2d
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
    outputs, state = with_weights_of(module, plain)(x.transpose(0, 1))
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
    return with_weights_of(module, theirs)(x)


def sinusoids(op, _module, x):
    count, width = x.shape[1:]
    waves = [
        [(math.sin, math.cos)[k % 2](n / op.base ** (k // 2 * 2 / width)) for k in range(width)]
        for n in range(count)
    ]
    return x + torch.tensor(waves)


def rms_norm(op, module, x):
    moved = x.movedim(dim(op, x), 1)
    theirs = with_weights_of(module, RmsNorm2d(moved.size(1), op.eps, op.affine))
    return theirs(moved.reshape(2, moved.size(1), -1, 1)).view_as(moved).movedim(1, dim(op, x))


def glu(op, _module, x):
    if op.gate == "sigmoid":
        return F.glu(x, dim(op, x))
    value, gate = x.tensor_split(2, dim(op, x))
    return value * {"silu": nn.SiLU, "gelu": nn.GELU, "relu": nn.ReLU}[op.gate]()(gate)


def tokens(op, _module, x):
    if op.axis == -1:
        return x
    last = x.permute(0, *range(2, x.dim()), 1)
    return last if op.grid else last.reshape(2, -1, x.size(1))


def feature_map(_op, _module, x, like=None):
    sizes = x.shape[1:-1] if like is None else like.shape[2:]
    return x.reshape(2, -1, x.size(-1)).mT.reshape(2, -1, *sizes)


def upsample(op, _module, x, like=None):
    size = op.size if like is None else like.shape[2:]
    linear = ("linear", "bilinear", "trilinear")[x.dim() - 3]
    mode = linear if op.mode == "linear" else op.mode
    return F.interpolate(x, size, None if size else op.scale or 2, mode, op.align_corners or None)


def crop(_op, _module, x, like):
    for axis in range(2, x.dim()):
        x = x.narrow(axis, (x.size(axis) - like.size(axis)) // 2, like.size(axis))
    return x


REFERENCES = {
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
    "timestep_embedding": lambda op, module, x: get_timestep_embedding(
        x[:, 0], op.out, downscale_freq_shift=op.shift, max_period=op.base
    ),
    "tokens": tokens,
    "upsample": upsample,
    "window_attention": window_attention,
}
