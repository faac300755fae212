"""Which column of a table names the files, and which hold the labels, splits and groups."""

from typing import NamedTuple

from archspec.data.csv_files import Sheet
from archspec.data.labels import label_text
from archspec.data.listing import is_image, split_named
from archspec.data.locating import ImageIndex
from archspec.data.numbers import read_number
from archspec.data.targets import NO_VALUE, TRUTHS
from archspec.diagnostics import ArchspecError, listing, quote
from archspec.runs.records import DataOptions
from archspec.runs.split import Role

_FILE_COLUMNS = ("image", "file", "filename", "path", "filepath", "image_path", "image_id")
_TARGET_COLUMNS = ("label", "class", "target", "category", "labels", "class_name", "y")
_GROUP_COLUMNS = ("group", "group_id", "patient_id", "patient", "subject_id", "lesion_id")
_MASK_COLUMNS = ("mask", "masks", "mask_path", "mask_file", "segmentation")
_NO_TARGETS = ("id", "index", "unnamed0")
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}
_TRIED = 20  # rows, to tell which column names the files


class Columns(NamedTuple):
    files: str
    targets: list[str]
    split: str | None
    group: str | None
    has_masks: bool  # the one target column names their files

    @property
    def used(self) -> list[str | None]:
        return [self.files, *self.targets, self.split, self.group]

    @classmethod
    def of(cls, sheet: Sheet, index: ImageIndex, options: DataOptions) -> "Columns":
        given = given_targets(sheet, options)
        masks = _mask_column(sheet, given, options)
        files = file_column(sheet, index, besides=[*given, masks, sheet.find(*_MASK_COLUMNS)])
        split, group = split_column(sheet, [files, *given]), group_column(sheet, options)
        taken = [files, split, group, sheet.find(*_MASK_COLUMNS)]
        targets = [masks] if masks else given
        if not targets:
            targets = _target_columns(sheet, taken, options)
        if options.group and group in targets:
            raise ArchspecError(f"{quote(group)} cannot be both a target and the group")
        return cls(files, targets, split, None if group in targets else group, bool(masks))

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


def target_names(sheet: Sheet, options: DataOptions) -> list[str]:
    """Return the targets that the user named, split at commas unless a column has that name."""
    target = options.target or []
    if isinstance(target, str):
        return [target] if sheet.find(target) else [name.strip() for name in target.split(",")]
    return target


def given_targets(sheet: Sheet, options: DataOptions) -> list[str]:
    return list(dict.fromkeys(map(sheet.require, target_names(sheet, options))))


def file_column(sheet: Sheet, index: ImageIndex, besides: list[str | None]) -> str:
    """Choose the column that names the image files.

    Of the columns in which files are found, prefer one with image suffixes, then one with a usual
    name, then the one that finds the most files.
    """
    usual = [sheet.find(name) for name in _FILE_COLUMNS]
    tried = slice(None, None, max(1, len(sheet.lines) // _TRIED))

    def merit(column: str) -> tuple[bool, bool, int]:
        cells = sheet.columns[column][tried]
        found = {path for cell in cells for path in index.find(cell)[:1]}
        return any(map(is_image, cells)), column in usual, len(found)

    columns = [name for name in sheet.columns if name not in besides]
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
    """Return the column called `split`, or else one whose cells only name splits, or None."""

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
    """Return the split that a true/false column such as `is_valid` marks, or None."""
    if not column.lower().startswith("is_") or (role := split_named(column)) is None:
        return None
    truths = {_TRUTHS.get(cell.lower()) for cell in sheet.columns[column] if cell}
    return role if truths == {True, False} else None


def _mask_column(sheet: Sheet, given: list[str], options: DataOptions) -> str | None:
    """Return the column that names the masks, or None if masks are not the target.

    Beside a column of labels, masks are the target only if the network puts out a map.
    """
    column = None
    if not given:
        column = sheet.find(*_MASK_COLUMNS)
    elif len(given) == 1:
        column = given[0]
    if options.task == "segmentation":
        if column is None:
            help = "call the column that names them `mask`, or give it as --target"
            raise ArchspecError(f"{sheet.file} has no column of masks", help=help)
        return column
    if options.task or column is None or not any(map(is_image, sheet.columns[column])):
        return None
    has_labels = not given and sheet.find(*_TARGET_COLUMNS)
    return None if has_labels and options.expects in ("scores", "number") else column


def _target_columns(sheet: Sheet, taken: list[str | None], options: DataOptions) -> list[str]:
    """Guess the targets: the column with a usual name, the only one, or all that suit the task."""
    others = [name for name, cells in sheet.columns.items() if name not in taken and any(cells)]
    usual = [name for name in others if name in map(sheet.find, _TARGET_COLUMNS)]
    if not others:
        raise ArchspecError(f"{sheet.file} has no column of labels beside {quote(taken[0])}")
    if len(choices := usual or others) == 1:
        return choices

    others = [name for name in others if name not in map(sheet.find, _NO_TARGETS)]
    cells = {name: set(sheet.columns[name]) - {*NO_VALUE} for name in others}
    if not usual and options.task == "regression":
        numeric = [name for name in others if all(map(_is_number, cells[name]))]
        if len(numeric) == 1 or numeric == others:
            return numeric
    elif not usual and all(_is_truth(cell) for own in cells.values() for cell in own):
        return others
    help = f"give --target with {listing(others, 'or')}, or with several, as `a,b`"
    raise ArchspecError(f"which column of {sheet.file} holds the labels?", help=help)


def _is_number(cell: str) -> bool:
    return any(read_number(cell, mark) is not None for mark in ".,")


def _is_truth(cell: str) -> bool:
    return cell.lower() in TRUTHS or label_text(cell) in ("0", "1")
