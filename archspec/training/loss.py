"""Cross-entropy that can make up for rare classes."""

import torch
from torch import Tensor, nn


class Loss:
    """With `counts`, the samples of each class, it is logit-adjusted (Menon et al. 2021).

    Each class's logit is lowered by how rare it is, in the loss alone. The network must make that
    up, so what it puts out weighs all classes alike. No sample is repeated or given more weight.
    """

    def __init__(self, smoothing: float, counts: Tensor | None = None) -> None:
        self.smoothing = smoothing
        self.shares = self.offsets = None
        if counts is not None and counts.min() < counts.max():
            self.shares = counts / counts.sum()
            # A class without samples gets no help, or it would be predicted without being learnt.
            self.offsets = torch.where(counts > 0, (counts / counts.max()).log(), 0)

    def __call__(self, logits: Tensor, targets: Tensor) -> Tensor:
        """The sum over a batch. `targets` are labels or probabilities."""
        cross_entropy = nn.functional.cross_entropy
        if self.shares is None or self.offsets is None:
            return cross_entropy(logits, targets, reduction="sum", label_smoothing=self.smoothing)
        adjusted = logits + self.offsets
        # Smoothing towards all classes alike would, once adjusted, teach the rare ones everywhere.
        smoothed = cross_entropy(adjusted, self.shares.expand_as(logits), reduction="sum")
        plain = cross_entropy(adjusted, targets, reduction="sum")
        return (1 - self.smoothing) * plain + self.smoothing * smoothed
