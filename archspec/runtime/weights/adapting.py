"""Fits tensors to another input: first filters to its channels, position tables to its size."""

from contextlib import suppress
from math import isqrt, prod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from archspec.diagnostics import SpecError
from archspec.network import Layer, Merge, Network, Node, check
from archspec.network.flow import Flow
from archspec.ops import Shape, show
from archspec.ops.shapes import feature_count


class PatchGrid(NamedTuple):
    """The layout of `[tokens, features]`: extra tokens, a map row by row, more extra tokens."""

    sizes: Shape
    before: int = 0
    after: int = 0

    @property
    def tokens(self) -> int:
        return self.before + prod(self.sizes) + self.after


def adapt_channels(
    theirs: dict[str, Tensor], ours: dict[str, Tensor], network: Network
) -> dict[str, str]:
    """Change colour or grey filters in `theirs`, so that they answer a grey image as before.

    Returns what was done to each key.
    """
    first = next((layer for layer in network.layers if layer.parameters), None)
    if first is None:
        return {}
    filters = first.op.filters(first.input)
    key = f"{first.path}.weight"
    if not filters or filters.groups != 1 or key not in theirs:
        return {}
    out, channels, *kernel = ours[key].shape
    weight = theirs[key]
    if weight.shape not in ((out, 3, *kernel), (out, 1, *kernel)) or weight.size(1) == channels:
        return {}
    if channels == 1:
        theirs[key] = weight.sum(1, keepdim=True)
        return {key: "summed over three colour channels"}
    theirs[key] = weight[:, torch.arange(channels) % weight.size(1)] * (weight.size(1) / channels)
    return {key: f"repeated and rescaled for {channels} channels"}


def adapt_positions(
    theirs: dict[str, Tensor], network: Network, trained_input: Shape | None
) -> dict[str, str]:
    """Resample the position tables in `theirs`. Returns what was done to each key.

    Without `trained_input`, they are taken to be for the input that the spec was written with.
    """
    tables = [layer for layer in network.layers if layer.op.holds_positions()]
    if not tables:
        return {}
    grids = _Grids(network).by_path
    earlier = _grids_at(network, trained_input)
    changes = {}
    for layer in tables:
        if (table := theirs.get(key := f"{layer.path}.weight")) is None:
            continue
        if new := grids.get(layer.path):
            old = _grid_of(table, new, earlier.get(layer.path))
            if old and old != new and table.size(1) == layer.output[1]:
                theirs[key] = _resample_tokens(table, old, new)
                changes[key] = f"resampled from {show(old.sizes)} to {show(new.sizes)}"
        elif _is_map_of_another_size(table, layer.output):
            theirs[key] = _resample(table, layer.output[1:])
            changes[key] = f"resampled from {show(tuple(table.shape))} to {show(layer.output)}"
    return changes


def shorten_tables(
    theirs: dict[str, Tensor], ours: dict[str, Tensor], network: Network
) -> dict[str, str]:
    """Keep the first rows of each position table in `theirs` that is for longer sequences."""
    changes = {}
    for layer in network.layers:
        if layer.op.reads_first_rows and (key := f"{layer.path}.weight") in theirs:
            table, count = theirs[key], len(ours[key])
            if table.shape[1:] == ours[key].shape[1:] and len(table) > count:
                theirs[key] = table[:count]
                changes[key] = f"its first {count:,} rows"
    return changes


def _is_map_of_another_size(table: Tensor, shape: Shape) -> bool:
    is_map = table.dim() == len(shape) and len(shape) in (3, 4)
    return is_map and len(table) == shape[0] and table.shape != shape


def _grids_at(network: Network, input: Shape | None) -> dict[str, PatchGrid]:
    spec = network.spec
    with suppress(SpecError):
        if written := input or spec.written_input:
            return _Grids(check(spec.override(input=written), fixes=False)).by_path  # type: ignore[arg-type]
    return {}


def _grid_of(table: Tensor, new: PatchGrid, expected: PatchGrid | None) -> PatchGrid | None:
    """The grid that a table was learned on: the expected one if it fits, or else a square."""
    if table.dim() != 2:
        return None
    places = len(table) - new.before - new.after
    square = (isqrt(max(places, 1)),) * 2 if len(new.sizes) == 2 else (max(places, 1),)
    options = (expected, new, new._replace(sizes=square))
    return next((grid for grid in options if grid and grid.tokens == len(table)), None)


def _resample_tokens(table: Tensor, old: PatchGrid, new: PatchGrid) -> Tensor:
    end = len(table) - old.after
    as_map = table[old.before : end].T.reshape(-1, *old.sizes)
    resampled = _resample(as_map, new.sizes).flatten(1).T
    return torch.cat([table[: old.before], resampled, table[end:]])


def _resample(feature_map: Tensor, sizes: Shape) -> Tensor:
    """Resize a feature map. In 2-D this is bicubic with antialiasing, as in timm."""
    mode = ("linear", "bicubic", "trilinear")[len(sizes) - 1]
    resampled: Tensor = nn.functional.interpolate(
        feature_map[None].float(), sizes, mode=mode, antialias=mode == "bicubic"
    )
    return resampled[0].to(feature_map.dtype)


class _Grids(Flow[PatchGrid | None]):
    """Follows the positions of a feature map into the tokens that are made of it."""

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self.run(lambda _node: None)
        found = ((layer, self.at[layer]) for layer in network.layers)
        self.by_path = {n.path: grid for n, grid in found if grid and n.output[0] == grid.tokens}

    def layer(self, node: Layer, value: PatchGrid | None) -> PatchGrid | None:
        if len(node.output) != 2:
            return None
        if len(node.input) > 2:  # a map with its channels first or last
            is_first = node.input[0] == feature_count(node.output)
            sizes = node.input[1:] if is_first else node.input[:-1]
            return PatchGrid(sizes) if prod(sizes) in node.output else None
        if node.op.filters(node.input):  # patches of a signal
            return PatchGrid(node.output[1:])
        return value if value and value.tokens in node.output else None

    def merge(self, node: Merge, values: list[PatchGrid | None]) -> PatchGrid | None:
        branches: list[Node] = list(node.branches)
        for index, grid in enumerate(values):
            if grid and grid.tokens in node.output:
                return grid
            if grid and grid.tokens == branches[index].output[0]:  # tokens are joined to it
                before = sum(branch.output[0] for branch in branches[:index])
                after = node.output[0] - before - grid.tokens
                return PatchGrid(grid.sizes, grid.before + before, grid.after + after)
        return None
