"""Standalone source: the very text that `build` runs, and what a run knows of its data."""

from pathlib import Path
from typing import Any

from archspec.codegen import generate_family
from archspec.codegen.text import literal, wrap
from archspec.network import Network
from archspec.runs.tasks import MaskCoding


def write(
    network: Network,
    classes: list[str] | None,
    preprocessing: dict[str, Any] | None,
    masks: MaskCoding | None,
    seal: str,
    file: Path,
) -> None:
    known: dict[str, Any] = {"CLASS_NAMES": classes, "INPUT_PREPROCESSING": preprocessing}
    if masks:
        known["MASK_VALUES"] = masks.values and masks.values[: masks.classes]
        known["MASK_COLOURS"] = masks.colours and masks.colours[: masks.classes]
    lines = [line for k, v in known.items() if v for line in wrap(f"{k} = {literal(v)}")]
    lines.append(f"# {seal}")
    source = generate_family(network).source + "\n\n" + "".join(f"{line}\n" for line in lines)
    compile(source, "<export>", "exec")  # all that can be checked without torch
    file.write_text(source, encoding="utf-8", newline="\n")
