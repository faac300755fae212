"""Reading a CSV file, as a program writes it or as a spreadsheet saves it."""

import csv
import io
import json
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from archspec.diagnostics import ArchspecError, listing, plural, quote, suggest

SUFFIXES = (".csv", ".tsv")
_DELIMITERS = ",;\t|"
_LOOKED_AT = 50  # rows, to tell the delimiter and the header by

Rows = list[tuple[int, list[str]]]  # the cells of each, after the line on which it ends


class Sheet(NamedTuple):
    file: Path
    columns: dict[str, list[str]]  # the cells under each name, without surrounding space
    lines: list[int]  # where each row stands in the file
    delimiter: str

    def find(self, *names: str) -> str | None:
        """The column with the first of these names, whatever its case and spacing."""
        known = {_bare(column): column for column in self.columns}
        return next((known[_bare(name)] for name in names if _bare(name) in known), None)

    def require(self, name: str) -> str:
        if column := (name if name in self.columns else self.find(name)):
            return column
        help = suggest(name, self.columns)
        raise ArchspecError(f"{self.file} has no column {quote(name)}", help=help)

    def place(self, row: int) -> str:
        return f"{self.file.name} line {self.lines[row]}"


def read_sheet(file: Path) -> Sheet:
    """Titles above the header, empty rows and empty columns are passed over."""
    text = read_text(file)
    readings = {delimiter: _rows(text, delimiter, file, _LOOKED_AT) for delimiter in _DELIMITERS}
    delimiter = max(readings, key=lambda each: _evenness(readings[each]))
    rows = _rows(text, delimiter, file)
    _refuse_open_quotes(text, rows, delimiter, file)
    if len(rows) < 2:
        raise ArchspecError(f"{file} has no rows under a header")

    filled = [sum(map(bool, cells)) for _, cells in rows[:_LOOKED_AT]]
    usual = Counter(filled).most_common(1)[0][0]
    # pandas leaves the name of its index empty.
    least = min(usual, max(2, usual - 1))
    start = next(n for n, count in enumerate(filled) if count >= least)
    (header_line, header), *body = rows[start:]
    body = [(line, cells) for line, cells in body if cells != header]
    names = [name for name in header if name]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise ArchspecError(f"{file} line {header_line} names {listing(twice)} twice")
    for line, cells in body:
        if any(cells[len(header) :]):
            raise ArchspecError(
                f"{file} line {line} has more cells than the {plural(len(header), 'column')} "
                f"that line {header_line} names",
                help=f"put quotes around a cell that contains {quote(delimiter)}",
            )
    columns = {
        name: [cells[place] if place < len(cells) else "" for _, cells in body]
        for place, name in enumerate(header)
        if name
    }
    return Sheet(file, columns, [line for line, _ in body], delimiter)


def read_text(file: Path) -> str:
    content = file.read_bytes()
    try:
        return content.decode(json.detect_encoding(content))  # UTF-8 or UTF-16, by its first bytes
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        message = f"{file} is not in UTF-8 or UTF-16: line {line} has a byte that is neither"
        raise ArchspecError(message, help='save it as "CSV UTF-8"') from None


def _rows(text: str, delimiter: str, file: Path, most: int | None = None) -> Rows:
    """Read the rows that are not empty, up to `most`, each with its line number."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows = []
    try:
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                rows.append((reader.line_num, stripped))
            if len(rows) == most:
                break
    except csv.Error as error:
        raise ArchspecError(f"{file} line {reader.line_num} cannot be read: {error}") from None
    return rows


def _refuse_open_quotes(text: str, rows: Rows, delimiter: str, file: Path) -> None:
    """Refuse a cell that spans several lines only because its closing quote is missing."""
    lines = io.StringIO(text, newline="").readlines()
    for (before, _), (last, cells) in pairwise([(0, []), *rows]):
        if last - before > 1 and any("\n" in cell or "\r" in cell for cell in cells):
            own = lines[before:last]
            try:
                list(csv.reader(own, delimiter=delimiter, skipinitialspace=True, strict=True))
            except csv.Error:
                line = before + next(n for n, each in enumerate(own, 1) if '"' in each)
                raise ArchspecError(f"{file} line {line} has a quote that is not closed") from None


def _evenness(rows: Rows) -> tuple[int, int]:
    """How many rows have the commonest number of cells above one, and that number."""
    widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _bare(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
