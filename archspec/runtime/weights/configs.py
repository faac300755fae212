"""What the files beside published weights say of their classes and their images."""

import re
from pathlib import Path
from typing import Any

from archspec.runs.provenance import Provenance
from archspec.runs.records import parse_json, parse_record

_FITS = {"squash": "stretch", "border": "pad"}  # by timm's `crop_mode`
_FILTERS = {0: "nearest", 2: "bilinear", 3: "bicubic"}  # by Pillow's numbers

Facts = dict[str, Any]  # fields of `Provenance`


def read_config(file: Path, preprocessor: Path | None) -> Provenance:
    """Read the files of timm or transformers. One with `mean` and `std` is taken for timm's."""
    config = parse_json(file.read_bytes(), file)
    trained = config.get("pretrained_cfg", config)
    if isinstance(trained, dict) and {"mean", "std"} <= trained.keys():
        return parse_record(Provenance, _of_timm(config, trained), file)
    images = parse_json(preprocessor.read_bytes(), preprocessor) if preprocessor else {}
    facts = {"classes": _labels(config.get("id2label")), "preprocessing": _of_transformers(images)}
    return parse_record(Provenance, facts, file)


def _of_timm(config: dict[str, Any], trained: dict[str, Any]) -> Facts:
    names, test_shape = config.get("label_names"), trained.get("test_input_size")
    preprocessing = {
        "mean": trained["mean"],
        "std": trained["std"],
        "interpolation": trained.get("interpolation", "bilinear"),
        "fit": _FITS.get(str(trained.get("crop_mode")), "crop"),
        "centre": trained.get("crop_pct", 0.875),
        "shape": trained.get("input_size"),
    }
    return {
        "classes": [str(name) for name in names] if isinstance(names, list) else None,
        "preprocessing": preprocessing,
        "test_size": test_shape[1:] if isinstance(test_shape, list) else None,
        "test_centre": trained.get("test_crop_pct"),
    }


def _labels(table: Any) -> list[str] | None:
    if not isinstance(table, dict) or table.keys() != set(map(str, range(len(table)))):
        return None
    names = [str(table[str(label)]) for label in range(len(table))]
    return None if all(re.fullmatch(r"LABEL_\d+", name) for name in names) else names


def _of_transformers(images: dict[str, Any]) -> dict[str, Any] | None:
    if not {"image_mean", "image_std"} <= images.keys():
        return None
    side = _side(images.get("size"))
    kept = 1.0  # the share of the resized image that the crop keeps
    fit = "stretch"
    if images.get("do_center_crop") and side and (crop := _side(images.get("crop_size"))):
        kept = crop / side
        side = crop
        is_by_edge = isinstance(images["size"], int) or "shortest_edge" in images["size"]
        fit = "crop" if is_by_edge else "stretch"
    elif images.get("crop_pct") and side and side < 384:  # transformers ignores it from 384 up
        kept = images["crop_pct"]
        fit = "crop"
    normalises = images.get("do_normalize", True)
    return {
        "mean": images["image_mean"] if normalises else [0.0],
        "std": images["image_std"] if normalises else [1.0],
        "interpolation": _FILTERS.get(images.get("resample", 2), "bicubic"),
        "fit": fit,
        "centre": kept,
        "shape": [3, side, side] if side else None,
    }


def _side(size: Any) -> int | None:
    """Return the side of a square size, given as a number or a mapping, or else None."""
    sides = set(size.values()) if isinstance(size, dict) else {size}
    if len(sides) != 1:
        return None
    (side,) = sides
    return side if isinstance(side, int) else None
