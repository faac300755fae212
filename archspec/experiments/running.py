"""Trains the planned runs of a sweep. A lock on each divides them among devices and machines."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from dataclasses import dataclass, field, replace
from datetime import timedelta
from importlib import import_module
from multiprocessing.connection import wait

import torch

from archspec import training
from archspec.data import Data
from archspec.diagnostics import ArchspecError
from archspec.experiments.planning import PlannedRun
from archspec.network import check
from archspec.ops import OPS
from archspec.runs import RunFolder, is_run
from archspec.runs.sweeps import Failure, SweepFolder
from archspec.runtime.device import Hardware, keep_freed_memory, usable_cores
from archspec.runtime.progress import Reporter
from archspec.runtime.weights.placing import WeightsSource
from archspec.tasks.base import Objective
from archspec.training.health import Diverged


def devices_named(device: str) -> list[str]:
    """`auto` and `cuda` stand for every GPU. A list is written `cuda:0,cuda:2`."""
    if device in ("auto", "cuda") and torch.cuda.device_count() > 1:
        return [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    names = [name.strip() for name in device.split(",")]
    for name in names:
        Hardware.choose(name, "fp32")  # which refuses one that is not there
    return names


@dataclass(frozen=True)
class Runner:
    folder: SweepFolder
    runs: list[PlannedRun]
    data: Data
    weights: WeightsSource | None
    objective: Objective
    quiet: bool
    _ended: set[str] = field(default_factory=set)

    def remaining(self) -> list[PlannedRun]:
        """Return the runs that have neither finished nor diverged."""
        variants = self.folder.read().variants
        for run in self.runs:
            if run.name not in self._ended:
                status = self._status(run)
                failure = variants[run.variant].failures.get(run.recipe.seed)
                if status == "finished" or (status == "failed" and failure and failure.diverged):
                    self._ended.add(run.name)
        return [run for run in self.runs if run.name not in self._ended]

    def run_on(self, devices: list[str]) -> None:
        devices = devices[: len(self.remaining())]
        if len(devices) <= 1:
            for device in devices:
                self.work(device, shares_terminal=False)
            return
        # A forked process cannot use CUDA.
        context, plugins = multiprocessing.get_context("spawn"), _plugin_modules()
        workers = [
            context.Process(target=_work_alone, args=(self, device, len(devices), plugins))
            for device in devices
        ]
        try:
            for worker in workers:
                worker.start()
            for worker in workers:
                worker.join()
        finally:
            for worker in filter(multiprocessing.process.BaseProcess.is_alive, workers):
                worker.terminate()  # it saves first
                worker.join()
        if codes := [worker.exitcode for worker in workers if worker.exitcode]:
            raise ArchspecError(
                f"a process that trains the sweep ended with status {codes[0]}",
                help="run the sweep again to continue it. A script must start it under "
                '`if __name__ == "__main__":`',
            )

    def work(self, device: str, shares_terminal: bool) -> None:
        """Train each run that nobody else has, once. One whose process has died is free again."""
        reporter, tried = Reporter(self.quiet), set[str]()
        started, left_at_start = time.monotonic(), len(self.remaining())
        while left := [run for run in self.remaining() if run.name not in tried]:
            # A run that was cut off may be what killed the process, so the others go first.
            for run in sorted(left, key=lambda run: self._status(run) == "running"):
                with self.folder.claim(run.name) as is_ours:
                    if not is_ours or run not in self.remaining():
                        continue
                    tried.add(run.name)
                    done, seconds = left_at_start - len(left), time.monotonic() - started
                    where = f" on {device}" if shares_terminal else ""
                    progress = _progress(len(self.runs), len(left), done, seconds)
                    reporter.say(f"\n[{progress}] {run.title}{where}")
                    self._record(run, self._train(run, device, shares_terminal), reporter)
                    break
            else:
                return

    def _train(self, run: PlannedRun, device: str, shares_terminal: bool) -> Failure | None:
        path, quiet = self.folder.path / run.name, self.quiet or shares_terminal
        loss, metrics = self.objective
        try:
            if is_run(path):
                training.resume(
                    path, self.data, loss=loss, metrics=metrics, device=device, quiet=quiet
                )
            else:
                training.train(
                    replace(check(run.spec), warnings=()),  # the plan has shown them
                    self.data,
                    path,
                    recipe=run.recipe,
                    weights=self.weights,
                    loss=loss,
                    metrics=metrics,
                    device=device,
                    quiet=quiet,
                )
        except ArchspecError as error:
            return Failure(
                reason=error.diagnostics[0].message, diverged=isinstance(error, Diverged)
            )
        except Exception as error:  # a plugin or a driver may raise anything
            return Failure(reason=f"{type(error).__name__}: {error}", diverged=False)
        return None

    def _record(self, run: PlannedRun, failure: Failure | None, reporter: Reporter) -> None:
        with self.folder.editing() as record:
            failures = record.variants[run.variant].failures
            failures.pop(run.recipe.seed, None)
            if failure:
                failures[run.recipe.seed] = failure
                reporter.say(f"Failed: {run.title}: {failure.reason}")

    def _status(self, run: PlannedRun) -> str | None:
        path = self.folder.path / run.name
        return RunFolder.open(path).manifest.status if is_run(path) else None


def _progress(total: int, left: int, done: int, seconds: float) -> str:
    """`done` counts the runs that have ended, on any machine, in the last `seconds`."""
    ended = f"{total - left:,} of {total:,} runs done"
    if done <= 0:
        return ended
    return f"{ended}, about {timedelta(seconds=round(left * seconds / done))} left"


def _plugin_modules() -> set[str]:
    return {op.__module__ for op in OPS.values()} - {"__main__"}


def _work_alone(runner: Runner, device: str, processes: int, plugins: set[str]) -> None:
    os.environ["LOCAL_WORLD_SIZE"] = str(processes)  # so that it takes its share of the cores
    torch.set_num_threads(usable_cores())
    keep_freed_memory()
    for name in plugins:
        import_module(name)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        runner.work(device, shares_terminal=True)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def _stop_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    wait([parent.sentinel])
    os.kill(os.getpid(), signal.SIGTERM)
