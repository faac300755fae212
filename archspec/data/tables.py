"""Tables with a row for each image: its file, its targets, and perhaps its split and its group."""

import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from archspec.data import csv_files
from archspec.data.columns import Columns, file_column, target_names
from archspec.data.csv_files import Sheet, read_sheet
from archspec.data.labels import group_name, label_text
from archspec.data.listing import Lister, is_image, split_named
from archspec.data.locating import ImageIndex
from archspec.data.pairs import with_mask_classes
from archspec.data.samples import Data, Files
from archspec.data.seeds import digest
from archspec.data.targets import NO_VALUE, Cells, Targets, holds_lists, targets_in_table
from archspec.diagnostics import ArchspecError, faults, listing, plural, quote
from archspec.runs.records import DataOptions
from archspec.runs.split import Role


class TableRow(NamedTuple):
    place: str  # in the table
    path: str
    cells: tuple[str, ...]  # its targets as they are written, or the path of its mask
    role: Role
    group: str

    @property
    def label(self) -> str:
        return ", ".join(map(label_text, self.cells))


def tables_in(folder: Path) -> list[Path]:
    """The tables that label a folder: its only one, or one for each split."""
    _, paths = Lister().entries(str(folder))
    found = [Path(path) for path in paths if path.lower().endswith(csv_files.SUFFIXES)]
    by_split = [file for file in found if split_named(file.stem) is not None]
    roles = [split_named(file.stem) for file in by_split]
    if len(found) > 1 and (Role.TRAIN not in roles or len(set(roles)) < len(roles)):
        names = listing((file.name for file in found), "or")
        raise ArchspecError(f"{folder} has several tables", help=f"give {names} as the data")
    return by_split if len(found) > 1 else found


def open_tables(files: list[Path], source: Path, options: DataOptions) -> Data:
    lister = Lister()
    index = _index(files[0], options, lister)
    rows: list[TableRow] = []
    group = None
    for file in sorted(files, key=lambda file: split_named(file.stem) or 0):
        sheet = read_sheet(file)
        # A later table may have no labels, as that of a competition's test images.
        if rows and not any(map(sheet.find, target_names(sheet, options))):
            lister.leave_out(str(file), "without labels")
            continue
        columns = Columns.of(sheet, index, options)
        names, has_masks, delimiter = columns.targets, columns.has_masks, sheet.delimiter
        options = options.model_copy(update={"target": names if len(names) > 1 else names[0]})
        group = group or columns.group
        for name, cells in sheet.columns.items():
            if name not in columns.used and any(cells):
                lister.leave_out(name, "an unused column")
        given = split_named(file.stem) if len(files) > 1 else None
        rows += _read_rows(sheet, columns, given, index, options)
    rows = _without_repeats(rows, lister)
    if not rows:
        raise ArchspecError(f"{source} has no rows with a label")
    _note_unlisted(rows, has_masks, lister)

    if has_masks:
        targets = Targets("segmentation", [], torch.zeros(len(rows)))
    else:
        by_column = {name: [row.cells[n] for row in rows] for n, name in enumerate(names)}
        places = [row.place for row in rows]
        targets = targets_in_table(Cells(by_column, places, delimiter), options)
        if not options.task and targets.task == "classification" and len(names) == 1:
            _refuse_two_spellings(rows)
    train, val, test = (
        _samples(rows, role, targets.labels, has_masks)
        for role in (Role.TRAIN, Role.VAL, Role.TEST)
    )
    images = options.images and str(Path(options.images).expanduser().resolve())
    options = options.model_copy(update={"images": images, "group": group})
    data = Data(str(source), targets.classes, train, val, test, str(source.resolve()), options)
    data = replace(data, task=targets.task, left_out=lister.left_out)
    return with_mask_classes(data, files[0].parent) if has_masks else data


def files_in_table(file: Path, options: DataOptions) -> list[str]:
    """The image of each row, for a table that need not have labels."""
    sheet, index = read_sheet(file), _index(file, options, Lister())
    others = [sheet.find(name) for name in (*target_names(sheet, options), "mask")]
    cells = sheet.columns[file_column(sheet, index, besides=others)]
    found = [index.find(cell, split_named(file.stem)) for cell in cells]
    problems = [
        f"{sheet.place(row)}: {problem}"
        for row, paths in enumerate(found)
        if (problem := _file_problem(cells[row], paths, index))
    ]
    if problems:
        raise faults(f"{plural(len(problems), 'row')} of {file} cannot be used", problems)
    return [path for (path,) in found]


def _index(table: Path, options: DataOptions, lister: Lister) -> ImageIndex:
    root = Path(options.images).expanduser() if options.images else table.parent
    if not root.is_dir():
        raise ArchspecError(f"there is no folder {root} to find the images in")
    return ImageIndex(root, lister)


