"""Groups runs into variants: runs that differ only in their seed."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from archspec.diagnostics import ArchspecError, plural
from archspec.runs.folder import RunFolder, is_run
from archspec.runs.settings import RunSettings
from archspec.runs.sweeps import Entry, SweepFolder, is_sweep


@dataclass
class Variant:
    entry: Entry | None = None  # if a sweep made it
    finished: list[RunSettings] = field(default_factory=list)
    unfinished: list[RunSettings] = field(default_factory=list)
    failures: dict[int, str] = field(default_factory=dict)  # why, by seed

    @property
    def example(self) -> RunSettings | None:
        """One of the variant's runs, or None if all failed before their first step."""
        return next(iter(self.finished + self.unfinished), None)

    def takes(self, entry: Entry | None, run: RunSettings | None) -> bool:
        """Whether a run belongs to this variant. If it never started, only its `entry` is known."""
        if run is None or self.example is None:
            return entry is not None and entry == self.entry
        runs = self.finished + self.unfinished
        return all(run.key == own.key and not run.differing_recipe(own) for own in runs)


@dataclass
class Grouping:
    variants: list[Variant] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _met: set[Path] = field(default_factory=set)

    def add(self, path: Path) -> None:
        if is_run(path):
            self._add_run(path, _entry_of(path))
        elif is_sweep(path):
            self._add_sweep(SweepFolder(path))
        elif runs := list(_runs_below(path)):
            opened = sorted(map(RunFolder.open, runs), key=lambda run: run.manifest.created)
            for run in opened:
                self._add_run(run.path, _entry_of(run.path))
        else:
            problem = "holds no training run" if path.exists() else "does not exist"
            raise ArchspecError(f"{path} {problem}", help="give runs, or a folder that holds them")

    def _add_sweep(self, folder: SweepFolder) -> None:
        record = folder.read()
        waiting = 0
        self.notes += [f"Not trained: {name}: {why}" for name, why in record.misfits.items()]
        for entry in record.variants.values():
            for seed in entry.seeds:
                if is_run(path := folder.path / entry.folder_name(seed)):
                    self._add_run(path, entry)
                elif seed in entry.failures:
                    self._variant(entry, None).failures[seed] = entry.failures[seed].reason
                else:
                    waiting += 1
        for path in _runs_below(folder.path):  # a user may have put other runs among the sweep's
            self._add_run(path, None)
        if waiting:
            count = plural(waiting, "run")
            self.notes.append(f"Not counted, as they have taken no step yet: {count}.")

    def _add_run(self, path: Path, entry: Entry | None) -> None:
        if path.resolve() in self._met:
            return
        self._met.add(path.resolve())
        run = RunSettings(RunFolder.open(path))
        variant = self._variant(entry, run)
        status = run.run.manifest.status
        if twin := next((own for own in variant.finished if own.seed == run.seed), None):
            self.notes.append(f"{path} has the seed of {twin.run.path}, and is not counted again.")
        elif status == "finished":
            variant.finished.append(run)
            variant.finished.sort(key=lambda own: own.seed)
            variant.failures.pop(run.seed, None)
        else:
            variant.unfinished.append(run)
            if status == "failed":
                failure = entry.failures.get(run.seed) if entry else None
                variant.failures[run.seed] = failure.reason if failure else "the run failed"

    def _variant(self, entry: Entry | None, run: RunSettings | None) -> Variant:
        for variant in self.variants:
            if variant.takes(entry, run):
                return variant
        self.variants.append(Variant(entry))
        return self.variants[-1]


def group_runs(sources: Iterable[str | os.PathLike[str]]) -> Grouping:
    """Each source is a run, a sweep's folder, or any folder with runs in or below it."""
    grouping = Grouping()
    for source in sources:
        grouping.add(Path(source).expanduser())
    return grouping


def _entry_of(run: Path) -> Entry | None:
    """What the sweep around a run knows of it."""
    run = run.resolve()
    entries = SweepFolder(run.parent).read().variants.values()
    return next((e for e in entries if run.name in map(e.folder_name, e.seeds)), None)


def _runs_below(folder: Path) -> Iterator[Path]:
    for parent, folders, _ in os.walk(folder):
        folders.sort()
        for name in [name for name in folders if is_run(Path(parent, name))]:
            folders.remove(name)
            yield Path(parent, name)
