import random

import numpy as np
import pytest
import torch
from PIL import Image

import archspec
from archspec import ArchspecError
from archspec.data import Loader, Preprocessing, Workers, open_data
from archspec.data.augment import flip_and_shift, mix
from archspec.data.loader import Request
from archspec.runs.recipe import Augment

FITTING = Preprocessing.of((3, 16, 16), {})
REQUESTS = [Request(indices, seed) for seed, indices in enumerate(torch.arange(70).split(35))]


@pytest.fixture
def files(tmp_path):
    (tmp_path / "a").mkdir()
    for index, pixels in enumerate(
        np.random.default_rng(0).integers(0, 256, (70, 60, 80, 3), np.uint8)
    ):
        Image.fromarray(pixels).save(tmp_path / "a" / f"{index:02}.jpg")
    return open_data(tmp_path).train


def images_of(made, workers=0):
    with Workers(workers, [made]) as pool:
        return torch.cat([batch.inputs for batch in made.batches(REQUESTS, pool)])


def test_the_scan_names_every_cut_jpeg(files, tmp_path):
    for cut in (tmp_path / "a/03.jpg", tmp_path / "a/68.jpg"):
        cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    with pytest.raises(ArchspecError, match=r"(?s)03\.jpg cannot be read.*68\.jpg cannot be read"):
        archspec.describe_data(tmp_path)


def test_a_workers_error_arrives_without_a_traceback(files, tmp_path):
    (tmp_path / "a/40.jpg").unlink()
    with pytest.raises(ArchspecError, match=r"40\.jpg cannot be read") as caught:
        images_of(Loader(files, FITTING), workers=1)
    assert "Traceback" not in str(caught.value)


@pytest.mark.parametrize("augment", [None, Augment(crop=0.5, policy="trivial", erase=0.5)])
def test_neither_cache_nor_workers_change_a_batch(files, augment):
    cached = Loader(files, FITTING, augment, cache_bytes=10_000)
    images_of(cached)
    assert 0 < len(cached._cache) < len(files)
    assert torch.equal(images_of(cached), images_of(Loader(files, FITTING, augment), workers=1))


@pytest.mark.parametrize(
    "change",
    [
        {"crop": 0.5},
        {"erase": 1.0},
        *({"policy": name} for name in ("trivial", "rand", "auto", "augmix")),
    ],
)
def test_each_augmentation_follows_the_seed(files, change):
    made = Loader(files, FITTING, Augment(**change))
    first, again, other = (made.load(Request(torch.arange(4), seed)).inputs for seed in (1, 1, 2))
    assert torch.equal(first, again) and not torch.equal(first, other)


def test_a_datasets_own_randomness_is_seeded_and_then_put_back():
    class Noisy:
        def __len__(self):
            return 2

        def __getitem__(self, index):
            return torch.tensor([random.random(), np.random.rand(), torch.rand(())]), index

    made = Loader(open_data(Noisy()).train, Preprocessing.of((3,), {"prepared": True}))
    before = random.getstate(), np.random.get_state()[1:3], torch.get_rng_state().tolist()
    first, again, other = (made.load(Request(torch.arange(2), seed)).inputs for seed in (1, 1, 2))
    assert torch.equal(first, again) and (first != other).all()
    np.testing.assert_equal(
        (random.getstate(), np.random.get_state()[1:3], torch.get_rng_state().tolist()), before
    )


def test_shift_and_flip_are_drawn_for_each_image():
    torch.manual_seed(0)
    image = torch.arange(25.0).view(1, 1, 5, 5)
    padded = torch.nn.functional.pad(image, [1] * 4, "replicate")
    crops = [padded[0, :, y : y + 5, x : x + 5] for y in range(3) for x in range(3)]
    expected = {tuple(c.flatten().tolist()) for crop in crops for c in (crop, crop.flip(2))}
    (moved,) = flip_and_shift(Augment(shift=1, flip=True), image.expand(400, 1, 5, 5))
    assert {tuple(one.flatten().tolist()) for one in moved} == expected


@pytest.mark.parametrize("kind", ["mixup", "cutmix"])
def test_mixed_labels_match_mixed_pixels(kind):
    torch.manual_seed(0)
    labels = torch.tensor([0, 1])
    images, targets = mix(
        labels.float().view(2, 1, 1, 1).expand(2, 1, 8, 8), labels, 2, Augment(**{kind: 1.0})
    )
    assert 0 < targets[0, 1] < 1
    torch.testing.assert_close(images.mean((1, 2, 3)), targets[:, 1])
