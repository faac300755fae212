"""Starting a run, and taking one up again."""

import platform
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

import archspec
from archspec.data import DataSource
from archspec.data.lineage import own_data
from archspec.data.seeds import derive, seeded
from archspec.diagnostics import ArchspecError, listing, plural
from archspec.inference import Run
from archspec.ops import show
from archspec.runs import RunFolder, files
from archspec.runs.migrations import migrate_checkpoint
from archspec.runs.recipe import CURES, RESUMABLE, Recipe, RecipeSource, load_recipe
from archspec.runs.records import DataOptions, Ignore, Machine, Resumption
from archspec.runs.resolution import Overrides, Source
from archspec.runs.writer import lock, refuse_to_overwrite
from archspec.runtime.builder import Blueprint
from archspec.runtime.device import Hardware, OutOfMemory, memory_advice
from archspec.runtime.distributed import Ranks, join_ranks
from archspec.runtime.progress import Reporter
from archspec.runtime.weights.files import read_torch_file
from archspec.runtime.weights.placing import WeightsSource
from archspec.spec.model import Patches
from archspec.tasks.base import Objective
from archspec.training.hardware import MEMORY_ADVICE
from archspec.training.job import Job, Session, plan_job, reopen_job
from archspec.training.learner import Learner
from archspec.training.loop import Loop
from archspec.training.splits import training_data
from archspec.training.store import Store


