"""The training loop. All that it must remember between steps is in `TrainingState`."""

import copy
import math
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from itertools import islice, zip_longest
from typing import Any, NoReturn

import torch

from archspec.data import Batch, Loader, Workers
from archspec.data.loader import Request
from archspec.data.seeds import derive, seeded
from archspec.diagnostics import plural, quote
from archspec.inference.scorer import Scorer
from archspec.inference.scoring import score
from archspec.report.scores import figures_text
from archspec.runs.files import CHECKPOINT
from archspec.runs.tasks import LOSS
from archspec.runtime.device import Hardware
from archspec.runtime.progress import Reporter
from archspec.runtime.weights import read_weights
from archspec.runtime.weights.loading import layer_of
from archspec.runtime.weights.renaming import load_verbatim
from archspec.tasks.outcomes import Scores, finite
from archspec.training.health import Diverged, first_bad_layer, first_bad_tensor
from archspec.training.job import Job
from archspec.training.learner import Learner
from archspec.training.resizing import phases
from archspec.training.schedule import Schedule
from archspec.training.signals import HeldSignals
from archspec.training.store import Store

_NORM_BATCH = 64  # the least that gives a batch norm about the statistics of the whole set
_ENOUGH_FOR_NORMS = 256  # samples; fewer measure less well than the run that they came from did
_DRAW_SECONDS = 60


@dataclass
class TrainingState:
    step: int = 0
    validated: int = 0  # the step at which validation last ran
    history: list[dict[str, Any]] = field(default_factory=list)
    best_score: float = 0.0  # by the task's own measure of merit
    improved_epoch: int = 0  # when the best score was first reached
    # Sums over the epoch so far.
    loss: float = 0.0
    tallies: list[float] = field(default_factory=list)  # the task's
    images: int = 0
    seconds: float = 0.0


class _Stop(Exception):
    """Every process has agreed to save and stop."""


