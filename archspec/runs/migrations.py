"""Reading runs of earlier formats. The files stay as they are until the run is resumed."""

from collections.abc import Callable
from dataclasses import replace
from math import nan
from pathlib import Path
from typing import Any

from archspec.diagnostics import ArchspecError
from archspec.runs.confusion import balanced_accuracy, class_scores
from archspec.runs.recipe import Recipe
from archspec.runs.records import FORMAT, Evaluation
from archspec.spec import Spec
from archspec.spec.files import parse_spec

Json = dict[str, Any]

_SWITCHED_OFF = {"balance": False, "grow_from": 1.0}  # recipe keys that format 1 did not have


def _from_format_1(manifest: Json) -> Json:
    return manifest | {"overrides": None}  # it did not record them


_STEPS: dict[int, Callable[[Json], Json]] = {1: _from_format_1}


def migrate(manifest: Json, folder: Path) -> Json:
    """The content of `run.json` in the current format."""
    found = manifest.get("format")
    if found not in (*_STEPS, FORMAT):
        raise ArchspecError(
            f"{folder} has format {found}, and this version reads formats 1 to {FORMAT}",
            help="open it with the version of archspec that run.json names",
        )
    for version in range(int(manifest["format"]), FORMAT):
        manifest = _STEPS[version](manifest)
    return manifest | {"format": FORMAT}


def migrate_recipe(recipe: Recipe) -> Recipe:
    """Switch off the settings that a stored recipe lacks, since they did not exist then."""
    lacking = _SWITCHED_OFF.keys() - recipe.model_fields_set
    return recipe.model_copy(update={key: _SWITCHED_OFF[key] for key in lacking})


def migrate_checkpoint(checkpoint: Json) -> Json:
    position = dict(checkpoint["position"])
    if "best_top1" in position:  # format 1
        position["best_score"] = position.pop("best_top1")
        # It did not sum the plain loss, which is therefore unknown for an epoch under way.
        position["tallies"] = [position.pop("right"), nan if position["images"] else 0.0]
    return {"task": None, "as_trained": {}} | checkpoint | {"position": position}


def migrate_evaluation(scores: Evaluation, classes: list[str]) -> Evaluation:
    """Add the scores by class, which format 1 did not store, from its confusion counts."""
    if scores.per_class or not scores.confusion:
        return scores
    rows = class_scores(scores.confusion, classes)
    added = {"balanced_accuracy": balanced_accuracy(rows), "per_class": [r._asdict() for r in rows]}
    return Evaluation.model_validate(scores.model_dump() | added)


def stored_spec(text: str | bytes, name: str) -> Spec:
    """Parse a spec that was once trained, allowing what has since become an error."""
    spec = parse_spec(text, name)
    return replace(spec, allow=spec.allow | {"ambiguous-branch", "ambiguous-in"})
