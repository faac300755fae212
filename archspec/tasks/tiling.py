"""From a network's scores to a label for each pixel of an image, within bounded memory."""

from collections.abc import Callable, Iterator
from itertools import islice, product

import torch
from torch import Tensor
from torch.nn.functional import interpolate
from torchvision.transforms.v2.functional import crop

from archspec.data import Preprocessing
from archspec.data.images import Picture, size_of
from archspec.data.loader import stack_images

_MOST_SCORES = 2**24  # that are enlarged at once
_MOST_TILES = 16  # in a batch
_MARGIN = 8  # a tile's outer eighth only gives context, and its neighbour answers there


def labels_at(scores: Tensor, size: tuple[int, int]) -> Tensor:
    """The best class at each pixel, after the scores are resized bilinearly. On the CPU."""
    best = labels = None
    at_once = max(1, _MOST_SCORES // (size[0] * size[1]))
    for first in range(0, len(scores), at_once):
        part = scores[None, first : first + at_once].contiguous(memory_format=torch.channels_last)
        if part.shape[2:] != size:
            part = interpolate(part, size, mode="bilinear")
        highest, winners = part[0].permute(1, 2, 0).max(2)
        winners = winners.short() + first
        if best is None or labels is None:
            best, labels = highest, winners
        else:
            labels = torch.where(highest > best, winners, labels)
            best = torch.maximum(best, highest)
    assert labels is not None
    return labels.cpu()


def labels_in_tiles(
    score: Callable[[Tensor], Tensor],
    picture: Picture,
    tile: tuple[int, int],
    preprocessing: Preprocessing,
    batch_size: int,
) -> Tensor:
    """Label a picture tile by tile. Each tile is resized to the input, as a training image was."""
    size = size_of(picture)
    height, width = (min(sides) for sides in zip(tile, size, strict=True))
    labels = torch.empty(size, dtype=torch.int16)
    places = product(_tile_spans(size[0], height), _tile_spans(size[1], width))
    while batch := list(islice(places, min(batch_size, _MOST_TILES))):
        tiles = (crop(picture, top, left, height, width) for (top, _), (left, _) in batch)
        images = [preprocessing.as_tensor(preprocessing.resize(each)) for each in tiles]
        tile_scores = score(stack_images(images))
        for ((top, rows), (left, columns)), scores in zip(batch, tile_scores, strict=True):
            own = labels_at(scores, (height, width))
            labels[top : top + height, left : left + width][rows, columns] = own[rows, columns]
    return labels


def _tile_spans(side: int, tile: int) -> Iterator[tuple[int, slice]]:
    """Where each tile starts on one axis, and the part of it that counts."""
    margin = tile // _MARGIN
    for start in (*range(0, side - tile, tile - 2 * margin), side - tile):
        yield start, slice(margin if start else 0, None if start == side - tile else tile - margin)
