"""Reading an image as its author saw it: upright, opaque, whole and at its full depth."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import torch
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError
from PIL.TiffImagePlugin import TiffImageFile
from torch import Tensor

from archspec.diagnostics import ArchspecError

# An 8-bit grey or RGB image, or a channels-first tensor of bytes or floats.
type Picture = Image.Image | Tensor

THUMBNAIL_SIDE = 64  # an image with shorter sides than this counts as a thumbnail

SUFFIXES = (
    *(".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg"),
    *(".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"),
)
# Pillow goes by content, and for some other formats it starts an outside program.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "JPEG2000", "AVIF")
_LOSSLESS = ("PNG", "BMP", "TIFF", "PPM")
_TURNS = {  # by EXIF's orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_OTHERWISE = "save it as an RGB or grey PNG, or save the images as arrays in an .npz file"
_OBJECT_BYTES = 1000  # roughly what a picture takes in memory besides its pixels


class Decoded(NamedTuple):
    picture: Picture
    size: tuple[int, int]  # its full height and width
    lossy: bool  # its format does not keep the pixels exactly


def read_image(path: str | Path, at_least: int | None = None) -> Picture:
    """Decode a whole file. With `at_least`, it may shrink while both sides stay that long."""
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise ArchspecError(f"{path} cannot be read: {error.strerror}") from None
    picture = decode_image(content, str(path), at_least).picture
    if at_least and isinstance(picture, Image.Image) and min(picture.size) >= 2 * at_least:
        return picture.reduce(min(picture.size) // at_least)
    return picture


def decode_image(content: bytes, name: str, at_least: int | None = None) -> Decoded:
    """With `at_least`, a JPEG is decoded at a fraction of its size if that is still so large."""
    with opening(io.BytesIO(content), name) as image:
        short, long = sorted(image.size)  # before it is shrunk or turned upright
        lossy = image.format not in _LOSSLESS
        if at_least:
            image.draft(None, (at_least, at_least))
        picture = _whole(image, content)
    height, width = size_of(picture)
    return Decoded(picture, (long, short) if height > width else (short, long), lossy)


@contextmanager
def opening(file: IO[bytes] | str, name: str) -> Iterator[ImageFile.ImageFile]:
    """Open an image. Whatever goes wrong in reading it is reported under `name`."""
    Image.init()
    try:
        with Image.open(file, formats=[each for each in _FORMATS if each in Image.OPEN]) as image:
            yield image
    except UnidentifiedImageError:
        raise ArchspecError(f"{name} is not an image in a format that can be read") from None
    except (
        OSError,
        ValueError,
        SyntaxError,
        EOFError,
        RuntimeError,
        Image.DecompressionBombError,
    ) as error:
        raise ArchspecError(f"{name} cannot be read: {error}") from None


def image_size(path: str) -> tuple[int, int]:
    """The height and width of a file's image when it is upright, mostly without decoding it."""
    with opening(path, path) as image:
        if image.format == "TIFF":  # whether its size is turned depends on Pillow's version
            return size_of(upright(image))
        is_on_its_side = _orientation(image) in (5, 6, 7, 8)
        return (image.width, image.height) if is_on_its_side else (image.height, image.width)


def plain(image: Image.Image) -> Picture:
    """Any Pillow image as a Picture. What is transparent becomes white."""
    image = upright(image)
    if image.mode.startswith(("I", "F")):  # `convert` would clip these at 255
        pixels = np.asarray(image, dtype=np.float32) / (1 if image.mode == "F" else 65535)
        if not 0 <= pixels.min() <= pixels.max() <= 1:
            raise ValueError("its values lie outside 16 bits, or outside 0 to 1 for floats")
        return torch.from_numpy(pixels)[None]
    if image.has_transparency_data:
        image = _opaque(image.convert("RGBA"))
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def as_picture(sample: Tensor) -> Tensor:
    """Bytes that are an image get their channels first. Other values become floats."""
    if sample.dtype != torch.uint8:
        return sample.detach().float().cpu()
    return sample[None] if sample.dim() == 2 else channels_first(sample)


def channels_first[AnyPicture: (Image.Image, Tensor, Picture)](picture: AnyPicture) -> AnyPicture:
    """Move an image's channels to the front if they are last, as NumPy has them."""
    if not isinstance(picture, Tensor) or picture.dim() != 3 or len(picture) in (1, 3):
        return picture
    return picture.permute(2, 0, 1) if picture.size(2) in (1, 3) else picture


