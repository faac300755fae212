"""Works out, from all the masks of a data set, which of their values are its classes."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from archspec.data.csv_files import read_text
from archspec.data.labels import class_name
from archspec.data.masks import GREY, IGNORED, NEGATIVE, Code, Mask, labels_of
from archspec.data.seeds import digest
from archspec.diagnostics import ArchspecError, faults, listing, plural, quote
from archspec.runs.records import DataOptions
from archspec.runs.tasks import MaskCoding

NAMES_FILE = "classes.txt"

_VOID = 255  # by convention, beside classes that are numbered from 0
_MOST_CLASSES = 1_000
_ENOUGH_MASKS = 6  # to tell a value that stands out in one of them
_LEAST_INNER_SHARE = 0.05  # a value with fewer of its pixels off the borders comes from blending
_BLENDED = f"resize masks only with nearest-neighbour sampling, or list the classes in {NAMES_FILE}"


class Census(NamedTuple):
    """The values or colours that one mask has, with their pixel counts."""

    name: str
    codes: list[Code]
    pixels: list[int]  # for each code
    inner: list[int]  # for each code, the pixels that do not border on another code
    digest: int

    @classmethod
    def of(cls, mask: Mask) -> "Census":
        counts, pixels = mask.counts(), mask.pixels
        corner = pixels[:-1, :-1]
        is_inner = (corner == pixels[1:, :-1]) & (corner == pixels[:-1, 1:])
        inner = np.bincount(corner[is_inner & (corner == pixels[1:, 1:])], minlength=len(counts))
        used = np.flatnonzero(counts).tolist()
        codes = [mask.code(number) for number in used]
        content = digest(pixels.astype(np.uint16).tobytes())
        return cls(mask.name, codes, counts[used].tolist(), inner[used].tolist(), content)


class Classes(NamedTuple):
    names: list[str]
    coding: MaskCoding


def find_classes(censuses: list[Census], options: DataOptions, folder: Path | None) -> Classes:
    """Find the classes in the training masks. A file of names in `folder` decides, if it exists."""
    codes = {code for census in censuses for code in census.codes if code.value != NEGATIVE}
    palette = {code.value: code.colour for code in codes if code.colour is not None}
    # Classes go by colour if any mask is RGB, or if a palette's index has two colours.
    by_value = None not in palette and len(palette) == sum(c.colour is not None for c in codes)
    found = _Found(censuses, by_value)

    ignored = _given_ignored(options.ignore, palette if by_value else None)
    keys = sorted(found.masks.keys() - ignored)
    listed = _read_names(folder, keys, palette if by_value else None)
    if by_value and "none" not in (options.ignore or ()) and _VOID not in (listed or ()):
        others = [key for key in keys if key != _VOID]
        if len(others) > 1 and (_are_numbered(others) or _VOID in palette):
            ignored, keys = ignored | {_VOID}, others
    if listed:
        keys = [key for key in listed if key not in ignored]
    elif by_value and options.class_count and _are_numbered(keys) and keys != [0, _VOID]:
        keys = [key for key in range(options.class_count + len(ignored)) if key not in ignored]
        keys = keys[: options.class_count]
    else:
        found.refuse_odd_keys(keys)
    if len(keys) < 2:
        said = listing(found.spell(key) for key in keys) or "no class"
        raise ArchspecError(f"the masks have only {said}, and segmentation needs two classes")

    every = keys + sorted(ignored)
    names = [(listed or {}).get(key) or found.spell(key) for key in keys]
    if not by_value:
        return Classes(names, MaskCoding(colours=every, classes=len(keys)))
    fits_palette = palette and max(every) < 256
    colours = [palette.get(key, key * GREY) for key in every]
    coding = MaskCoding(values=every, colours=colours if fits_palette else None, classes=len(keys))
    return Classes(names, coding)


def require_same_names(folder: Path | None, classes: Classes) -> None:
    """Refuse a file of names that gives a trained network's mask values other class names."""
    coding = classes.coding
    by_value = coding.values is not None
    keys = (coding.values or coding.colours or [])[: coding.classes]
    palette = dict[int | None, int](zip(keys, coding.colours or [], strict=False))
    listed = _read_names(folder, sorted(keys), palette if by_value else None) or {}
    for key, name in zip(keys, classes.names, strict=True):
        spelt = str(Code(key, None) if by_value else Code(None, key))
        if name != spelt and listed.get(key) not in (None, "", name):
            raise ArchspecError(
                f"{NAMES_FILE} in {folder} calls {spelt} {quote(listed[key])}, and the network was "
                f"trained with {quote(name)} there",
                help="number the masks as those that it was trained on, or fine-tune it on these",
            )


