"""Ops that make tokens, whose features are on their last axis, and turn them back."""

from math import prod
from typing import Literal

from archspec.ops.arguments import Count
from archspec.ops.base import Argument, Call, NewOp
from archspec.ops.initialisation import MatrixInit
from archspec.ops.operands import OptionalSizeOf, WeightsOf
from archspec.ops.shapes import (
    Shape,
    ShapeError,
    Tokens,
    feature_count,
    positions,
    require_tokens,
    show,
    spatial,
    with_features,
)
from archspec.ops.traced import Fields, Traced

_TOKENS = '''
class Tokens(nn.Module):
    """From a feature map to (batch, positions, features)."""

    def forward(self, x):
        return x.flatten(2).transpose(1, 2)
'''
_FEATURES_LAST = """
class FeaturesLast(nn.Module):
    def forward(self, x):
        return x.movedim(1, -1)
"""
_FEATURE_MAP = '''
class FeatureMap(nn.Module):
    """From tokens to channels first. `like` is a map whose size they get."""

    def forward(self, x, like=None):
        x = x.movedim(-1, 1)
        return x if like is None else x.flatten(2).unflatten(2, like.shape[2:])
'''
_TIED_LINEAR = """
class TiedLinear(nn.Module):
    def forward(self, x, to):
        return nn.functional.linear(x, to)
"""
_MERGE_PATCHES = '''
class MergePatches(nn.Module):
    """Joins the features of each 2x2 tokens of (batch, height, width, features)."""

    def forward(self, x):
        x = nn.functional.pad(x, (0, 0, 0, x.size(2) % 2, 0, x.size(1) % 2))
        corners = [x[:, row::2, column::2] for column in (0, 1) for row in (0, 1)]
        return torch.cat(corners, dim=-1)
'''


class Embedding(NewOp):
    """Looks up `out` features for each of `count` whole numbers from 0, and gives tokens.

    The input that it reads is then one of integers.
    """

    name = "embedding"
    family = "learned"
    synonyms = ("embed", "token_embedding", "lookup")
    keeps_rank = False
    takes_integers = True
    storage = "own"

    count: Count
    out: Count
    init: MatrixInit | None = None

    def output(self, shape: Shape) -> Shape:
        return Tokens((*shape, self.out))

    def parameters(self, shape: Shape) -> int:
        return self.count * self.out

    def reach(self, shape: Shape) -> tuple[()]:
        return ()

    def index_limit(self) -> int:
        return self.count

    def matrix(self, shape: Shape) -> Shape:
        return (self.count, self.out)

    def call(self, shape: Shape) -> Call:
        arguments = (
            Argument("num_embeddings", self.count, field="count", positional=True),
            Argument("embedding_dim", self.out, field="out", positional=True),
        )
        return Call("nn.Embedding", arguments, self.init)


class TiedLinear(NewOp):
    """A linear layer with the weights of the embedding that `to` names: a score for each entry."""

    name = "tied_linear"
    family = "linear"
    synonyms = ("lm_head", "unembed")
    storage = "own"
    along_last_axis = True

    to: WeightsOf

    def output(self, shape: Shape) -> Shape:
        if len(shape) > 1:
            require_tokens(shape, self.name)
        count, features = self.to.shape
        if feature_count(shape) != features:
            raise ShapeError(f"these weights take {features} features, not {show(shape)}", "to")
        return with_features(shape, count)

    def macs(self, shape: Shape) -> int:
        return prod(shape) * self.to.shape[0]

    def reach(self, shape: Shape) -> None:
        return None

    def call(self, shape: Shape) -> Call:
        return Call("TiedLinear", helpers=(_TIED_LINEAR,))


class ToTokens(NewOp):
    """Turns a feature map into `[tokens, features]`. With `grid`, the positions keep their axes.

    With `axis: -1`, the features are last already, and it only says so.
    """

    name = "tokens"
    synonyms = ("to_tokens", "channels_last", "patchify")
    keeps_rank = False
    saves = "nothing"
    storage = "view"

    grid: bool = False
    axis: Literal[0, -1] = 0

    def output(self, shape: Shape) -> Shape:
        if self.axis == -1 and len(shape) > 1:
            return Tokens(shape)
        sizes = spatial(shape, self.name)
        return Tokens((*sizes, shape[0]) if self.grid else (prod(sizes), shape[0]))

    def reach(self, shape: Shape) -> None:
        return None

    def reorders(self, shape: Shape) -> Shape | None:
        keeps_axes = self.grid or len(shape) == 2
        return (*range(1, len(shape)), 0) if keeps_axes and self.axis == 0 else None

    def call(self, shape: Shape) -> Call:
        if self.axis == -1:
            return Call("nn.Identity")
        if self.grid:
            return Call("FeaturesLast", helpers=(_FEATURES_LAST,))
        return Call("Tokens", helpers=(_TOKENS,))


class FeatureMap(NewOp):
    """Turns tokens into a feature map, with the size of the map that `like` names, if any."""

    name = "feature_map"
    synonyms = ("channels_first", "untokenize", "unpatchify")
    keeps_rank = False
    saves = "nothing"
    storage = "view"

    like: OptionalSizeOf = None

    def output(self, shape: Shape) -> Shape:
        require_tokens(shape, self.name)
        sizes = spatial(self.like.shape, "like") if self.like else positions(shape)
        if prod(sizes) != prod(positions(shape)):
            raise ShapeError(f"{show(positions(shape))} tokens do not fill {show(sizes)}", "like")
        return (shape[-1], *sizes)

    def reach(self, shape: Shape) -> None:
        return None

    def reorders(self, shape: Shape) -> Shape | None:
        return None if self.like else (len(shape) - 1, *range(len(shape) - 1))

    def call(self, shape: Shape) -> Call:
        return Call("FeatureMap", helpers=(_FEATURE_MAP,))


class MergePatches(NewOp):
    """Halves a grid of tokens by joining the features of each 2×2. Odd sides are padded."""

    name = "merge_patches"
    synonyms = ("PatchMerging", "space_to_depth")
    saves = "nothing"

    def output(self, shape: Shape) -> Shape:
        require_tokens(shape, self.name, axes=2)
        return Tokens(((shape[0] + 1) // 2, (shape[1] + 1) // 2, 4 * shape[2]))

    def reach(self, shape: Shape) -> tuple[()]:
        return ()

    def downsampling(self, shape: Shape) -> float:
        return 2

    def call(self, shape: Shape) -> Call:
        return Call("MergePatches", helpers=(_MERGE_PATCHES,))

    @classmethod
    def from_torch(cls, call: Traced) -> Fields:
        return {}
