"""Which column of a table names the files, and which hold the labels, splits and groups."""

from typing import NamedTuple

from archspec.data.csv_files import Sheet
from archspec.data.listing import is_image, split_named
from archspec.data.locating import ImageIndex
from archspec.diagnostics import ArchspecError, listing, quote
from archspec.runs.records import DataOptions
from archspec.runs.split import Role

_FILE_COLUMNS = ("image", "file", "filename", "path", "filepath", "image_path", "image_id")
_TARGET_COLUMNS = ("label", "class", "target", "category", "labels", "class_name", "y")
_GROUP_COLUMNS = ("group", "group_id", "patient_id", "patient", "subject_id", "lesion_id")
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}
_TRIED = 20  # rows, to tell which column names the files


class Columns(NamedTuple):
    files: str
    target: str
    split: str | None
    group: str | None

    @classmethod
    def of(cls, sheet: Sheet, index: ImageIndex, options: DataOptions) -> "Columns":
        files = file_column(sheet, index, besides=options.target)
        taken = [files, sheet.find(options.target or "")]
        split, group = split_column(sheet, taken), group_column(sheet, options)
        target = _target_column(sheet, files, [split, group], options.target)
        if options.group and group == target:
            raise ArchspecError(f"{quote(target)} cannot be both the target and the group")
        return cls(files, target, split, None if group == target else group)

    def roles(self, sheet: Sheet, otherwise: Role) -> list[Role | None]:
        """The split of each row, or None where its cell names none."""
        if self.split is None:
            return [otherwise] * len(sheet.lines)
        cells = sheet.columns[self.split]
        if (flagged := _flagged(sheet, self.split)) is None:
            return [split_named(cell) for cell in cells]
        rest = Role.TEST if flagged == Role.TRAIN else Role.TRAIN
        by_truth = {True: flagged, False: rest}
        return [by_truth[_TRUTHS[cell.lower()]] if cell else None for cell in cells]


def file_column(sheet: Sheet, index: ImageIndex, besides: str | None) -> str:
    """Of those that name files: one with image suffixes, else with a usual name, else the best."""
    usual = [sheet.find(name) for name in _FILE_COLUMNS]
    tried = slice(None, None, max(1, len(sheet.lines) // _TRIED))

    def merit(column: str) -> tuple[bool, bool, int]:
        cells = sheet.columns[column][tried]
        found = {path for cell in cells for path in index.find(cell)[:1]}
        return any(map(is_image, cells)), column in usual, len(found)

    columns = [name for name in sheet.columns if name != sheet.find(besides or "")]
    merits = {column: merit(column) for column in columns}
    fitting = sorted((name for name in columns if merits[name][2]), key=merits.__getitem__)
    if not fitting:
        raise ArchspecError(
            f"no column of {sheet.file} names image files in or below {index.root}",
            help="give their folder with --images",
        )
    *others, best = fitting
    if others and merits[others[-1]] == merits[best]:
        raise ArchspecError(
            f"both {quote(others[-1])} and {quote(best)} in {sheet.file} could name the images",
            help="call the one that does `image`",
        )
    if index.find(best) and (is_image(best) or best.isdigit()):
        help = "add a first row that names the columns, such as `image,label`"
        raise ArchspecError(f"{sheet.file} has no header", help=help)
    return best


def split_column(sheet: Sheet, taken: list[str | None]) -> str | None:
    """The one called `split`, or else one that says nothing but which split a row is in."""

    def names_splits(column: str) -> bool:
        roles = set(map(split_named, filter(None, set(sheet.columns[column]))))
        return None not in roles and Role.TRAIN in roles and len(roles) > 1

    if (named := sheet.find("split")) and named not in taken:
        return named
    others = [column for column in sheet.columns if column not in taken]
    found = [name for name in others if names_splits(name) or _flagged(sheet, name) is not None]
    if len(found) > 1:
        help = "call the one to use `split`"
        raise ArchspecError(f"{listing(found)} in {sheet.file} each give splits", help=help)
    return next(iter(found), None)


def group_column(sheet: Sheet, options: DataOptions) -> str | None:
    if options.group:
        return sheet.require(options.group)
    return sheet.find(*filter(None, [options.earlier_group, *_GROUP_COLUMNS]))


def _flagged(sheet: Sheet, column: str) -> Role | None:
    """The split that a column of truths marks, as `is_valid` does."""
    if not column.lower().startswith("is_") or (role := split_named(column)) is None:
        return None
    truths = {_TRUTHS.get(cell.lower()) for cell in sheet.columns[column] if cell}
    return role if truths == {True, False} else None


def _target_column(sheet: Sheet, files: str, taken: list[str | None], target: str | None) -> str:
    if target and "," in target and not sheet.find(target):
        raise ArchspecError("a classifier has one target column", help="give --target one name")
    if target:
        return sheet.require(target)
    others = [
        name for name, cells in sheet.columns.items() if name not in (files, *taken) and any(cells)
    ]
    usual = [name for name in others if name in map(sheet.find, _TARGET_COLUMNS)]
    if not others:
        raise ArchspecError(f"{sheet.file} has no column of labels beside {quote(files)}")
    if len(choices := usual or others) > 1:
        help = f"give --target with {listing(others, 'or')}"
        raise ArchspecError(f"which column of {sheet.file} holds the labels?", help=help)
    return choices[0]
