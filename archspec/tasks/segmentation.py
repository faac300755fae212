"""A class for each pixel."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from archspec.analysis.heads import with_classes
from archspec.data import Batch, Data, Loader, Preprocessing, Samples
from archspec.data.augment import flip_and_shift
from archspec.data.images import Picture, size_of
from archspec.data.loader import Request
from archspec.data.mask_loader import MaskLoader
from archspec.data.masks import IGNORED
from archspec.diagnostics import ArchspecError, listing
from archspec.network import Network
from archspec.ops import show
from archspec.passes import drop_final_squash
from archspec.passes.final_squash import require_logits
from archspec.runs import files
from archspec.runs.confusion import Counts, class_scores
from archspec.runs.recipe import Augment, Recipe
from archspec.runs.records import Case, Evaluation
from archspec.runs.tasks import LOSS, MaskCoding, Metric, TaskRecord
from archspec.tasks import pictures
from archspec.tasks.base import (
    SHOWN,
    Measured,
    Output,
    Predict,
    Task,
    joined,
    require_finite,
    require_one_real_input,
)
from archspec.tasks.heads import start_biases
from archspec.tasks.losses import class_weights, pixel_losses
from archspec.tasks.outcomes import Prediction, Scores
from archspec.tasks.segments import Segments, class_colours, files_for, overlay
from archspec.tasks.tiling import labels_at, labels_in_tiles

_FAR_LARGER = 4  # times the side of the largest training image
_MEASURED_MASKS = 32  # besides the largest, to find the typical size
_WORST_SHOWN = 8


class RegionScore(NamedTuple):
    label: str
    samples: int  # pixels
    predicted: int
    iou: float | None  # None if it is neither there nor predicted
    precision: float
    recall: float | None


class Segmentation(Task):
    name = "segmentation"
    metrics = (
        Metric(name="miou", title="mIoU", is_share=True),
        Metric(name="dice", title="Mean Dice", is_share=True),
        Metric(name="pixel_accuracy", title="Pixel accuracy", is_share=True),
    )
    passes = (drop_final_squash,)
    augmentations = ("crop", "shift", "flip", "erase")  # a policy would move only the image
    augments_by_default = True
    most_in_a_batch = 8  # each image has many targets, so more steps beat larger batches

    tile: int | None = None  # the side of the tiles to predict in, if the user says; 0 for none

    def __init__(
        self, network: Network, classes: list[str], record: TaskRecord | None = None
    ) -> None:
        super().__init__(network, classes, record)
        # Published weights number their classes from 0, and leave 255 out.
        values = list(range(len(classes)))
        if len(classes) < 255:
            values.append(255)
        self.coding = self.record.masks or MaskCoding(values=values, classes=len(classes))
        self.record = self.record.model_copy(update={"masks": self.coding})

    @classmethod
    def require_fit(cls, network: Network) -> None:
        require_one_real_input(network, cls.name)
        if len(network.input) != 3 or len(network.output) != 3 or network.output[1:] == (1, 1):
            raise ArchspecError(
                f"{network.name} takes {show(network.input)} to {show(network.output)}, and "
                "segmentation needs an image, and a score for each class at each pixel",
                help=f"put it under a decoder: `backbone_unet --set backbone={network.name}`",
            )
        for side, scores in zip(network.input[1:], network.output[1:], strict=True):
            if abs(side / max(1, round(side / scores)) - scores) > 1:
                raise ArchspecError(
                    f"{network.name} puts out {show(network.output[1:])} for "
                    f"{show(network.input[1:])}, so its scores do not line up with the pixels",
                    help="pad its convolutions, as `padding: half` does",
                )
        require_logits(network, takes_softmax=network.output[0] > 1)

    @classmethod
    def with_head(cls, network: Network, data: Data) -> Network:
        """One channel serves for two classes. It is then the logit of the second."""
        cls.require_fit(network)
        is_binary = network.output[0] == 1 and len(data.classes) == 2
        return network if is_binary else with_classes(network, len(data.classes))

    @classmethod
    def plan(cls, network: Network, data: Data, train: Samples) -> Self:
        largest = int(train.labels.sum(1).argmax())
        measured = (largest, *train.spread(_MEASURED_MASKS))
        sizes = [train.mask(index).pixels.shape for index in measured]
        heights, widths = zip(*sizes, strict=True)
        record = TaskRecord(
            name=cls.name,
            metrics=(*cls.metrics, LOSS),
            masks=data.masks,
            typical_size=(round(median(heights)), round(median(widths))),
            largest_size=(max(heights), max(widths)),
        )
        return cls(network, data.classes, record)

    @classmethod
    def describe(cls, data: Data) -> str:
        assert data.masks
        text = f"Segmentation into {super().describe(data)}"
        if ignored := data.masks.ignored:
            text += f". Pixels of {listing(ignored)} do not count"
        return text

    def preprocessing(self, choose: Callable[[], Preprocessing]) -> Preprocessing:
        """Every pixel needs its answer, so none is cropped away."""
        return choose().model_copy(update={"fit": "stretch", "centre": 1.0})

    def require_usable(self, recipe: Recipe) -> None:
        super().require_usable(recipe)
        if (given := recipe.preprocessing) and (given.fit, given.centre) != ("stretch", 1):
            help = "give --input in the images' proportions to keep them"
            raise ArchspecError("segmentation stretches each whole image to the input", help=help)

    def loader(
        self, samples: Samples, preprocessing: Preprocessing, augment: Augment | None, cache: int
    ) -> Loader:
        return MaskLoader(samples, preprocessing, self.coding, augment, cache)

    def begin(self, recipe: Recipe, train: Samples, device: torch.device) -> None:
        super().begin(recipe, train, device)
        self._weights = class_weights(train.labels.sum(0)).to(device) if recipe.balance else None

    def start_head(self, model: nn.Module, train: Samples, new_layers: set[str] | None) -> None:
        """Start the biases at each class's frequency, so that the first steps need not learn it."""
        logits = (train.labels.sum(0) + 1).log()
        logits = logits[1:] - logits[0] if self.network.output[0] == 1 else logits - logits.mean()
        start_biases(model, self.network, logits, new_layers)

    def augmented(self, batch: Batch) -> Batch:
        augment = self.recipe.augment or Augment()
        images, labels = flip_and_shift(augment, batch.inputs, batch.targets[:, None])
        return Batch(images, labels[:, 0])

    def scored(self, output: Output) -> list[Tensor]:
        main, *others = output.values() if isinstance(output, dict) else [output]
        maps = [each.float() for each in (main, *others) if each.shape == main.shape]
        if main.shape[1] == 1:
            return [torch.cat([torch.zeros_like(each), each], 1) for each in maps]
        return maps

    def loss(self, scores: Tensor, targets: Tensor) -> Tensor:
        cross_entropies, dice = pixel_losses(scores, targets, self._weights)
        return cross_entropies.sum() + len(scores) * dice

    def plain_loss(self, scores: Tensor, targets: Tensor) -> Tensor:
        return pixel_losses(scores, targets)[0].sum()

    def measure(self, predict: Predict, loader: Loader, indices: Tensor, batch: Batch) -> Measured:
        assert isinstance(loader, MaskLoader)
        logits = self.scored(predict(batch.inputs))[0]
        losses, _ = pixel_losses(logits, batch.targets.to(logits.device))
        count = len(self.classes)
        confusions = torch.zeros((), dtype=torch.long)
        ious = []
        for index, scores in zip(indices.tolist(), logits, strict=True):
            truth = loader.own_labels(index).long()
            predicted = self._labels(predict, loader, index, scores, size_of(truth))
            # Ignored pixels fall into a first row, which is dropped.
            pairs = ((truth - IGNORED) * count + predicted).flatten()
            own = pairs.bincount(minlength=(count + 1) * count).view(-1, count)[1:]
            union = own.sum(0) + own.sum(1) - own.diag()
            ious.append(float((own.diag() / union).nanmean().nan_to_num(1)))
            confusions = confusions + own
        return {"losses": losses.cpu(), "ious": torch.tensor(ious), "counts": _counts(confusions)}

    def scores(self, batches: list[Measured], loader: Loader) -> Scores:
        confusion = torch.zeros(len(self.classes), len(self.classes), dtype=torch.long)
        for batch in batches:
            true, predicted, pixels = torch.tensor(batch["counts"]).long().view(-1, 3).T
            confusion[true, predicted] += pixels
        if not confusion.any():
            raise ArchspecError("every pixel of the masks to score is ignored")
        per_class = class_scores(_counts(confusion), self.classes)
        rows = []
        for hits, own in zip(confusion.diag().tolist(), per_class, strict=True):
            union = own.samples + own.predicted - hits
            rows.append(RegionScore(iou=hits / union if union else None, **own._asdict()))
        ious = [row.iou for row in rows if row.iou is not None]
        metrics = {
            "miou": fmean(ious),
            "dice": fmean(2 * iou / (1 + iou) for iou in ious),
            "pixel_accuracy": int(confusion.trace()) / int(confusion.sum()),
        }
        tensors = {"confusion": confusion, "ious": joined(batches, "ious")}
        return Scores(self.record, joined(batches, "losses"), metrics, {"per_class": rows}, tensors)

    def predictions(
        self, predict: Predict, loader: Loader, batches: Iterator[tuple[Tensor, Batch]], top: int
    ) -> Iterator[Prediction]:
        for indices, batch in batches:
            logits = self.scored(predict(batch.inputs))[0]
            require_finite(logits, loader, indices)
            for index, scores in zip(indices.tolist(), logits, strict=True):
                picture = loader.preprocessing.arrange(loader.samples.read(index))
                size = size_of(picture)
                labels = self._labels(predict, loader, index, scores, size, picture)
                name = loader.samples.name(index)
                tile = self._tile_for(size)
                yield Segments(name, labels.numpy(), self.classes, self.coding, tile, picture)

    def keeper(self, samples: Samples, out: Path | None) -> Callable[[int, Prediction], Prediction]:
        names = files_for([samples.file(n) for n in range(len(samples))], out) if out else None

        def keep(index: int, prediction: Prediction) -> Prediction:
            assert isinstance(prediction, Segments)
            return prediction.saved(*names[index]) if names else replace(prediction, picture=None)

        return keep

    def _tile_for(self, size: tuple[int, int]) -> tuple[int, int] | None:
        """Return the size of the tiles to predict an image in, or None to predict it whole.

        An image that is far larger than those trained on would be shrunk out of all scale.
        """
        if self.tile is not None:
            return (self.tile, self.tile) if 0 < self.tile < max(size) else None
        _, *usual = self.network.input
        if max(size) < _FAR_LARGER * max(self.record.largest_size or usual):
            return None
        return self.record.typical_size or (usual[0], usual[1])

    def _labels(
        self,
        predict: Predict,
        loader: Loader,
        index: int,
        scores: Tensor,
        size: tuple[int, int],
        picture: Picture | None = None,
    ) -> Tensor:
        """Label each pixel at the image's own size. `scores` are for the whole image, resized."""
        if (tile := self._tile_for(size)) is None:
            return labels_at(scores, size)
        if picture is None:
            picture = loader.preprocessing.arrange(loader.samples.read(index))
        return labels_in_tiles(
            lambda images: self.scored(predict(images))[0],
            picture,
            tile,
            loader.preprocessing,
            predict.batch_size,
        )

    def sample_grid(self, loader: Loader) -> bytes:
        batch = loader.load(Request(torch.tensor(loader.samples.spread(SHOWN))))
        images, labels = self.augmented(batch)
        colours = class_colours(self.coding)
        shown = [overlay(*pair, colours) for pair in zip(images, labels, strict=True)]
        return pictures.sample_grid(shown, [""] * len(shown))

    def details(self, scores: Scores, loader: Loader, predict: Predict) -> dict[str, Any]:
        colours = class_colours(self.coding)
        worst = []
        for index in scores.ious.argsort(stable=True)[:_WORST_SHOWN].tolist():
            batch = loader.load(Request(torch.tensor([index])))
            (image,), (truth,) = batch
            predicted = labels_at(self.scored(predict(batch.inputs))[0][0], size_of(truth))
            panels = [
                pictures.as_image(image),
                overlay(image, truth, colours),
                overlay(image, predicted, colours),
            ]
            worst.append(
                Case(
                    image=loader.samples.name(index),
                    caption=f"mIoU {float(scores.ious[index]):.1%}: image, mask and prediction",
                    thumbnail=pictures.side_by_side(panels),
                )
            )
        return {"confusion": _counts(scores.confusion), "worst": worst}

    def pictures(self, best: Evaluation) -> dict[str, bytes]:
        return {files.CONFUSION: pictures.confusion_matrix(best.confusion, self.classes)}


def _counts(confusion: Tensor) -> Counts:
    places = confusion.nonzero().tolist()
    counts = confusion[confusion > 0].tolist()
    return [(true, guess, count) for (true, guess), count in zip(places, counts, strict=True)]
