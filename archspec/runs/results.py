"""Each variant's score over its seeds, and its difference from the first variant's."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev
from typing import Any, Literal

from archspec.diagnostics import ArchspecError, listing, quote, suggest
from archspec.runs.records import Evaluation
from archspec.runs.settings import RunSettings
from archspec.runs.statistics import Difference, difference
from archspec.runs.tasks import LOSS, Metric
from archspec.runs.variants import Variant

Split = Literal["val", "test"]


@dataclass(frozen=True)
class Result:
    variant: Variant
    name: str
    settings: dict[str, Any]  # only those that differ between the variants
    metric: Metric
    split: Split

    @cached_property
    def values(self) -> dict[int, float]:
        """The metric of each finished run, by its seed."""
        return {
            run.seed: _scores(run, self.split).figures[self.metric.name]
            for run in self.variant.finished
        }

    @property
    def mean(self) -> float | None:
        return fmean(self.values.values()) if self.values else None

    @property
    def std(self) -> float | None:
        """The sample deviation, which one seed does not have."""
        return stdev(self.values.values()) if len(self.values) > 1 else None

    @property
    def costs(self) -> dict[str, Any]:
        run = self.variant.example
        entry = self.variant.entry
        source = run.network if run else entry
        assert source, "a variant comes from a run or from a sweep's entry"
        latency = entry.latency_ms if entry else None
        return {"parameters": source.parameters, "macs": source.macs, "latency_ms": latency}

    def has_data_of(self, other: "Result") -> bool:
        return self.variant.finished[0].data["all"] == other.variant.finished[0].data["all"]

    def less(self, base: "Result") -> Difference | None:
        """Return this result minus `base`, or None if the two cannot be compared.

        Runs are paired by seed where each seed has scored both variants on the same samples.
        """
        if self is base or not self.values or not self.has_data_of(base):
            return None
        ours, theirs = (
            {run.seed: run.data[self.split] for run in each.variant.finished}
            for each in (self, base)
        )
        samples = _scores(self.variant.finished[0], self.split).samples
        grain = 1 / samples if self.metric.is_share else 0.0
        values = list(base.values.values()), list(self.values.values())
        return difference(*values, paired=ours == theirs, grain=grain)


def choose_metric(name: str | None, runs: list[RunSettings], split: Split) -> Metric:
    """Return the named metric, or else the first run's main one. All the runs must have it."""
    if split not in ("val", "test"):
        raise ArchspecError(f"the split is `val` or `test`, not {quote(split)}")
    if len(tasks := {run.run.manifest.task.name for run in runs}) > 1:
        raise ArchspecError(f"runs for {listing(sorted(tasks))} have no metric in common")
    shared = {
        metric.name: metric
        for metric in (runs[0].run.manifest.task.metrics if runs else [LOSS])
        if all(_scores(run, split).figures.get(metric.name) is not None for run in runs)
    }
    if name is not None and name not in shared:
        help = suggest(name, shared, {"accuracy": "top1", "iou": "miou"})
        raise ArchspecError(f"these runs have {listing(shared)}, and no {quote(name)}", help=help)
    return shared[name or next(iter(shared))]


def _scores(run: RunSettings, split: Split) -> Evaluation:
    if (scores := run.scores[split]) is None:
        raise ArchspecError(f"{run.run.path} has no score on a `{split}` split")
    return scores
