"""Labelled samples: finding them, splitting them honestly, and making batches of them.

sources                                what the user gave as DATA, to a `Data`
folders, tables, arrays, binary, ...   one reader for each form of it
targets, numbers, masks, coding        from labels as they are stored to targets, and their task
scanning, signatures, copies           what each sample is, and which are copies of each other
splitting, lineage                     what is trained on, held out, and known from earlier runs
images, preprocessing, augment, loader from a sample to a batch
"""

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
