"""Tables for terminals, Markdown and spreadsheets. Users' text stays text in each."""

import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

from archspec.diagnostics import printable
from archspec.report.terminal import visible_width

Cells = Sequence[str]

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # At the start of a row, these would belong to the `\\` before it.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"±": r"$\pm$", "×": r"$\times$", "…": r"\ldots{}", "→": r"$\to$"}
)


def widths_of(rows: Iterable[Cells]) -> list[int]:
    return [max(visible_width(cell) for cell in own) for own in zip(*rows, strict=True)]


def line(cells: Cells, widths: Sequence[int], left: int = 1) -> str:
    """The first `left` cells are aligned to the left, and the others to the right."""
    padded = []
    for index, (cell, width) in enumerate(zip(cells, widths, strict=False)):
        room = " " * (width - visible_width(cell))
        padded.append(cell + room if index < left else room + cell)
    return "  ".join(padded).rstrip()


def markdown_text(text: str) -> str:
    # An underscore within a word is no emphasis, and names are full of them.
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def markdown_table(header: Cells, rows: Iterable[Cells], left: int = 1) -> str:
    rule = [":--" if index < left else "--:" for index in range(len(header))]
    head, *body = ([markdown_text(cell) for cell in cells] for cells in (header, *rows))
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, rule, *body))


def latex_text(text: str) -> str:
    return printable(text).translate(_LATEX)


def latex_table(header: Cells, rows: Iterable[Cells], left: int = 1) -> str:
    """A `tabular` with the rules of the booktabs package."""

    def row(cells: Cells) -> str:
        texts = (re.sub(r"(?<![\w.])-(?=\d)", "$-$", latex_text(cell)) for cell in cells)
        return " & ".join(texts) + r" \\"

    columns = "l" * left + "r" * (len(header) - left)
    start = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", row(header), r"\midrule"]
    return "\n".join([*start, *map(row, rows), r"\bottomrule", r"\end{tabular}"])


def csv_table(records: Sequence[dict[str, Any]]) -> str:
    import csv

    if not records:
        return ""
    file = io.StringIO()
    rows = [list(records[0]), *(list(record.values()) for record in records)]
    csv.writer(file, lineterminator="\n").writerows(map(_csv_cell, row) for row in rows)
    return file.getvalue().removesuffix("\n")


def _csv_cell(value: Any) -> Any:
    if isinstance(value, tuple):
        return "x".join(map(str, value))
    if not isinstance(value, str):
        return value
    text = printable(value)
    is_formula = text.lstrip().startswith(("=", "+", "-", "@"))  # to a spreadsheet
    return f"'{text}" if is_formula else text
