"""A training run, opened from its folder."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from torch import nn

from archspec.data import Preprocessing
from archspec.network import Network
from archspec.runs import RunFolder
from archspec.runs.recipe import Recipe
from archspec.runs.records import Evaluation
from archspec.runs.resolution import Overrides
from archspec.runtime.builder import Blueprint


@dataclass(frozen=True, repr=False)
class Run:
    """A training run. It is also a path, so it serves wherever a run or weights are asked for."""

    folder: RunFolder

    @classmethod
    def open(cls, path: "str | Path | Run") -> "Run":
        return cls(RunFolder.open(Path(path)))

    @property
    def path(self) -> Path:
        return self.folder.path

    @property
    def task(self) -> str:
        return self.folder.manifest.task.name

    @property
    def classes(self) -> list[str]:
        """The names of its outputs: classes, labels, or the columns of a regression."""
        return self.folder.classes

    @property
    def status(self) -> str:
        """`running`, `stopped`, `failed` or `finished`."""
        return self.folder.manifest.status

    @property
    def metrics(self) -> list[dict[str, Any]]:
        return [epoch.model_dump() for epoch in self.folder.metrics()]

    @property
    def best(self) -> dict[str, Any] | None:
        """The `epoch` of the saved weights, and their validation scores as `eval` gives them."""
        return self._summary(self.folder.validation())

    @property
    def test(self) -> dict[str, Any] | None:
        """The saved weights' scores on the test split, if there is one and the run finished."""
        return self._summary(self.folder.test())

    @cached_property
    def network(self) -> Network:
        return self.folder.network()

    @cached_property
    def recipe(self) -> Recipe:
        return self.folder.recipe()

    @cached_property
    def preprocessing(self) -> Preprocessing:
        """Call it on a Pillow image to get one sample of the model's input."""
        return Preprocessing.of(self.network.input, self.folder.manifest.preprocessing.model_dump())

    def model(self) -> nn.Module:
        """An ordinary module with the best weights, on the CPU and in eval mode."""
        return Blueprint.of(self, None, Overrides(), exact=True).build().model.eval()

    def _summary(self, scores: Evaluation | None) -> dict[str, Any] | None:
        if scores is None:
            return None
        return {"task": self.task} | scores.summary()

    def __fspath__(self) -> str:
        return str(self.path)

    def _repr_html_(self) -> str:
        from archspec.report.notebook import run_html  # only a notebook asks for this

        return run_html(self.folder)

    def __repr__(self) -> str:
        return f"<Run {self.path}: {self.status}>"
