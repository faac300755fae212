"""Strides and receptive fields, in pixels of the input."""

from math import inf, isfinite
from typing import NamedTuple

from archspec.network import Input, Layer, Merge, Network, Node
from archspec.network.flow import Flow
from archspec.ops import Reach, Shape

_LARGEST = 2**40  # strides go on multiplying on a map of size 1, where they mean nothing


class Field(NamedTuple):
    """A size and a stride for each axis after the channels; empty where they have no meaning."""

    size: tuple[float, ...] = ()  # infinite where each value depends on the whole input
    stride: tuple[float, ...] = ()
    order: Shape = ()  # while the channels are not first: which of the map's axes each one is

    @property
    def is_global(self) -> bool:
        return not all(map(isfinite, self.size))


def receptive_fields(network: Network) -> dict[Node, Field]:
    """What one value of each node's output sees, if the input went on past its borders."""
    flow = _Fields(network)
    flow.run(_input_field)
    return flow.at


def _input_field(node: Node) -> Field:
    ones = (1,) * (len(node.output) - 1)
    return Field(size=ones, stride=ones)


def last_local_field(fields: dict[Node, Field]) -> Field:
    """The field of the last feature map that has a stride: that of the backbone.

    Attention after that map widens it, to the whole input or by an amount that is not tracked.
    """
    attention: list[Field] = []
    for node in reversed(fields):
        field = fields[node]
        if field.stride and not isinstance(node, Input):
            if any(later.is_global for later in attention):
                return field._replace(size=(inf,) * len(field.size))
            return Field() if attention else field
        if isinstance(node, Layer) and node.op.family == "attention":
            attention.append(field)
    return Field()


class _Fields(Flow[Field]):
    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self.reaches: dict[tuple[int, Shape], tuple[Reach, ...] | None] = {}

    def layer(self, node: Layer, field: Field) -> Field:
        if any(node.op.operands()[key].values for key in self.operands(node)):
            return Field()  # it also sees what another step saw
        key = id(node.op), node.input  # repetitions share their ops
        if key not in self.reaches:
            self.reaches[key] = node.op.reach(node.input)
        reach = self.reaches[key]
        if reach == () and len(node.input) > 1:
            return Field()
        if node.op.family == "attention":  # over all tokens, or only the earlier ones
            return Field() if vars(node.op).get("causal") else Field((inf,))
        if order := node.op.reorders(node.input):
            return _reordered(field, order)
        if field.order:
            return field if _keeps_positions(node, reach, field.order) else Field()
        if reach is None or len(node.output) != len(node.input):
            return _mixed(node, field)
        if not field.stride or _is_pointwise(reach):
            return field
        if not 1 / _LARGEST < min(field.stride) <= max(field.stride) < _LARGEST:
            return Field()
        axes = list(zip(reach, field.size, field.stride, strict=True))
        return Field(
            tuple([size + (own.extent - 1) * stride for own, size, stride in axes]),
            tuple([stride * own.stride for own, _, stride in axes]),
        )

    def merge(self, node: Merge, fields: list[Field]) -> Field:
        rank = len(node.output) - 1
        if node.own_macs:  # a matrix product
            return Field((inf,) * rank)
        are_tokens = not any(field.stride for field in fields)
        if are_tokens and any(field.is_global for field in fields):
            return Field((inf,) * rank)
        if any(len(field.size) != rank or field.order != fields[0].order for field in fields):
            return Field()
        # A gate that is broadcast does not say where the positions are.
        widest_first = sorted(node.branches, key=lambda branch: branch.output[1:], reverse=True)
        size = tuple(map(max, zip(*(field.size for field in fields), strict=True)))
        return self.at[widest_first[0]]._replace(size=size)


def _is_pointwise(reach: tuple[Reach, ...]) -> bool:
    return reach.count(Reach(1, 1)) == len(reach)


def _reordered(field: Field, order: Shape) -> Field:
    usual = tuple(range(len(order)))
    now = tuple((field.order or usual)[axis] for axis in order)
    return field._replace(order=now if field.size and now != usual else ())


def _keeps_positions(node: Layer, reach: tuple[Reach, ...] | None, order: Shape) -> bool:
    """Whether an op on a map with its channels elsewhere works at each position alone."""
    if reach is None:
        return node.op.along_last_axis and order[-1] == 0
    return node.input == node.output and _is_pointwise(reach)


def _mixed(node: Layer, field: Field) -> Field:
    """Return the field after an op with no window. A rearrangement loses track of positions."""
    if node.op.storage == "view" or not field.size:
        return field if field.is_global and len(node.output) == len(node.input) else Field()
    in_place = node.output[1:] == node.input[1:] and node.op.keeps_rank
    return Field((inf,) * (len(node.output) - 1), field.stride if in_place else ())
