"""What a run's JSON files hold, in the current format."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from archspec.diagnostics import ArchspecError
from archspec.runs.tasks import Record as Record
from archspec.runs.tasks import TaskRecord
from archspec.spec.pixels import InputFormat

FORMAT = 2

Status = Literal["running", "stopped", "failed", "finished"]
Ignore = int | str | Sequence[int | str | tuple[int, int, int]] | None


class DataOptions(Record):
    """How data is to be read, where that is not plain from the data itself."""

    target: str | list[str] | None = None  # the columns or the array of labels
    images: str | None = None  # the folder in which a table's files are
    group: str | None = None  # the column or array of groups
    task: str | None = None
    ignore: list[str] | None = None  # the values of masks that do not count

    # The rest is not stored. It comes from the network, or from the run whose weights are used.
    expects: Literal["map", "number", "scores"] | None = Field(default=None, exclude=True)
    class_count: int | None = Field(default=None, exclude=True)  # if the user has fixed it
    inputs: tuple[str, ...] = Field(default=(), exclude=True)  # their names, for a user's own loss
    earlier_group: str | None = Field(default=None, exclude=True)  # it serves if the data has it
    trained: TaskRecord | None = Field(default=None, exclude=True)  # its mask coding must be used
    classes: list[str] = Field(default_factory=list, exclude=True)  # the class names of `trained`

    @classmethod
    def of(
        cls,
        target: str | Sequence[str] | None = None,
        images: str | Path | None = None,
        group: str | None = None,
        task: str | None = None,
        ignore: Ignore = None,
    ) -> "DataOptions":
        values = [ignore] if isinstance(ignore, int | str) else ignore or []
        texts = [",".join(map(str, v)) if isinstance(v, tuple | list) else str(v) for v in values]
        return cls(
            target=target if target is None or isinstance(target, str) else list(target),
            images=os.fspath(images) if images else None,
            group=group,
            task=task,
            ignore=texts or None,
        )

    def following(self, earlier: "DataOptions") -> "DataOptions":
        return self.model_copy(update={"earlier_group": earlier.group})

    def for_trained(self, task: TaskRecord, classes: list[str]) -> "DataOptions":
        """Read the targets as those that a network was trained on."""
        return self.model_copy(update={"task": task.name, "trained": task, "classes": classes})


class DataRecord(Record):
    name: str
    source: str | None = None  # what opens it again; None for a Dataset from Python
    options: DataOptions = Field(default_factory=DataOptions)
    train: int = 0
    val: int = 0
    test: int = 0
    held_out: bool = False  # the validation samples were taken from the training split
    fingerprint: str | None = None  # of its names and labels, which is all that format 1 kept


class Machine(Record):
    """What a run was computed on, and what it chose to suit that. Format 1 has the first four."""

    device: str
    precision: str
    processes: int
    threads: int
    device_name: str | None = None
    memory: int | None = None  # the device's bytes
    workers: int | None = None
    recompute: bool | None = None


class Resumption(Record):
    """A run was taken up again at `step`. The rest says how it had been running until then."""

    step: int
    recipe: dict[str, Any]  # the earlier value of each setting that changed
    versions: dict[str, str]
    hardware: Machine | None


class Manifest(Record):
    """`run.json`."""

    format: int = FORMAT
    name: str = ""
    status: Status
    created: str = ""
    task: TaskRecord = Field(default_factory=TaskRecord)
    classes: list[str]  # the names of its outputs: classes, labels or columns
    preprocessing: InputFormat
    # For each parameter that was set from outside the spec, the value that the spec gave it.
    overrides: dict[str, Any] | None
    data: DataRecord
    weights: dict[str, Any] | None = None  # the report on the weights that it started from
    versions: dict[str, str] = Field(default_factory=dict)
    hardware: Machine | None = None
    seals: dict[str, str] = Field(default_factory=dict)  # by the name of the file
    resumed: list[Resumption] = Field(default_factory=list)


class Epoch(Record):
    """A line of `metrics.jsonl`. It also has the task's metrics, as `val_top1` and so on."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, float | None]

    epoch: int
    step: int
    train_loss: float
    val_loss: float
    lr: float
    seconds: float
    images_per_second: float


class Mistake(Record):
    image: str
    true: int
    predicted: int
    probability: float  # of the predicted class
    thumbnail: str  # a PNG in base64


class Suspect(Record):
    """A line of `suspects.jsonl`: a training sample that may be mislabelled."""

    image: str
    label: int
    suggested: int
    margin: float  # its label's logit less the highest other, on average over training
    thumbnail: str


class Case(Record):
    """A sample that was predicted badly."""

    image: str
    caption: str
    thumbnail: str


class Evaluation(Record):
    """`validation.json` or `test.json`: how the saved weights scored, by each of the metrics."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, float | None]

    epoch: int
    samples: int
    loss: float
    per_class: list[dict[str, Any]] = Field(default_factory=list)
    per_target: list[dict[str, Any]] = Field(default_factory=list)
    confusion: list[tuple[int, int, int]] = Field(default_factory=list)  # true, predicted, count
    mistakes: list[Mistake] = Field(default_factory=list)
    worst: list[Case] = Field(default_factory=list)
    points: list[list[tuple[float, float]]] = Field(default_factory=list)  # true and predicted

    @property
    def figures(self) -> dict[str, Any]:
        """The loss and the metrics."""
        return {"loss": self.loss} | (self.model_extra or {})

    def summary(self) -> dict[str, Any]:
        """What `eval` gives, with the epoch."""
        tables = {"per_class": self.per_class, "per_target": self.per_target}
        tables = {name: rows for name, rows in tables.items() if rows}
        return {"epoch": self.epoch, "samples": self.samples} | self.figures | tables


def parse_json(data: str | bytes, file: Path) -> dict[str, Any]:
    """A JSON object that came from `file`."""
    try:
        parsed = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ArchspecError(f"{file} is damaged: {error}") from None
    if not isinstance(parsed, dict):
        raise ArchspecError(f"{file} is damaged: it holds no JSON object")
    return parsed


def parse_record[Kind: BaseModel](kind: type[Kind], data: dict[str, Any], file: Path) -> Kind:
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"]))
        problem = f"it lacks `{key}`" if fault["type"] == "missing" else f"`{key}`: {fault['msg']}"
        raise ArchspecError(f"{file} is damaged: {problem}") from None
