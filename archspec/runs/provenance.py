"""What is known of how some weights were trained. It travels with them, in their file's header."""

from functools import cached_property
from typing import Any

from pydantic import Field

from archspec.network import Network
from archspec.ops import Shape
from archspec.runs.migrations import stored_spec
from archspec.runs.records import Record
from archspec.runs.tasks import TaskRecord
from archspec.spec import Spec

HEADER_KEY = "archspec"  # of the JSON in a safetensors header, a checkpoint or an export
ONNX_KEY = "archspec.provenance"  # in an ONNX file, apart from what serving needs
# Among a run's overrides: how many rounds of patches the spec had before the caller gave more.
GIVEN_PATCHES = "(patches)"


class Provenance(Record):
    """Each field is None where the source does not say."""

    task: TaskRecord | None = None
    classes: list[str] | None = None
    target: str | list[str] | None = None  # the columns of a table that were learnt
    preprocessing: dict[str, Any] | None = None  # fields of `InputFormat`
    spec: str | None = None  # the network as YAML, if archspec wrote the weights
    overrides: dict[str, Any] | None = None  # as in a run's manifest
    untrained: bool = False  # the weights are a spec's initial ones
    is_cut: bool = False  # with `--outputs`, so that its first output is not the trained one
    trained_on: str | None = None  # the digests of the samples, from `Split.to_header`
    # Published weights may be tested at another size, for which they name another `centre`.
    test_size: tuple[int, ...] | None = Field(default=None, exclude=True)
    test_centre: float | None = Field(default=None, exclude=True)

    @cached_property
    def parsed_spec(self) -> Spec | None:
        return None if self.spec is None else stored_spec(self.spec, "the spec of the weights")

    @property
    def is_dense(self) -> bool:
        return self.task is not None and self.task.is_dense

    @property
    def input(self) -> Shape | None:
        """The shape of the samples that the weights were trained on."""
        shape = (self.preprocessing or {}).get("shape")
        return tuple(shape) if isinstance(shape, list) else None


def overrides_of(network: Network) -> dict[str, Any]:
    """For each parameter that a caller set, the value that the spec's files give it."""
    given = [o for o in network.spec.overrides if not o.from_file and o.replaced]
    found = {o.name: o.replaced.plain() for o in reversed(given) if o.replaced}
    if network.spec.given_rounds:
        found[GIVEN_PATCHES] = len(network.spec.patches) - network.spec.given_rounds
    return found
