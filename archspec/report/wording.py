"""How numbers, shapes and steps are put into words."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any
from unicodedata import combining, east_asian_width

from archspec.analysis.fields import Field
from archspec.analysis.forms import settings
from archspec.analysis.outline import Part
from archspec.diagnostics import Span, printable
from archspec.network import Layer, Residual, Reuse, Use
from archspec.ops import Shape, Tokens

# Arguments that a figure in a paper would leave out.
_MINOR = {"init", "bias", "padding", "output_padding", "eps", "momentum", "affine", "keepdim"}
_MINOR |= {"ceil_mode", "count_include_pad", "align_corners", "approximate"}
_COUNTED = ("groups", "heads", "parts")  # written after their number: `8 heads`
_IN_TITLE = ("p", "factor", "size", "shape", "axes")  # as a first argument: `dropout 0.5`
_LONGEST_EXCERPT = 200


def compact(number: float, unit: str = "") -> str:
    """Three digits and a prefix: 14.1 G."""
    for prefix in ("", "k", "M", "G", "T", "P", "E"):
        if abs(number) < 999.5:
            digits = f"{number:#.3g}".rstrip(".") if prefix else f"{number:.0f}"
            return f"{digits} {prefix}{unit}".strip()
        number /= 1000
    return f"{number * 1e21:.2e} {unit}".strip()  # undoes the seven divisions


def in_bytes(number: int) -> str:
    return compact(number, "B")


def milliseconds(time: float | None) -> str:
    if time is None:
        return ""
    if time >= 99.95:
        return f"{time:,.0f} ms"
    if time >= 9.995:
        return f"{time:.1f} ms"
    return f"{time:.2f} ms"


def setting_text(value: Any) -> str:
    """A parameter's or a recipe's value in one short word, as `--set` would take it."""
    if isinstance(value, tuple):
        return "×".join(map(str, value))
    if isinstance(value, list):
        return f"[{','.join(map(setting_text, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{printable(k)}: {setting_text(v)}" for k, v in value.items()) + "}"
    if isinstance(value, bool) or value is None:
        return spell(value)
    return printable(str(value))


def percent(part: float, whole: float) -> str:
    if not part:
        return ""
    is_over_half_a_percent = part * 200 > whole
    return f"{part / whole:.0%}" if is_over_half_a_percent else "<1%"


def per_axis(sizes: Sequence[float]) -> str:
    """Return `3×5`, or one number if the axes agree."""
    words = [f"{size:.0f}" if size % 1 == 0 or size > 100 else f"{size:.3g}" for size in sizes]
    return words[0] if len(set(words)) == 1 else "×".join(words)


def field_size(field: Field) -> str:
    return "all" if field.is_global else per_axis(field.size)


def columns(text: str) -> int:
    """How wide text is on a terminal."""
    if text.isascii():
        return len(text)
    return sum(map(_character_width, text))


def _character_width(character: str) -> int:
    if east_asian_width(character) in "WF":
        return 2
    return 0 if combining(character) else 1


def with_count(name: str, times: int) -> str:
    """Return `layer1 ×3` for a step that is repeated, and otherwise just its name."""
    return name if times == 1 else f"{name} ×{times}"


def shorten(text: str, limit: int) -> str:
    text = printable(text)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def file_line(span: Span) -> str:
    """Return `file:line`, without the folder, which a shared page should not give away."""
    return f"{PurePath(span.source.name).name}:{span.line}"


def excerpt(span: Span) -> str:
    """A step's line of the spec or, of a very long line, the stretch where the step starts."""
    text = span.source_line
    if len(text) > _LONGEST_EXCERPT:
        text = text[span.column - 1 :][: _LONGEST_EXCERPT + 1]  # one more, to get the ellipsis
    return shorten(text.strip(), _LONGEST_EXCERPT)


def spell(value: Any) -> str:
    if isinstance(value, tuple | list) and all(isinstance(item, int) for item in value):
        return "×".join(map(str, value))
    if isinstance(value, tuple):  # an initialisation scheme and its numbers
        return " ".join(spell(item) for item in value if item not in (None, ()))
    if value is None:
        return "~"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.4g}" if isinstance(value, float) else printable(str(value))


def spread(values: Sequence[Any]) -> str:
    """A value that may differ between folded repetitions, as a range from first to last."""
    first, last = values[0], values[-1]
    if all(type(value) is int for value in values):  # the ends need not be the extremes
        first, last = sorted((min(values), max(values)), reverse=first > last)
    first, last = spell(first), spell(last)
    return first if first == last else f"{first}–{last}"


def from_to(low: str, high: str) -> str:
    """`3 to 15`, or one of them if they read the same."""
    return low if low == high else f"{low} to {high}"


def shape_spread(shapes: Sequence[Shape]) -> str:
    axes = (spread(sizes) for sizes in zip(*shapes, strict=False))
    return "×".join(f"({size})" if "–" in size else size for size in axes)


def folded_path(paths: Sequence[str]) -> str:
    """Several repetitions as one path: `stage.5–9.conv`."""
    words = []
    for own in zip(*(path.split(".") for path in paths), strict=False):
        numbers = sorted(int(word) for word in set(own) if word.isdigit())
        if len(set(own)) == 1:
            words.append(own[0])
        elif len(set(own)) == len(numbers) == numbers[-1] - numbers[0] + 1:
            words.append(f"{numbers[0]}–{numbers[-1]}")
        else:
            words.append("*")
    return ".".join(words)


def describe(part: Part) -> list[str]:
    """What a step is, then what else there is to know: `3×3 conv, 64` and `stride 2`."""
    node = part.node
    if isinstance(node, Layer):
        return _layer(part, node)
    if isinstance(node, Use | Reuse):
        return [f"{node.kind} {node.target.path}"]
    if isinstance(node, Residual) and node.scale != 1:
        return [node.kind, f"scale {spell(node.scale)}"]
    return [node.kind]


def op_title(layer: Layer) -> str:
    """Return the op's name, after its kernel size if it has one: `3×3 conv`."""
    kernel = vars(layer.op).get("kernel")
    rank = len(layer.input) - 1
    if kernel is None:
        return layer.kind
    window = spell((kernel,) * rank if isinstance(kernel, int) else kernel)
    if rank == 1:
        window += "-wide"
    return f"{window} {layer.kind}"


def _layer(part: Part, layer: Layer) -> list[str]:
    first, last = settings(layer), settings(part.nodes[-1])
    fields = type(layer.op).model_fields
    title = op_title(layer)
    if "out" in first:
        is_last = first.pop("axis", None) == -1 or isinstance(layer.output, Tokens)
        axis = -1 if is_last else 0
        title += f", {spread([node.output[axis] for node in part.nodes])}"
    details = []
    for position, (name, value) in enumerate(first.items()):
        if name in (*_MINOR, "out", "kernel") or value is None:
            continue
        if position == 0 and name in _IN_TITLE:
            title += f" {_argument(name, value, last[name])}"
        elif value != fields[name].default and not (name == "axis" and layer.op.trailing):
            details.append(_detail(name, value, last[name]))
    return [title, *details]


def _detail(name: str, first: Any, last: Any) -> str:
    """Put an argument into words, given its value in the first and the last repetition."""
    if first is True:
        return name
    if isinstance(first, str):
        return spell(first)
    text = _argument(name, first, last)
    return f"{text} {name}" if name in _COUNTED else f"{name} {text}"


def _argument(name: str, first: Any, last: Any) -> str:
    return str(list(first)) if name == "axes" else spread([first, last])
