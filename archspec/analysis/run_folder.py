"""Reading a training run's folder. Everything but the weights is plain JSON, YAML or PNG."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from archspec.diagnostics import ArchspecError
from archspec.network import Network, load

FORMAT = 1

MANIFEST = "run.json"
SPEC = "spec.yaml"
RECIPE = "recipe.yaml"
METRICS = "metrics.jsonl"
VALIDATION = "validation.json"
WEIGHTS = "best.safetensors"
CHECKPOINT = "checkpoint.pt"
SAMPLES = "samples.png"
CURVES = "curves.png"
CONFUSION = "confusion.png"
PAGE = "report.html"

_REQUIRED = ("classes", "preprocessing", "data", "status")


def is_run(path: str | Path) -> bool:
    return (Path(path) / MANIFEST).is_file()


@dataclass(frozen=True)
class RunFolder:
    path: Path
    manifest: dict[str, Any]

    @classmethod
    def open(cls, path: str | Path) -> "RunFolder":
        path = Path(path)
        if not is_run(path):
            reason = f"it has no {MANIFEST}" if path.exists() else "there is no such folder"
            raise ArchspecError(f"{path} is not a training run: {reason}")
        manifest = parse_json((path / MANIFEST).read_bytes(), path / MANIFEST)
        if manifest.get("format") != FORMAT:
            raise ArchspecError(
                f"{path} has format {manifest.get('format')}, and this version reads {FORMAT}",
                help="open it with the version of archspec that run.json names",
            )
        if missing := [key for key in _REQUIRED if key not in manifest]:
            raise ArchspecError(f"{path / MANIFEST} is damaged: it lacks `{missing[0]}`")
        return cls(path, manifest)

    @property
    def classes(self) -> list[str]:
        return list(self.manifest["classes"])

    def network(self) -> Network:
        return load(self.path / SPEC)

    def metrics(self) -> list[dict[str, Any]]:
        """One entry for each finished epoch."""
        file = self.path / METRICS
        lines = file.read_bytes().splitlines() if file.exists() else []
        return [parse_json(line, file) for line in lines if line.strip()]

    def validation(self) -> dict[str, Any] | None:
        """Scores, confusion counts and worst mistakes of the best epoch, once there is one."""
        file = self.path / VALIDATION
        return parse_json(file.read_bytes(), file) if file.exists() else None

    def weights_file(self) -> Path:
        if not (self.path / WEIGHTS).is_file():
            raise ArchspecError(
                f"{self.path} has no {WEIGHTS}, which is written when an epoch ends",
                help=f"continue it with `archspec train --resume {self.path}`",
            )
        return self.path / WEIGHTS


def parse_json(data: str | bytes, file: Path) -> dict[str, Any]:
    """A JSON object that came from `file`."""
    try:
        parsed = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ArchspecError(f"{file} is damaged: {error}") from None
    if not isinstance(parsed, dict):
        raise ArchspecError(f"{file} is damaged: it holds no JSON object")
    return parsed
