"""The type of one sample, and what shape rules share.

A plain tuple is real numbers with the channels first. Its subclasses are the other types.
"""

from archspec.diagnostics import Code, plural, quote

Shape = tuple[int, ...]

_LARGEST_DIVISOR = 64  # that a message suggests


class Tokens(tuple[int, ...]):
    """Real numbers with the features on the last axis: a sequence of tokens, or a grid of them."""

    __slots__ = ()


class Integers(tuple[int, ...]):
    """Whole numbers, such as the indices of words."""

    __slots__ = ()


class _Unknown(int):
    """A size that an earlier error left open.

    Arithmetic on it stays unknown and no comparison finds fault with it, so that checking goes on
    and reports only errors that do not follow from the first.
    """

    def _unknown(self, *_: object) -> "_Unknown":
        return self

    def _yes(self, _: object) -> bool:
        return True

    def _no(self, _: object = None) -> bool:
        return False

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = _unknown
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _unknown
    __eq__ = __le__ = __ge__ = _yes
    __ne__ = __lt__ = __gt__ = __bool__ = _no
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return "?"


UNKNOWN: int = _Unknown()


class ShapeError(Exception):
    """An op cannot take its input. `argument` is the one to point at."""

    code: Code = "bad-shape"

    def __init__(self, message: str, argument: str | None = None, help: str | None = None) -> None:
        super().__init__(message)
        self.argument, self.help = argument, help


class TooSmall(ShapeError):
    """The op would fit a larger input."""

    code = "input-too-small"


def show(shape: Shape) -> str:
    return "×".join(map(repr, shape))


def is_known(shape: Shape) -> bool:
    """Whether no earlier error has left its rank or one of its sizes open."""
    return bool(shape) and all(size is not UNKNOWN for size in shape)


def feature_count(shape: Shape) -> int:
    """The channels of a map or a vector, or the features of tokens."""
    return shape[-1] if isinstance(shape, Tokens) else shape[0]


def with_features(shape: Shape, count: int) -> Shape:
    return with_size(shape, -1 if isinstance(shape, Tokens) else 0, count)


def positions(shape: Shape) -> Shape:
    """The axes other than that of the channels or features."""
    return shape[:-1] if isinstance(shape, Tokens) else shape[1:]


def channels_first(shape: Shape, op: str) -> Shape:
    """Return `shape`, or raise ShapeError if it is tokens."""
    if isinstance(shape, Tokens):
        raise ShapeError(
            f"`{op}` needs a feature map, but its input is tokens of {show(shape)}",
            help="put `feature_map` before it, and `tokens` after",
        )
    return shape


def require_tokens(shape: Shape, op: str, axes: int | None = None) -> None:
    """`axes` is how many the positions must have: 1 for a sequence, and 2 for a grid."""
    if not isinstance(shape, Tokens):
        help = "`tokens` makes them of a feature map; if the features are last already, write "
        message = f"`{op}` needs tokens, but its input of {show(shape)} has its channels first"
        raise ShapeError(message, help=help + "`tokens: {axis: -1}`")
    if axes not in (None, len(shape) - 1):
        wanted = "[tokens, features]" if axes == 1 else "[height, width, features]"
        help = "`tokens: {grid: true}` keeps a map's axes, and `tokens` alone joins them"
        raise ShapeError(f"`{op}` needs {wanted}, but its input is {show(shape)}", help=help)


def spatial(shape: Shape, op: str) -> Shape:
    """The axes after the channels, of which PyTorch handles one to three."""
    channels_first(shape, op)
    if len(shape) == 1:
        raise ShapeError(
            f"`{op}` needs a feature map, but its input is a vector of {show(shape)}",
            help="move it before the layer that flattens, or `reshape` the vector",
        )
    if len(shape) > 4:
        raise ShapeError(f"`{op}` takes up to 3 axes after the channels, not {show(shape)}")
    return shape[1:]


def per_axis(size: int | Shape, rank: int, argument: str) -> Shape:
    if isinstance(size, int):
        return (size,) * rank
    if len(size) != rank:
        raise ShapeError(
            f"`{argument}` has {plural(len(size), 'number')}, {quote(size)}, for a {rank}-D input",
            argument,
            "give one number, or one for each axis after the channels",
        )
    return size


def ceil_div(dividend: int, divisor: int) -> int:
    """Divide and round up. Unlike `math.ceil`, it is exact and keeps UNKNOWN unknown."""
    return -(-dividend // divisor)


def compact(sizes: Shape) -> int | Shape:
    """(3, 3) as 3, the way people write it."""
    return sizes[0] if len(set(sizes)) == 1 else sizes


def axis_of(shape: Shape, axis: int) -> int:
    """Return `axis` as an index from 0, or raise ShapeError if `shape` has no such axis."""
    if not -len(shape) <= axis < len(shape):
        help = "axes count from 0, the channels; the batch has none"
        raise ShapeError(f"an input of {show(shape)} has no axis {axis}", "axis", help)
    return axis % len(shape)


def torch_dim(axis: int) -> int:
    """Return PyTorch's `dim` for one of our axes. PyTorch also counts the batch."""
    return axis if axis < 0 else axis + 1


def with_size(shape: Shape, axis: int, *sizes: int) -> Shape:
    """`shape` with one axis replaced by `sizes`."""
    index = axis_of(shape, axis)
    result = (*shape[:index], *sizes, *shape[index + 1 :])
    keeps_features = bool(sizes) or index < len(shape) - 1
    if isinstance(shape, Tokens) and keeps_features and len(result) > 1:
        return Tokens(result)
    return result


def without_axis(shape: Shape, axis: int, op: str) -> Shape:
    if len(shape) == 1:
        raise ShapeError(f"`{op}` would leave no axis of a vector", help="use `slice`")
    return with_size(shape, axis)


def divide(count: int, what: str, parts: int, argument: str) -> int:
    """Return `count // parts`, or raise ShapeError at `argument` if there is a remainder."""
    if count % parts:
        divisors = [str(d) for d in range(1, min(count, _LARGEST_DIVISOR) + 1) if count % d == 0]
        help = f"{count} is divisible by {', '.join(divisors)}"
        if count > _LARGEST_DIVISOR:
            help += ", ..."
        message = f"{count} {what} cannot be divided into {parts} {argument}"
        raise ShapeError(message, argument, help)
    return count // parts