def size_of(picture: Picture) -> tuple[int, int]:
    """Height and width."""
    if isinstance(picture, Image.Image):
        return picture.height, picture.width
    return picture.shape[-2], picture.shape[-1]


def channels_of(picture: Picture) -> int:
    return len(picture.getbands()) if isinstance(picture, Image.Image) else len(picture)


def footprint(picture: Picture) -> int:
    """Estimate a picture's bytes in memory. Pillow keeps four bytes for a colour pixel."""
    pixels = picture.nbytes if isinstance(picture, Tensor) else 4 * picture.width * picture.height
    return pixels + _OBJECT_BYTES


def _whole(image: ImageFile.ImageFile, content: bytes) -> Picture:
    """Decode an image without losing any of it, or raise ValueError.

    By itself, Pillow drops the low bits of 16-bit colours, and all but a TIFF's first page and
    three bands.
    """
    if isinstance(image, TiffImageFile):
        return _whole_tiff(image)
    layout = image.tile[0].args if image.tile else None
    if image.format == "PNG" and layout in ("RGB;16B", "RGBA;16B"):
        return _deep_png(content)
    is_deep_ppm = image.format == "PPM" and isinstance(layout, tuple) and layout[-1] > 255
    if layout == "LA;16B" or (is_deep_ppm and image.mode == "RGB"):
        raise ValueError(f"it has several bands of 16 bits; {_OTHERWISE}")
    return plain(image)


def _deep_png(content: bytes) -> Tensor:
    """Decode a 16-bit colour PNG, in one pass for the high bytes and one for the low.

    Pillow keeps only a value's high byte. Told that the bytes are swapped, it keeps the low one.
    """
    halves = []
    for order in "BL":
        with Image.open(io.BytesIO(content), formats=["PNG"]) as image:
            image.tile = [tile._replace(args=f"{image.mode};16{order}") for tile in image.tile]
            halves.append(torch.from_numpy(np.array(upright(image), np.float32)))
    pixels = (256 * halves[0] + halves[1]).permute(2, 0, 1) / 65535
    return pixels if len(pixels) == 3 else pixels[:3] * pixels[3] + (1 - pixels[3])


def _whole_tiff(image: TiffImageFile) -> Picture:
    pages = 0
    for number in range(image.n_frames):
        image.seek(number)
        is_thumbnail = image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & 1
        if not is_thumbnail:
            pages += 1
    image.seek(0)
    bands = image.tag_v2.get(ExifTags.Base.SamplesPerPixel, 1)
    bits = image.tag_v2.get(ExifTags.Base.BitsPerSample, (1,))
    if pages > 1:
        raise ValueError(f"it has {pages} pages; save each by itself, or all in an .npz file")
    if bands > 1 and max(bits) > 8:
        raise ValueError(f"it has {bands} bands of {max(bits)} bits; {_OTHERWISE}")
    if bands > len(image.getbands()) or image.mode == "RGBX":
        raise ValueError(f"it has {bands} bands; save the images as arrays in an .npz file")
    image.load()
    # Other tools mark a fourth band, such as infrared, as transparency too.
    if image.mode == "RGBA" and image.getchannel("A").getextrema() != (255, 255):
        return torch.from_numpy(np.array(image)).permute(2, 0, 1)
    picture = plain(image)
    # Zero may stand for white. Pillow turns that round only for 8 bits.
    is_negative = image.tag_v2.get(ExifTags.Base.PhotometricInterpretation) == 0
    return 1 - picture if is_negative and isinstance(picture, Tensor) else picture


def upright(image: Image.Image) -> Image.Image:
    """Turn an image as its EXIF orientation says.

    Pillow's `exif_transpose` also writes the other tags back, and fails on a mistyped one.
    """
    image.load()  # which turns a TIFF, and takes its tag away
    if (orientation := _orientation(image)) not in _TURNS:
        return image
    turned = image.transpose(_TURNS[orientation])
    turned.info = {key: value for key, value in image.info.items() if key == "transparency"}
    return turned


def _orientation(image: Image.Image) -> int:
    with suppress(TypeError, ValueError, SyntaxError):
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    return 1


def _opaque(image: Image.Image) -> Image.Image:
    """Put an image on a white background, or on a black one if white would hide all of it."""
    on_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    if np.asarray(on_white).min() < 255 or not image.getchannel("A").getbbox():
        return on_white
    return Image.alpha_composite(Image.new("RGBA", image.size, "black"), image).convert("RGB")
