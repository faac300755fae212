"""Labelled images from folders, binary files and torch Datasets, made into batches."""

from archspec.data.loader import Batch, Loader
from archspec.data.preprocessing import Preprocessing
from archspec.data.samples import Data, Samples
from archspec.data.sources import DataSource, open_data
from archspec.data.workers import Workers

__all__ = [
    "Batch",
    "Data",
    "DataSource",
    "Loader",
    "Preprocessing",
    "Samples",
    "Workers",
    "open_data",
]
