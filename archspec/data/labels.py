"""From labels as people write them to classes, and from one set of classes to another."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NoReturn

import torch
from torch import Tensor

from archspec.data.samples import Data, Samples
from archspec.diagnostics import ArchspecError, listing, plural, quote, suggest

_NUMBER = re.compile(r"[-+]?[$€£]?\s?\d[\d,. ]*([eE][-+]?\d+)?\s?[$€£%]?")
_WHOLE = re.compile(r"[-+]?\d{1,18}")
_FEW_CLASSES = 10  # so few numbers are taken for classes, however rare each is


def class_name(text: str) -> str:
    """One spelling for `café`, which macOS stores with a separate accent."""
    return unicodedata.normalize("NFC", text)


def label_text(value: object) -> str:
    """A cell or an array's item as a class name. To a spreadsheet, `3.0` is `3`."""
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", class_name(" ".join(text.split())))


def group_name(value: object) -> str:
    """One spelling for `H1` and `h1`, and for `01` and `1`. A group that is split in two leaks."""
    return re.sub(r"^0+(?=\d)", "", unicodedata.normalize("NFKC", label_text(value)).casefold())


def classes_of(names: Iterable[str]) -> list[str]:
    """The distinct names in order: by value if all are whole numbers, and else as text."""
    distinct = set(names)
    if all(map(_WHOLE.fullmatch, distinct)):
        return sorted(distinct, key=lambda name: (int(name), name))
    return sorted(distinct)


def labels_for(names: Iterable[str], classes: Sequence[str]) -> Tensor:
    index = {name: label for label, name in enumerate(classes)}
    return torch.tensor([index[name] for name in names], dtype=torch.long)


def numbered_classes(*splits: Samples | None) -> list[str]:
    count = 1 + max(int(split.labels.max()) for split in splits if split)
    return [str(label) for label in range(count)]


def require_classes(data: Data) -> None:
    """Ask for the task if the classes look like amounts, or like lists of several labels."""
    if data.options.task or data.task != "classification":
        return
    if data.doubt:
        raise data.doubt
    counts = Counter(data.classes[label] for label in data.samples.labels.tolist())
    if _are_amounts(counts, len(data.classes)):
        amount = f"{plural(len(counts), 'different number')} for {plural(counts.total(), 'sample')}"
        _ask(data, f"look like amounts, not classes: {amount}", "regression")
    for name in counts:
        words = re.split("[;|, ]+", name)
        if len(words) > 1 and all(word in counts for word in words):
            _ask(data, f"look like lists of several labels, such as {quote(name)}", "multilabel")


def _are_amounts(counts: Counter[str], classes: int) -> bool:
    if not all(map(_NUMBER.fullmatch, counts)):
        return False
    if classes <= _FEW_CLASSES:
        return False
    if not all(map(_WHOLE.fullmatch, counts)):
        return True
    # Classes are numbered with few gaps, or else are codes that many samples share.
    values = [int(name) for name in counts]
    is_dense = 2 * len(values) >= max(max(values) - min(values), classes)
    least_per_class = 2 if is_dense else 20
    return counts.total() / classes < least_per_class


def _ask(data: Data, problem: str, task: str) -> NoReturn:
    raise ArchspecError(
        f"the labels of {data.name} {problem}",
        help=f"give --task {task} or, if each is one class, --task classification",
    )


def match_targets(data: Data, names: list[str]) -> Data:
    """The data with its targets in the order of a trained network's outputs."""
    if data.task == "classification":
        return match_names(data, names)
    if data.classes == names:
        return data
    is_lone_column = len(names) == len(data.classes) == 1 and data.task == "regression"
    if is_lone_column or (data.numbered and len(names) == len(data.classes)):
        return replace(data, classes=names)
    # A column of lists need not have every label, but each column of numbers must be there.
    from_lists = data.task == "multilabel" and data.options.target not in (None, data.classes)
    missing = [] if from_lists else [name for name in names if name not in data.classes]
    extra = [name for name in data.classes if name not in names]
    if unknown := extra or missing:
        raise ArchspecError(
            f"{data.name} and the network differ in the target {listing(unknown, limit=5)}",
            help=f"it was trained on {listing(names)}",
        )
    return data.with_classes(names, [names.index(name) for name in data.classes])


def match_names(data: Data, classes: list[str]) -> Data:
    """Relabel the data with a trained network's classes: by name, or by number if it has none."""
    index = {class_name(name): label for label, name in enumerate(classes)}
    numbers = [str(label) for label in range(len(classes))]
    if data.numbered and set(index) != set(numbers):
        index = {name: label for label, name in enumerate(numbers)}
    return _matched(data, classes, index)


def match_unnamed(data: Data, classes: list[str], order: str | None) -> tuple[Data, str | None]:
    """Relabel the data for weights that name no classes. Also return a note if that is a guess.

    `order` is `sorted` or `numeric`, and says how the weights' outputs were numbered.
    """
    names = data.classes
    fits = len(names) == len(classes)
    if data.numbered:
        return match_names(data, classes), None
    if not all(name.isascii() and name.isdigit() for name in names):
        if not fits or set(names) <= set(classes):
            return match_names(data, classes), None
        note = "The weights do not name their classes: taking the data's, in sorted order"
        return _matched(data, sorted(names), _ranks(sorted(names))), note

    # The data may have only some of the weights' classes, which are numbered from 0.
    width = min(map(len, names)) if any(name.startswith("0") for name in names) else 1
    every = names if fits else [str(label).zfill(width) for label in range(len(classes))]
    orders = {"sorted": sorted(every), "numeric": sorted(every, key=int)}
    places = [[_ranks(each).get(name) for name in names] for each in orders.values()]
    if order is None and places[0] != places[1]:
        raise ArchspecError(
            f"the weights do not name their classes, and those of {data.name} have two orders",
            help="give --class-order sorted for 0, 1, 10, 11, 2, as torchvision's ImageFolder "
            "numbers them, or --class-order numeric for 0, 1, 2, ..., 10, 11",
        )
    chosen = orders[order or "numeric"]
    return _matched(data, chosen, _ranks(chosen)), None


def _ranks(names: list[str]) -> dict[str, int]:
    return {name: label for label, name in enumerate(names)}


def _matched(data: Data, classes: list[str], index: dict[str, int]) -> Data:
    used = [data.classes[label] for label in sorted(set(data.samples.labels.tolist()))]
    if unknown := [name for name in used if name not in index]:
        raise ArchspecError(
            f"{data.name} has the class {listing(unknown, limit=5)}, which is not among the "
            f"{plural(len(classes), 'name')} that the network was trained on",
            help=suggest(unknown[0], classes) or f"remove {quote(unknown[0])}",
        )
    return data.with_classes(classes, [index.get(name, -1) for name in data.classes])
