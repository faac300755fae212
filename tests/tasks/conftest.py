"""Small data sets that a tiny network can learn: a bright square, its place and its brightness."""

from itertools import islice

import numpy as np
import pytest
from PIL import Image

SEGMENTER = """
name: segmenter
input: [3, 16, 16]
params: {classes: 2}
layers:
  - conv: {out: 8, kernel: 3, padding: half, bias: false}
  - [batch_norm, relu]
  - conv: {name: head, out: $classes}
"""
SCORER = """
name: scorer
input: [3, 16, 16]
params: {classes: 10}
layers: [conv: {out: 8, bias: false}, batch_norm, relu, global_avg_pool, linear: {name: fc, out: $classes}]
"""


@pytest.fixture
def segmenter(spec_file):
    return spec_file(SEGMENTER, "segmenter.yaml")


@pytest.fixture
def scorer(spec_file):
    return spec_file(SCORER, "scorer.yaml")


@pytest.fixture(scope="session")
def scene():
    """Noise with a red square, which is class 1, and a green one, which is class 2."""

    def draw(seed, size=(20, 24), side=6):
        random = np.random.default_rng(seed)
        pixels, labels = random.integers(0, 90, (*size, 3)), np.zeros(size, np.uint8)
        for label in (1, 2):
            top, left = (random.integers(0, length - side) for length in size)
            labels[top : top + side, left : left + side] = label
        pixels += np.array([(0, 0, 0), (160, 0, 0), (0, 160, 0)])[labels]
        return pixels.astype(np.uint8), labels

    return draw


@pytest.fixture
def scenes(scene, tmp_path):
    """Writes `images` and `masks` under each split. `spell` turns labels into a mask's image."""

    def write(spell=Image.fromarray, name="scenes", suffix=".png", counts=(16, 5), **options):
        seeds = iter(range(1000))
        for split, count in zip(("train", "val"), counts, strict=True):
            for folder in ("images", "masks"):
                (tmp_path / name / split / folder).mkdir(parents=True)
            for seed in islice(seeds, count):
                pixels, labels = scene(seed, **options)
                Image.fromarray(pixels).save(tmp_path / name / split / "images" / f"{seed}.png")
                spell(labels).save(tmp_path / name / split / "masks" / f"{seed}{suffix}")
        return tmp_path / name

    return write


@pytest.fixture
def tints(tmp_path):
    """Writes a table for 60 images. `row` gives the cells for an image's levels, from 0 to 1."""
    random, folder = np.random.default_rng(0), tmp_path / "tints"
    folder.mkdir()
    levels = random.random((60, 3))
    for number, own in enumerate(levels):
        pixels = random.integers(0, 60, (16, 16, 3)) + 190 * own
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{number}.png")

    def write(header, row, delimiter=","):
        rows = [["image", "split", *header]]
        rows += [
            [f"{n}.png", "val" if n >= 45 else "train", *row(*own)] for n, own in enumerate(levels)
        ]
        text = "".join(delimiter.join(map(str, cells)) + "\n" for cells in rows)
        (folder / "table.csv").write_text(text, encoding="utf-8")
        return folder / "table.csv"

    write.levels, write.files = levels, [folder / f"{number}.png" for number in range(60)]
    return write
