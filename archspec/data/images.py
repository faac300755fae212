"""Reading an image as its author saw it: upright, opaque and at its full depth."""

from pathlib import Path
from typing import TypeAlias

import numpy as np
import torch
from PIL import Image, ImageOps, UnidentifiedImageError
from torch import Tensor

from archspec.diagnostics import ArchspecError

# An 8-bit grey or RGB image, or a channels-first tensor of bytes or floats.
Picture: TypeAlias = Image.Image | Tensor

SUFFIXES = (
    *(".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg"),
    *(".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"),
)
# Pillow goes by content, and for some other formats it starts an outside program.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "JPEG2000", "AVIF")


def read_image(path: str | Path, at_least: int | None = None) -> Picture:
    """Decode a whole file. With `at_least`, it may shrink while both sides stay that long."""
    Image.init()
    try:
        with Image.open(path, formats=[name for name in _FORMATS if name in Image.OPEN]) as image:
            if at_least:
                image.draft(None, (at_least, at_least))
            image.load()
            picture = plain(image)
    except UnidentifiedImageError:
        raise ArchspecError(f"{path} is not an image in a format that can be read") from None
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ArchspecError(f"{path} cannot be read: {reason}") from None
    if at_least and isinstance(picture, Image.Image) and min(picture.size) >= 2 * at_least:
        return picture.reduce(min(picture.size) // at_least)
    return picture


def plain(image: Image.Image) -> Picture:
    """Any Pillow image as a Picture. What is transparent becomes white."""
    image = ImageOps.exif_transpose(image) or image
    if image.mode.startswith(("I", "F")):  # `convert` would clip these at 255
        pixels = np.asarray(image, dtype=np.float32) / (1 if image.mode == "F" else 65535)
        if not 0 <= pixels.min() <= pixels.max() <= 1:
            raise ValueError("its values lie outside 16 bits, or outside 0 to 1 for floats")
        return torch.from_numpy(pixels)[None]
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def size_of(picture: Picture) -> tuple[int, int]:
    """Height and width."""
    if isinstance(picture, Image.Image):
        return picture.height, picture.width
    return picture.shape[-2], picture.shape[-1]


def footprint(picture: Picture) -> int:
    """Bytes in memory, with the object around the pixels. Pillow keeps four for a colour."""
    pixels = picture.nbytes if isinstance(picture, Tensor) else 4 * picture.width * picture.height
    return pixels + 1000
