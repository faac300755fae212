"""Emphasis and colour for a terminal. The command strips them when its output is a file."""

import re
import shutil
from typing import Literal

from archspec.report.wording import columns

Colour = Literal["red", "green", "yellow", "blue"]

_COLOURS = {"red": 31, "green": 32, "yellow": 33, "blue": 34}
_STYLE = re.compile(r"\x1b\[\d+m")


def screen_width() -> int:
    return max(shutil.get_terminal_size().columns, 40)


def bold(text: str) -> str:
    return _styled(text, 1)


def dim(text: str) -> str:
    return _styled(text, 2)


def coloured(text: str, colour: Colour) -> str:
    return _styled(text, _COLOURS[colour])


def unstyled(text: str) -> str:
    return _STYLE.sub("", text)


def visible_width(text: str) -> int:
    return columns(unstyled(text))


def _styled(text: str, code: int) -> str:
    return f"\x1b[{code}m{text}\x1b[0m" if text else ""