class Loop:
    def __init__(self, learner: Learner, job: Job, store: Store, reporter: Reporter) -> None:
        self.learner, self.job, self.store, self.reporter = learner, job, store, reporter
        self.recipe, self.ranks, self.hardware = learner.recipe, learner.ranks, learner.hardware
        self.task = job.task
        self.train_loader, self.val_loader, self.test_loader = job.loaders
        self.at = TrainingState()
        self.schedule = Schedule(self.recipe, len(self.train_loader.samples))
        self.phases = phases(job.network, self.recipe.grow_from or 1, self.schedule.steps)
        self.workers = Workers(job.workers, job.loaders)
        self.signals = HeldSignals()
        self._saved = self._drawn = time.monotonic()

    def run(self, stop_after: int | None = None) -> None:
        """Train to the end, or to the end of epoch `stop_after`, or until a signal comes."""
        with self.signals, self.workers:
            try:
                while not self.is_finished():
                    if stop_after is not None and len(self.at.history) >= stop_after:
                        raise _Stop
                    if not self._validation_due():
                        self._train_epoch()
                    self._end_epoch()
                if self._has_stalled():
                    since = self.at.improved_epoch
                    self.reporter.say(f"Stopping early: no better score since epoch {since}")
                self._test()
                status = "finished"
            except _Stop:
                self.save()
                status = "stopped"
                resume = f"archspec train --resume {self.store.path}"
                self.reporter.say(f"Saved at step {self.at.step:,}. Continue with: {resume}")
            self.ranks.from_rank_zero(lambda: self.store.update(status=status))
            self.ranks.from_rank_zero(self._draw)

    def save(self) -> None:
        def write() -> None:
            own = {"position": asdict(self.at), "task": remembered}
            self.store.save_checkpoint(own | self.learner.state_dict())
            self.store.save_metrics(self.at.history)

        self._check_weights()
        remembered = self.task.state_dict(self.ranks)
        self.ranks.from_rank_zero(write)
        self._saved = time.monotonic()

    def restore(self, checkpoint: dict[str, Any]) -> None:
        self.at = TrainingState(**checkpoint["position"])
        self.learner.load_state_dict(checkpoint)
        if checkpoint["task"]:
            self.task.load_state_dict(checkpoint["task"])

    def is_finished(self) -> bool:
        return self._has_stalled() or self.at.validated >= self.schedule.steps

    def _has_stalled(self) -> bool:
        waited = len(self.at.history) - self.at.improved_epoch
        return self.recipe.early_stop is not None and waited >= self.recipe.early_stop

    def _validation_due(self) -> bool:
        at_end = self.at.step % self.schedule.per_epoch == 0 or self.at.step >= self.schedule.steps
        return at_end and self.at.step > self.at.validated

    def _lr(self, step: int) -> float:
        return self.schedule.lr(step, [row["val_loss"] for row in self.at.history])

    def _train_epoch(self) -> None:
        schedule, ranks = self.schedule, self.ranks
        steps = schedule.rest_of_epoch(self.at.step)
        plan = [schedule.requests(step, indices, ranks.rank, ranks.size) for step, indices in steps]
        requests = [request for share in plan for request in share]
        title = f"Epoch {self.at.step // schedule.per_epoch + 1}/{schedule.epochs}"
        samples = sum(len(indices) for _, indices in steps)
        later_samples = (schedule.steps - steps[-1][0] - 1) * schedule.samples // schedule.per_epoch
        loaded = self.train_loader.batches(requests, self.workers, self.hardware.is_gpu)
        with self.reporter.task(title, samples, later_samples) as advance:
            for (_, indices), share in zip(steps, plan, strict=True):
                self._step(share, loaded, len(indices))
                advance(len(indices), f"loss {self.at.loss / self.at.images:.3f}  ")

    def _step(self, requests: list[Request], loaded: Iterator[Batch], images: int) -> None:
        at, started = self.at, time.monotonic()
        batches = list(islice(loaded, len(requests)))  # the wait for them is part of the step
        size = next((phase.size for phase in self.phases if at.step < phase.end), None)
        with seeded(
            derive(self.recipe.seed, "step", at.step, self.ranks.rank), self.hardware.device
        ):
            sums = self.learner.backward(batches, images, size)
        overdue = started - self._saved >= 60 * self.recipe.checkpoint_minutes
        # These travel with the sums, so that every process stops or saves at the same step.
        flags = torch.tensor([bool(self.signals.received), overdue])
        loss, *tallies, stop, save = self.ranks.sum(torch.cat([sums, flags])).tolist()
        if not math.isfinite(loss):
            here = not sums.isfinite().all()
            where = self.learner.diagnose() if here else "another process names the layer"
            self._diverged("the loss is not finite", where)
        self.task.observe(requests)
        self.learner.update(at.step, self._lr(at.step))
        at.step += 1
        at.loss, at.images = at.loss + loss, at.images + images
        at.tallies = list(map(sum, zip_longest(at.tallies, tallies, fillvalue=0.0)))
        at.seconds += time.monotonic() - started
        if stop:
            raise _Stop
        if save:
            self.save()

    def _end_epoch(self) -> None:
        at, started = self.at, time.monotonic()
        self._check_weights()
        model = self._current_model()
        scorer = self._scorer(model)
        scores = self._score(scorer, model, self.val_loader, "validation")
        tallies = zip(self.task.tallies, at.tallies, strict=True)
        epoch = math.ceil(at.step / self.schedule.per_epoch)
        row = {
            "epoch": epoch,
            "step": at.step,
            "train_loss": at.loss / at.images,
            **{f"train_{name}": finite(total / at.images) for name, total in tallies},
            "val_loss": scores.loss,
            **{f"val_{name}": finite(value) for name, value in scores.metrics.items()},
            "lr": self._lr(min(at.step, self.schedule.steps) - 1),
            "seconds": at.seconds + time.monotonic() - started,
            "images_per_second": at.images / at.seconds,
        }
        at.history[epoch - 1 :] = [row]  # it may complete an epoch that `max_steps` cut short
        at.validated = at.step
        if at.step % self.schedule.per_epoch == 0:
            at.loss, at.tallies, at.images, at.seconds = 0.0, [], 0, 0.0
        merit = self.task.merit(scores)
        if merit > at.best_score or not at.improved_epoch:
            at.best_score, at.improved_epoch = merit, epoch
        if merit == at.best_score:  # a tie saves the later weights, but delays no early stop
            self.ranks.from_rank_zero(
                lambda: self.store.save_best(model, epoch, scores, scorer, self.val_loader)
            )
        self.save()
        self._report(row)

    def _current_model(self) -> torch.nn.Module:
        batch_size = max(_NORM_BATCH, self.schedule.batch_size // self.ranks.size)
        sample = map(self.train_loader.load, self.schedule.sample(batch_size))
        keep = self.job.loaded_layers if self.schedule.samples < _ENOUGH_FOR_NORMS else ()
        grown_at = self.phases[-1].end if self.phases else 0
        return self.learner.model_to_validate(max(0, self.at.step - grown_at), sample, keep)

    def _test(self) -> None:
        """Score the saved weights on the test split, which has had no say in anything."""
        if (loader := self.test_loader) is None:
            return
        run, model = self.store.folder, copy.deepcopy(self.learner.plain)
        load_verbatim(model, self.ranks.from_rank_zero(lambda: read_weights(run.path).state))
        best = self.ranks.from_rank_zero(run.validation)
        assert best is not None
        scores = self._score(scorer := self._scorer(model), model, loader, "test")
        self.ranks.from_rank_zero(lambda: self.store.save_test(best.epoch, scores, scorer, loader))

    def _scorer(self, model: torch.nn.Module) -> Scorer:
        """In fp32, as `eval` is by default, so that the two agree."""
        hardware = Hardware(self.hardware.device, "fp32")
        return Scorer(model, self.task, self.learner.preprocessing, hardware)

    def _score(self, scorer: Scorer, model: torch.nn.Module, loader: Loader, split: str) -> Scores:
        with self.reporter.task(f"Scoring the {split} split", len(loader.samples)) as advance:

            def advance_or_stop(images: int) -> bool:
                advance(images)
                return bool(self.signals.received)

            scores = score(scorer, loader, self.ranks, self.workers, advance_or_stop)
        if self.ranks.sum(torch.tensor([self.signals.received or 0])) or scores is None:
            raise _Stop
        if not math.isfinite(scores.loss):
            index = int((~scores.losses.isfinite()).nonzero()[0])
            batch = loader.load(Request(torch.tensor([index]))).to(self.hardware.device)
            where = first_bad_layer(model, self.task.inputs(batch.inputs, scorer.preprocessing))
            self._diverged(f"the {split} loss of {loader.samples.name(index)} is not finite", where)
        return scores

    def _report(self, row: dict[str, Any]) -> None:
        metrics = (LOSS, *(metric for metric in self.task.record.metrics if metric != LOSS))
        train, val = (figures_text(metrics, row, f"{split}_") for split in ("train", "val"))
        self.reporter.say(
            f"Epoch {row['epoch']}/{self.schedule.epochs}  train {train}  val {val}  "
            f"{row['images_per_second']:,.1f} samples/s  {row['seconds']:,.1f} s"
        )
        if self.ranks.is_zero and self.recipe.tensorboard:
            self.store.log_to_tensorboard(row)
        if (
            self.ranks.is_zero
            and time.monotonic() - self._drawn > _DRAW_SECONDS
            and self.at.step < self.schedule.steps
        ):
            self._draw()

    def _draw(self) -> None:
        self.store.save_suspects(self.train_loader)
        self.store.draw()
        self._drawn = time.monotonic()

    def _check_weights(self) -> None:
        if key := self.ranks.from_rank_zero(lambda: first_bad_tensor(self.learner.model)):
            what = f"{quote(key.rpartition('.')[2])} is not finite"
            self._diverged(what, f"the first bad layer is {quote(layer_of(key), 200)}")

    def _diverged(self, what: str, where: str) -> NoReturn:
        raise Diverged(
            f"training diverged after {plural(self.at.step, 'step')}: {what}, and {where}",
            help=f"{self.store.path / CHECKPOINT} is the last good state; "
            "--resume it with a lower --lr, or start again with `clip: 1` or more `warmup_steps`",
        )
