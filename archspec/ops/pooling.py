"""Pools: sliding, adaptive and global."""

from math import prod
from typing import Any, ClassVar, Literal

from archspec.ops.arguments import Padding, Size
from archspec.ops.base import Argument, Call, Op, Reach
from archspec.ops.layout import Flatten, Reshape
from archspec.ops.resizing import LOWEST, Pad
from archspec.ops.shapes import Shape, ShapeError, ceil_div, compact, per_axis, show, spatial
from archspec.ops.traced import Fields, Traced
from archspec.ops.traits import Pooling
from archspec.ops.window import PAD_SAME, Window

_REDUCTIONS: dict[str, Literal["max", "mean"]] = {"Max": "max", "Avg": "mean"}
_INDEX_BYTES = 8  # a max pool remembers where each maximum was

_SAME_MAX = """
class Same{base}(nn.{base}):
    def forward(self, x):
        x = pad_same(x, self.kernel_size, self.stride, value=-torch.inf)
        return super().forward(x)
"""
_SAME_AVG = """
class Same{base}(nn.{base}):
    def forward(self, x):
        mean = super().forward(pad_same(x, self.kernel_size, self.stride))
        if self.count_include_pad:
            return mean
        inside = pad_same(torch.ones_like(x), self.kernel_size, self.stride)
        return mean / super().forward(inside)
"""
_GLOBAL = """
class Global{base}(nn.Module):
    def forward(self, x):
        return nn.functional.adaptive_{function}(x, 1).flatten(1)
"""


