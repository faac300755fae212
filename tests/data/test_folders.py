from dataclasses import replace

import pytest
from PIL import Image

from archspec import ArchspecError
from archspec.data import open_data


@pytest.fixture
def folder(tmp_path):
    def make(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("RGB", (4, 4)).save(tmp_path / name, "WEBP" if "webp" in name else "JPEG")
        return tmp_path

    return make


def test_validation_takes_its_labels_from_training(folder):
    root = folder("train/a/1.jpg", "train/b/1.jpg", "train/c/1.jpg", "val/b/1.jpg", "val/c/1.jpg")
    data = open_data(root)
    assert data.classes == ["a", "b", "c"]
    assert data.val.labels.tolist() == [1, 2]
    folder("val/d/1.jpg")
    with pytest.raises(ArchspecError, match="the class `d`"):
        open_data(root)


def test_clutter_is_ignored_and_every_suffix_is_read(folder):
    clutter = (".ipynb_checkpoints/1.jpg", "__MACOSX/a/1.jpg", "a/._1.jpg", "a/Thumbs.db")
    data = open_data(
        folder(*clutter, "a/.ipynb_checkpoints/1.jpg", "a/1.JPG", "a/2.webp", "b/x/3.jfif")
    )
    assert (data.classes, data.train.labels.tolist(), data.notes) == (["a", "b"], [0, 0, 1], [])
    assert [data.train.read(index).size for index in range(3)] == [(4, 4)] * 3


def test_other_files_are_mentioned(folder):
    (note,) = open_data(folder("a/1.jpg", "a/2.heic", "b/1.jpg", "loose.jpg")).notes
    assert "2 files" in note and "2.heic" in note


@pytest.mark.parametrize(
    ("names", "classes", "counts"),
    [
        (["bus/1.jpg", "train/1.jpg", "test/1.jpg"], ["bus", "test", "train"], (3, 0)),
        (["Training/a/1.jpg", "Training/b/1.jpg", "Testing/a/1.jpg"], ["a", "b"], (2, 1)),
        (["train/a/1.jpg", "test/unlabelled.jpg"], ["a"], (1, 0)),
        (["train/a/1.jpg", "val/a/1.jpg", "test/a/1.jpg", "test/a/2.jpg"], ["a"], (1, 1)),
        (["val/a/1.jpg"], ["a"], (0, 1)),
    ],
)
def test_splits_are_told_from_classes(folder, names, classes, counts):
    data = open_data(folder(*names))
    assert (data.classes, (len(data.train or ()), len(data.val or ()))) == (classes, counts)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "no class folders"),
        (["1.jpg"], "no class folders"),
        (["a/1.jpg", "b/notes.txt"], "no images in `b`"),
        (["train/1.jpg", "val/1.jpg"], "no class folders"),
        (["train/a/1.jpg", "holdout/a/1.jpg"], "looks like a training split"),
    ],
)
def test_a_wrong_layout_is_explained(folder, names, message):
    with pytest.raises(ArchspecError, match=message):
        open_data(folder(*names))


def test_a_link_to_its_own_folder_is_not_followed(folder):
    root = folder("a/1.jpg", "b/1.jpg")
    (root / "a" / "again").symlink_to(root / "a")
    assert len(open_data(root).train) == 2


def test_the_split_is_by_class_disjoint_and_from_the_seed(folder):
    counts = {"many": 40, "one": 1, "two": 2}
    data = open_data(folder(*(f"{name}/{i}.jpg" for name, n in counts.items() for i in range(n))))
    train, val = data.splits(0.1, seed=0)
    assert val.labels.bincount().tolist() == [4, 0, 1]
    assert sorted(train.paths + val.paths) == sorted(data.train.paths)
    assert data.splits(0.1, seed=0)[1].paths == val.paths != data.splits(0.1, seed=1)[1].paths


def test_labels_follow_names_and_then_numbers(folder):
    root = folder("named/b/1.jpg", "named/c/1.jpg", "numbers/2/1.jpg", "numbers/10/1.jpg")
    named, numbers = open_data(root / "named"), open_data(root / "numbers")
    assert named.relabel(named.train, ["c", "a", "b"]).labels.tolist() == [2, 0]
    by_number = replace(numbers, numbered=True)
    assert by_number.relabel(numbers.train, list("abcdefghijk")).labels.tolist() == [10, 2]
    assert numbers.relabel(numbers.train, ["1", "10", "2"]).labels.tolist() == [1, 2]
    with pytest.raises(ArchspecError, match="`c`"):
        named.relabel(named.train, ["a", "b"])
