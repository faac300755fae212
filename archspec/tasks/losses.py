"""Losses that make up for rare classes."""

import torch
from torch import Tensor, nn

from archspec.data.masks import IGNORED

_SMALLEST_SHARE = 0.001  # a rarer class gets no more weight, or a few stray pixels would rule


class BalancedCrossEntropy:
    """Cross-entropy, logit-adjusted if `counts` has each class's samples (Menon et al. 2021).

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


def class_weights(pixels: Tensor) -> Tensor:
    """One over the square root of each class's share, scaled so that the mean pixel weighs 1."""
    shares = pixels / pixels.sum().clamp(min=1)
    weights = shares.clamp(min=_SMALLEST_SHARE).rsqrt()
    return weights / (weights @ shares).clamp(min=1)


def pixel_losses(
    logits: Tensor, labels: Tensor, weights: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Each image's mean cross-entropy, and the batch's soft Dice loss (Milletari et al. 2016).

    `weights` has one for each class. Without them the cross-entropy is plain, and Dice is zero.
    Dice is the mean over the classes that the batch shows, so a few pixels weigh as much as many.
    """
    if logits.shape[2:] != labels.shape[1:]:
        logits = nn.functional.interpolate(logits, labels.shape[1:], mode="bilinear")
    count, classes = logits.shape[:2]
    is_counted = (labels != IGNORED).flatten()
    targets = labels.flatten().long().clamp(min=0)
    # With the classes last, as a channels-last network leaves them, this copies nothing.
    log_p = logits.permute(0, 2, 3, 1).reshape(-1, classes).log_softmax(1)
    own = log_p.gather(1, targets[:, None])[:, 0]
    pixels = is_counted.view(count, -1).sum(1).clamp(min=1)
    each = own * is_counted
    if weights is not None:
        each = each * weights[targets]
    cross_entropies = -each.view(count, -1).sum(1) / pixels
    if weights is None:
        return cross_entropies, logits.new_zeros(())

    ones, zeros = is_counted.to(logits.dtype), logits.new_zeros(classes)
    true = zeros.index_add(0, targets, ones)
    overlap = zeros.index_add(0, targets, own.exp() * ones)
    dice = 2 * overlap / (true + ones @ log_p.exp()).clamp(min=1)
    is_shown = true > 0
    return cross_entropies, ((1 - dice) * is_shown).sum() / is_shown.sum().clamp(min=1)
