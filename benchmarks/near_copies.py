"""How many copies of a folder's images are found, for each way of copying them."""

import argparse
import random
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

import archspec

COPIED = 100  # images, for each way
WAYS = {  # the scale, the filter and the file's ending
    "JPEG at quality 75": (1, Image.BICUBIC, "jpg"),
    "twice the size": (2, Image.BICUBIC, "png"),
    "half the size, as JPEG": (0.5, Image.BICUBIC, "jpg"),
    "1.5 times, without smoothing": (1.5, Image.NEAREST, "png"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of class folders")
    folder = parser.parse_args().folder
    plain = archspec.describe_data(folder, quiet=True)
    total = sum(map(sum, plain.counts.values()))
    print(f"as it is: {len(plain.near_copies)} sets of near-copies among {total:,} images")

    with TemporaryDirectory() as scratch:
        data = shutil.copytree(folder, Path(scratch, "data"))
        files = random.Random(0).sample(sorted(data.glob("*/*")), COPIED * len(WAYS))
        copies = {name: set() for name in WAYS}
        for number, (name, (scale, resampling, ending)) in enumerate(WAYS.items()):
            for file in files[number :: len(WAYS)]:
                image, copy = Image.open(file), file.with_name(f"copy_{file.stem}.{ending}")
                image.resize([round(scale * side) for side in image.size], resampling).save(copy)
                copies[name].add(str(copy))
        summary = archspec.describe_data(data, quiet=True)
    found = {path for paths in summary.near_copies + summary.copies for path in paths}
    for name, paths in copies.items():
        print(f"{name}: {len(paths & found)} of {COPIED} found")


if __name__ == "__main__":
    main()
