"""Reading a run's folder."""

from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel

from archspec.diagnostics import ArchspecError
from archspec.network import Network, check
from archspec.runs import files
from archspec.runs.migrations import migrate, migrate_evaluation, migrate_recipe, stored_spec
from archspec.runs.provenance import Provenance
from archspec.runs.recipe import Recipe, parse_recipe
from archspec.runs.records import (
    Epoch,
    Evaluation,
    Manifest,
    Suspect,
    parse_json,
    parse_record,
)
from archspec.runs.seals import require_sealed
from archspec.syntax import Value, parse_yaml

_SMALL_FILES = (
    files.SPEC,
    files.RECIPE,
    files.METRICS,
    files.VALIDATION,
    files.TEST,
    files.SUSPECTS,
)


def is_run(path: str | Path) -> bool:
    return (Path(path) / files.MANIFEST).is_file()


@dataclass(frozen=True)
class RunFolder:
    path: Path
    manifest: Manifest
    copies: dict[str, bytes | None] | None = None  # files that are read from here, not from disk

    @classmethod
    def open(cls, path: str | Path) -> "RunFolder":
        path = Path(path).expanduser()
        if not is_run(path):
            reason = f"it has no {files.MANIFEST}" if path.exists() else "there is no such folder"
            raise ArchspecError(f"{path} is not a training run: {reason}")
        file = path / files.MANIFEST
        stored = parse_json(file.read_bytes(), file)
        manifest = parse_record(Manifest, migrate(stored, path), file)
        require_sealed(file, stored, manifest.seals)
        return cls(path, manifest)

    @property
    def classes(self) -> list[str]:
        return list(self.manifest.classes)

    def in_memory(self) -> "RunFolder":
        """A copy without the weights, to send to a machine that cannot see the folder."""
        return replace(self, copies={name: self.read(name) for name in _SMALL_FILES})

    def read(self, name: str) -> bytes | None:
        if self.copies is not None:
            return self.copies[name]
        file = self.path / name
        return file.read_bytes() if file.exists() else None

    def network(self) -> Network:
        self._yaml(files.SPEC)  # checks the seal
        return check(stored_spec(self._require(files.SPEC), str(self.path / files.SPEC)))

    def recipe(self) -> Recipe:
        return migrate_recipe(parse_recipe(self._yaml(files.RECIPE)))

    def provenance(self) -> Provenance:
        """Return what the run's weights were trained as."""
        return Provenance(
            task=self.manifest.task,
            classes=self.classes,
            target=self.manifest.data.options.target,
            preprocessing=self.manifest.preprocessing.model_dump(),
            spec=self._require(files.SPEC).decode(errors="replace"),
            overrides=self.manifest.overrides,
        )

    def metrics(self) -> list[Epoch]:
        """One entry for each finished epoch."""
        return self._lines(Epoch, files.METRICS)

    def suspects(self) -> list[Suspect]:
        """The training samples that are most likely mislabelled."""
        return self._lines(Suspect, files.SUSPECTS)

    def validation(self) -> Evaluation | None:
        """How the best epoch scored, once there is one."""
        return self._evaluation(files.VALIDATION)

    def test(self) -> Evaluation | None:
        """How the best epoch scored on the test split, if there is one and the run has finished."""
        return self._evaluation(files.TEST)

    def weights_file(self) -> Path:
        if not (self.path / files.WEIGHTS).is_file():
            raise ArchspecError(
                f"{self.path} has no {files.WEIGHTS}, which is written when an epoch ends",
                help=f"continue it with `archspec train --resume {self.path}`",
            )
        return self.path / files.WEIGHTS

    def _yaml(self, name: str) -> Value:
        """Parse a YAML file of the run, and refuse it if it was edited since."""
        document = parse_yaml(self._require(name), str(self.path / name))
        require_sealed(self.path / name, document.plain(), self.manifest.seals)
        return document

    def _evaluation(self, name: str) -> Evaluation | None:
        file, content = self.path / name, self.read(name)
        if content is None:
            return None
        scores = parse_record(Evaluation, parse_json(content, file), file)
        try:
            return migrate_evaluation(scores, self.classes)
        except IndexError:
            raise ArchspecError(f"{file} is damaged: it has a label that is no class") from None

    def _lines[Kind: BaseModel](self, kind: type[Kind], name: str) -> list[Kind]:
        file = self.path / name
        lines = filter(bytes.strip, (self.read(name) or b"").splitlines())
        return [parse_record(kind, parse_json(line, file), file) for line in lines]

    def _require(self, name: str) -> bytes:
        if (content := self.read(name)) is None:
            raise ArchspecError(f"{self.path} is damaged: it has no {name}")
        return content
