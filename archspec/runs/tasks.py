"""What a run records of its task, so that its figures and outputs can be read without torch."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Metric(Record):
    name: str
    title: str
    is_share: bool = False  # it runs from 0 to 1, and is shown in per cent
    higher_is_better: bool | None = True  # None for a user's own

    @property
    def heading(self) -> str:
        return f"{self.title} (%)" if self.is_share else self.title

    @property
    def in_a_sentence(self) -> str:
        """`Top-1` becomes `top-1`, and `MAE` stays."""
        first, *rest = self.title.split(" ")
        is_word = first[1:].islower() and self.higher_is_better is not None
        return " ".join([first.lower() if is_word else first, *rest])

    def show(self, value: float, sign: str = "") -> str:
        """Format a value without its unit, so that a deviation or a difference can use it too."""
        if self.is_share:
            return f"{100 * value:{sign}.2f}"
        return f"{value:{sign},.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:{sign}.4g}"

    def with_unit(self, value: float) -> str:
        return f"{self.show(value)}%" if self.is_share else self.show(value)


LOSS = Metric(name="loss", title="Loss", higher_is_better=False)
PLAIN_LOSS = "plain_loss"  # the training loss, measured as the validation loss is
ACCURACIES = (
    Metric(name="top1", title="Top-1", is_share=True),
    Metric(name="top5", title="Top-5", is_share=True),
    Metric(name="balanced_accuracy", title="Balanced accuracy", is_share=True),
)


class MaskCoding(Record):
    """How masks spell the classes. Each list has an item for each class, then the ignored ones.

    Grey masks have only `values`, RGB masks only `colours`, and masks with a palette both.
    """

    values: list[int] | None = None
    colours: list[int] | None = None  # as 0xRRGGBB
    classes: int

    @property
    def ignored(self) -> list[str]:
        """The ignored values or colours, as the user would write them."""
        if self.values is not None:
            return [str(value) for value in self.values[self.classes :]]
        return [f"#{colour:06x}" for colour in (self.colours or [])[self.classes :]]


class TaskRecord(Record):
    """A run's task. The defaults describe a classifier, since format 1 stored no task."""

    name: str = "classification"
    metrics: tuple[Metric, ...] = (*ACCURACIES, LOSS)  # the main one first
    # Regression: the training targets' mean and deviation, by which the loss scales them.
    mean: list[float] | None = None
    std: list[float] | None = None
    # Segmentation: the coding, and the height and width of a typical and of the largest image.
    masks: MaskCoding | None = None
    typical_size: tuple[int, int] | None = None
    largest_size: tuple[int, int] | None = None
    loss: str | None = None  # the name of a user's own

    @property
    def is_dense(self) -> bool:
        """Whether it has an answer for every pixel."""
        return self.masks is not None
