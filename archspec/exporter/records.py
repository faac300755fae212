"""What an export is asked for, and what it reports. None of it needs torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from archspec.network import Network
from archspec.runs.tasks import Metric, Record

if TYPE_CHECKING:
    from archspec.data import DataSource


@dataclass(frozen=True)
class Int8Options:
    data: "DataSource | None" = None  # by default the run's own
    tolerance: float = 1.0  # in points
    images: str | None = None  # the folder of a table's images


class Int8Report(Record):
    """The file in 8 bits, measured beside the one in fp32."""

    metric: Metric
    samples: int  # that were scored
    scores: dict[str, float]  # of `fp32` and `int8`
    milliseconds: dict[str, float]  # for one sample, of those and of eager `pytorch`
    threads: int
    fp32_bytes: int
    layers: int  # convolutions and matrix products
    layers_in_float: int


@dataclass(frozen=True)
class Exported:
    path: Path
    network: Network
    classes: list[str] | None = None
    preprocessing: dict[str, Any] | None = None
    difference: float | None = None  # from the module's outputs, as a part of their largest value
    notes: tuple[str, ...] = ()
    int8: Int8Report | None = None
