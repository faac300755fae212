"""A predicted mask, and the files that show it."""

import colorsys
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from torch import Tensor

from archspec.data.images import Picture, opening, size_of
from archspec.data.masks import GREY, IGNORED, resize_labels, rgb, to_image
from archspec.diagnostics import ArchspecError
from archspec.ops import show
from archspec.runs.split import Array
from archspec.runs.tasks import MaskCoding
from archspec.saving import replacing
from archspec.tasks.outcomes import Prediction, beside
from archspec.tasks.pictures import as_image

_MARK = "archspec prediction"  # in each file, so that no other is ever replaced
_LARGEST_OVERLAY = 2048  # pixels a side
_STRIP = 2**22  # pixels that are counted at once


@dataclass(frozen=True)
class Segments(Prediction):
    """`mask` has an index into `classes` for each pixel. Once it is saved, `mask_file` has it."""

    mask: Array | None = field(repr=False)
    classes: list[str] = field(repr=False)
    coding: MaskCoding = field(repr=False)
    tile: tuple[int, int] | None  # the size of the tiles that it was predicted in, if any
    picture: Picture | None = field(default=None, repr=False)
    mask_file: Path | None = None
    overlay_file: Path | None = None
    shares: dict[str, float] = field(default_factory=dict)  # of the pixels, by class

    def __post_init__(self) -> None:
        if self.mask is not None:
            strips = np.array_split(self.mask.ravel(), 1 + self.mask.size // _STRIP)
            counts = sum(np.bincount(strip, minlength=len(self.classes)) for strip in strips)
            shares = np.divide(counts, self.mask.size).tolist()
            self.shares.update(zip(self.classes, shares, strict=True))

    def saved(self, mask_file: Path, overlay_file: Path) -> "Segments":
        """Write the mask, coded as the training masks were. Return a copy that holds no pixels."""
        assert self.mask is not None and self.picture is not None
        mark = PngInfo()
        mark.add_text("comment", _MARK)
        with replacing(mask_file) as draft:
            to_image(self.mask, self.coding).save(draft, "PNG", pnginfo=mark, compress_level=3)
        shown = overlay(self.picture, torch.from_numpy(self.mask), class_colours(self.coding))
        with replacing(overlay_file) as draft:
            shown.save(draft, "JPEG", quality=90, comment=_MARK)
        return replace(
            self, mask=None, picture=None, mask_file=mask_file, overlay_file=overlay_file
        )

    def as_dict(self) -> dict[str, Any]:
        return self._files() | {"tile": self.tile, "shares": self.shares}

    def as_row(self) -> dict[str, Any]:
        return beside(self._files(), {name: round(share, 6) for name, share in self.shares.items()})

    def lines(self) -> list[str]:
        how = f", in tiles of {show(self.tile)}" if self.tile else ""
        return [f"{self.mask_file}{how}"]

    def _files(self) -> dict[str, Any]:
        files = {"mask": self.mask_file, "overlay": self.overlay_file}
        paths = {key: str(file) if file else None for key, file in files.items()}
        return {"image": self.image} | paths


def files_for(images: list[str | None], out: Path) -> list[tuple[Path, Path]]:
    """Where each image's mask and overlay go. None stands for a sample that is no file."""
    paths = [Path(image).absolute() for image in images if image]
    top = Path(os.path.commonpath([path.parent for path in paths])) if paths else Path()
    names = []
    owners: dict[str, str | None] = {}
    for number, image in enumerate(images):
        name = Path(image).absolute().relative_to(top) if image else Path(f"sample_{number}.png")
        if owners.setdefault(str(name.with_suffix("")).casefold(), image) != image:
            name = name.with_name(f"{name.name}.png")  # as `a.jpg` beside `a.png`
        names.append(name)
    files = [(out / n.with_suffix(".png"), out / "overlays" / n.with_suffix(".jpg")) for n in names]
    for pair in files:
        for file in pair:
            if file.exists() and not _is_prediction(file):
                help = "choose another --out"
                raise ArchspecError(f"{file} exists, and is no prediction", help=help)
    return files


def class_colours(coding: MaskCoding) -> Array:
    """Return an RGB row for each class: the masks' own colours, unless those are greys."""
    own = (coding.colours or [])[: coding.classes]
    if any(colour % GREY for colour in own):
        return rgb(np.array(own))
    hues = (number * 0.381966 % 1 for number in range(coding.classes))  # the golden angle
    colours = np.array([colorsys.hsv_to_rgb(hue, 0.9, 255) for hue in hues], np.uint8)
    if coding.classes == 2:
        colours[0] = 0  # a background
    return colours


def overlay(picture: Picture, labels: Tensor, colours: Array) -> Image.Image:
    """The picture tinted by its labels. Ignored pixels, and a black class, stay clear."""
    shrink = min(1, _LARGEST_OVERLAY / max(size_of(picture)))
    size = [max(1, round(side * shrink)) for side in size_of(picture)]
    image = picture if isinstance(picture, Image.Image) else as_image(picture)
    image = image.resize((size[1], size[0]), reducing_gap=2).convert("RGB")
    small = resize_labels(labels, size).numpy()
    tint = colours[small]
    opacity = np.where((small != IGNORED) & tint.any(2), 128, 0).astype(np.uint8)
    return Image.composite(Image.fromarray(tint), image, Image.fromarray(opacity))


def _is_prediction(file: Path) -> bool:
    try:
        with opening(str(file), str(file)) as image:
            return image.info.get("comment") in (_MARK, _MARK.encode())
    except ArchspecError:
        return False
