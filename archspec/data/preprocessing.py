"""How an image becomes the network's input, the same in validation, `eval` and `predict`."""

import torch
from PIL import Image
from torch import Tensor
from torchvision.transforms.v2 import InterpolationMode
from torchvision.transforms.v2 import functional as transforms

from archspec.data.images import Picture, plain, size_of
from archspec.diagnostics import ArchspecError, plural
from archspec.ops import show
from archspec.spec.pixels import InputFormat


class Preprocessing(InputFormat):
    def __call__(self, image: Picture) -> Tensor:
        """One image as one sample of the network's input."""
        picture = plain(image) if isinstance(image, Image.Image) else image
        return self.normalise(self.as_tensor(self.resize(picture))[None])[0]

    def arrange(self, picture: Picture) -> Picture:
        """Give an array the input's axes, if it lacks the channel axis or has that last."""
        if not isinstance(picture, Tensor) or list(picture.shape) == self.shape:
            return picture
        if picture.dtype == torch.uint8 and picture.dim() == 3 and len(self.shape) == 2:
            picture = picture[0]  # it was taken for a grey image
        if picture.dim() == len(self.shape) - 1:
            return picture[None]
        usual = (1, 3, self.shape[0]) if len(self.shape) == 3 else self.shape[:1]
        if picture.dim() > 1 and picture.size(-1) in usual and len(picture) not in usual:
            return picture.movedim(-1, 0)
        return picture

    def resize(self, picture: Picture) -> Picture:
        picture = self.arrange(picture)
        if self.prepared and isinstance(picture, Tensor) and list(picture.shape) == self.shape:
            return picture
        if len(self.shape) != 3 or (isinstance(picture, Tensor) and picture.dim() != 3):
            given = show(tuple(picture.shape)) if isinstance(picture, Tensor) else "an image"
            message = f"a sample is {given}, and the input is {show(tuple(self.shape))}"
            raise ArchspecError(message, help="--input sets the input's shape, channels first")
        picture = self.scale(picture, self._scaled_size(*size_of(picture)))
        if list(size_of(picture)) != self.shape[1:]:
            picture = transforms.center_crop(self._padded(picture), self.shape[1:])
        return picture

    def _scaled_size(self, rows: int, columns: int) -> list[int]:
        """Rounded as torchvision and timm do, so that their published accuracies hold."""
        height, width = (int(side / self.centre) for side in self.shape[1:])
        if self.fit == "pad":
            ratio = max(rows / height, columns / width)
            return [max(1, round(rows / ratio)), max(1, round(columns / ratio))]
        if self.fit == "stretch":
            return [height, width]
        if rows * width > columns * height:
            return [width * rows // columns, width]
        return [height, height * columns // rows]

    def _padded(self, picture: Picture) -> Picture:
        """Pad a picture with the mean colour until it is at least as large as the input."""
        sides = zip(self.shape[1:], size_of(picture), strict=True)
        rows, columns = (max(0, wanted - side) for wanted, side in sides)
        if not (rows or columns):
            return picture
        pixels = self.as_tensor(picture)
        fill = self.mean if pixels.is_floating_point() else [round(255 * m) for m in self.mean]
        border = [columns // 2, rows // 2, (columns + 1) // 2, (rows + 1) // 2]
        padded: Tensor = transforms.pad(pixels, border, fill)
        return padded

    def scale(self, picture: Picture, size: list[int]) -> Picture:
        if list(size_of(picture)) == size:
            return picture
        scaled: Picture = transforms.resize(picture, size, InterpolationMode(self.interpolation))
        return scaled

    def as_tensor(self, picture: Picture, name: str = "a sample") -> Tensor:
        """The picture with the network's channels, still in its own units."""
        if isinstance(picture, Image.Image):
            image = picture.convert("L") if self.shape[0] == 1 else picture
            picture = transforms.pil_to_tensor(image)
        assert isinstance(picture, Tensor)
        if len(picture) == self.shape[0]:
            return picture
        if len(picture) == 1 and self.shape[0] == 3:
            return picture.expand(self.shape[0], *picture.shape[1:])
        if (len(picture), self.shape[0]) == (3, 1):
            grey: Tensor = transforms.rgb_to_grayscale(picture)
            return grey
        raise ArchspecError(
            f"{name} has {plural(len(picture), 'channel')}, and the input {self.shape[0]}"
        )

    def normalise(self, batch: Tensor) -> Tensor:
        axes = (-1, *[1] * (batch.dim() - 2))
        mean, std = (torch.tensor(values).view(axes) for values in (self.mean, self.std))
        mean, std = (values.to(batch.device, non_blocking=True) for values in (mean, std))
        values = batch if self.prepared else as_fractions(batch)
        return (values - mean).div_(std)


def as_fractions(pixels: Tensor) -> Tensor:
    return pixels / 255 if pixels.dtype == torch.uint8 else pixels
