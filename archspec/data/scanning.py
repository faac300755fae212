"""Reading every sample once: to find damaged files now, and to know each by its content."""

import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from archspec.data.images import (
    THUMBNAIL_SIDE,
    Picture,
    as_picture,
    channels_first,
    channels_of,
    decode_image,
    size_of,
)
from archspec.data.samples import Data, Selection
from archspec.data.seeds import digest
from archspec.data.signatures import SIDE, signature
from archspec.data.workers import Workers, start_method
from archspec.diagnostics import ArchspecError, faults, plural
from archspec.ops import Shape
from archspec.runs.split import Array, Fingerprints
from archspec.runtime.device import usable_cores
from archspec.runtime.distributed import Ranks
from archspec.runtime.progress import Reporter

_CHUNK = 256  # samples
_WORTH_PROCESSES = 2000  # files; for fewer, starting the processes takes longer than they save
_SMALLEST_SIDE = 8  # of an array that may be an image
_KEPT_BYTES = 256 * 2**20
_PROBES = 64  # samples, by which processes tell that they were given the same Dataset
_ROUNDING = 0.15  # of a grey level; half precision is off by up to an eighth


class Scanned(NamedTuple):
    prints: Fingerprints
    problems: list[str]
    pixels: Array | None  # of all the samples, if they were to be kept and all have that shape


def scan(
    data: Data, samples: Selection, known: Fingerprints | None, ranks: Ranks, reporter: Reporter
) -> Fingerprints:
    """The fingerprints of `samples`, which are some of `data`. The ranks share the work.

    A file is not decoded if its content is `known`, nor read if its inode, size and time are.
    """
    results = _scan(_Scanner(data, samples, known), ranks, reporter)
    return Fingerprints.join([result.prints for result in results])


def scan_and_keep(
    data: Data, shape: Shape | None, known: Fingerprints | None, ranks: Ranks, reporter: Reporter
) -> tuple[Data, Fingerprints]:
    """Scan all the samples. If they are small files of this shape, the data keeps their pixels.

    Decoding a small file is nearly all overhead, and would take a good part of a short run.
    """
    # Larger images are usually cropped, from their files.
    if shape and (max(shape) >= THUMBNAIL_SIDE or len(data.samples) * prod(shape) > _KEPT_BYTES):
        shape = None
    results = _scan(_Scanner(data, data.samples, known, shape), ranks, reporter)
    kept = [result.pixels for result in results if result.pixels is not None]
    if len(kept) == len(results):
        data = data.with_pixels(torch.from_numpy(np.concatenate(kept)))
    return data, Fingerprints.join([result.prints for result in results])


