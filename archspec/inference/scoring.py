"""Scoring every sample exactly once, on one process or several."""

from collections.abc import Callable

import torch

from archspec.data import Loader, Workers
from archspec.data.seeds import seeded
from archspec.inference.scorer import Scoring
from archspec.runtime.distributed import Ranks
from archspec.tasks.base import Measured
from archspec.tasks.outcomes import Scores


@torch.no_grad()
def score(
    scorer: Scoring,
    loader: Loader,
    ranks: Ranks,
    workers: Workers,
    advance: Callable[[int], bool | None],
) -> Scores | None:
    """Score all samples. The processes share the batches without padding, so none counts twice.

    `advance` is called after each batch. If it returns True on any process, all return None.
    """
    task = scorer.task
    batch_size = ranks.from_rank_zero(lambda: scorer.batch_size)
    requests = loader.in_order(batch_size)
    own = requests[ranks.rank :: ranks.size]

    def measure() -> dict[int, Measured]:
        found = {}
        loaded = loader.batches(own, workers, pin=scorer.hardware.is_gpu)
        for (indices, seed), batch in zip(own, loaded, strict=True):
            with seeded(seed, scorer.hardware.device):  # a network may draw, as a VAE does
                found[int(indices[0])] = task.measure(scorer, loader, indices, batch)
            if advance(len(indices) * ranks.size):
                break
        return found

    batches = {first: batch for part in ranks.from_each(measure) for first, batch in part.items()}
    if len(batches) < len(requests):
        return None
    return task.scores([batches[first] for first in sorted(batches)], loader)
