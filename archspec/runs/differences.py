"""The settings that tell variants apart, and no others."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from archspec.runs.settings import RunSettings
from archspec.runs.sweeps import Entry
from archspec.runs.variants import Variant

_STEPS = ("layers", "defaults", "outputs")


class Differences(NamedTuple):
    settings: list[dict[str, Any]]  # for each variant; None where it has no such setting
    recipe: list[str]  # the keys of `settings` that come from the recipe


def differences(variants: list[Variant]) -> Differences:
    runs = [variant.example for variant in variants if variant.example]
    recipe = [key for other in runs for key in runs[0].differing_recipe(other)]
    recipe = list(dict.fromkeys(recipe + _hidden_by_nearness(runs)))
    params = {name for run in runs for name in run.document.get("params", {})}
    columns = {key: f"recipe.{key}" if key in params else key for key in recipe}

    rows: list[dict[str, Any]] = []
    for variant in variants:
        if (run := variant.example) is None:
            given = dict(variant.entry.settings) if variant.entry else {}
            if "input" in given:
                given["input"] = tuple(given["input"])
            rows.append(given)
            continue
        family = [other for other in runs if other.document["name"] == run.document["name"]]
        rows.append(
            {"spec": run.document["name"], "edition": _edition(run, family)}
            | _patches(run, family, variant.entry)
            | _params(run, family, variant.entry)
            | {"input": run.network.input, "data": _data(run, runs)}
            | {"weights": run.weights_name(runs), "loss": run.loss}
            | {column: run.recipe.get(key) for key, column in columns.items()}
        )

    known = [row for row, variant in zip(rows, variants, strict=True) if variant.example]

    def varies(key: str) -> bool:
        # A variant without a run has only the keys that its sweep set.
        compared = known + [row for row in rows if key in row]
        return len({repr(row.get(key)) for row in compared}) > 1

    keys = [key for key in dict.fromkeys(key for row in known + rows for key in row) if varies(key)]
    settings = [{key: row.get(key) for key in keys} for row in rows]
    return Differences(_numbered_if_alike(settings), list(columns.values()))


def _hidden_by_nearness(runs: list[RunSettings]) -> list[str]:
    """Return the measured settings that differ between runs that are otherwise the same.

    A small difference in those is usually ignored, but it counts where it is the only one.
    """
    first: dict[tuple[str, int], RunSettings] = {}
    keys = []
    for run in runs:
        twin = first.setdefault((run.key, run.seed), run)
        keys += twin.differing_recipe(run)
    return keys


def _params(run: RunSettings, family: list[RunSettings], entry: Entry | None) -> dict[str, Any]:
    """Return the parameters that vary among the runs of this spec, or that a sweep has set."""
    return {
        name: value
        for name, value in run.document.get("params", {}).items()
        if (entry and name in entry.settings)
        or any(other.document.get("params", {}).get(name) != value for other in family)
    }


def _patches(run: RunSettings, family: list[RunSettings], entry: Entry | None) -> dict[str, Any]:
    """Return the columns for the patches that not all runs of this spec have.

    A patch that only sets arguments gets a column for each, spelt as for `--set`. The others
    share the column `patch`.
    """
    label = entry.settings.get("patch") if entry else None
    found: dict[str, Any] = {}
    others = []
    for patch in _patches_of(run):
        if all(patch in _patches_of(other) for other in family):
            continue
        is_setting = patch.keys() == {"at", "set"} and isinstance(patch["at"], str)
        arguments = patch["set"].items() if is_setting else ()
        columns = {f"{patch['at']}.{name}": value for name, value in arguments}
        is_under_label = entry and label and columns.keys() - entry.settings.keys()
        if columns and not is_under_label:
            found |= columns
        else:
            others.append(patch)
    return {"patch": label or others or "none"} | found


def _patches_of(run: RunSettings) -> list[dict[str, Any]]:
    rounds = run.document.get("patch", [])
    return [patch for own in rounds for patch in (own if isinstance(own, list) else [own])]


def _edition(run: RunSettings, family: list[RunSettings]) -> int | None:
    """A number for the spec's text, if its steps were edited between one run and another."""

    def is_same(a: RunSettings, b: RunSettings) -> bool:
        tables = ((a.document.get(key, {}), b.document.get(key, {})) for key in ("blocks", "specs"))
        shared = (x[name] == y[name] for x, y in tables for name in x.keys() & y.keys())
        return all(shared) and all(a.document.get(key) == b.document.get(key) for key in _STEPS)

    editions = _distinct(family, is_same)
    if len(editions) == 1:
        return None
    return next(number for number, first in enumerate(editions, 1) if is_same(first, run))


def _data(run: RunSettings, runs: list[RunSettings]) -> str:
    """Name a run's data. Equal sets share a name, and different sets of one name are numbered."""
    sets = _distinct(runs, lambda a, b: a.data["all"] == b.data["all"])
    names = [first.run.manifest.data.name for first in sets]
    place = [first.data["all"] for first in sets].index(run.data["all"])
    return f"{names[place]} ({place + 1})" if names.count(names[place]) > 1 else names[place]


def _distinct(
    runs: list[RunSettings], is_same: Callable[[RunSettings, RunSettings], bool]
) -> list[RunSettings]:
    found: list[RunSettings] = []
    for run in runs:
        if not any(is_same(first, run) for first in found):
            found.append(run)
    return found


def _numbered_if_alike(settings: list[dict[str, Any]]) -> list[dict[str, Any]]:
    if all(count == 1 for count in Counter(map(repr, settings)).values()):
        return settings
    return [own | {"variant": number} for number, own in enumerate(settings, 1)]
