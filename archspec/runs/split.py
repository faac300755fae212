"""`split.npz`: every sample that a run met, known by its content, and what it was used for."""

import base64
import io
import zipfile
import zlib
from dataclasses import dataclass, fields
from enum import IntEnum
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from archspec.diagnostics import ArchspecError

type Array = NDArray[Any]

SIGNATURE_LENGTH = 59
_MOST_IN_A_HEADER = 5_000_000  # digests; a safetensors header holds 100 MB


class Role(IntEnum):
    TRAIN = 0
    VAL = 1
    TEST = 2
    LEFT_OUT = 3  # it is in the data, but would have leaked from one split into another
    INHERITED = 4  # it need not be in the data: a run that this one started from trained on it


@dataclass(frozen=True)
class Table:
    """Arrays with one row for each sample."""

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})

    @classmethod
    def join(cls, tables: list[Self]) -> Self:
        columns = {f.name: [getattr(table, f.name) for table in tables] for f in fields(cls)}
        return cls(**{name: np.concatenate(parts) for name, parts in columns.items()})


@dataclass(frozen=True)
class Fingerprints(Table):
    """What samples are, whatever they are called and wherever they lie."""

    digests: Array  # uint64, of the content
    signatures: Array  # float16, of an image's looks; all zero where there are none to compare
    shapes: Array  # int32: channels, height and width; zero for what is no image
    stamps: Array  # uint64, of a file's inode, size and time, which spares reading it again

    @classmethod
    def of_digests(cls, digests: Array) -> "Fingerprints":
        count = len(digests)
        signatures = np.zeros((count, SIGNATURE_LENGTH), np.float16)
        return cls(digests, signatures, np.zeros((count, 3), np.int32), np.zeros(count, np.uint64))


@dataclass(frozen=True)
class Split(Fingerprints):
    roles: Array  # uint8, of `Role`
    labels: Array  # int32, a class of the run's, or a digest of another target; -1 if inherited
    groups: Array  # uint64, of the group's name; 0 for none

    @classmethod
    def of(cls, prints: Fingerprints, roles: Any, labels: Any = -1, groups: Any = 0) -> "Split":
        def column(values: Any, kind: type) -> Array:
            return np.broadcast_to(np.asarray(values, kind), len(prints)).copy()

        return cls(
            prints.digests,
            prints.signatures,
            prints.shapes,
            prints.stamps,
            column(roles, np.uint8),
            column(labels, np.int32),
            column(groups, np.uint64),
        )

    def rows(self, *roles: Role) -> Array:
        return np.flatnonzero(np.isin(self.roles, roles))

    def trained_on(self) -> "Split":
        """The samples that the run's weights have learnt from, its ancestors' included."""
        return self[self.rows(Role.TRAIN, Role.INHERITED)]

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.savez(file, **vars(self))
        return file.getvalue()

    @classmethod
    def read(cls, file: Path) -> "Split":
        return cls(*read_columns(file, *(field.name for field in fields(cls))))

    def to_header(self) -> str | None:
        """The digests of `trained_on` as text, which a file of weights carries."""
        digests = np.unique(self.trained_on().digests).astype("<u8")
        if len(digests) > _MOST_IN_A_HEADER:
            return None
        return base64.b64encode(digests.tobytes()).decode()

    @classmethod
    def from_header(cls, text: str) -> "Split":
        try:
            digests = np.frombuffer(base64.b64decode(text), "<u8")
        except ValueError:
            raise ArchspecError("the weights' record of their training data is damaged") from None
        return cls.of(Fingerprints.of_digests(digests), Role.INHERITED)


def read_columns(file: Path, *names: str) -> list[Array]:
    try:
        with np.load(file, allow_pickle=False) as arrays:
            return [arrays[name] for name in names]
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ArchspecError(f"{file} is damaged: {error}") from None
