"""What training puts into a run's folder: checkpoints, the best weights, and pictures."""

import base64
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import torch
from torch import nn

from archspec.data import Loader
from archspec.data.loader import Request
from archspec.inference.scores import Scores
from archspec.report.run_page import write_run_page
from archspec.runs import files
from archspec.runs.provenance import HEADER_KEY, Provenance
from archspec.runs.records import Epoch, Evaluation, Manifest, Mistake, Suspect
from archspec.runs.split import Split
from archspec.runs.writer import RunWriter
from archspec.runtime.weights.files import serialise
from archspec.training import figures
from archspec.training.margins import Margins

_SHOWN = 24


class Store(RunWriter):
    """Both files of weights carry their provenance, so a copy of either is usable alone."""

    def __init__(self, path: Path, manifest: Manifest, split: Split) -> None:
        super().__init__(path, manifest)
        self.split = split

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

    def save_best(self, model: nn.Module, epoch: int, scores: Scores, loader: Loader) -> None:
        self.write(files.WEIGHTS, serialise(model.state_dict(), self.provenance.model_dump()))
        self.write_records(files.VALIDATION, [_evaluation(epoch, scores, loader)])

    def save_test(self, epoch: int, scores: Scores, loader: Loader) -> None:
        self.write_records(files.TEST, [_evaluation(epoch, scores, loader)])

    def save_suspects(self, margins: Margins, loader: Loader) -> None:
        unaugmented = Loader(loader.samples, loader.preprocessing)
        suspects = [
            Suspect(
                image=loader.samples.name(index),
                label=int(loader.samples.labels[index]),
                suggested=rival,
                margin=margin,
                thumbnail=_thumbnail(unaugmented, index),
            )
            for index, rival, margin in margins.doubts(_SHOWN)
        ]
        self.write_records(files.SUSPECTS, suspects)

    def draw(self) -> None:
        run = self.folder
        if (metrics := run.metrics()) and (best := run.validation()):
            self.write(files.CURVES, figures.curves(metrics))
            self.write(files.CONFUSION, figures.confusion_matrix(best.confusion, run.classes))
            write_run_page(self.path)

    def log_to_tensorboard(self, row: dict[str, Any]) -> None:
        from torch.utils.tensorboard import SummaryWriter

        with SummaryWriter(self.path / "tensorboard") as writer:
            for key in row.keys() - {"epoch", "step"}:
                writer.add_scalar(key, row[key], row["epoch"])


def _evaluation(epoch: int, scores: Scores, loader: Loader) -> Evaluation:
    mistakes = [
        Mistake(
            image=loader.samples.name(index),
            true=int(scores.labels[index]),
            predicted=int(scores.predicted[index]),
            probability=float(scores.probability[index]),
            thumbnail=_thumbnail(loader, index),
        )
        for index in scores.worst(_SHOWN)
    ]
    return Evaluation(
        epoch=epoch,
        samples=scores.samples,
        loss=scores.loss,
        top1=scores.top1,
        top5=scores.top5,
        confusion=scores.confusion(),
        mistakes=mistakes,
    )


def _thumbnail(loader: Loader, index: int) -> str:
    image = loader.load(Request(torch.tensor([index]))).images[0]
    return base64.b64encode(figures.thumbnail(image)).decode()
