"""The recipe's optimiser, for a model."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn, optim

from archspec.analysis.heads import heads
from archspec.network import Layer, Merge, Network
from archspec.network.dataflow import Dataflow
from archspec.ops.initialisation import Init
from archspec.ops.normalisation import BatchNorm
from archspec.runs.recipe import Recipe
from archspec.runtime.substitutes import SmallMapConv
from archspec.runtime.weights.loading import layer_of
from archspec.training.muon import Muon, NormalizedMuon

MOMENTUM = 0.9

_BIAS_BOOST = 6  # beside normalised weights, which turn fast, the biases must keep up
_USUAL_FEATURES = 150  # a head that reads this many averages gets the usual rate
_UNAVERAGED_SIZE = 4  # about how much larger than an average a pooled maximum is
_ZEROS = (Init("zeros"), Init("constant", 0.0))


def make_optimizers(
    model: nn.Module, network: Network, recipe: Recipe, new_layers: list[str], dtype: torch.dtype
) -> list[optim.Optimizer]:
    """One optimiser or, since Muon leaves heads, biases and norms to AdamW, several.

    A group's `boost` multiplies its learning rate.
    """
    lr, momentum, decay = recipe.lr, recipe.momentum, recipe.weight_decay
    assert lr and momentum is not None and decay is not None, "the recipe must be resolved"
    normalizes = recipe.optimizer == "normalized_muon"
    hidden = _hidden_layers(model, network) if normalizes or recipe.optimizer == "muon" else {}
    normalized = scale_invariant_layers(network) if normalizes else set()
    plain_parts = _parts([layer for path, layer in hidden.items() if path not in normalized])
    normalized_parts = _parts([layer for path, layer in hidden.items() if path in normalized])
    usual_momentum = MOMENTUM if normalizes else momentum

    head_boosts = _head_boosts(network) if normalizes else {}
    alike = defaultdict(list)
    for key, parameter in model.named_parameters():
        if not parameter.requires_grad or parameter in plain_parts or parameter in normalized_parts:
            continue
        boost = (recipe.new_layer_boost or 1) if layer_of(key) in new_layers else 1
        if normalizes:
            boost *= _BIAS_BOOST if key.endswith(".bias") else head_boosts.get(layer_of(key), 1)
        alike[decay if parameter.dim() > 1 else 0.0, boost].append(parameter)
    groups = [
        {"params": parameters, "weight_decay": own_decay, "boost": boost}
        for (own_decay, boost), parameters in alike.items()
    ]

    optimizers = []
    dtype = torch.float32 if dtype == torch.float16 else dtype  # Muon would underflow
    if groups:
        optimizers.append(_standard(groups, recipe.optimizer, lr, usual_momentum))
    if plain_parts:
        optimizers.append(
            Muon(plain_parts, dtype, lr=lr, momentum=usual_momentum, weight_decay=decay)
        )
    if normalized_parts:
        optimizers.append(NormalizedMuon(normalized_parts, dtype, lr=lr, momentum=momentum))
    return optimizers


def scale_invariant_layers(network: Network) -> set[str]:
    """The paths of the layers whose output only a batch norm reads, perhaps after pooling."""
    graph = Dataflow(network)
    tied = {use.target for layer in network.layers for use in layer.operands.values()}

    def is_normalized(layer: Layer) -> bool:
        match graph.readers[layer]:
            case [Layer() as reader] if layer not in graph.outputs.values():
                if reader.op.pooling(reader.input):
                    return is_normalized(reader)
                return isinstance(reader.op, BatchNorm)
        return False

    return {
        path
        for path, calls in network.calls.items()
        if all(is_normalized(layer) and layer not in tied for layer in calls)
        if not _starts_at_zero(calls[0])  # it would have to stay there
    }


def trunk_starts_at_zero(network: Network) -> bool:
    """Whether a layer that nothing bypasses starts at zero, so that its gradient needs the head."""
    merges = (node for node in network.root.walk() if isinstance(node, Merge))
    in_branches = {inner for merge in merges for inner in merge.walk()}
    return any(_starts_at_zero(layer) for layer in network.layers if layer not in in_branches)


def _starts_at_zero(layer: Layer) -> bool:
    return vars(layer.op).get("init") in _ZEROS


def _standard(
    groups: list[dict[str, Any]], name: str | None, lr: float, momentum: float
) -> optim.Optimizer:
    match name:
        case "sgd":
            sgd = optim.SGD(groups, lr, momentum, nesterov=momentum > 0, fused=True)
            if momentum:
                sgd.register_step_pre_hook(_start_momentum_at_zero)
            return sgd
        case "rmsprop":
            return optim.RMSprop(groups, lr, momentum=momentum)
        case "adam":
            return optim.Adam(groups, lr, (momentum, 0.999), fused=True)
        case _:
            return optim.AdamW(groups, lr, (momentum, 0.99), fused=True)


def _start_momentum_at_zero(sgd: optim.Optimizer, *_: object) -> None:
    """Fused SGD leaves it uninitialised if the loss scaler skips the first step."""
    for group in sgd.param_groups:
        for parameter in group["params"]:
            if parameter.grad is not None and "momentum_buffer" not in sgd.state[parameter]:
                sgd.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)


def _head_boosts(network: Network) -> dict[str, float]:
    """Return a rate for each head at which a step moves its logits alike in every network.

    Adam moves each weight equally far, so a logit moves by the sum of the features that it reads.
    """
    graph, boosts = Dataflow(network), {}
    for head in heads(network):
        node = graph.sources[head][0]
        while isinstance(node, Layer) and (node.op.random or node.op.storage == "view"):
            node = graph.sources[node][0]
        are_means = isinstance(node, Layer) and node.op.averages_positions(node.input)
        features = head.input[0] * (1 if are_means else _UNAVERAGED_SIZE)
        boosts[head.path] = min(2, _USUAL_FEATURES / features)
    return boosts


def _hidden_layers(model: nn.Module, network: Network) -> dict[str, nn.Module]:
    """The convolutions and linear layers that learn, apart from the heads, by their paths."""
    head_paths = {layer.path for layer in heads(network)}
    return {
        path: module
        for path, module in model.named_modules()
        if isinstance(module, nn.Linear | nn.Conv1d | nn.Conv2d | nn.Conv3d | SmallMapConv)
        if path not in head_paths and module.get_parameter("weight").requires_grad
    }


def _parts(layers: list[nn.Module]) -> dict[Tensor, Any]:
    """For each layer's weight, the index of the part of it that can have a gradient."""
    return {layer.get_parameter("weight"): getattr(layer, "live", ...) for layer in layers}
