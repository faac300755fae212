"""From labels as they are stored to targets, and to the task that they stand for."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from archspec.data.labels import classes_of, label_text, labels_for
from archspec.data.lists import is_bracketed, items_of, mark_in, parts_recur
from archspec.data.numbers import decimal_mark, read_number, unit_of
from archspec.diagnostics import ArchspecError, faults, listing, plural, quote
from archspec.runs.records import DataOptions
from archspec.runs.split import Array

NO_VALUE = (
    *("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "-", "?"),
    *("#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!"),  # a spreadsheet's errors
)
TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}

_FEW_VALUES = 10  # so few numbers may be classes, whatever they look like
_COMMON = 20  # samples for each value, with which numbers may be codes


class Targets(NamedTuple):
    task: str
    classes: list[str]  # the names of the classes, the labels or the columns
    labels: Tensor  # a class for each sample, or else a row with a number for each name


class Cells(NamedTuple):
    """The target columns of a table."""

    columns: dict[str, list[str]]
    places: list[str]  # of the rows
    delimiter: str


def targets_in_table(cells: Cells, options: DataOptions) -> Targets:
    (name, texts), *others = cells.columns.items()
    if not others and (columns := _vector_columns(name, texts, options)):
        return targets_in_table(cells._replace(columns=columns), options)
    if not others and holds_lists(texts, options):
        return _from_lists(_lists(texts, options) or [])
    if not others and (options.task == "classification" or not _are_numbers(texts, options)):
        return _from_classes(name, texts, cells.places)

    values = np.stack([_numbers(name, texts, cells) for name, texts in cells.columns.items()], 1)
    if not others and task_of_numbers(values, options) == "classification":
        return _from_classes(name, texts, cells.places)
    return targets_of_numbers(values, list(cells.columns), cells.places, options)


def holds_lists(texts: list[str], options: DataOptions) -> bool:
    return options.task in (None, "multilabel") and _lists(texts, options) is not None


def task_of_numbers(values: Array, options: DataOptions) -> str:
    """Guess the task from a row of numbers for each sample. Whole numbers are taken for classes."""
    if options.task:
        return options.task
    is_binary = bool(np.isin(values, (0, 1)).all())
    if values.shape[1] > 1:
        if not is_binary:
            return "regression"
        is_one_hot = (values.sum(1) == 1).all()
        return "classification" if is_one_hot else "multilabel"
    if options.expects == "number":
        return "multilabel" if is_binary else "regression"
    distinct = len(np.unique(values))
    least_per_value = _COMMON if distinct > _FEW_VALUES else 2
    are_codes = len(values) >= least_per_value * distinct
    return "classification" if (values % 1 == 0).all() or are_codes else "regression"


def targets_of_numbers(
    values: Array, names: list[str], places: list[str], options: DataOptions
) -> Targets:
    """Check and convert numeric targets: several columns, or one that holds no classes."""
    task = task_of_numbers(values, options)
    if task == "segmentation":
        raise ArchspecError("the targets are numbers, and segmentation needs masks")
    allowed = np.isfinite(values) if task == "regression" else np.isin(values, (0, 1))
    wanted = "a finite number" if task == "regression" else "0 or 1"
    problems = [
        f"{places[row]}: {quote(names[column])} is {values[row, column]:g}, not {wanted}"
        for row, column in np.argwhere(~allowed).tolist()
    ]
    if task == "classification" and not problems:
        counts = values.sum(1).astype(int)
        problems = [f"{places[n]} has {counts[n]} classes" for n in np.flatnonzero(counts != 1)]
    if problems:
        raise faults(f"{plural(len(problems), 'target')} cannot be used for {task}", problems)
    if task == "classification":
        return Targets(task, names, torch.from_numpy(values.argmax(1)))
    kind = torch.float64 if task == "regression" else torch.float32
    return Targets(task, names, torch.tensor(values, dtype=kind))


def _from_classes(column: str, texts: list[str], places: list[str]) -> Targets:
    names = [label_text(text) for text in texts]
    _refuse_cells(
        f"{place}: {_said(column, name)}"
        for place, name in zip(places, names, strict=True)
        if name in NO_VALUE
    )
    classes = classes_of(names)
    return Targets("classification", classes, labels_for(names, classes))


def _are_numbers(texts: list[str], options: DataOptions) -> bool:
    """Whether a lone column is to be read as numbers. With a task given, each cell must be one."""
    if options.task:
        return True
    given = {text for text in texts if text not in NO_VALUE}
    return any(all(read_number(text, mark) is not None for text in given) for mark in ".,")


def _numbers(column: str, texts: list[str], cells: Cells) -> Array:
    if (mark := decimal_mark(texts, cells.delimiter)) is None:
        row = next(n for n, text in enumerate(texts) if re.search("[.,]", text))
        raise ArchspecError(
            f"{cells.places[row]}: does {quote(texts[row])} have thousands, or decimals?",
            help="save the table with commas between its cells, or the numbers without grouping",
        )
    known = {text: TRUTHS.get(text.lower(), read_number(text, mark)) for text in set(texts)}
    _refuse_cells(
        f"{place}: {_said(column, text)}" + (", not a number" if text else "")
        for place, text in zip(cells.places, texts, strict=True)
        if known[text] is None
    )
    _require_one_unit(column, texts)
    return np.array([known[text] for text in texts], np.float64)


def _require_one_unit(column: str, texts: list[str]) -> None:
    """Refuse mixed units. A price may lack its sign, but `0.15` beside `82%` is ambiguous."""
    examples = {unit_of(text): text for text in dict.fromkeys(texts) if text != "0"}
    if len(examples.keys() - {""}) > 1 or {"", "%"} <= examples.keys():
        message = f"{quote(column)} has several units, as in {listing(examples.values())}"
        raise ArchspecError(message, help="convert them to one")


def _lists(texts: list[str], options: DataOptions) -> list[list[str]] | None:
    """Each cell's labels, if the column holds lists. An empty cell is then an empty list."""
    given = {text for text in texts if text}
    bracketed, mark = is_bracketed(given), mark_in(given)
    are_numbers = _are_numbers(texts, DataOptions())
    if are_numbers and all(text in ("0", "1") for text in map(label_text, given)):
        return None
    if options.task is None and not bracketed and (mark is None or are_numbers):
        return None
    if all(text.lower() in TRUTHS for text in given):
        return None

    items = items_of(given)
    if not (bracketed or parts_recur(items)):
        if options.task is None:
            return None
        if mark is None:  # as in `traffic light`
            items = {text: [label_text(text)] for text in given}
    return [list(dict.fromkeys(items.get(text, []))) for text in texts]


