"""Any torch Dataset, for a loss of the user's own. Its items reach the network unchanged."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.data import default_collate

from archspec.data.datasets import require_indexed
from archspec.data.images import Picture
from archspec.data.loader import Batch, Loader, Request
from archspec.data.samples import Data, Samples
from archspec.data.seeds import digest, seeded
from archspec.diagnostics import ArchspecError, listing

_PROBES = 8  # items that are read twice, to tell whether reading draws random numbers


@dataclass(frozen=True, eq=False)
class Examples(Samples):
    dataset: Any
    inputs: tuple[str, ...]  # the names of the network's inputs
    is_random: bool

    def example(self, index: int) -> tuple[tuple[Tensor, ...], Any]:
        return split_item(self.dataset[index], self.inputs, f"item {index}")

    def read(self, index: int, at_least: int | None = None) -> Picture:
        """Return the item's inputs as one tensor, from which its fingerprint is taken."""
        first, *others = (tensor.detach().float().cpu() for tensor in self.example(index)[0])
        return torch.cat([tensor.flatten() for tensor in (first, *others)]) if others else first

    def read_plain(self, index: int) -> Picture:
        if not self.is_random:  # seeding takes longer than reading
            return self.read(index)
        with seeded(index):
            return self.read(index)


class ExampleLoader(Loader):
    """A batch has a tuple of inputs, and whatever the items have as their targets."""

    def require_same_units(self) -> None:
        """Check nothing: with a loss of their own, users choose the units."""

    def load(self, request: Request) -> Batch:
        with seeded(request.seed):
            examples = [self.samples.example(index) for index in request.indices.tolist()]
        try:
            inputs, targets = default_collate(examples)
        except (RuntimeError, TypeError) as error:
            message = f"the items cannot be put into a batch: {str(error).splitlines()[0]}"
            raise ArchspecError(message, help="give tensors of one shape, padded") from None
        return Batch(tuple(inputs), tree_map_only(Tensor, _as_single, targets))


def open_examples(inputs: tuple[str, ...], train: Any, val: Any = None, test: Any = None) -> Data:
    name, splits = type(train).__name__, (train, val, test)
    if hasattr(train, "shape") and hasattr(val, "shape") and len(train) == len(val):
        raise ArchspecError(
            "two arrays of one length may be inputs and targets, or two splits",
            help="give TensorDataset(x, y), or (TensorDataset(train), TensorDataset(val))",
        )
    train, val, test = (None if each is None else _examples(each, inputs) for each in splits)
    return Data(name, [], train, val, test, task="custom")


def split_item(item: Any, names: tuple[str, ...], title: str) -> tuple[tuple[Tensor, ...], Any]:
    """Split an item into its inputs and its target. An item with only inputs is its own target."""
    given: Any
    rest: list[Any]
    if isinstance(item, Mapping):
        given, rest = item, [item]
    elif not isinstance(item, tuple | list):
        given, rest = [item], []
    elif item and isinstance(item[0], Mapping | tuple | list) and _holds_arrays(item[0]):
        given, rest = item[0], list(item[1:])
    else:
        given, rest = item[: len(names)], list(item[len(names) :])
    if isinstance(given, Mapping):
        given = [given[name] for name in names if name in given]
    if len(given) != len(names):
        raise ArchspecError(
            f"{title} does not have the network's {listing(names)}",
            help="an item is the inputs and then the target, or a dict with the inputs' names",
        )
    try:
        inputs = tuple(torch.as_tensor(each) for each in given)
    except (TypeError, ValueError, RuntimeError):
        kinds = listing(type(each).__name__ for each in given)
        message = f"{title} has {kinds} as its input"
        raise ArchspecError(message, help="with `loss=`, a Dataset gives tensors") from None
    rest = rest or list(inputs)
    return inputs, rest[0] if len(rest) == 1 else tuple(rest)


def _holds_arrays(member: Any) -> bool:
    """A list of numbers is one input, and a list of tensors is several."""
    return isinstance(member, Mapping) or any(hasattr(each, "shape") for each in member)


def _examples(dataset: Any, inputs: tuple[str, ...]) -> Examples:
    require_indexed(dataset)
    count = len(dataset)
    plain = Examples(torch.zeros(count), dataset, inputs, is_random=False)

    def content(index: int) -> int:
        leaves = tree_leaves(plain.example(index))
        arrays = (np.asarray(leaf.float() if isinstance(leaf, Tensor) else leaf) for leaf in leaves)
        return digest(b"".join(array.tobytes() for array in arrays if array.dtype != object))

    with seeded(0):
        is_random = any(content(n) != content(n) for n in plain.spread(_PROBES))
    # A resumed run checks by these digests that its targets are the same.
    digests = [0] * count if is_random else list(map(content, range(count)))
    return Examples(plain.labels, dataset, inputs, is_random, digests=np.array(digests, np.uint64))


def _as_single(tensor: Tensor) -> Tensor:
    """Python's floats are collated as doubles, which a loss cannot set against the outputs."""
    return tensor.float() if tensor.dtype == torch.float64 else tensor
