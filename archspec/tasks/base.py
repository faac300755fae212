"""What every task does. The defaults suit one input, and one row of scores for each sample."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from math import prod
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import torch
from torch import Tensor, nn

from archspec.analysis.heads import has_idle_weights, with_classes
from archspec.data import Batch, Data, Loader, Preprocessing, Samples
from archspec.data.augment import flip_and_shift
from archspec.data.loader import Request
from archspec.diagnostics import ArchspecError, listing, quote
from archspec.network import Network
from archspec.ops import show
from archspec.passes import Pass
from archspec.runs.recipe import Augment, Recipe
from archspec.runs.records import Evaluation, Suspect
from archspec.runs.tasks import LOSS, PLAIN_LOSS, Metric, TaskRecord
from archspec.runtime.distributed import Ranks
from archspec.runtime.rewriting import channels_last
from archspec.tasks import pictures
from archspec.tasks.outcomes import Prediction, Scores

SHOWN = 24  # samples in a picture

Output = Tensor | dict[str, Tensor]
Measured = dict[str, Any]  # what a task keeps of one batch, on the CPU


class Predict(Protocol):
    """The network in evaluation: from a batch's inputs to its output, in fp32 on its device."""

    batch_size: int

    def __call__(self, inputs: Any) -> Any: ...


class Objective(NamedTuple):
    """A user's own loss and metrics."""

    loss: Callable[..., Any] | None = None
    metrics: Any = None


class TuningRates(NamedTuple):
    """In fine-tuning, the learning rates of trained and new layers, as multiples of the usual."""

    trained: float
    new: float