def _vector_columns(name: str, texts: list[str], options: DataOptions) -> dict[str, list[str]]:
    """Split cells that are vectors, such as `[0, 1, 1]`, into columns. Otherwise return `{}`."""
    given = {text for text in texts if text}
    if not given or _are_numbers(texts, DataOptions()):
        return {}
    items = items_of(given)
    rows = [[read_number(item, ".") for item in own] for own in items.values()]
    length = len(rows[0])
    if length < 2 or any(len(row) != length or None in row for row in rows):
        return {}
    numbers = {number for row in rows for number in row if number is not None}
    could_be_ids = (
        all(len(set(row)) == length for row in rows)
        and all(number % 1 == 0 and number >= 0 for number in numbers)
        and not numbers <= {0, 1}
    )
    if could_be_ids and options.task is None:
        raise ArchspecError(
            f"does {quote(name)} list the numbers of labels, or hold {length} amounts?",
            help="give --task multilabel or --task regression",
        )
    if could_be_ids and options.task != "regression":
        return {}
    blank = [""] * length
    return {f"{name}_{n}": [items.get(text, blank)[n] for text in texts] for n in range(length)}


def _from_lists(lists: list[list[str]]) -> Targets:
    classes = classes_of(name for names in lists for name in names)
    if odd := [name for name in classes if name in NO_VALUE]:
        help = "leave the cell empty for a sample without labels"
        raise ArchspecError(f"{listing(odd)} is among the labels", help=help)
    spellings: dict[str, str] = {}
    for name in classes:
        if (first := spellings.setdefault(name.casefold(), name)) != name:
            raise ArchspecError(f"the labels {listing([first, name])} differ only in case")
    labels = torch.zeros(len(lists), len(classes))
    rows = [row for row, names in enumerate(lists) for _ in names]
    labels[rows, labels_for((name for names in lists for name in names), classes)] = 1
    return Targets("multilabel", classes, labels)


def _said(column: str, text: str) -> str:
    return f"{quote(column)} is {quote(text) if text else 'empty'}"


def _refuse_cells(found: Iterable[str]) -> None:
    if problems := list(found):
        raise faults(f"{plural(len(problems), 'row')} of the table cannot be used", problems)
