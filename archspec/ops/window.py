"""The arithmetic of a sliding window, shared by convolutions and pools."""

from typing import NamedTuple

from archspec.ops.base import Argument, Reach
from archspec.ops.shapes import Shape, TooSmall, ceil_div, compact, per_axis, show, spatial

PAD_SAME = '''
def pad_same(x, kernel_size, stride, dilation=(1, 1, 1), value=0.0):
    """Pad as TensorFlow's "same" does: any odd pixel goes after the rest."""
    sides = []
    for axis in reversed(range(len(kernel_size))):
        extent = dilation[axis] * (kernel_size[axis] - 1) + 1
        overhang = extent - 1 - (x.size(axis + 2) - 1) % stride[axis]
        total = (overhang + abs(overhang)) // 2  # max(overhang, 0), but traceable
        sides += [total // 2, total - total // 2]
    return nn.functional.pad(x, sides, value=value)
'''


def _same_is_symmetric(extent: int, stride: int) -> bool:
    """Whether `same` pads both sides of an axis equally, whatever the size of the input."""
    return extent == 1 or (extent % 2 == 1 and stride == 1)


class Window(NamedTuple):
    """One number for each axis. `padding` is None where it depends on the size of the input."""

    kernel: Shape
    stride: Shape
    dilation: Shape
    padding: Shape | None
    extent: Shape  # the kernel with its dilation

    @classmethod
    def over(
        cls,
        shape: Shape,
        op: str,
        kernel: int | Shape,
        stride: int | Shape,
        padding: int | Shape | str,
        dilation: int | Shape = 1,
    ) -> "Window":
        rank = len(spatial(shape, op))
        kernel = per_axis(kernel, rank, "kernel")
        stride = per_axis(stride, rank, "stride")
        dilation = per_axis(dilation, rank, "dilation")
        extent = tuple(d * (k - 1) + 1 for k, d in zip(kernel, dilation, strict=True))
        if not isinstance(padding, str):
            sides: Shape | None = per_axis(padding, rank, "padding")
        elif padding == "valid":
            sides = (0,) * rank
        elif padding == "causal":  # the output's size is as for `same`
            sides = None
        elif padding == "half" or all(map(_same_is_symmetric, extent, stride)):
            sides = tuple(e // 2 for e in extent)
        else:
            sides = None
        return cls(kernel, stride, dilation, sides, extent)

    def slide(self, shape: Shape, op: str, ceil_mode: bool = False) -> Shape:
        """The output's size on each axis after the channels."""
        if self.padding is None:
            return tuple(ceil_div(n, s) for n, s in zip(shape[1:], self.stride, strict=True))
        sizes = []
        for n, e, s, p in zip(shape[1:], self.extent, self.stride, self.padding, strict=True):
            size = (n + 2 * p - e + (s - 1 if ceil_mode else 0)) // s + 1
            if ceil_mode and (size - 1) * s > n + p - 1:
                size -= 1  # PyTorch drops a last window that would start in the padding
            if size < 1:
                raise self.too_small(shape, op)
            sizes.append(size)
        return tuple(sizes)

    def same_sides(self, shape: Shape) -> list[tuple[int, int]]:
        """What TensorFlow's rule pads before and after each axis of this input."""
        axes = zip(shape[1:], self.extent, self.stride, strict=True)
        totals = [max(e - 1 - (n - 1) % s, 0) for n, e, s in axes]
        return [(total // 2, total - total // 2) for total in totals]

    def paddings(self) -> tuple[int | Shape | str, ...]:
        """Each way to write this padding that holds for an input of any size."""
        if self.padding is None:
            return ("same",)
        shape = (1, *self.kernel)  # only its rank matters
        words = [
            word
            for word in ("half", "same")
            if self.over(shape, "", self.kernel, self.stride, word, self.dilation) == self
        ]
        return (*words, compact(self.padding))

    def too_small(self, shape: Shape, op: str) -> TooSmall:
        message = f"the input has shrunk to {show(shape[1:])}"
        return TooSmall(f"{message}, too small for the {show(self.extent)} window of this `{op}`")

    def reach(self) -> tuple[Reach, ...]:
        return tuple(map(Reach, self.extent, self.stride))

    def arguments(self, default_stride: int | Shape = 1) -> tuple[Argument, ...]:
        # `pad_same` reads a pool's kernel and stride by axis.
        spell = tuple if self.padding is None else compact
        return (
            Argument("kernel_size", spell(self.kernel), field="kernel"),
            Argument("stride", spell(self.stride), default_stride),
            Argument("padding", compact(self.padding or (0,)), 0),
            Argument("dilation", compact(self.dilation), 1),
        )
