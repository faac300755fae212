"""The one way from a spec or a run, with weights and overrides, to a module."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from torch import nn

from archspec.diagnostics import ArchspecError, SpecError
from archspec.network import Network
from archspec.runs import RunFolder
from archspec.runs.provenance import overrides_of
from archspec.runs.resolution import IMAGENET, Overrides, Resolved, Source, find_run, resolve
from archspec.runtime.distributed import ALONE, Ranks
from archspec.runtime.loading import instantiate
from archspec.runtime.weights import Weights, WeightsReport, apply_weights
from archspec.runtime.weights.placing import Given, WeightsSource, place, read_sources
from archspec.runtime.weights.renaming import add_state_hooks
from archspec.spec.model import Patches


class Built(NamedTuple):
    model: nn.Module
    report: WeightsReport | None  # None if there were no weights to load


@dataclass(frozen=True)
class Blueprint:
    """A network with its classes and preprocessing, and the weights that it is to get."""

    resolved: Resolved
    weights: Weights | None
    run: RunFolder | None  # if the source was one
    exact: bool  # every layer must get trained weights, and every trained tensor a layer

    @classmethod
    def of(
        cls,
        source: Source,
        weights: WeightsSource | None,
        overrides: Overrides,
        exact: bool,
        ranks: Ranks = ALONE,
    ) -> "Blueprint":
        """A run brings its own weights, unless others are given."""
        run = ranks.from_rank_zero(lambda: _run(source))
        weights = run.path if run and weights is None else weights
        sources = ranks.from_rank_zero(lambda: [] if weights is None else read_sources(weights))
        found = _place_weights(sources, run or source, overrides, exact) if sources else None
        trained = found.provenance if found else None
        # A state_dict that is given with a run was trained further from it.
        if run and found and isinstance(weights, Mapping) and not found.parts:
            trained = run.provenance()
        return cls(resolve(run or source, overrides, trained, exact), found, run, exact)

    @property
    def network(self) -> Network:
        return self.resolved.network

    @property
    def is_trained(self) -> bool:
        return self.weights is not None and not self.weights.provenance.untrained

    def preprocessing(self, say: Callable[[str], None]) -> dict[str, Any]:
        """The fields of `InputFormat` that the weights expect. If that is a guess, it says so."""
        if self.resolved.preprocessing is None and self.weights:
            source = self.weights.source
            say(f"{source} does not say how its images were prepared: assuming as for ImageNet")
        return self.resolved.preprocessing or IMAGENET

    def overrides(self, network: Network) -> dict[str, Any]:
        """For each parameter of `network` that was set from outside, the spec's own value."""
        inherited = self.run.manifest.overrides if self.run else None
        return overrides_of(network) | (inherited or {})

    def build(self, network: Network | None = None, new_head: Collection[str] = ()) -> Built:
        """Training passes the `network` for its own classes, and the layers to leave as built."""
        network = network or self.network
        model = instantiate(network)
        add_state_hooks(model, network)
        if self.weights is None:
            return Built(model, None)
        report = apply_weights(model, network, self.weights, new_head)
        if self.exact and report.new:
            help = "match the weights with --set classes=N or --input, or fine-tune with `train`"
            raise ArchspecError(f"some layers would keep random weights\n{report}", help=help)
        if self.exact and report.foreign:
            raise ArchspecError(
                f"the weights are of a larger network than {network.name}\n{report}",
                help="use the spec that they were trained with; if the unused ones play no part "
                "in its output, list them under `ignore_keys` in the spec",
            )
        return Built(model, report)


def build(
    source: Source,
    params: Mapping[str, Any] | None = None,
    input: Sequence[int] | Mapping[str, Sequence[int]] | None = None,
    weights: WeightsSource | None = None,
    outputs: Sequence[str] | None = None,
    patch: Patches | None = None,
) -> nn.Module:
    """An ordinary nn.Module from a checked network, a spec's path or name, or a run.

    `params`, `input`, `outputs` and `patch` are as for `load`. `weights` is a file, a run's folder,
    `hf:REPO` or a state_dict, or a mapping to those from the `spec` steps that they are for. If not
    all of them load, a warning says which and why.
    """
    overrides = Overrides(params, input, outputs, patch)
    model, report = Blueprint.of(source, weights, overrides, exact=False).build()
    if report:
        report.warn_if_incomplete()
    return model


def _run(source: Source) -> RunFolder | None:
    run = find_run(source)
    return run.in_memory() if run else None


def _place_weights(
    sources: list[Given], source: Source | RunFolder, overrides: Overrides, exact: bool
) -> Weights:
    (step, first), *others = sources
    try:
        network = resolve(source, overrides, None, exact=False).network
    except SpecError:
        if step or others:
            raise
        return first  # the spec may pass once it has the parameters that the weights record
    return place(sources, network, exact)
