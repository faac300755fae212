"""A trained model made fast for scoring."""

import copy
from collections import Counter

import torch
from torch import Tensor, fx, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from archspec.data import Preprocessing
from archspec.network import Network
from archspec.training.classifier import activations, logits
from archspec.training.hardware import Hardware, channels_last
from archspec.training.small_maps import use_small_map_convs

_CPU_ACTIVATIONS, _GPU_ACTIVATIONS = 2**27, 2**31  # values in a batch


class Scorer:
    """From a batch of images to logits on the CPU. It works on a copy of the model."""

    def __init__(
        self, model: nn.Module, network: Network, preprocessing: Preprocessing, hardware: Hardware
    ) -> None:
        model = copy.deepcopy(model).eval().requires_grad_(False)
        _fold_norms(model, network)
        use_small_map_convs(model.cpu(), network)
        self.model = hardware.place(model)
        self.preprocessing, self.hardware = preprocessing, hardware
        budget = _GPU_ACTIVATIONS if hardware.is_gpu else _CPU_ACTIVATIONS
        self.batch_size = max(1, min(256, budget // activations(network)))

    @torch.no_grad()
    def __call__(self, images: Tensor) -> Tensor:
        inputs = self.preprocessing.normalise(images.to(self.hardware.device, non_blocking=True))
        with self.hardware.autocast():
            return logits(self.model(channels_last(inputs)))[0].cpu()


class _LayerTracer(fx.Tracer):
    """Stops at the network's ops, so that it never needs to understand a plugin's code."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.layers = {layer.path for layer in network.layers}

    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return module_qualified_name in self.layers


def _fold_norms(model: nn.Module, network: Network) -> None:
    """Move each batch norm into the convolution before it, if nothing else reads or shares that."""
    calls = _LayerTracer(network).trace(model).find_nodes(op="call_module")
    uses = Counter(node.target for node in calls)
    for node in calls:
        source = node.all_input_nodes[0]
        if source.op != "call_module" or len(source.users) > 1:
            continue
        conv, norm = model.get_submodule(source.target), model.get_submodule(node.target)
        alone = uses[source.target] == uses[node.target] == 1
        if alone and isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
            assert norm.running_mean is not None and norm.running_var is not None
            conv.weight, conv.bias = fuse_conv_bn_weights(
                conv.weight,
                conv.bias,
                norm.running_mean,
                norm.running_var,
                norm.eps,
                norm.weight,
                norm.bias,
            )
            model.set_submodule(node.target, nn.Identity())
