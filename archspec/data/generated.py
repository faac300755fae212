"""A small generated data set for trying the trainer offline. It is no benchmark."""

import torch
from torch import Tensor

from archspec.data.samples import Arrays, Data

_CLASSES = ["cross", "disc", "ring", "triangle"]
_SIDE = 32


def generate_shapes() -> Data:
    generator = torch.Generator().manual_seed(0)
    train, val = _draw(1200, generator), _draw(300, generator)
    name = "shapes (generated, not real data)"
    return Data(name, _CLASSES, train, val, source="shapes", mirrors=True, published=True)


def _draw(count: int, generator: torch.Generator) -> Arrays:
    def uniform(low: float, high: float, channels: int = 1) -> Tensor:
        return torch.empty(count, channels, 1, 1).uniform_(low, high, generator=generator)

    # Coordinates in which each shape is centred and has radius 1.
    axis = torch.linspace(-1, 1, _SIDE)
    radius = uniform(0.4, 0.7)
    x = (axis - uniform(-0.3, 0.3)) / radius
    y = (axis[:, None] - uniform(-0.3, 0.3)) / radius
    distance = torch.hypot(x, y)
    masks = [
        (torch.minimum(x.abs(), y.abs()) < 0.25) & (distance < 1),
        distance < 1,
        (distance > 0.6) & (distance < 1),
        (y < 0.8) & (2 * x.abs() < y + 1),
    ]
    labels = torch.arange(count) % len(_CLASSES)
    mask = torch.stack(masks)[labels, torch.arange(count)]
    images = torch.where(mask, uniform(0.5, 1, 3), uniform(0, 0.45, 3))
    images += 0.08 * torch.randn(images.shape, generator=generator)
    return Arrays(labels, (255 * images.clamp(0, 1)).byte())
