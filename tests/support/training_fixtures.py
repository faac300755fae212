"""Fixtures for the tests that train. Torch is imported here, after conftest sets its threads."""

import itertools
import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import archspec
from archspec.tasks import pictures
from archspec.training import store

DEVICE = os.environ.get("ARCHSPEC_TEST_DEVICE", "cpu")  # `cuda` moves these tests to a GPU
COLOURS = {"blue": (0, 0, 120), "green": (0, 120, 0), "red": (120, 0, 0)}


@pytest.fixture(scope="session")
def tiny():
    return Path(__file__).with_name("tiny.yaml")


@pytest.fixture(scope="session")
def paint():
    """Writes noisy images of each colour into a folder of its name."""

    def write(root, **counts):
        random = np.random.default_rng(len(root.name))
        for name, count in counts.items():
            (root / name).mkdir(parents=True, exist_ok=True)
            for index in range(count):
                pixels = random.integers(0, 130, (10, 12, 3)) + COLOURS[name]
                Image.fromarray(pixels.astype(np.uint8)).save(root / name / f"{index}.png")
        return root

    return write


@pytest.fixture(scope="session")
def photos(paint, tmp_path_factory):
    root = tmp_path_factory.mktemp("photos")
    paint(root / "train", blue=8, green=8, red=8)
    paint(root / "val", blue=3, green=2, red=2)
    return root


@pytest.fixture(scope="session")
def trained(tiny, photos, tmp_path_factory):
    """A finished run, which tests must leave as it is."""
    out = tmp_path_factory.mktemp("trained")
    return archspec.train(tiny, photos, out, epochs=8, batch_size=8, lr=0.03, device="cpu")


@pytest.fixture
def train(tiny, photos, tmp_path, monkeypatch):
    """Trains briefly into a new folder, without the figures and page, which take longest."""
    for name in ("sample_grid", "confusion_matrix", "predicted_against_true"):
        monkeypatch.setattr(pictures, name, lambda *_: b"")
    monkeypatch.setattr(store, "curves", lambda *_: b"")
    monkeypatch.setattr(store, "write_run_page", lambda _: None)
    numbers = itertools.count()

    def run(spec=tiny, data=photos, out=None, **settings):
        settings = {"epochs": 2, "batch_size": 8, "device": DEVICE, "precision": "fp32"} | settings
        return archspec.train(spec, data, out or tmp_path / f"run{next(numbers)}", **settings)

    return run


@pytest.fixture(scope="session")
def last():
    """The latest weights of a run, which need not be its best."""
    return lambda run: torch.load(Path(run, "checkpoint.pt"))["model"]


@pytest.fixture(scope="session")
def assert_same_run(last):
    def check(one, other):
        torch.testing.assert_close(last(one), last(other), rtol=0, atol=0)
        assert (
            Path(one, "best.safetensors").read_bytes()
            == Path(other, "best.safetensors").read_bytes()
        )
        untimed = {"seconds": 0, "images_per_second": 0}
        first, second = (
            [
                json.loads(line) | untimed
                for line in Path(run, "metrics.jsonl").read_text().splitlines()
            ]
            for run in (one, other)
        )
        assert first == second

    return check
