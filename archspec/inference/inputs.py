"""What `predict` is given: files, folders, tables, arrays, or images in memory."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from archspec.data import Loader, Preprocessing, Samples, arrays, csv_files
from archspec.data.datasets import Items, require_indexed
from archspec.data.examples import ExampleLoader, Examples
from archspec.data.listing import Lister, refuse_a_run
from archspec.data.samples import Files, Selection
from archspec.data.tables import files_in_table
from archspec.diagnostics import ArchspecError
from archspec.runs.records import DataOptions

type One = str | Path | Image.Image | np.ndarray[Any, Any] | torch.Tensor
type Inputs = One | Iterable[One]

_IN_MEMORY = Image.Image | np.ndarray | torch.Tensor


def samples_to_predict(inputs: Inputs, options: DataOptions, lister: Lister) -> Samples:
    """Gather the inputs as samples. An array is one sample. `lister` records what is left out."""
    is_one = isinstance(inputs, str | os.PathLike | _IN_MEMORY | Mapping)
    if options.task == "custom":
        return _examples([inputs] if is_one else inputs, options)
    listed: list[Any] = [inputs] if is_one else list(inputs)  # type: ignore[arg-type]
    if not listed:
        raise ArchspecError("no images were given")
    if all(isinstance(item, _IN_MEMORY) for item in listed):
        return Items(_no_labels(listed), [(item, 0) for item in listed])
    return Selection.of_all([_samples(item, options, lister) for item in listed])


def loader_to_predict(samples: Samples, preprocessing: Preprocessing) -> Loader:
    if isinstance(samples, Examples):
        return ExampleLoader(samples, preprocessing)
    loader = Loader(samples, preprocessing, cache_bytes=0)
    loader.require_same_units()
    return loader


def _examples(items: Any, options: DataOptions) -> Samples:
    """Wrap items that are like the training Dataset's, with or without their targets."""
    if not hasattr(items, "__getitem__"):
        items = list(items)
    require_indexed(items)
    if isinstance(first := items[0], str | os.PathLike):
        if len(items) > 1 or Path(first).suffix.lower() not in arrays.SUFFIXES:
            help = "give one .npy or .npz file of inputs or, from Python, tensors or a Dataset"
            raise ArchspecError("this was trained on a Dataset's own tensors", help=help)
        items = arrays.unlabelled_arrays(Path(first)).images
    return Examples(_no_labels(items), items, options.inputs, is_random=False)


def _samples(item: object, options: DataOptions, lister: Lister) -> Samples:
    if isinstance(item, _IN_MEMORY):
        return Items(_no_labels([item]), [(item, 0)])
    if not isinstance(item, str | os.PathLike):
        kind = type(item).__name__
        raise ArchspecError(f"`predict` takes paths, images and arrays, not a {kind}")
    path = Path(item)
    paths = [os.fspath(item)]
    if path.is_dir():
        refuse_a_run(path)
        paths = lister.images(str(path))
    elif path.suffix.lower() in arrays.SUFFIXES:
        return arrays.unlabelled_arrays(path)
    elif path.suffix.lower() in csv_files.SUFFIXES:
        paths = files_in_table(path, options)
    if not paths:
        raise ArchspecError(f"there are no images in {item}")
    return Files(_no_labels(paths), paths)


def _no_labels(samples: list[Any]) -> torch.Tensor:
    return torch.zeros(len(samples), dtype=torch.long)