def require_one_spelling(censuses: list[Census], coding: MaskCoding, options: DataOptions) -> None:
    """Refuse to ignore 255 by convention where it looks like the foreground of 0/255 masks."""
    void = str(_VOID)
    if void not in coding.ignored or void in (options.ignore or ()):
        return
    values = [(census.name, {code.value for code in census.codes}) for census in censuses]
    with_void = [(name, own) for name, own in values if _VOID in own]
    binary = [name for name, own in with_void if own <= {0, _VOID}]
    if 2 * len(binary) > len(with_void):
        numbered = [name for name, own in values if not own <= {0, _VOID}]
        other = f"{numbered[0]} numbers its classes" if numbered else "the classes are numbered"
        raise ArchspecError(
            f"{binary[0]} has only 0 and 255, but {other}, and then 255 would not count",
            help="spell all masks in one way or, if 255 is to be left out, give --ignore 255",
        )


def count_pixels(censuses: list[Census], coding: MaskCoding) -> torch.Tensor:
    """Count each mask's pixels of each class. A value that is no class is refused."""
    counts = np.zeros((len(censuses), coding.classes), np.int64)
    problems = []
    for row, census in enumerate(censuses):
        try:
            labels = labels_of(census.codes, coding, census.name)
        except ArchspecError as error:
            problems.append(error.diagnostics[0].message)
            continue
        for label, pixels in zip(labels, census.pixels, strict=True):
            if label != IGNORED:
                counts[row, label] += pixels
    if problems:
        help = "repair them, or give --ignore with that value"
        raise faults(f"{plural(len(problems), 'mask')} cannot be used", problems, help)
    return torch.from_numpy(counts)


class _Found:
    """Where each value, or each colour, occurs."""

    def __init__(self, censuses: list[Census], by_value: bool) -> None:
        self.by_value = by_value
        self.count = len(censuses)
        self.masks: dict[int, list[str]] = defaultdict(list)
        self.pixels = Counter[int]()
        self.inner = Counter[int]()
        for census in censuses:
            for code, pixels, inner in zip(census.codes, census.pixels, census.inner, strict=True):
                if code.value != NEGATIVE:
                    key = _key_of(code, by_value)
                    self.masks[key].append(census.name)
                    self.pixels[key] += pixels
                    self.inner[key] += inner

    def spell(self, key: int) -> str:
        return str(Code(key, None) if self.by_value else Code(None, key))

    def refuse_odd_keys(self, keys: list[int]) -> None:
        """Refuse values that blending left on borders, and stray ones that only one mask has."""
        if len(keys) > _MOST_CLASSES:
            message = f"the masks have {len(keys):,} values, past the limit of {_MOST_CLASSES:,}"
            raise ArchspecError(message, help=_BLENDED)
        is_dense = self.by_value and (not keys or keys[-1] - keys[0] < len(keys))
        if is_dense or len(keys) < 3:
            return
        if thin := [key for key in keys if self.inner[key] < _LEAST_INNER_SHARE * self.pixels[key]]:
            where = f"{self.masks[thin[0]][0]} has the value {self.spell(thin[0])}"
            raise ArchspecError(f"{where} only on borders, so it is no class", help=_BLENDED)
        usual = [key for key in keys if len(self.masks[key]) > 1]
        if self.count < _ENOUGH_MASKS or len(usual) < 2:
            return
        is_numbered = self.by_value and usual[-1] - usual[0] < len(usual)
        for key in keys:
            if key not in usual and (is_numbered or len(usual) == len(keys) - 1):
                raise ArchspecError(
                    f"{self.masks[key][0]} has the value {self.spell(key)}, which no other mask "
                    "has, so it is taken for no class",
                    help=f"repair it, give --ignore with it, or list the classes in {NAMES_FILE}",
                )


