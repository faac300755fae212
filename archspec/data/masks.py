"""Reading a mask, and turning its pixels into labels and back. No value is ever blended."""

import io
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from archspec.data.images import opening, upright
from archspec.diagnostics import ArchspecError
from archspec.runs.split import Array
from archspec.runs.tasks import MaskCoding

IGNORED = -1  # the label of a pixel that does not count
NEGATIVE = 65_535  # the value that stands for any negative one, which is always ignored
GREY = 0x010101  # times a level, the colour of that grey

_MOST_COLOURS = 256
_WHITE_IN_16_BITS = 65_535
_JPEG_NOISE = 48  # levels from black or white
# Off-colour pixels allowed away from edges: a share of all pixels, plus one of the off-colour ones.
_JPEG_STRAY_OF_ALL = 0.002
_JPEG_STRAY_OF_OFF = 0.3


class Code(NamedTuple):
    """What a mask has at some pixels."""

    value: int | None  # a grey level or a palette's index. None in an RGB mask
    colour: int | None  # as 0xRRGGBB. None in a grey mask

    @property
    def appearance(self) -> int:
        return min(self.value or 0, 255) * GREY if self.colour is None else self.colour

    def __str__(self) -> str:
        return f"#{self.colour:06x}" if self.value is None else str(self.value)


class Mask(NamedTuple):
    name: str
    pixels: Array  # height × width whole numbers from 0
    palette: Array | None = None  # the colour of each number
    has_values: bool = True  # False if the numbers mean nothing but a place in the palette

    def code(self, number: int) -> Code:
        colour = None if self.palette is None else int(self.palette[number])
        return Code(number if self.has_values else None, colour)

    def counts(self) -> Array:
        return np.bincount(self.pixels.ravel())


def read_mask(path: str) -> Mask:
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise ArchspecError(f"{path} cannot be read: {error.strerror}") from None
    with opening(io.BytesIO(content), path) as image:
        if getattr(image, "n_frames", 1) > 1:
            raise ValueError("it has several pages")
        if image.format in ("JPEG", "MPO"):
            return _from_jpeg(upright(image), path)
        return _from_image(upright(image), path)


def as_mask(target: Any, name: str) -> Mask:
    """Make a Mask from a Pillow image, an array or a tensor."""
    if isinstance(target, Image.Image):
        return _from_image(target, name)
    pixels = np.asarray(target)
    if pixels.ndim == 3 and 1 in (len(pixels), pixels.shape[2]):
        pixels = pixels[0] if len(pixels) == 1 else pixels[:, :, 0]
    if pixels.ndim == 3 and pixels.shape[2] == 3 and pixels.dtype == np.uint8:
        return _from_image(Image.fromarray(pixels), name)
    if pixels.ndim != 2:
        raise ArchspecError(f"{name} is {list(pixels.shape)}, and a mask has a class a pixel")
    if pixels.dtype.kind == "f" and (pixels % 1).any():
        pixels = pixels * 255  # as `ToTensor` leaves it
        if not np.allclose(pixels, pixels.round(), atol=1e-3):
            raise ArchspecError(f"{name} has fractions, as if it had been resized with blending")
        pixels = pixels.round()
    if pixels.max() >= NEGATIVE:
        raise ArchspecError(f"{name} has the value {pixels.max():g}, which is no class")
    return Mask(name, np.where(pixels < 0, NEGATIVE, pixels.astype(np.int32)))


def to_labels(mask: Mask, coding: MaskCoding) -> Tensor:
    """The class of each pixel, or IGNORED."""
    used = np.flatnonzero(mask.counts())
    table = np.zeros(used[-1] + 1, np.int16)
    table[used] = labels_of([mask.code(number) for number in used.tolist()], coding, mask.name)
    return torch.from_numpy(table[mask.pixels])


def labels_of(codes: list[Code], coding: MaskCoding, name: str) -> list[int]:
    """Return the label of each code of the mask `name`.

    Colours decide if all of them are known, since image editors renumber a palette.
    """
    colours = coding.colours or []
    by_colour = len(set(colours)) == len(colours) and all(c.colour in colours for c in codes)
    if by_colour or coding.values is None:
        known, keys = colours, [code.appearance for code in codes]
    else:
        known, keys = coding.values, [-1 if c.value is None else c.value for c in codes]
    places = {key: place for place, key in enumerate(known)}
    labels = []
    for code, key in zip(codes, keys, strict=True):
        if key not in places and code.value != NEGATIVE:
            raise ArchspecError(f"{name} has the value {code}, which is no class")
        is_class = key in places and places[key] < coding.classes
        labels.append(places[key] if is_class else IGNORED)
    return labels


