"""Labelled images from folders, binary files and torch Datasets, made into batches."""

from archspec.data.augment import Augment
from archspec.data.loader import Batch, Loader
from archspec.data.preprocessing import Pixels, Preprocessing
from archspec.data.samples import Data, Samples
from archspec.data.sources import DataSource, open_data

__all__ = [
    "Augment",
    "Batch",
    "Data",
    "DataSource",
    "Loader",
    "Pixels",
    "Preprocessing",
    "Samples",
    "open_data",
]