def _read_rows(
    sheet: Sheet, columns: Columns, given: Role | None, index: ImageIndex, options: DataOptions
) -> list[TableRow]:
    """`given` is the split of the whole table, if it has one."""
    roles = columns.roles(sheet, given or Role.TRAIN)
    first = sheet.columns[columns.targets[0]]
    # In a column of lists, an empty cell says that no label applies. A test split that has only
    # such cells is still one without labels.
    has_test_labels = any(c for c, role in zip(first, roles, strict=True) if role == Role.TEST)
    empty_is_a_label = has_test_labels and len(columns.targets) == 1 and holds_lists(first, options)
    rows, problems = [], []
    for number, role in enumerate(roles):
        place = sheet.place(number)
        cell = sheet.columns[columns.files][number]
        cells = tuple(sheet.columns[name][number] for name in columns.targets)
        group = label_text(sheet.columns[columns.group][number]) if columns.group else ""
        split = role if columns.split else split_named(sheet.file.stem)
        paths = index.find(cell, split, label_text(cells[0]))
        masks = []
        if columns.has_masks:  # an image and its mask often have the same name
            masks = _preferring(index.find(cells[0], split), "mask|label|annot|seg|gt")
            paths = [path for path in paths if path not in masks[:1]] or paths
            masks = [path for path in masks if [path] != paths]
        if role == Role.TEST and all(each in NO_VALUE for each in cells) and not empty_is_a_label:
            index.lister.leave_out(place, "without labels")
        elif role is None:
            said = quote(sheet.columns[columns.split or ""][number])
            problems.append(f"{place}: the split is {said}, not `train`, `val` or `test`")
        elif problem := _file_problem(cell, paths, index):
            problems.append(f"{place}: {problem}")
        elif columns.has_masks and (problem := _file_problem(cells[0], masks, index)):
            problems.append(f"{place}, under {quote(columns.targets[0])}: {problem}")
        else:
            group = "" if group in NO_VALUE else group_name(group)
            rows.append(TableRow(place, paths[0], tuple(masks) or cells, role, group))
    if problems:
        raise faults(f"{plural(len(problems), 'row')} of {sheet.file} cannot be used", problems)
    return rows


def _preferring(paths: list[str], folder: str) -> list[str]:
    fitting = [path for path in paths if re.search(folder, Path(path).parent.name, re.I)]
    return fitting or paths


def _file_problem(cell: str, paths: list[str], index: ImageIndex) -> str | None:
    if not cell:
        return "it names no image"
    if not paths:
        return f"there is no image {quote(cell, 200)} in or below {index.root}"
    if len(paths) > 1:
        return f"{quote(cell, 200)} may be {paths[0]} or {paths[1]}; --images can choose a folder"
    return None


def _without_repeats(rows: list[TableRow], lister: Lister) -> list[TableRow]:
    first: dict[str, TableRow] = {}
    problems = []
    for row in rows:
        if (earlier := first.setdefault(row.path, row)) is row:
            continue
        if differences := list(_differences(earlier, row)):
            problems.append(f"{earlier.place} and {row.place} give {row.path} {differences[0]}")
        else:
            lister.leave_out(row.place, "a repeated row")
    if problems:
        raise faults("rows contradict each other", problems, "keep one row for each image")
    return list(first.values())


def _differences(a: TableRow, b: TableRow) -> Iterator[str]:
    if a.label != b.label:
        yield f"the labels {quote(a.label)} and {quote(b.label)}"
    if a.role != b.role:
        yield f"the splits `{a.role.name.lower()}` and `{b.role.name.lower()}`"
    if a.group != b.group:
        yield f"the groups {quote(a.group)} and {quote(b.group)}"


def _refuse_two_spellings(rows: list[TableRow]) -> None:
    """Refuse labels that differ only in spelling, as `Cat` and `cat`. `a` and `A` are allowed."""
    first: dict[str, TableRow] = {}
    for row in rows:
        earlier = first.setdefault(_plainest(row.label), row)
        if earlier.label != row.label and len(row.label + earlier.label) > 2:
            raise ArchspecError(
                f"{earlier.place} has the label {quote(earlier.label)}, and {row.place} "
                f"{quote(row.label)}",
                help="spell them alike or, if they are two classes, give --task classification",
            )


def _plainest(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().rstrip(".,;")


def _note_unlisted(rows: list[TableRow], has_masks: bool, lister: Lister) -> None:
    used = {row.path for row in rows}
    if has_masks:
        used |= {row.cells[0] for row in rows}
    for folder in sorted({os.path.dirname(path) for path in used}):
        for path in filter(is_image, lister.entries(folder or os.curdir)[1]):
            if os.path.normpath(path) not in used:
                lister.leave_out(path, "in no row")


def _samples(
    rows: list[TableRow], role: Role, labels: torch.Tensor, has_masks: bool
) -> Files | None:
    numbers = [number for number, row in enumerate(rows) if row.role == role]
    if not (own := [rows[number] for number in numbers]):
        return None
    groups = np.array([digest(row.group.encode()) if row.group else 0 for row in own], np.uint64)
    masks = [row.cells[0] for row in own] if has_masks else None
    return Files(labels[numbers], [row.path for row in own], masks, groups=groups)
