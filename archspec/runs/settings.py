"""What a run was trained as, in a form that can be held against another run's."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import isclose
from typing import Any

import numpy as np

from archspec.network import Network
from archspec.runs import files
from archspec.runs.folder import RunFolder
from archspec.runs.recipe import MACHINE, Recipe
from archspec.runs.records import Evaluation
from archspec.runs.split import Array, Role, read_columns
from archspec.spec import Spec

# The trainer measures or derives these from the training split, which differs from seed to seed.
_MEASURED = ("preprocessing.mean", "preprocessing.std", "warmup_steps")
_SAMPLE_COLUMNS = ("digests", "labels", "roles")
_COMMENTARY = ("description", "expect", "allow")


@dataclass(frozen=True, eq=False)
class RunSettings:
    run: RunFolder

    @cached_property
    def network(self) -> Network:
        return self.run.network()

    @cached_property
    def document(self) -> dict[str, Any]:
        return network_document(self.network.spec)

    @cached_property
    def seed(self) -> int:
        return self.run.recipe().seed

    @cached_property
    def recipe(self) -> dict[str, Any]:
        """The recipe by dotted keys, without the seed. A change on resuming counts as a setting."""
        found = recipe_settings(self.run.recipe())
        resumed = [
            f"{key} {value} until step {each.step}"
            for each in self.run.manifest.resumed
            for key, value in each.recipe.items()
            if key not in MACHINE
        ]
        return found | {"resumed": ", ".join(resumed) or None}

    @cached_property
    def scores(self) -> dict[str, Evaluation | None]:
        """The scores of the saved weights, by the split."""
        return {"val": self.run.validation(), "test": self.run.test()}

    @property
    def loss(self) -> str | None:
        """The name of the user's own loss, if there is one."""
        return self.run.manifest.task.loss

    @property
    def weights(self) -> str | None:
        """A digest of the weights that the run started from. Format 1 has only their source."""
        report = self.run.manifest.weights or {}
        return report.get("digest") or report.get("source")

    @property
    def new_tensors(self) -> int:
        """How many tensors the weights that it started from had nothing for."""
        return len((self.run.manifest.weights or {}).get("new", ()))

    def weights_name(self, others: "list[RunSettings]") -> str | None:
        """Name the starting weights by their source, with the digest if two sets share a source."""
        sources = {
            run.weights: (run.run.manifest.weights or {}).get("source")
            for run in sorted([self, *others], key=lambda run: str(run.run.path))
        }
        source = sources[self.weights]
        is_shared = list(sources.values()).count(source) > 1
        return f"{source} ({self.weights})" if is_shared else source

    @cached_property
    def data(self) -> dict[str, str]:
        """Digests of the labelled samples: `all`, and those of `val` and of `test`."""
        if not (self.run.path / files.SPLIT).is_file():  # format 1 knew its data only by name
            record = self.run.manifest.data
            whole = digest([record.source or record.name, self.run.classes])
            return {"all": whole, "val": record.fingerprint or "", "test": ""}
        digests, labels, roles = read_columns(self.run.path / files.SPLIT, *_SAMPLE_COLUMNS)
        task = self.run.manifest.task.name
        parts = {
            "all": roles != Role.INHERITED,
            "val": roles == Role.VAL,
            "test": roles == Role.TEST,
        }
        return {
            name: samples_digest(digests[rows], labels[rows], self.run.classes, task)
            for name, rows in parts.items()
        }

    @cached_property
    def key(self) -> str:
        """A digest shared by runs that differ only in their seed, and in what follows from it."""
        recipe = {key: value for key, value in self.recipe.items() if key not in _MEASURED}
        return digest([self.document, recipe, self.loss, self.weights, self.data["all"]])

    def differing_recipe(self, other: "RunSettings") -> list[str]:
        """The keys in which the two recipes differ by more than another split accounts for."""
        is_same_split = self.key == other.key and self.seed == other.seed
        return [
            key
            for key in {**self.recipe, **other.recipe}
            if self.recipe.get(key) != other.recipe.get(key)
            if is_same_split or key not in _MEASURED or not self._is_near(other, key)
        ]

    def _is_near(self, other: "RunSettings", key: str) -> bool:
        ours, theirs = self.recipe.get(key), other.recipe.get(key)
        if ours is None or theirs is None:
            return False
        if not isinstance(ours, list):
            return isclose(ours, theirs, rel_tol=0.05, abs_tol=1)
        spread = max(self.recipe["preprocessing.std"])
        return len(ours) == len(theirs) and np.allclose(ours, theirs, rtol=0, atol=0.2 * spread)


def network_document(spec: Spec) -> dict[str, Any]:
    """The spec as plain data, without what does not bear on the network."""
    document = spec.after_changing("expect").document()
    return {key: value for key, value in document.items() if key not in _COMMENTARY}


def recipe_settings(recipe: Recipe) -> dict[str, Any]:
    """Return the settings that bear on the result, apart from the seed, by dotted keys."""
    return _dotted(recipe.model_dump(exclude={"seed", *MACHINE}))


def samples_digest(digests: Array, labels: Array, classes: list[str], task: str) -> str:
    """Digest labelled samples, whatever their order and that of the classes."""
    ranks = np.argsort(np.argsort(classes))[labels] if task == "classification" else labels
    order = np.lexsort((ranks, digests))
    content = digests[order].tobytes() + ranks[order].astype("<i8").tobytes()
    return hashlib.sha256(content + repr(sorted(classes)).encode()).hexdigest()[:16]


def digest(data: Any) -> str:
    """Digest anything that JSON can hold."""
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()[:16]


def _dotted(settings: Mapping[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, Mapping):
            found |= {f"{key}.{inner}": item for inner, item in value.items()}
        else:
            found[key] = value
    return found
