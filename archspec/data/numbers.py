"""A column of numbers as people write them: `1,250.5`, `1.250,5`, `$ 1 250` or `12%`."""

import re
import unicodedata

_UNIT = re.compile(r"^([-+]?) ?[$€£¥]? ?(.*?) ?[$€£¥%]?$")
_EXPONENT = r"([eE][-+]?\d{1,2})?"
_LONGEST_NUMBER = 40  # characters
# By the decimal mark. The other one, a space or an apostrophe may group the thousands.
_FORMS = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{other} ']\d{{3}})+)([{mark}]\d*)?{_EXPONENT}",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}


def read_number(cell: str, mark: str) -> float | None:
    """Parse a cell with `mark` as its decimal mark. Return None if it is no such number."""
    plain = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-").strip()
    text = _UNIT.sub(r"\1\2", plain)
    if len(text) > _LONGEST_NUMBER or not _FORMS[mark].fullmatch(text):
        return None
    return float(re.sub(rf"[^-+\deE{mark}]", "", text).replace(mark, "."))


def decimal_mark(cells: list[str], delimiter: str) -> str | None:
    """The mark under which most cells are numbers. None if `1,250` could be meant either way."""
    distinct = set(cells)
    point, comma = ({cell: read_number(cell, mark) for cell in distinct} for mark in ".,")
    if point == comma:
        return "."
    unread = [sum(number is None for number in each.values()) for each in (point, comma)]
    if unread[0] != unread[1]:
        return "." if unread[0] < unread[1] else ","
    # A spreadsheet that writes decimal commas does not put commas between its cells.
    has_commas = any("," in cell for cell in distinct)
    return "." if delimiter == "," or (delimiter != ";" and not has_commas) else None


def unit_of(cell: str) -> str:
    """Return the cell's currency or per cent sign, or an empty string."""
    return "".join(re.findall("[$€£¥%]", unicodedata.normalize("NFKC", cell)))
