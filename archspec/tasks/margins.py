"""Finding the training samples that are most likely mislabelled, at no extra cost.

A sample's margin is its label's logit less the highest other one. Averaged over training, it is
low for a wrong label even after the network has learnt that label by heart (Pleiss et al. 2020).
"""

from typing import NamedTuple

import torch
from torch import Tensor

from archspec.runtime.distributed import Ranks


class Doubt(NamedTuple):
    sample: int
    rival: int  # the class that beat its label by most
    margin: float


class Margins:
    def __init__(self, samples: int, device: torch.device) -> None:
        self.totals = torch.zeros(samples)
        self.counts = torch.zeros(samples)
        self.lowest = torch.full((samples,), torch.inf)
        self.rivals = torch.zeros(samples)
        # What this process has seen since the last `gather`: margin, rival and 1 for each sample.
        self._recent = torch.zeros(samples, 3, device=device)

    def record(self, indices: Tensor, logits: Tensor, labels: Tensor) -> None:
        """A sample must not be recorded twice between two calls of `gather`."""
        own = logits.gather(1, labels[:, None])[:, 0]
        best, rivals = logits.scatter(1, labels[:, None], -torch.inf).max(1)
        rows = torch.stack([own - best, rivals, torch.ones_like(own)], 1)
        self._recent[indices.to(rows.device, non_blocking=True)] = rows

    def gather(self, ranks: Ranks) -> None:
        """Add up what all processes have recorded."""
        margins, rivals, seen = ranks.sum(self._recent.to("cpu", copy=True)).T
        self._recent.zero_()
        self.totals += margins
        self.counts += seen
        # The first pass is by a network that knows nothing yet, so any later one overrules it.
        is_lowest = (seen > 0) & ((margins < self.lowest) | (self.counts <= 2))
        self.lowest[is_lowest] = margins[is_lowest]
        self.rivals[is_lowest] = rivals[is_lowest]

    def doubts(self, most: int) -> list[Doubt]:
        """The samples with the lowest mean margins, of those where it is negative."""
        means = self.totals / self.counts.clamp(min=1)
        order = means.argsort(stable=True)[:most].tolist()
        return [Doubt(n, int(self.rivals[n]), float(means[n])) for n in order if means[n] < 0]

    def state_dict(self) -> dict[str, Tensor]:
        return {name: getattr(self, name) for name in ("totals", "counts", "lowest", "rivals")}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        for name, tensor in self.state_dict().items():
            tensor.copy_(state[name])
