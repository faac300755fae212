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
    recipe: list[str]  # those of the keys that are the recipe's


def differences(variants: list[Variant]) -> Differences:
    runs = [variant.example for variant in variants if variant.example]
    recipe = [key for a in runs[:1] for b in runs for key in a.differing_recipe(b)]
    recipe = list(dict.fromkeys(recipe + _hidden_by_nearness(runs)))
    params = {name for run in runs for name in run.document.get("params", {})}
    columns = {key: f"recipe.{key}" if key in params else key for key in recipe}

    rows: list[dict[str, Any]] = []
    for variant in variants:
        if (run := variant.example) is None:
            given = dict(variant.entry.settings) if variant.entry else {}
            rows.append(given | ({"input": tuple(given["input"])} if "input" in given else {}))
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
    keys = [
        key
        for key in dict.fromkeys(key for row in known + rows for key in row)
        if len({repr(row.get(key)) for row in known + [row for row in rows if key in row]}) > 1
    ]
    settings = [{key: row.get(key) for key in keys} for row in rows]
    return Differences(_numbered_if_alike(settings), list(columns.values()))


def _hidden_by_nearness(runs: list[RunSettings]) -> list[str]:
    """A small difference in a measured setting counts where it is the only one."""
    first: dict[tuple[str, int], RunSettings] = {}
    return [
        key
        for run in runs
        for key in first.setdefault((run.key, run.seed), run).differing_recipe(run)
    ]


def _params(run: RunSettings, family: list[RunSettings], entry: Entry | None) -> dict[str, Any]:
    """Those that vary within one spec, or that a sweep has set. Two specs differ in most."""
    return {
        name: value
        for name, value in run.document.get("params", {}).items()
        if (entry and name in entry.settings)
        or any(other.document.get("params", {}).get(name) != value for other in family)
    }


def _patches(run: RunSettings, family: list[RunSettings], entry: Entry | None) -> dict[str, Any]:
    """One that only sets an argument has a column of its own, as `--set` spells it."""
    label = entry.settings.get("patch") if entry else None
    found: dict[str, Any] = {}
    others = []
    for patch in _patches_of(run):
        if all(patch in _patches_of(other) for other in family):
            continue
        is_setting = patch.keys() == {"at", "set"} and isinstance(patch["at"], str)
        arguments = patch["set"].items() if is_setting else ()
        columns = {f"{patch['at']}.{name}": value for name, value in arguments}
        if columns and not (entry and label and columns.keys() - entry.settings.keys()):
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
    """One name for the same samples wherever they lay, and two for two sets in one place."""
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
