"""Tables with a row for each image: its file, its label, and perhaps its split and its group."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from archspec.data import csv_files
from archspec.data.columns import Columns, file_column
from archspec.data.csv_files import Sheet, read_sheet
from archspec.data.labels import classes_of, group_name, label_text, labels_for
from archspec.data.listing import Lister, is_image, split_named
from archspec.data.locating import ImageIndex
from archspec.data.samples import Data, Files
from archspec.data.seeds import digest
from archspec.diagnostics import ArchspecError, faults, listing, plural, quote
from archspec.runs.records import DataOptions
from archspec.runs.split import Role

_NO_VALUE = (
    *("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "-", "?"),
    *("#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!"),  # a spreadsheet's errors
)


class Row(NamedTuple):
    place: str  # in the table
    path: str
    label: str
    role: Role
    group: str


def tables_in(folder: Path) -> list[Path]:
    """The tables that label a folder: its only one, or one for each split."""
    found = [
        Path(p) for p in Lister().entries(str(folder))[1] if p.lower().endswith(csv_files.SUFFIXES)
    ]
    by_split = [file for file in found if split_named(file.stem) is not None]
    roles = [split_named(file.stem) for file in by_split]
    if len(found) > 1 and (Role.TRAIN not in roles or len(set(roles)) < len(roles)):
        names = listing((file.name for file in found), "or")
        raise ArchspecError(f"{folder} has several tables", help=f"give {names} as the data")
    return by_split if len(found) > 1 else found


def open_tables(files: list[Path], source: Path, options: DataOptions) -> Data:
    lister = Lister()
    index = _index(files[0], options, lister)
    rows: list[Row] = []
    group = None
    for file in sorted(files, key=lambda file: split_named(file.stem) or 0):
        sheet = read_sheet(file)
        if rows and not sheet.find(
            options.target or ""
        ):  # as the table of a competition's test images
            lister.leave_out(str(file), "without labels")
            continue
        columns = Columns.of(sheet, index, options)
        options = options.model_copy(update={"target": columns.target})
        group = group or columns.group
        for name, cells in sheet.columns.items():
            if name not in columns and any(cells):
                lister.leave_out(name, "an unused column")
        given = split_named(file.stem) if len(files) > 1 else None
        rows += _read_rows(sheet, columns, given, index)
    rows = _without_repeats(rows, lister)
    if not rows:
        raise ArchspecError(f"{source} has no rows with a label")
    _note_unlisted(rows, lister)

    classes = classes_of(row.label for row in rows)
    if not options.task:
        _refuse_two_spellings(rows)
    train, val, test = (
        _samples([row for row in rows if row.role == role], classes)
        for role in (Role.TRAIN, Role.VAL, Role.TEST)
    )
    images = options.images and str(Path(options.images).expanduser().resolve())
    options = options.model_copy(update={"images": images, "group": group})
    where = str(source.resolve())
    return Data(str(source), classes, train, val, test, where, options, left_out=lister.left_out)


def files_in_table(file: Path, options: DataOptions) -> list[str]:
    """The image of each row, for a table that need not have labels."""
    sheet, index = read_sheet(file), _index(file, options, Lister())
    cells = sheet.columns[file_column(sheet, index, besides=options.target)]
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


def _read_rows(sheet: Sheet, columns: Columns, given: Role | None, index: ImageIndex) -> list[Row]:
    """`given` is the split of the whole table, if it has one."""
    files, target, splits, groups = columns
    rows, problems = [], []
    for number, role in enumerate(columns.roles(sheet, given or Role.TRAIN)):
        cell = sheet.columns[files][number]
        place, label = sheet.place(number), label_text(sheet.columns[target][number])
        group = label_text(sheet.columns[groups][number]) if groups else ""
        paths = index.find(cell, role if splits else split_named(sheet.file.stem), label)
        if label in _NO_VALUE and role == Role.TEST:
            index.lister.leave_out(place, "without labels")
        elif role is None:
            said = quote(sheet.columns[splits or ""][number])
            problems.append(f"{place}: the split is {said}, not `train`, `val` or `test`")
        elif problem := _file_problem(cell, paths, index):
            problems.append(f"{place}: {problem}")
        elif label in _NO_VALUE:
            problems.append(f"{place}: {quote(target)} is {quote(label) if label else 'empty'}")
        else:
            rows.append(
                Row(place, paths[0], label, role, "" if group in _NO_VALUE else group_name(group))
            )
    if problems:
        raise faults(f"{plural(len(problems), 'row')} of {sheet.file} cannot be used", problems)
    return rows


def _file_problem(cell: str, paths: list[str], index: ImageIndex) -> str | None:
    if not cell:
        return "it names no image"
    if not paths:
        return f"there is no image {quote(cell, 200)} in or below {index.root}"
    if len(paths) > 1:
        return f"{quote(cell, 200)} may be {paths[0]} or {paths[1]}; --images can choose a folder"
    return None


def _without_repeats(rows: list[Row], lister: Lister) -> list[Row]:
    first: dict[str, Row] = {}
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


def _differences(a: Row, b: Row) -> Iterator[str]:
    if a.label != b.label:
        yield f"the labels {quote(a.label)} and {quote(b.label)}"
    if a.role != b.role:
        yield f"the splits `{a.role.name.lower()}` and `{b.role.name.lower()}`"
    if a.group != b.group:
        yield f"the groups {quote(a.group)} and {quote(b.group)}"


def _refuse_two_spellings(rows: list[Row]) -> None:
    """`a` and `A` may be two classes, but `Cat` and `cat` hardly are."""
    first: dict[str, Row] = {}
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


def _note_unlisted(rows: list[Row], lister: Lister) -> None:
    used = {row.path for row in rows}
    for folder in sorted({os.path.dirname(path) for path in used}):
        for path in filter(is_image, lister.entries(folder or os.curdir)[1]):
            if os.path.normpath(path) not in used:
                lister.leave_out(path, "in no row")


def _samples(rows: list[Row], classes: list[str]) -> Files | None:
    if not rows:
        return None
    groups = np.array([digest(row.group.encode()) if row.group else 0 for row in rows], np.uint64)
    labels = labels_for((row.label for row in rows), classes)
    return Files(labels, [row.path for row in rows], groups=groups)
