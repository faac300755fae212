"""Starting a run, and taking one up again."""

import platform
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

import archspec
from archspec.analysis import run_folder as files
from archspec.data import DataSource
from archspec.data.loader import Request
from archspec.data.seeds import derive, seeded
from archspec.diagnostics import ArchspecError, listing, plural
from archspec.network import Network, load
from archspec.runtime.weight_files import read_torch_file
from archspec.training import figures
from archspec.training.hardware import Hardware, OutOfMemory, memory_advice
from archspec.training.job import Job, plan_job, reopen_job
from archspec.training.learner import Learner
from archspec.training.loop import Loop, Position
from archspec.training.progress import Reporter
from archspec.training.recipe import Recipe, RecipeSource, load_recipe
from archspec.training.recompute import MEMORY_ADVICE
from archspec.training.run import Run
from archspec.training.store import Store, lock, refuse_to_overwrite
from archspec.training.team import Team, joined

# What may differ after a resume: the length, cures for divergence, and how steps are computed.
RESUME_SETTINGS = (
    *("epochs", "max_steps", "early_stop", "lr", "clip", "device", "precision", "workers"),
    *("recompute", "compile", "checkpoint_minutes", "tensorboard"),
)


def train(
    network: Network | str | Path,
    data: DataSource,
    out: str | Path,
    *,
    recipe: RecipeSource = None,
    weights: str | Path | Run | None = None,
    params: Mapping[str, Any] | None = None,
    input: tuple[int, ...] | None = None,
    stop_after: int | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """Train a classifier into the new folder `out`. `settings` are keys of the recipe.

    `stop_after` pauses the run after that epoch, for `resume` to continue.
    """
    folder, chosen = Path(out).expanduser(), load_recipe(recipe, **settings)
    network = load(network, params, input)
    with _session(chosen, quiet) as (hardware, team, reporter), ExitStack() as held:
        team.lead(lambda: refuse_to_overwrite(folder))
        job = plan_job(network, data, chosen, weights, team, reporter)
        store = Store(folder, {"format": files.FORMAT, **job.facts, **_machine(hardware, team)})
        loop = _loop(job, store, hardware, team, reporter)
        team.lead(lambda: _claim(folder, held))
        team.lead(lambda: refuse_to_overwrite(folder))  # another process may have been quicker
        try:
            team.lead(lambda: _describe(job, store))
            loop.save()
            # The manifest comes last: with it, the folder is a run that can be resumed.
            team.lead(lambda: store.update(status="running", created=_now()))
            _run(loop, stop_after)
        except OutOfMemory:
            if loop.at.step == 0 and team.leads:
                store.discard()
            raise
    return Run.open(folder)


def resume(
    run: str | Path | Run,
    data: DataSource | None = None,
    *,
    stop_after: int | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """Continue from the last checkpoint. `data` is needed if it has moved, or is a Dataset."""
    run = Run.open(run)
    recipe = _resumed_recipe(run, {k: v for k, v in settings.items() if v is not None})
    with _session(recipe, quiet) as (hardware, team, reporter), ExitStack() as held:
        team.lead(lambda: _claim(run.path, held))
        checkpoint = read_torch_file(run.path / files.CHECKPOINT)
        job = reopen_job(run, data, recipe, team, reporter)
        store = Store(run.path, run.folder.manifest | job.facts | _machine(hardware, team))
        loop = _loop(job, store, hardware, team, reporter)
        _restore(loop, checkpoint)
        del checkpoint
        reporter.say(f"Resuming at step {loop.at.step:,} of {loop.schedule.steps:,}")
        team.lead(lambda: store.write(files.RECIPE, job.recipe.to_yaml()))
        team.lead(lambda: store.save_metrics(loop.at.history))
        team.lead(lambda: store.update(status="running"))
        _run(loop, stop_after)
    return Run.open(run)


@contextmanager
def _session(recipe: Recipe, quiet: bool) -> Iterator[tuple[Hardware, Team, Reporter]]:
    if recipe.tensorboard and not find_spec("tensorboard"):
        raise ArchspecError("TensorBoard is not installed", help="pip install tensorboard")
    hardware = Hardware.choose(recipe.device, recipe.precision)
    with (
        joined(hardware.device) as team,
        seeded(derive(recipe.seed), hardware.device),
        memory_advice(MEMORY_ADVICE),
        torch.enable_grad(),
    ):
        yield hardware, team, Reporter(quiet or not team.leads)


def _claim(folder: Path, held: ExitStack) -> None:
    held.callback(lock(folder).release)


def _loop(job: Job, store: Store, hardware: Hardware, team: Team, reporter: Reporter) -> Loop:
    recipe = job.recipe
    learner = Learner(
        job.model, job.network, recipe, job.preprocessing, hardware, team, job.new_layers
    )
    loop = Loop(learner, job.network, job.loaders, store, reporter, Position())
    processes = f" with {team.size} processes" * (team.size > 1)
    reporter.say(
        f"Training {job.network.name} ({job.network.parameters:,} parameters) on {hardware.device} "
        f"in {hardware.precision}{processes}: {plural(loop.schedule.steps, 'step')} at batch size "
        f"{recipe.batch_size}, {recipe.optimizer} at {recipe.lr:g}"
    )
    return loop


def _run(loop: Loop, stop_after: int | None) -> None:
    try:
        with memory_advice(MEMORY_ADVICE):
            loop.run(stop_after)
    except Exception:
        if loop.team.leads:
            with suppress(ArchspecError):  # the disk may be the very fault
                loop.store.update(status="failed")
        raise


def _describe(job: Job, store: Store) -> None:
    loader, classes = job.loaders[0], job.facts["classes"]
    images, labels = loader.load(Request(torch.tensor(loader.samples.spread(24))))
    shown = job.recipe.augment.move(images) if job.recipe.augment else images
    store.write(files.SAMPLES, figures.sample_grid(shown, [classes[i] for i in labels.tolist()]))
    store.write(files.SPEC, job.network.spec.to_yaml())
    store.write(files.RECIPE, job.recipe.to_yaml())


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _machine(hardware: Hardware, team: Team) -> dict[str, Any]:
    versions = {"archspec": archspec.__version__, "python": platform.python_version()}
    return {
        "versions": versions | {name: version(name) for name in ("torch", "torchvision", "pillow")},
        "hardware": {
            "device": str(hardware.device),
            "precision": hardware.precision,
            "processes": team.size,
            "threads": torch.get_num_threads(),
        },
    }


def _resumed_recipe(run: Run, settings: dict[str, Any]) -> Recipe:
    saved, recipe = run.recipe, load_recipe(run.recipe, **settings)
    changed = [key for key in settings if getattr(recipe, key) != getattr(saved, key)]
    if fixed := [key for key in changed if key not in RESUME_SETTINGS]:
        raise ArchspecError(
            f"{listing(fixed)} cannot change when a run resumes",
            help=f"start a new run from its weights with `--weights {run.path}`",
        )
    if ("epochs" in settings) != ("max_steps" in settings):  # the new length replaces the old
        return recipe.model_copy(update={"max_steps" if "epochs" in settings else "epochs": None})
    return recipe


def _restore(loop: Loop, checkpoint: Any) -> None:
    try:
        loop.at = Position(**checkpoint["position"])
        loop.learner.load_state_dict(checkpoint)
    except (KeyError, TypeError, ValueError, RuntimeError):
        file = loop.store.folder / files.CHECKPOINT
        raise ArchspecError(f"{file} does not belong with the spec and recipe beside it") from None
    if loop.at.step > loop.schedule.steps:
        raise ArchspecError(f"the run is at step {loop.at.step:,}, which is past that length")