class SlidingPool(Op):
    kind: ClassVar[str]  # "Max" or "Avg", as in the names of PyTorch's classes
    same_source: ClassVar[str]  # of the helper class for `padding: same`
    pad_value: ClassVar[float]  # what `same` pads with

    kernel: Size
    stride: Size | None = None
    padding: Padding = 0
    ceil_mode: bool = False

    def window(self, shape: Shape) -> Window:
        return Window.over(shape, self.name, self.kernel, self.stride or self.kernel, self.padding)

    def output(self, shape: Shape) -> Shape:
        window = self.window(shape)
        if any(p > k // 2 for p, k in zip(window.padding or (), window.kernel, strict=False)):
            raise ShapeError(
                f"a pool's padding can be at most half its kernel of {show(window.kernel)}",
                "padding",
                "`padding: half` is the most that PyTorch allows",
            )
        return (shape[0], *window.slide(shape, self.name, self.ceil_mode))

    def reach(self, shape: Shape) -> tuple[Reach, ...]:
        return self.window(shape).reach()

    def pooling(self, shape: Shape) -> Pooling:
        window = self.window(shape)
        overhangs = self.ceil_mode and window.padding is not None
        return Pooling(_REDUCTIONS[self.kind], window, overhangs)

    def call(self, shape: Shape) -> Call:
        window, base = self.window(shape), f"{self.kind}Pool{len(shape) - 1}d"
        own = [field for field in type(self).model_fields if field not in SlidingPool.model_fields]
        arguments = (*window.arguments(default_stride=0), *self.passed(*own))
        if window.padding is None:
            helpers = (PAD_SAME, self.same_source.format(base=base))
            return Call(f"Same{base}", arguments, helpers=helpers)
        return Call(f"nn.{base}", (*arguments, *self.passed("ceil_mode")))

    @classmethod
    def from_torch(cls, call: Traced) -> Fields | None:
        if call.size("dilation") not in (None, 1) or call.arguments.get("divisor_override"):
            raise ShapeError("it has a dilation or a divisor of its own")
        if _covers_all(call):
            return None
        sizes = {name: call.size(name) for name in ("stride", "padding")}
        return (super().from_torch(call) or {}) | sizes | {"kernel": call.size("kernel_size")}

    @classmethod
    def from_run(cls, run: list[Op], shape: Shape) -> Fields | None:
        match run:
            case [Pad(mode="constant") as pad, SlidingPool(padding=0, ceil_mode=False) as pool]:
                same = pad.sides(shape) == pool.window(shape).same_sides(shape)
                if same and type(pool) is cls and pad.value == cls.pad_value:
                    return pool.model_dump(exclude={"count_include_pad"}) | {"padding": "same"}
        return None

    def spellings(self, shape: Shape) -> dict[str, tuple[Any, ...]]:
        window = self.window(shape)
        return {"stride": (None, compact(window.stride))} if window.stride == window.kernel else {}


def _covers_all(call: Traced) -> bool:
    """Whether a pool's one window is the whole map."""
    if call.function.startswith("adaptive"):
        return prod(call.output[1:]) == 1
    return call.size("kernel_size") == compact(call.input[1:]) and not call.size("padding")


class MaxPool(SlidingPool):
    """The maximum of each window. The stride defaults to the kernel."""

    name = "max_pool"
    family = "pooling"
    synonyms = ("MaxPool2d", "MaxPooling2D", "pool")
    kind = "Max"
    same_source = _SAME_MAX
    pad_value = LOWEST

    def scratch(self, shape: Shape, itemsize: int) -> int:
        return prod(self.output(shape)) * _INDEX_BYTES


class AvgPool(SlidingPool):
    """The mean of each window. The stride defaults to the kernel."""

    name = "avg_pool"
    family = "pooling"
    synonyms = ("AvgPool2d", "AveragePooling2D", "mean_pool")
    kind = "Avg"
    same_source = _SAME_AVG
    pad_value = 0.0

    count_include_pad: bool = True

    def output(self, shape: Shape) -> Shape:
        window = self.window(shape)
        # In 3-D alone, PyTorch wants the input to hold the kernel before it is padded.
        sizes = zip(shape[1:], window.kernel, strict=True)
        if len(shape) == 4 and window.padding and any(n < k for n, k in sizes):
            raise window.too_small(shape, self.name)
        return super().output(shape)

    def pooling(self, shape: Shape) -> Pooling:
        return super().pooling(shape)._replace(counts_padding=self.count_include_pad)

    def averages_positions(self, shape: Shape) -> bool:
        return self.padding in (0, "valid") or not self.count_include_pad


class AdaptivePool(Op):
    pools_whole_map = True
    kind: ClassVar[str]

    size: Size

    def output(self, shape: Shape) -> Shape:
        return (shape[0], *per_axis(self.size, len(spatial(shape, self.name)), "size"))

    def reach(self, shape: Shape) -> tuple[Reach, ...]:
        sizes = zip(shape[1:], self.output(shape)[1:], strict=True)
        return tuple(Reach(ceil_div(n, size), n / size) for n, size in sizes)

    def pooling(self, shape: Shape) -> Pooling:
        return Pooling(_REDUCTIONS[self.kind], None)

    def call(self, shape: Shape) -> Call:
        size = Argument(
            "output_size", compact(self.output(shape)[1:]), field="size", positional=True
        )
        return Call(f"nn.Adaptive{self.kind}Pool{len(shape) - 1}d", (size,))

    @classmethod
    def from_torch(cls, call: Traced) -> Fields | None:
        return None if _covers_all(call) else {"size": compact(call.output[1:])}


class AdaptiveAvgPool(AdaptivePool):
    """Averages down to a given size, whatever the input's."""

    name = "adaptive_avg_pool"
    family = "pooling"
    kind = "Avg"

    def averages_positions(self, shape: Shape) -> bool:
        return True


class AdaptiveMaxPool(AdaptivePool):
    """Takes maxima down to a given size, whatever the input's."""

    name = "adaptive_max_pool"
    family = "pooling"
    kind = "Max"

    def scratch(self, shape: Shape, itemsize: int) -> int:
        return prod(self.output(shape)) * _INDEX_BYTES


class GlobalPool(Op):
    pools_whole_map = True
    keeps_rank = False
    kind: ClassVar[str]

    keepdim: bool = False

    def output(self, shape: Shape) -> Shape:
        rank = len(spatial(shape, self.name))
        if self.keepdim:
            return shape[:1] + (1,) * rank
        return shape[:1]

    def reach(self, shape: Shape) -> None:
        return None

    def call(self, shape: Shape) -> Call:
        base = f"{self.kind}Pool{len(shape) - 1}d"
        if self.keepdim:
            return Call(f"nn.Adaptive{base}", (Argument("output_size", 1, positional=True),))
        function = f"{self.kind.lower()}_pool{len(shape) - 1}d"
        return Call(f"Global{base}", helpers=(_GLOBAL.format(base=base, function=function),))

    @classmethod
    def from_torch(cls, call: Traced) -> Fields | None:
        if call.function.endswith("pool"):
            return {"keepdim": True} if _covers_all(call) else None
        whole = len(call.input) in (2, 3, 4) and call.axes() == list(range(1, len(call.input)))
        return {"keepdim": call.arguments["keepdim"]} if whole else None

    @classmethod
    def from_run(cls, run: list[Op], shape: Shape) -> Fields | None:
        match run:
            case [pool, Flatten() | Reshape() as view] if type(pool) is cls:
                output = view.output(pool.output(shape))
                if output[0] == shape[0] and len(output) in (1, len(shape)):
                    return {"keepdim": len(output) > 1}
        return None


class GlobalAvgPool(GlobalPool):
    """The mean of each channel: a vector or, with `keepdim`, a map of size 1."""

    name = "global_avg_pool"
    family = "pooling"
    synonyms = ("GlobalAveragePooling2D", "gap", "global_pool")
    functions = ("adaptive_avg_pool", "avg_pool", "mean")
    saves = "nothing"
    kind = "Avg"

    def averages_positions(self, shape: Shape) -> bool:
        return True


class GlobalMaxPool(GlobalPool):
    """The maximum of each channel: a vector or, with `keepdim`, a map of size 1."""

    name = "global_max_pool"
    family = "pooling"
    synonyms = ("GlobalMaxPooling2D",)
    functions = ("adaptive_max_pool", "max_pool", "amax")
    kind = "Max"
