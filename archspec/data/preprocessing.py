"""How an image becomes the network's input, the same in validation, `eval` and `predict`."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import torch
from PIL import Image
from pydantic import Field, ValidationError
from torch import Tensor
from torchvision.transforms.v2 import InterpolationMode
from torchvision.transforms.v2 import functional as transforms

from archspec.data.images import Picture, plain, size_of
from archspec.diagnostics import ArchspecError, quote
from archspec.ops import show
from archspec.syntax import StrictModel


class Pixels(StrictModel):
    """The choices that a recipe, or a source of weights, can make."""

    mean: list[float] = Field([0.0], min_length=1)  # of pixels from 0 to 1
    std: list[Annotated[float, Field(gt=0)]] = Field([1.0], min_length=1)
    interpolation: Literal["bilinear", "bicubic", "nearest"] = "bilinear"
    fit: Literal["stretch", "crop"] = "stretch"  # `crop` keeps the proportions and cuts the sides
    centre: Annotated[float, Field(ge=0.1, le=1)] = 1.0  # the part of each side that is kept


class Preprocessing(Pixels):
    shape: list[int]  # channels, height, width
    prepared: bool = False  # the samples were tensors in units of their own, not images

    @classmethod
    def of(cls, shape: Sequence[int], choices: dict[str, Any]) -> "Preprocessing":
        """Fit `choices`, perhaps made for another input, to this one."""
        try:
            made = cls(**{**choices, "shape": list(shape)})
        except ValidationError as error:  # the choices came with weights, from a file
            fault = error.errors()[0]
            raise ArchspecError(
                f"the preprocessing's {quote(fault['loc'][0])} cannot be used: {fault['msg']}"
            ) from None
        mean, std = (_per_channel(values, shape[0]) for values in (made.mean, made.std))
        return made.model_copy(update={"mean": mean, "std": std})

    def __call__(self, image: Picture) -> Tensor:
        """One image as one sample of the network's input."""
        picture = plain(image) if isinstance(image, Image.Image) else image
        return self.normalise(self.as_tensor(self.resize(picture))[None])[0]

    def resize(self, picture: Picture) -> Picture:
        if self.prepared and isinstance(picture, Tensor) and list(picture.shape) == self.shape:
            return picture
        if len(self.shape) != 3 or (isinstance(picture, Tensor) and picture.dim() != 3):
            given = show(tuple(picture.shape)) if isinstance(picture, Tensor) else "an image"
            raise ArchspecError(f"a sample is {given}, and the input is {show(tuple(self.shape))}")
        height, width = (int(side / self.centre) for side in self.shape[1:])
        if self.fit == "crop":
            have = size_of(picture)
            if have[0] * width > have[1] * height:
                height = width * have[0] // have[1]
            else:
                width = height * have[1] // have[0]
        picture = self.scale(picture, [height, width])
        if [height, width] != self.shape[1:]:
            picture = transforms.center_crop(picture, self.shape[1:])
        return picture

    def scale(self, picture: Picture, size: list[int]) -> Picture:
        if list(size_of(picture)) == size:
            return picture
        scaled: Picture = transforms.resize(picture, size, InterpolationMode(self.interpolation))
        return scaled

    def as_tensor(self, picture: Picture) -> Tensor:
        """The picture with the network's channels, still in its own units."""
        if isinstance(picture, Image.Image):
            picture = transforms.pil_to_tensor(
                picture.convert("L") if self.shape[0] == 1 else picture
            )
        assert isinstance(picture, Tensor)
        if len(picture) == self.shape[0]:
            return picture
        if len(picture) == 1:
            return picture.expand(self.shape)
        if (len(picture), self.shape[0]) == (3, 1):
            grey: Tensor = transforms.rgb_to_grayscale(picture)
            return grey
        raise ArchspecError(f"a sample has {len(picture)} channels, and the input {self.shape[0]}")

    def normalise(self, batch: Tensor) -> Tensor:
        axes = (-1, *[1] * (batch.dim() - 2))
        mean, std = (torch.tensor(values).view(axes) for values in (self.mean, self.std))
        mean, std = (values.to(batch.device, non_blocking=True) for values in (mean, std))
        return (as_fractions(batch) - mean).div_(std)


def as_fractions(pixels: Tensor) -> Tensor:
    return pixels / 255 if pixels.dtype == torch.uint8 else pixels


def _per_channel(values: list[float], channels: int) -> list[float]:
    return values if len(values) == channels else [sum(values) / len(values)] * channels
