from pathlib import Path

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


def test_every_file_and_folder_is_used_or_named(folder):
    splits = ("train/a/1.jpg", "train/b/1.jpg", "val/a/1.jpg")
    others = ("train/a/2.heic", "train/loose.jpg", "extra/a/1.jpg", "test/1.jpg", "read.me")
    root = folder(*splits, *others, "train/run/samples.png", "train/run/run.json")
    data = open_data(root)
    named = {
        Path(path).relative_to(root).as_posix()
        for paths in data.left_out.values()
        for path in paths
    }
    assert named == {"train/a/2.heic", "train/loose.jpg", "extra", "test", "read.me", "train/run"}
    assert data.classes == ["a", "b"] and all(name in "".join(data.notes) for name in named)


def test_a_run_is_never_data(trained, cli):
    for command in (["data", trained.path], ["predict", trained.path, trained.path]):
        assert "is a training run, not data" in cli(*command).stderr


@pytest.mark.parametrize(
    ("names", "classes", "counts"),
    [
        (["bus/1.jpg", "train/1.jpg", "test/1.jpg"], ["bus", "test", "train"], (3, 0, 0)),
        (["bus/1.jpg", "test_tube/1.jpg", "toy_train/1.jpg"], ["bus", "test_tube", "toy_train"], (3, 0, 0)),
        (["Training/a/1.jpg", "Training/b/1.jpg", "Testing/a/1.jpg"], ["a", "b"], (2, 0, 1)),
        (["training_set/a/1.jpg", "training_set/b/1.jpg", "test_set/a/1.jpg"], ["a", "b"], (2, 0, 1)),
        (["seg_train/seg_train/a/1.jpg", "seg_test/seg_test/a/1.jpg", "seg_pred/1.jpg"], ["a"], (1, 0, 1)),
        (["pets/TrainData/a/1.jpg", "pets/valset/a/1.jpg"], ["a"], (1, 1, 0)),
        (["a/train/1.jpg", "a/test/1.jpg", "b/train/1.jpg"], ["a", "b"], (2, 0, 1)),
        (["train/a/1.jpg", "test/unlabelled.jpg"], ["a"], (1, 0, 0)),
        (["train/a/1.jpg", "test/unknown/1.jpg"], ["a"], (1, 0, 0)),
        (["train/a/1.jpg", "val/a/1.jpg", "test/a/1.jpg", "test/a/2.jpg"], ["a"], (1, 1, 2)),
        (["val/a/1.jpg"], ["a"], (0, 1, 0)),
        (["train/caf\u00e9/1.jpg", "val/cafe\u0301/1.jpg"], ["caf\u00e9"], (1, 1, 0)),
    ],
)  # fmt: skip
def test_splits_are_told_from_classes(folder, names, classes, counts):
    data = open_data(folder(*names))
    found = tuple(len(split or ()) for split in (data.train, data.val, data.test))
    assert (data.classes, found) == (classes, counts)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "no class folders"),
        (["1.jpg"], "no class folders"),
        (["a/1.jpg", "b/notes.txt"], "no images in `b`"),
        (["train/1.jpg", "val/1.jpg"], "no class folders"),
        (["train/a/1.jpg", "other/a/1.jpg"], "looks like a training split"),
        (["train_images/1.jpg", "test_images/1.jpg"], "no class folders"),
        (["train/a/1.jpg", "val/a/1.jpg", "valid/a/1.jpg"], "both .* look like the val split"),
    ],
)
def test_a_wrong_layout_is_explained(folder, names, message):
    with pytest.raises(ArchspecError, match=message):
        open_data(folder(*names))


def test_a_link_to_its_own_folder_is_not_followed(folder):
    root = folder("a/1.jpg", "b/1.jpg")
    (root / "a" / "again").symlink_to(root / "a")
    assert len(open_data(root).train) == 2
