"""A run's pictures, each as the bytes of a PNG."""

import io
import math
import warnings

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from PIL import Image
from torch import Tensor
from torchvision.transforms.v2.functional import to_pil_image

from archspec.data.preprocessing import as_fractions
from archspec.diagnostics import printable
from archspec.runs.confusion import most_confused
from archspec.runs.records import Epoch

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


def thumbnail(sample: Tensor) -> bytes:
    image, file = as_image(sample), io.BytesIO()
    image.thumbnail((_THUMBNAIL, _THUMBNAIL))
    image.save(file, "PNG")
    return file.getvalue()


def sample_grid(images: Tensor, labels: list[str]) -> bytes:
    columns = min(6, len(labels))
    rows = math.ceil(len(labels) / columns)
    figure = Figure((1.5 * columns, 1.75 * rows))
    figure.subplots_adjust(0.01, 0.01, 0.99, 1 - 0.16 / rows, wspace=0.06, hspace=0.22)
    for number, (image, label) in enumerate(zip(images, labels, strict=True), start=1):
        axes = figure.add_subplot(rows, columns, number)
        axes.imshow(as_image(image).convert("RGB"))
        axes.set_title(_short(label), fontsize=9, parse_math=False)
        axes.set_axis_off()
    return _png(figure)


def curves(metrics: list[Epoch]) -> bytes:
    figure = Figure((9, 3.5))
    figure.subplots_adjust(0.07, 0.14, 0.98, 0.9)
    epochs = [row.epoch for row in metrics]
    for axes, key, title in zip(
        figure.subplots(1, 2), ("loss", "top1"), ("Loss", "Top-1 accuracy"), strict=True
    ):
        for split, name in (("train", "training"), ("val", "validation")):
            values = [getattr(row, f"{split}_{key}") for row in metrics]
            axes.plot(epochs, values, ".-", label=name)
        axes.set(title=title, xlabel="epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(alpha=0.3)
        axes.legend()
    figure.axes[1].yaxis.set_major_formatter(PercentFormatter(1))
    return _png(figure)


def confusion_matrix(counts: list[tuple[int, int, int]], classes: list[str]) -> bytes:
    """Coloured by the share of each true class. Of many classes, it shows the most confused."""
    shown, _, totals = most_confused(counts, len(classes), _MOST_CLASSES)
    place = {label: index for index, label in enumerate(shown)}

    figure = Figure((3 + 0.36 * len(shown),) * 2, layout="constrained")
    axes, shares = figure.add_subplot(), np.zeros((len(shown), len(shown)))
    for row, column, number in counts:
        if row in place and column in place:
            shares[place[row], place[column]] = share = number / totals[row]
            colour = "white" if share > 0.5 else "black"
            axes.text(
                place[column],
                place[row],
                str(number),
                color=colour,
                size=8,
                ha="center",
                va="center",
            )
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    names = [_short(classes[label]) for label in shown]
    axes.set_xticks(range(len(shown)), names, rotation=45, ha="right", parse_math=False)
    axes.set_yticks(range(len(shown)), names, parse_math=False)
    part = f"The {len(shown)} most confused of {len(classes):,} classes" * (
        len(shown) < len(classes)
    )
    axes.set(xlabel="predicted", ylabel="true", title=part)
    return _png(figure)


def _short(name: str) -> str:
    name = printable(name)
    return name if len(name) <= 20 else name[:19] + "…"


def _png(figure: Figure) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(file, format="png", dpi=100)
    return file.getvalue()
