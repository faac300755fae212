"""The pictures that tasks draw of their samples and their results."""

import base64
import io
import math
import warnings

import numpy as np
import torch
from matplotlib.figure import Figure
from PIL import Image
from torch import Tensor
from torchvision.transforms.v2.functional import to_pil_image

from archspec.data.loader import Loader, Request
from archspec.data.preprocessing import as_fractions
from archspec.diagnostics import printable
from archspec.runs.confusion import most_confused

_THUMBNAIL = 96
_MOST_CLASSES = 30


def as_image(sample: Tensor) -> Image.Image:
    """Something to look at for any sample: its first channels, stretched if they are not pixels."""
    pixels = as_fractions(sample)
    pixels = pixels.reshape(-1, *pixels.shape[-2:]) if pixels.dim() > 1 else pixels[None, None]
    pixels = (pixels if len(pixels) == 3 else pixels[:1]).nan_to_num()
    if pixels.min() < 0 or pixels.max() > 1:
        pixels = (pixels - pixels.min()) / (pixels.max() - pixels.min()).clamp(min=1e-12)
    image: Image.Image = to_pil_image((255 * pixels).round().to(torch.uint8))
    return image


def thumbnail_of(loader: Loader, index: int) -> str:
    """A sample as the network gets it: a small PNG, in base64."""
    image = as_image(loader.load(Request(torch.tensor([index]))).inputs[0])
    image.thumbnail((_THUMBNAIL, _THUMBNAIL))
    return _in_base64(image)


def side_by_side(images: list[Image.Image]) -> str:
    """Images of one size as one PNG, in base64."""
    strip = Image.fromarray(np.hstack([np.asarray(image.convert("RGB")) for image in images]))
    strip.thumbnail((2 * _THUMBNAIL * len(images), 2 * _THUMBNAIL))
    return _in_base64(strip)


def _in_base64(image: Image.Image) -> str:
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=3)
    return base64.b64encode(file.getvalue()).decode()


def sample_grid(images: list[Image.Image], labels: list[str]) -> bytes:
    columns = min(6, len(labels))
    rows = math.ceil(len(labels) / columns)
    figure = Figure((1.5 * columns, 1.75 * rows))
    figure.subplots_adjust(0.01, 0.01, 0.99, 1 - 0.16 / rows, wspace=0.06, hspace=0.22)
    for number, (image, label) in enumerate(zip(images, labels, strict=True), start=1):
        axes = figure.add_subplot(rows, columns, number)
        axes.imshow(image.convert("RGB"))
        axes.set_title(_short(label), fontsize=9, parse_math=False)
        axes.set_axis_off()
    return png(figure)


def predicted_against_true(points: list[list[tuple[float, float]]], names: list[str]) -> bytes:
    columns = min(3, len(points))
    rows = math.ceil(len(points) / columns)
    figure = Figure((3.6 * columns, 3.5 * rows), layout="constrained")
    for number, (pairs, name) in enumerate(zip(points, names, strict=False), start=1):
        axes = figure.add_subplot(rows, columns, number)
        true, predicted = np.array(pairs).T
        axes.scatter(true, predicted, s=10, alpha=0.6, linewidths=0)
        axes.axline((true[0], true[0]), slope=1, color="grey", linewidth=0.8)
        axes.set_title(_short(name), parse_math=False)
        axes.set(xlabel="true", ylabel="predicted")
    return png(figure)


def confusion_matrix(counts: list[tuple[int, int, int]], classes: list[str]) -> bytes:
    """Draw the matrix, coloured by each true class's shares. Of many, show the most confused."""
    shown, _, totals = most_confused(counts, len(classes), _MOST_CLASSES)
    place = {label: index for index, label in enumerate(shown)}

    figure = Figure((3 + 0.36 * len(shown),) * 2, layout="constrained")
    axes = figure.add_subplot()
    shares = np.zeros((len(shown), len(shown)))
    for row, column, number in counts:
        if row in place and column in place:
            shares[place[row], place[column]] = share = number / totals[row]
            colour = "white" if share > 0.5 else "black"
            axes.text(
                place[column],
                place[row],
                str(number) if number < 10_000 else f"{share:.0%}",
                color=colour,
                size=8,
                ha="center",
                va="center",
            )
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    names = [_short(classes[label]) for label in shown]
    axes.set_xticks(range(len(shown)), names, rotation=45, ha="right", parse_math=False)
    axes.set_yticks(range(len(shown)), names, parse_math=False)
    axes.set(xlabel="predicted", ylabel="true")
    if len(shown) < len(classes):
        axes.set_title(f"The {len(shown)} most confused of {len(classes):,} classes")
    return png(figure)


def _short(name: str) -> str:
    name = printable(name)
    return name if len(name) <= 20 else name[:19] + "…"


def png(figure: Figure) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(file, format="png", dpi=100)
    return file.getvalue()
