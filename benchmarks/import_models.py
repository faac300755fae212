"""Imports torchvision's convolutional classifiers, or a random draw of timm's, and counts them.

    python benchmarks/import_models.py torchvision
    python benchmarks/import_models.py timm --seed 1

A model counts if `import_model` proves it and its whole state_dict has a place in the spec.
"""

import argparse
import random
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import torch
from torch.overrides import TorchFunctionMode

import archspec

TRANSFORMERS = ("vit_", "swin_", "maxvit_")
MAX_PARAMETERS = 50_000_000  # of a drawn model
ATTENTION = {
    "matmul",
    "bmm",
    "einsum",
    "scaled_dot_product_attention",
    "multi_head_attention_forward",
}


def torchvision_classifiers() -> list[str]:
    from torchvision import models

    return [name for name in models.list_models(models) if not name.startswith(TRANSFORMERS)]


class Calls(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.names: set[str] = set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.names.add(getattr(function, "__name__", "").strip("_"))
        return function(*args, **(kwargs or {}))


def is_small_and_convolutional(name: str) -> bool:
    """It slides at least three kernels, and multiplies no two activations as matrices."""
    import timm

    with torch.device("meta"):
        model = timm.create_model(name).eval()
        if sum(parameter.numel() for parameter in model.parameters()) > MAX_PARAMETERS:
            return False
        kernels = [p for p in model.parameters() if p.dim() == 4 and 1 < max(p.shape[2:]) < 32]
        if len(kernels) < 3:
            return False
        with Calls() as calls:
            model(torch.zeros(1, *model.pretrained_cfg["input_size"]))
    return calls.names.isdisjoint(ATTENTION)


def timm_draw(seed: int, count: int) -> Iterator[str]:
    import timm

    names = timm.list_models()
    random.Random(seed).shuffle(names)
    return islice(filter(is_small_and_convolutional, names), count)


def attempt(source: str, folder: Path | None) -> bool:
    out = folder and folder / f"{source.replace(':', '_')}.yaml"
    try:
        imported = archspec.import_model(source, out=out, overwrite=True)
    except archspec.ArchspecError as error:
        print(f"{source:44} refused: {error.diagnostics[0].message}", flush=True)
        return False
    lines = len(imported.text.splitlines())
    left_out = f", but {len(imported.left_out)} keys are left out" if imported.left_out else ""
    print(f"{source:44} {lines:4} lines, error {imported.error:.0e}{left_out}", flush=True)
    return not left_out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("library", choices=["torchvision", "timm"])
    parser.add_argument("--seed", type=int, default=0, help="of the timm draw")
    parser.add_argument("--count", type=int, default=50, help="of the timm draw")
    parser.add_argument("--out", type=Path, help="a folder for the specs")
    options = parser.parse_args()
    timm = options.library == "timm"
    names = timm_draw(options.seed, options.count) if timm else torchvision_classifiers()
    results = [attempt(f"{options.library}:{name}", options.out) for name in names]
    print(f"{sum(results)} of {len(results)} imported")


if __name__ == "__main__":
    main()