def to_image(labels: Array, coding: MaskCoding) -> Image.Image:
    """Encode labels with the values or colours of the masks that were trained on."""
    if coding.values is None:
        assert coding.colours
        return Image.fromarray(rgb(np.array(coding.colours))[labels])
    values = np.array(coding.values[: coding.classes])
    image = Image.fromarray(values.astype(np.uint8 if values.max() < 256 else np.uint16)[labels])
    if coding.colours:
        palette = np.zeros((256, 3), np.uint8)
        palette[coding.values] = rgb(np.array(coding.colours))
        image.putpalette(palette.tobytes())
    return image


def rgb(colours: Array) -> Array:
    return np.stack([colours >> 16, colours >> 8 & 255, colours & 255], -1).astype(np.uint8)


def resize_labels(labels: Tensor, size: list[int]) -> Tensor:
    """Each pixel takes the label under its centre, which keeps it in line with a resized image."""
    for axis, side in enumerate(size):
        if side != (old := labels.shape[axis]):
            labels = labels.index_select(axis, (2 * torch.arange(side) + 1) * old // (2 * side))
    return labels


def _from_image(image: Image.Image, name: str) -> Mask:
    if image.mode == "P":
        palette = np.zeros(3 * 256, np.int64)
        given = image.getpalette() or []
        palette[: len(given)] = given
        return Mask(name, np.asarray(image), _packed(palette.reshape(-1, 3)))
    if image.mode.startswith(("I", "F")):
        levels = np.asarray(image)
        is_black_and_white = np.isin(levels, (0, _WHITE_IN_16_BITS)).all()
        return as_mask(np.where(levels > 0, 255, 0) if is_black_and_white else levels, name)
    if image.mode in ("1", "L"):
        return Mask(name, np.asarray(image.convert("L")))

    pixels = np.asarray(image.convert("RGBA"))
    colours, alpha = _packed(pixels.astype(np.int32)), pixels[:, :, 3]
    if alpha.min() < 255:  # a layer that was painted over the image
        if not colours[alpha > 0].any():  # in black
            return Mask(name, alpha)
        if (alpha == 0).any() and not colours[alpha > 0].all():
            help = "put a background under it, in a colour that no class has"
            raise ArchspecError(f"{name} is in part transparent, black and coloured", help=help)
        colours = np.where(alpha == 0, 0, colours)
    if (colours == (colours & 255) * GREY).all():
        return Mask(name, (colours & 255).astype(np.uint8))
    palette, numbers = np.unique(colours, return_inverse=True)
    if len(palette) > _MOST_COLOURS:
        raise ArchspecError(
            f"{name} has {len(palette):,} colours, so it is no mask, or was blended",
            help="save masks as PNG, and resize them only with nearest-neighbour sampling",
        )
    return Mask(name, numbers.reshape(colours.shape), palette, has_values=False)


def _from_jpeg(image: Image.Image, name: str) -> Mask:
    """Read a JPEG mask. It must be black and white, since no other values survive that format."""
    pixels = np.asarray(image.convert("RGB")).astype(np.int16)
    is_white = pixels.mean(2) > 127
    is_off = np.abs(pixels - 255 * is_white[:, :, None]).max(2) > _JPEG_NOISE
    # An edge may be blurred, but no area may have another colour.
    inside = is_off[:-2, :-2] & is_off[2:, 2:] & is_off[2:, :-2] & is_off[:-2, 2:]
    if inside.sum() > _JPEG_STRAY_OF_ALL * inside.size + _JPEG_STRAY_OF_OFF * is_off.sum():
        help = "save the masks as PNG, from their originals"
        raise ArchspecError(f"{name} is a JPEG that is not just black and white", help=help)
    return Mask(name, np.where(is_white, 255, 0).astype(np.uint8))


def _packed(pixels: Array) -> Array:
    packed: Array = pixels[..., 0] << 16 | pixels[..., 1] << 8 | pixels[..., 2]
    return packed
