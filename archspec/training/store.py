"""What training puts into a run's folder: checkpoints, the best weights, and pictures."""

from functools import cached_property
from pathlib import Path
from typing import IO, Any

import torch
from torch import nn

from archspec.data import Loader
from archspec.inference.scorer import Scorer
from archspec.report.run_page import write_run_page
from archspec.runs import files
from archspec.runs.provenance import HEADER_KEY, Provenance
from archspec.runs.records import Epoch, Evaluation, Manifest
from archspec.runs.split import Split
from archspec.runs.writer import RunWriter
from archspec.runtime.weights.files import serialise
from archspec.tasks import Task
from archspec.tasks.outcomes import Scores
from archspec.training.curves import curves


class Store(RunWriter):
    """Both files of weights carry their provenance, so a copy of either is usable alone."""

    def __init__(self, path: Path, manifest: Manifest, split: Split, task: Task) -> None:
        super().__init__(path, manifest)
        self.split, self.task = split, task

    @cached_property
    def provenance(self) -> Provenance:
        return self.folder.provenance().model_copy(update={"trained_on": self.split.to_header()})

    def save_split(self) -> None:
        self.write(files.SPLIT, self.split.to_bytes())

    def save_checkpoint(self, state: dict[str, Any]) -> None:
        header = self.provenance.model_dump_json()

        def write(file: IO[bytes]) -> None:
            try:
                torch.save(state | {HEADER_KEY: header}, file)
            except RuntimeError as error:  # it hides a full disk behind its own error
                raise error.__context__ or error from None

        self.stream(files.CHECKPOINT, write)

    def save_metrics(self, history: list[dict[str, Any]]) -> None:
        self.write_records(files.METRICS, (Epoch(**row) for row in history))

    def save_best(
        self, model: nn.Module, epoch: int, scores: Scores, scorer: Scorer, loader: Loader
    ) -> None:
        self.write(files.WEIGHTS, serialise(model.state_dict(), self.provenance.model_dump()))
        self.write_records(files.VALIDATION, [self._evaluation(epoch, scores, scorer, loader)])

    def save_test(self, epoch: int, scores: Scores, scorer: Scorer, loader: Loader) -> None:
        self.write_records(files.TEST, [self._evaluation(epoch, scores, scorer, loader)])

    def save_suspects(self, loader: Loader) -> None:
        if (suspects := self.task.suspects(loader)) is not None:
            self.write_records(files.SUSPECTS, suspects)

    def draw(self) -> None:
        run = self.folder
        if (epochs := run.metrics()) and (best := run.validation()):
            self.write(files.CURVES, curves(epochs, self.task.record))
            for name, picture in self.task.pictures(best).items():
                self.write(name, picture)
            write_run_page(self.path)

    def log_to_tensorboard(self, row: dict[str, Any]) -> None:
        from torch.utils.tensorboard import SummaryWriter

        with SummaryWriter(self.path / "tensorboard") as writer:
            for key in row.keys() - {"epoch", "step"}:
                if row[key] is not None:
                    writer.add_scalar(key, row[key], row["epoch"])

    def _evaluation(self, epoch: int, scores: Scores, scorer: Scorer, loader: Loader) -> Evaluation:
        figures = {key: value for key, value in scores.as_dict().items() if key != "task"}
        return Evaluation(epoch=epoch, **figures, **self.task.details(scores, loader, scorer))