def train(
    network: Source,
    data: DataSource,
    out: str | Path,
    *,
    recipe: RecipeSource = None,
    weights: WeightsSource | None = None,
    params: Mapping[str, Any] | None = None,
    input: tuple[int, ...] | None = None,
    patch: Patches | None = None,
    target: str | Sequence[str] | None = None,
    images: str | Path | None = None,
    group: str | None = None,
    task: str | None = None,
    ignore: Ignore = None,
    loss: Callable[..., Any] | None = None,
    metrics: Any = None,
    stop_after: int | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """Train a network into the new folder `out`. `settings` are keys of the recipe.

    `network` is a spec, or a run to start from. `target`, `images` and `group` are for a table,
    and `ignore` is for masks. With `loss`, and perhaps `metrics`, it trains on any Dataset.
    `stop_after` pauses the run after that epoch, for `resume` to continue.
    """
    folder, chosen = Path(out).expanduser(), load_recipe(recipe, **settings)
    options = DataOptions.of(target, images, group, task, ignore)
    objective = Objective(loss, metrics)
    with join_ranks() as ranks, _session(chosen, ranks, quiet) as session, ExitStack() as held:
        ranks.from_rank_zero(lambda: refuse_to_overwrite(folder))
        blueprint = Blueprint.of(
            network, weights, Overrides(params, input, patch=patch), False, ranks
        )
        opened = training_data(data, options, blueprint.network, blueprint.weights, objective)
        job = plan_job(blueprint, opened, chosen, objective, session)
        del blueprint  # and with it the weights that it read
        loop = _loop(job, folder, session)
        store = loop.store
        ranks.from_rank_zero(lambda: _claim(folder, held))
        ranks.from_rank_zero(lambda: refuse_to_overwrite(folder))  # another may have been quicker
        try:
            ranks.from_rank_zero(lambda: _describe(job, store))
            loop.save()
            # The manifest comes last: with it, the folder is a run that can be resumed.
            ranks.from_rank_zero(lambda: store.update(created=_now()))
            _run(loop, stop_after)
        except OutOfMemory:
            if loop.at.step == 0 and ranks.is_zero:
                store.discard()
            raise
        return _reopen(folder, ranks)


def resume(
    run: str | Path | Run,
    data: DataSource | None = None,
    *,
    images: str | Path | None = None,
    loss: Callable[..., Any] | None = None,
    metrics: Any = None,
    stop_after: int | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """Continue from the last checkpoint.

    `data` is needed if it has moved or is a Dataset, and `images` if a table's images have moved.
    A run that began with `loss` and `metrics` needs them again.
    """
    with join_ranks() as ranks, ExitStack() as held:
        folder = _reopen(Path(run), ranks).folder
        saved = folder.recipe()
        recipe = _resumed_recipe(folder, {k: v for k, v in settings.items() if v is not None})
        session = held.enter_context(_session(recipe, ranks, quiet))
        ranks.from_rank_zero(lambda: _claim(folder.path, held))
        checkpoint = ranks.from_rank_zero(lambda: read_torch_file(folder.path / files.CHECKPOINT))
        job = reopen_job(
            folder, own_data(folder, data, images), recipe, Objective(loss, metrics), session
        )
        loop = _loop(job, folder.path, session)
        store = loop.store
        _restore(loop, checkpoint)
        del checkpoint

        earlier = {key: value for key, value in saved if value != getattr(job.recipe, key)}
        if loop.is_finished():
            _refuse_idle_changes(folder, earlier)
            session.reporter.say(f"{folder.path} has finished; --epochs can make it longer")
            if folder.manifest.status == "finished":
                return _reopen(folder.path, ranks)
        else:
            session.reporter.say(f"Resuming at step {loop.at.step:,} of {loop.schedule.steps:,}")
        ranks.from_rank_zero(lambda: _record_resumption(loop, folder, earlier))
        ranks.from_rank_zero(lambda: store.save_metrics(loop.at.history))
        _run(loop, stop_after)
        return _reopen(folder.path, ranks)


@contextmanager
def _session(recipe: Recipe, ranks: Ranks, quiet: bool) -> Iterator[Session]:
    if recipe.tensorboard and not find_spec("tensorboard"):
        raise ArchspecError("TensorBoard is not installed", help="pip install tensorboard")
    hardware = Hardware.choose(recipe.device, recipe.precision)
    with (
        hardware.in_use(),
        seeded(derive(recipe.seed), hardware.device),
        memory_advice(MEMORY_ADVICE),
        torch.enable_grad(),
    ):
        yield Session(hardware, ranks, Reporter(quiet or not ranks.is_zero))


def _claim(folder: Path, held: ExitStack) -> None:
    held.callback(lock(folder).release)


def _reopen(path: Path, ranks: Ranks) -> Run:
    """Only rank zero needs to see the folder. The others get a copy of its records."""
    copy = ranks.from_rank_zero(lambda: RunFolder.open(path).in_memory())
    return Run(RunFolder(copy.path, copy.manifest) if ranks.is_zero else copy)


def _loop(job: Job, folder: Path, session: Session) -> Loop:
    recipe, (hardware, ranks, reporter) = job.recipe, session
    job.task.begin(recipe, job.loaders.train.samples, hardware.device)
    learner = Learner(
        job.model, job.task, recipe, job.preprocessing, hardware, ranks, job.new_layers
    )
    manifest = job.manifest.model_copy(update=_machine(learner, job.workers))
    loop = Loop(learner, job, Store(folder, manifest, job.split, job.task), reporter)
    processes = f" with {ranks.size} processes" if ranks.size > 1 else ""
    frozen = f", with {listing(recipe.freeze)} frozen" if recipe.freeze else ""
    growing = f", on images that grow from {show(loop.phases[0].size)}" if loop.phases else ""
    reporter.say(
        f"Training {job.network.name} ({job.network.parameters:,} parameters) on {hardware.device} "
        f"in {hardware.precision}{processes}: {plural(loop.schedule.steps, 'step')} at batch size "
        f"{recipe.batch_size}, {recipe.optimizer} at {recipe.lr:g}{frozen}{growing}"
    )
    return loop


def _run(loop: Loop, stop_after: int | None) -> None:
    try:
        with memory_advice(MEMORY_ADVICE):
            loop.run(stop_after)
    except Exception:
        if loop.ranks.is_zero:
            with suppress(ArchspecError):  # the disk may be the very fault
                loop.store.update(status="failed")
        raise


def _describe(job: Job, store: Store) -> None:
    if (picture := job.task.sample_grid(job.loaders.train)) is not None:
        store.write(files.SAMPLES, picture)
    store.save_split()
    store.write_sealed(files.SPEC, job.network.spec.to_yaml())
    store.write_sealed(files.RECIPE, job.recipe.to_yaml())


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _machine(learner: Learner, workers: int) -> dict[str, Any]:
    hardware = learner.hardware
    versions = {"archspec": archspec.__version__, "python": platform.python_version()}
    return {
        "versions": versions | {name: version(name) for name in ("torch", "torchvision", "pillow")},
        "hardware": Machine(
            device=str(hardware.device),
            precision=hardware.precision,
            processes=learner.ranks.size,
            threads=torch.get_num_threads(),
            device_name=hardware.name,
            memory=hardware.total_bytes(),
            workers=workers,
            recompute=learner.recomputes,
        ),
    }


def _resumed_recipe(run: RunFolder, settings: dict[str, Any]) -> Recipe:
    saved = run.recipe()
    recipe = load_recipe(saved, **settings)
    changed = [key for key in settings if getattr(recipe, key) != getattr(saved, key)]
    if fixed := [key for key in changed if key not in RESUMABLE]:
        raise ArchspecError(
            f"{listing(fixed)} cannot change when a run resumes",
            help=f"start a new run from its weights with `--weights {run.path}`",
        )
    if ("epochs" in settings) != ("max_steps" in settings):  # the new length replaces the old
        return recipe.model_copy(update={"max_steps" if "epochs" in settings else "epochs": None})
    return recipe


def _refuse_idle_changes(run: RunFolder, earlier: dict[str, Any]) -> None:
    if cures := [key for key in earlier if key in CURES]:
        raise ArchspecError(
            f"{run.path} has no steps left, so another {listing(cures)} would train nothing",
            help=f"add --epochs to make it longer, or start a new run with `--weights {run.path}`",
        )


def _record_resumption(loop: Loop, run: RunFolder, earlier: dict[str, Any]) -> None:
    """The recipe's file shows the present settings, and the manifest keeps those before them."""
    before = run.manifest
    resumption = Resumption(
        step=loop.at.step, recipe=earlier, versions=before.versions, hardware=before.hardware
    )
    loop.store.save_split()
    loop.store.write_sealed(files.RECIPE, loop.recipe.to_yaml())
    loop.store.update(status="running", resumed=[*before.resumed, resumption])
    (run.path / files.TEST).unlink(missing_ok=True)  # it scored weights that may now be replaced


def _restore(loop: Loop, checkpoint: Any) -> None:
    try:
        loop.restore(migrate_checkpoint(checkpoint))
    except (KeyError, TypeError, ValueError, RuntimeError):
        file = loop.store.path / files.CHECKPOINT
        raise ArchspecError(f"{file} does not belong with the spec and recipe beside it") from None
    if loop.at.step > loop.schedule.steps:
        raise ArchspecError(f"the run is at step {loop.at.step:,}, which is past that length")
