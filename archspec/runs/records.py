"""What a run's JSON files hold, in the current format."""

import json
import os
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from archspec.diagnostics import ArchspecError, quote
from archspec.spec.pixels import InputFormat

FORMAT = 2

Status = Literal["running", "stopped", "failed", "finished"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class DataOptions(Record):
    """How data is to be read, where that is not plain from the data itself."""

    target: str | None = None  # the column or array of labels
    images: str | None = None  # the folder in which a table's files are
    group: str | None = None  # the column or array of groups
    task: str | None = None
    # That of the run whose weights are used. It serves if the data has it.
    earlier_group: str | None = Field(default=None, exclude=True)

    @classmethod
    def of(
        cls, target: str | None, images: str | Path | None, group: str | None, task: str | None
    ) -> "DataOptions":
        if task not in (None, "classification"):
            raise ArchspecError(f"only the task `classification` can be trained, not {quote(task)}")
        return cls(
            target=target, images=os.fspath(images) if images else None, group=group, task=task
        )

    def following(self, earlier: "DataOptions") -> "DataOptions":
        return self.model_copy(update={"earlier_group": earlier.group})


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
    classes: list[str]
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
    """A line of `metrics.jsonl`."""

    epoch: int
    step: int
    train_loss: float
    train_top1: float
    val_loss: float
    val_top1: float
    val_top5: float
    val_balanced_accuracy: float | None = None  # not in format 1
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


class Evaluation(Record):
    """`validation.json` or `test.json`: how the saved weights scored."""

    epoch: int
    samples: int
    loss: float
    top1: float
    top5: float
    confusion: list[tuple[int, int, int]]  # true label, predicted label and count
    mistakes: list[Mistake]


Kind = TypeVar("Kind", bound=BaseModel)


def parse_json(data: str | bytes, file: Path) -> dict[str, Any]:
    """A JSON object that came from `file`."""
    try:
        parsed = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ArchspecError(f"{file} is damaged: {error}") from None
    if not isinstance(parsed, dict):
        raise ArchspecError(f"{file} is damaged: it holds no JSON object")
    return parsed


def parse_record(kind: type[Kind], data: dict[str, Any], file: Path) -> Kind:
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"]))
        problem = f"it lacks `{key}`" if fault["type"] == "missing" else f"`{key}`: {fault['msg']}"
        raise ArchspecError(f"{file} is damaged: {problem}") from None