def _scan(scanner: "_Scanner", ranks: Ranks, reporter: Reporter) -> list[Scanned]:
    if ranks.size > 1 and len(set(ranks.from_each(scanner.outline))) > 1:
        raise ArchspecError(
            "the processes were given different data, so one would validate on what another "
            "trains on",
            help="give them all the same; for `random_split`, pass a generator with a fixed seed",
        )
    share = np.array_split(np.arange(len(scanner.samples)), ranks.size)[ranks.rank]
    chunks = np.array_split(share, 1 + len(share) // _CHUNK)

    def scan_share() -> list[Scanned]:
        results = []
        with reporter.task("Checking images", len(share)) as advance:
            for result in _in_parallel(scanner, chunks):
                results.append(result)
                advance(len(result.prints))
        return results

    results = [result for of_rank in ranks.from_each(scan_share) for result in of_rank]
    if problems := [problem for result in results for problem in result.problems]:
        title = f"{plural(len(problems), 'image')} cannot be used"
        raise faults(title, problems, help="repair or remove them")
    return results


class _Lookup:
    """Finds the row at which an array has a value."""

    def __init__(self, values: Array) -> None:
        self.rows = np.argsort(values)
        self.sorted = values[self.rows]

    def find(self, value: int) -> int | None:
        place = int(self.sorted.searchsorted(np.uint64(value)))
        is_there = place < len(self.sorted) and int(self.sorted[place]) == value
        return int(self.rows[place]) if is_there else None


class _Scanner:
    def __init__(
        self, data: Data, samples: Selection, known: Fingerprints | None, keep: Shape | None = None
    ) -> None:
        self.samples = samples
        self.compares_looks = not data.published
        self.keep = keep
        if data.scanned is not None:
            known = data.scanned
        elif known is None:
            known = Fingerprints.of_digests(np.zeros(0, np.uint64))
        self.known = known[np.flatnonzero(known.stamps)]  # the files among them
        self.by_stamp = _Lookup(self.known.stamps)
        self.by_digest = _Lookup(self.known.digests)
        self.has_files = samples.file(0) is not None
        # A Dataset with a random transform gives another sample at each reading.
        self.is_deterministic = self.has_files or self._digest(0) == self._digest(0)

    def outline(self) -> int:
        """A digest that differs between processes that have other samples, or another order."""
        if self.has_files:
            names = (os.path.basename(self.samples.file(n) or "") for n in range(len(self.samples)))
            some = "/".join(names)
        else:
            probes = self.samples.spread(_PROBES) if self.is_deterministic else []
            some = repr([self._digest(n) for n in probes])
        return digest(self.samples.labels.numpy().tobytes() + os.fsencode(some))

    def scan(self, indices: Array) -> Scanned:
        prints = Fingerprints.of_digests(np.zeros(len(indices), np.uint64))
        problems, kept = [], []
        for row, index in enumerate(indices.tolist()):
            try:
                if file := self.samples.file(index):
                    picture = self._scan_file(file, prints, row)
                    if isinstance(picture, Image.Image) and tuple(prints.shapes[row]) == self.keep:
                        kept.append(_channels_first(picture))
                else:
                    self._scan_sample(index, prints, row)
            except OSError as error:
                problems.append(f"{self.samples.name(index)} cannot be read: {error.strerror}")
            except ArchspecError as error:
                problems.append(error.diagnostics[0].message)
        has_all_pixels = kept and len(kept) == len(indices)
        return Scanned(prints, problems, np.stack(kept) if has_all_pixels else None)

    def _scan_file(self, file: str, prints: Fingerprints, row: int) -> Picture | None:
        """Fill in a row of `prints`. Return the picture, if it had to be decoded."""
        status = os.stat(file)
        # The inode and its time change when a file is replaced, even by one of the same age.
        stamp = digest(repr((status.st_ino, status.st_size, status.st_ctime_ns)).encode())
        prints.stamps[row] = stamp
        if (match := self.by_stamp.find(stamp)) is None:
            content = Path(file).read_bytes()
            prints.digests[row] = found = digest(content)
            if (match := self.by_digest.find(found)) is None:
                picture, size, lossy = decode_image(content, file, at_least=2 * SIDE)
                prints.shapes[row] = channels_of(picture), *size
                prints.signatures[row] = signature(picture, lossy)
                return picture
        prints.digests[row] = self.known.digests[match]
        prints.shapes[row] = self.known.shapes[match]
        prints.signatures[row] = self.known.signatures[match]
        return None

    def _scan_sample(self, index: int, prints: Fingerprints, row: int) -> None:
        if not self.is_deterministic:  # then only its position identifies a sample
            prints.digests[row] = digest(repr(self.samples.places[index].tolist()).encode())
            return
        picture = _as_pixels(self.samples.read_plain(index))
        prints.digests[row] = _digest_of(picture)
        if isinstance(picture, Image.Image) or (picture.dim() == 3 and len(picture) in (1, 3)):
            prints.shapes[row] = channels_of(picture), *size_of(picture)
            if self.compares_looks:
                prints.signatures[row] = signature(picture, lossy=False)

    def _digest(self, index: int) -> int:
        return _digest_of(self.samples.read_plain(index))


def _as_pixels(picture: Picture) -> Picture:
    """Turn floats that were made from an image's bytes back into bytes, with the channels first."""
    if not isinstance(picture, Tensor) or picture.dtype == torch.uint8:
        return picture
    picture = channels_first(picture)
    if picture.dim() not in (2, 3) or min(picture.shape[-2:]) < _SMALLEST_SIDE:
        return picture
    values = picture.numpy()
    levels = values * 255 if values.max() <= 1 else values
    whole = levels.round()
    if 0 <= whole.min() < whole.max() <= 255 and np.abs(levels - whole).max() < _ROUNDING:
        return as_picture(torch.from_numpy(whole.astype(np.uint8)))
    return picture


def _digest_of(picture: Picture) -> int:
    """Digest the pixels, so that a Pillow image and its tensor give the same result."""
    if isinstance(picture, Image.Image):
        return digest(_channels_first(picture).tobytes())
    return digest(picture.numpy().tobytes())


def _channels_first(image: Image.Image) -> Array:
    return np.asarray(image).reshape(image.height, image.width, -1).transpose(2, 0, 1)


def _in_parallel(scanner: _Scanner, chunks: list[Array]) -> Iterator[Scanned]:
    """Scan the chunks in order: in processes if there are many files, and otherwise in threads.

    Small files spend most of their time under the GIL, so threads gain little. But processes
    serve only if they can be forked, since any other would run the user's script again.
    """
    cores = usable_cores()
    if not scanner.has_files or cores == 1:  # a user's Dataset may not be safe in threads
        yield from map(scanner.scan, chunks)
    elif _CHUNK * len(chunks) > _WORTH_PROCESSES and _can_fork():
        with Workers(cores, [scanner]) as workers:
            yield from workers.map(_Scanner.scan, scanner, chunks)
    else:
        pool = ThreadPoolExecutor(cores)
        try:
            yield from pool.map(scanner.scan, chunks)
        finally:
            pool.shutdown(cancel_futures=True)


def _can_fork() -> bool:
    return start_method() == "fork" and not multiprocessing.current_process().daemon
