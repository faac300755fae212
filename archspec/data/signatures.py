"""A few numbers for how an image looks, which survive saving it again or resizing it.

They are the lowest frequencies of its cosine transform, as in pHash. They stay real numbers, as
bits cannot tell a copy of a small image from another that only looks like it.
"""

from functools import cache

import numpy as np
from PIL import Image
from torch import Tensor
from torchvision.transforms.v2.functional import to_pil_image

from archspec.data.images import Picture
from archspec.runs.split import SIGNATURE_LENGTH, Array

SIDE = 64  # a larger image is shrunk to this first

_RADII = np.hypot(*np.mgrid[:8, :8])
_KEPT = (_RADII > 0) & (_RADII < 8)

# The columns of a signature.
PATTERN = slice(0, int(_KEPT.sum()))  # a unit vector
CONTRAST, ROUGHNESS, BRIGHTNESS, LOSSY = range(PATTERN.stop, PATTERN.stop + 4)
assert LOSSY == SIGNATURE_LENGTH - 1


def signature(picture: Picture, lossy: bool) -> Array:
    """Compute an image's signature. It is all zeros if the image is too small or too plain."""
    result = np.zeros(SIGNATURE_LENGTH, np.float16)
    pixels = np.asarray(_small_grey(picture), np.float32)
    if min(pixels.shape) < len(_RADII):
        return result
    spectrum = _cosines(len(pixels)) @ pixels @ _cosines(pixels.shape[1]).T
    low = spectrum[_KEPT]
    # Photographs fade with frequency. Without this weight, the few lowest would decide alone.
    pattern = low * _RADII[_KEPT]
    contrast, variance = float(np.sqrt(pattern @ pattern)), float(pixels.var())
    if not 1e-3 < contrast < 6e4:  # too plain, or too large for float16
        return result
    result[PATTERN] = pattern / contrast
    roughness = max(0.0, 1 - float(low @ low) / variance)  # the share of finer detail
    result[CONTRAST:] = contrast, roughness, spectrum[0, 0], lossy
    return result


def _small_grey(picture: Picture) -> Image.Image:
    if isinstance(picture, Tensor) and picture.is_floating_point():
        grey = Image.fromarray((255 * picture.mean(0)).numpy())
    else:
        image = to_pil_image(picture[:3]) if isinstance(picture, Tensor) else picture
        grey = image.convert("L")
    size = min(grey.width, SIDE), min(grey.height, SIDE)
    if size == grey.size:
        return grey
    return grey.resize(size, Image.Resampling.BICUBIC, reducing_gap=3)


@cache
def _cosines(length: int) -> Array:
    """Return the basis of the cosine transform for a side of this length.

    It is scaled so that a coefficient is the same at any resolution, and its square a variance.
    """
    frequencies = np.arange(len(_RADII))[:, None]
    waves = np.cos(np.pi * frequencies * (np.arange(length) + 0.5) / length)
    scaled: Array = waves * np.where(frequencies == 0, 1, np.sqrt(2)) / length
    return scaled.astype(np.float32)
