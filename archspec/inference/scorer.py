"""A trained model made fast for scoring."""

import torch
from torch import Tensor, nn

from archspec.analysis.classifier import activations
from archspec.data import Preprocessing
from archspec.network import Network
from archspec.passes import avoid_channels_last, end_in_logits, fold_norms, multiply_small_maps
from archspec.runtime.device import Hardware
from archspec.runtime.rewriting import channels_last, rewrite

PASSES = (end_in_logits, fold_norms, multiply_small_maps, avoid_channels_last)

_CPU_ACTIVATIONS, _GPU_ACTIVATIONS = 2**27, 2**31  # values in a batch


class Scorer:
    """From a batch of images to logits on the CPU. `model` is the plain module of `network`."""

    def __init__(
        self, model: nn.Module, network: Network, preprocessing: Preprocessing, hardware: Hardware
    ) -> None:
        self.model = hardware.place(rewrite(model, network, *PASSES)).eval()
        self.preprocessing, self.hardware = preprocessing, hardware
        budget = _GPU_ACTIVATIONS if hardware.is_gpu else _CPU_ACTIVATIONS
        self.batch_size = max(1, min(256, budget // activations(network)))

    @torch.no_grad()
    def __call__(self, images: Tensor) -> Tensor:
        inputs = self.preprocessing.normalise(images.to(self.hardware.device, non_blocking=True))
        with self.hardware.autocast(), self.hardware.without_tf32():
            return logits(self.model(channels_last(inputs)))[0].cpu()


def logits(output: Tensor | dict[str, Tensor]) -> list[Tensor]:
    """The main scores, then those of any auxiliary heads."""
    main, *others = output.values() if isinstance(output, dict) else [output]
    return [scores.flatten(1).float() for scores in (main, *others) if scores.shape == main.shape]