def _key_of(code: Code, by_value: bool) -> int:
    """Return the number that identifies a code's class: its value, or else its colour."""
    if by_value:
        return code.value or 0
    return code.appearance


def _are_numbered(values: list[int]) -> bool:
    """Whether the values look like class numbers, as 0, 1 and 15 do, and not like spaced greys."""
    return bool(values) and max(values) < max(32, 2 * len(values))


def _given_ignored(texts: Sequence[str] | None, palette: dict[int | None, int] | None) -> set[int]:
    """Parse the values of --ignore into keys. `palette` is None if the masks go by colour."""
    keys = set()
    for text in texts or ():
        if text == "none":
            continue
        if (code := _parse_code(text)) is None:
            help = "give a value such as 255, a colour such as '#e0e0c0' or 224,224,192, or none"
            raise ArchspecError(f"{quote(text)} is no value to ignore", help=help)
        if palette is None:
            keys.add(code.appearance)
        elif code.value is not None:
            keys.add(code.value)
        else:
            keys |= {value or 0 for value, colour in palette.items() if colour == code.colour}
            if code.appearance % GREY == 0 and not palette:  # a grey stands for its level
                keys.add(code.appearance & 255)
    return keys


def _parse_code(text: str) -> Code | None:
    if re.fullmatch(r"#[0-9a-fA-F]{6}", text):
        return Code(None, int(text[1:], 16))
    if re.fullmatch(r"\d{1,3}([, \t]+\d{1,3}){2}", text, re.ASCII):
        red, green, blue = map(int, re.findall(r"\d+", text))
        return Code(None, red << 16 | green << 8 | blue) if max(red, green, blue) < 256 else None
    return Code(int(text), None) if re.fullmatch(r"\d{1,4}", text, re.ASCII) else None


def _read_names(
    folder: Path | None, keys: list[int], palette: dict[int | None, int] | None
) -> dict[int, str] | None:
    """Read the class name of each key from the file of names. Return None if there is no file.

    A line has a value or a colour, then a name. Names alone are for the values in order.
    `palette` is None where the masks go by their colours.
    """
    if folder is None or not (file := folder / NAMES_FILE).is_file():
        return None
    by_value = palette is not None
    indices = {Code(None, colour): Code(value, None) for value, colour in (palette or {}).items()}
    lines = [class_name(line.strip()) for line in read_text(file).splitlines() if line.strip()]
    pattern = r"(#\w{6}|\d+(?:[, \t]+\d+[, \t]+\d+)?)(?:[:,; \t]+(.*))?"
    matches = [re.fullmatch(pattern, line) for line in lines]
    codes = [match and _parse_code(match[1]) for match in matches]
    codes = [code and indices.get(code, code) for code in codes]
    if all(codes) and not any(by_value and code and code.value is None for code in codes):
        named = zip(filter(None, codes), filter(None, matches), strict=True)
        names = {_key_of(code, by_value): match[2] or "" for code, match in named}
    elif not any(codes) and by_value:
        # The highest of three or more values may be 255 for the ignored pixels.
        are_greys = not _are_numbered(keys if len(keys) < 3 else keys[:-1])
        present = keys if are_greys else [key for key in keys if key != _VOID]
        values = present if len(present) == len(lines) else range(len(lines))
        names = dict(zip(values, lines, strict=True))
    else:
        what = "value" if by_value else "colour"
        help = "write `3 road` for a value, or `128 64 128 road` for a colour"
        raise ArchspecError(f"each line of {file} must start with its {what}", help=help)
    written = [name for name in names.values() if name]
    if len(names) < len(lines) or len(set(written)) < len(written):
        raise ArchspecError(f"{file} has a value or a name twice")
    return names