class Task(ABC):
    name: ClassVar[str]
    metrics: ClassVar[tuple[Metric, ...]] = ()  # the main one first
    tallies: ClassVar[tuple[str, ...]] = (PLAIN_LOSS,)  # the figures that training sums as it goes
    passes: ClassVar[tuple[Pass, ...]] = ()  # which make the network put out what the loss takes
    augmentations: ClassVar[tuple[str, ...]] = ("crop", "shift", "flip", "policy", "erase")
    augments_by_default: ClassVar[bool] = False  # a crop may cut away what a target counts
    can_grow: ClassVar[bool] = False  # a smaller copy of an image has the same target
    most_in_a_batch: ClassVar[int] = 256  # by default, for each process
    tuning_rates: ClassVar[TuningRates] = TuningRates(trained=1, new=3)

    def __init__(
        self, network: Network, classes: list[str], record: TaskRecord | None = None
    ) -> None:
        """`classes` names the outputs. `record` is what a run stored when its training began."""
        self.network = network
        self.classes = classes
        self.record = record or TaskRecord(name=self.name, metrics=(*self.metrics, LOSS))
        self.recipe = Recipe()

    # Fitting the network and the data together.

    @classmethod
    def require_fit(cls, network: Network) -> None:
        require_one_real_input(network, cls.name)
        if prod(network.output) != network.output[0]:
            raise ArchspecError(
                f"{network.name} puts out {show(network.output)}, and {cls.name} needs a vector",
                help="end it with `global_avg_pool` and `linear: $classes`",
            )

    @classmethod
    def with_head(cls, network: Network, data: Data) -> Network:
        """The network with an output for each of the data's classes."""
        cls.require_fit(network)
        return with_classes(network, len(data.classes))

    @classmethod
    def plan(cls, network: Network, data: Data, train: Samples) -> Self:
        """The task for a new run on these training samples."""
        return cls(network, data.classes)

    @classmethod
    def describe(cls, data: Data) -> str:
        return f"{len(data.classes):,} classes: {listing(data.classes, limit=12)}"

    def use_objective(self, objective: Objective) -> None:
        if objective.loss is not None or objective.metrics is not None:
            raise ArchspecError(f"this was trained for {self.name}, which has its own loss")

    def preprocessing(self, choose: Callable[[], Preprocessing]) -> Preprocessing:
        """Return the task's preprocessing. `choose` gives the usual one for images and signals."""
        return choose()

    def require_usable(self, recipe: Recipe) -> None:
        if recipe.grow_from not in (None, 1) and not self.can_grow:
            raise ArchspecError(f"`grow_from` is for classification, and this is {self.name}")
        for key, value in recipe.augment or ():
            if key not in self.augmentations and value != getattr(Augment(), key):
                help = f"it has {listing(self.augmentations)}" if self.augmentations else None
                raise ArchspecError(f"{self.name} has no augmentation {quote(key)}", help=help)

    def loader(
        self, samples: Samples, preprocessing: Preprocessing, augment: Augment | None, cache: int
    ) -> Loader:
        return Loader(samples, preprocessing, augment, cache)

    # Training.

    def begin(self, recipe: Recipe, train: Samples, device: torch.device) -> None:
        """Get ready to train, or to train further."""
        self.recipe = recipe

    def follow(self, earlier: TaskRecord) -> None:
        """Take note of what the starting weights were trained for, before `start_head` runs."""
        return

    def start_head(self, model: nn.Module, train: Samples, new_layers: set[str] | None) -> None:
        """Adapt a new run's head. `new_layers` got no weights; None means that none were given."""
        return

    def for_use(self, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Return the tensors to save in place of those in `state`, where the two must differ."""
        return {}

    @property
    def has_idle_weights(self) -> bool:
        return has_idle_weights(self.network)

    def inputs(self, given: Any, preprocessing: Preprocessing) -> tuple[Tensor, ...]:
        """Turn a batch's inputs into the network's arguments."""
        return (channels_last(preprocessing.normalise(given)),)

    def augmented(self, batch: Batch) -> Batch:
        """Apply the augmentations that work on a whole batch, on its device."""
        (images,) = flip_and_shift(self.recipe.augment or Augment(), batch.inputs)
        return Batch(images, batch.targets)

    def step(
        self, forward: Callable[..., Output], batch: Batch, preprocessing: Preprocessing
    ) -> Tensor:
        """Run a batch forward. Return its summed loss, followed by the sum of each of `tallies`."""
        images, targets = self.augmented(batch)
        output = forward(*self.inputs(images, preprocessing))
        plain = self.plain_loss(self.scored(output)[0].detach(), targets)
        return torch.stack([self.total_loss(output, targets), plain])

    def total_loss(self, output: Output, targets: Tensor) -> Tensor:
        """Add up the losses of the main output, and of each auxiliary one that has its shape."""
        loss, *auxiliary = (self.loss(scores, targets) for scores in self.scored(output))
        if not auxiliary:
            return loss
        return loss + self.recipe.aux_weight * sum(auxiliary)

    def scored(self, output: Output) -> list[Tensor]:
        main, *others = output.values() if isinstance(output, dict) else [output]
        return [each.flatten(1).float() for each in (main, *others) if each.shape == main.shape]

    def loss(self, scores: Tensor, targets: Tensor) -> Tensor:
        """Return the training loss, summed over a batch."""
        raise NotImplementedError

    def plain_loss(self, scores: Tensor, targets: Tensor) -> Tensor:
        """Return the summed loss as validation measures it, without smoothing or weighting."""
        return self.loss(scores, targets)

    def observe(self, requests: list[Request]) -> None:
        """Take note of the samples that the last step trained on."""
        return

    def state_dict(self, ranks: Ranks) -> dict[str, Tensor] | None:
        """Return what the task needs in order to resume. Every process must call this."""
        return None

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        return

    def merit(self, scores: Scores) -> float:
        """Return the figure by which the best epoch is picked: the higher, the better."""
        return scores.metrics[self.metrics[0].name]

    # Scoring and predicting.

    @property
    def exact_layers(self) -> list[str]:
        """The paths of the layers that must run in fp32, whatever the precision."""
        return []

    @abstractmethod
    def measure(self, predict: Predict, loader: Loader, indices: Tensor, batch: Batch) -> Measured:
        """Return what `scores` needs of one batch, with the loss of each sample as `losses`."""

    @abstractmethod
    def scores(self, batches: list[Measured], loader: Loader) -> Scores:
        """Compute exact scores over all the batches, which are in the samples' order."""

    @abstractmethod
    def predictions(
        self, predict: Predict, loader: Loader, batches: Iterator[tuple[Tensor, Batch]], top: int
    ) -> Iterator[Prediction]:
        """Yield a prediction for each sample. Each batch comes with its indices."""

    def keeper(self, samples: Samples, out: Path | None) -> Callable[[int, Prediction], Prediction]:
        """Return a function that finishes a sample's prediction, perhaps by saving it in `out`."""
        if out is not None:
            help = "--csv prints the predictions as a table"
            raise ArchspecError(f"--out is for masks, and this is {self.name}", help=help)
        return lambda _index, prediction: prediction

    # Pictures.

    def caption(self, target: Tensor) -> str:
        return ""

    def sample_grid(self, loader: Loader) -> bytes | None:
        """Some training samples, as the network gets them."""
        batch = loader.load(Request(torch.tensor(loader.samples.spread(SHOWN))))
        images, targets = self.augmented(batch)
        shown = [pictures.as_image(image) for image in images]
        return pictures.sample_grid(shown, [self.caption(target) for target in targets])

    def details(self, scores: Scores, loader: Loader, predict: Predict) -> dict[str, Any]:
        """The fields of an `Evaluation` that the page draws."""
        return {}

    def pictures(self, best: Evaluation) -> dict[str, bytes]:
        """Draw the task's pictures of the best epoch, as PNGs by the names of their files."""
        return {}

    def suspects(self, loader: Loader) -> list[Suspect] | None:
        """Return the training samples whose targets may be wrong, or None if that is unknown."""
        return None


def require_one_real_input(network: Network, task: str) -> None:
    help = "train it from Python, on a Dataset and with `loss=`"
    if len(network.inputs) > 1:
        message = f"{network.name} takes {listing(network.inputs)}; {task} takes one input"
        raise ArchspecError(message, help=help)
    if network.integers:
        message = f"{network.name} takes integers; {task} takes images or signals"
        raise ArchspecError(message, help=help)


def joined(batches: list[Measured], key: str) -> Tensor:
    return torch.cat([batch[key] for batch in batches])


def require_finite(values: Tensor, loader: Loader, indices: Tensor) -> None:
    if bad := (~values.flatten(1).isfinite().all(1)).nonzero()[:, 0].tolist():
        name = loader.samples.name(int(indices[bad[0]]))
        raise ArchspecError(f"the network's scores for {name} are not finite")
