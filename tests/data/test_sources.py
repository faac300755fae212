import gzip
import pickle
import struct
from urllib.error import URLError

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader, TensorDataset
from torchvision import datasets

from archspec import ArchspecError
from archspec.data import open_data, sources

RANDOM = np.random.default_rng(0)


def write_idx(folder, compress=False):
    folder.mkdir(parents=True, exist_ok=True)
    for split, count in (("train", 6), ("t10k", 3)):
        images = RANDOM.integers(0, 256, (count, 5, 7), np.uint8)
        labels = np.arange(count, dtype=np.uint8) % 3
        for name, array in (("images-idx3", images), ("labels-idx1", labels)):
            content = (
                struct.pack(f">I{array.ndim}I", 0x800 + array.ndim, *array.shape) + array.tobytes()
            )
            file = folder / (f"{split}-{name}-ubyte" + ".gz" * compress)
            file.write_bytes(gzip.compress(content) if compress else content)
    return images


def write_stl10(folder):
    folder.mkdir(parents=True)
    upright = RANDOM.integers(0, 256, (3, 3, 96, 96), np.uint8)
    for split in ("train", "test"):
        planes = [plane.tobytes(order="F") for image in upright for plane in image]
        (folder / f"{split}_X.bin").write_bytes(b"".join(planes))
        (folder / f"{split}_y.bin").write_bytes(bytes([1, 10, 4]))
    return upright


@pytest.mark.parametrize("compress", [False, True])
def test_idx_files(tmp_path, compress):
    last = write_idx(tmp_path, compress)
    data = open_data(tmp_path)
    assert (data.classes, len(data.train), data.mirrors) == (["0", "1", "2"], 6, False)
    assert np.array_equal(data.test.images[:, 0], last)


@pytest.mark.parametrize("compress", [False, True])
def test_a_cut_idx_file_is_named(tmp_path, compress):
    write_idx(tmp_path, compress)
    (file,) = tmp_path.glob("train-images*")
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(ArchspecError, match=r"train-images.* is damaged"):
        open_data(tmp_path)


def test_stl10_is_upright_with_labels_from_zero(tmp_path, monkeypatch):
    upright = write_stl10(tmp_path / "stl10_binary")
    data = open_data(tmp_path)
    assert np.array_equal(data.train.images, upright)
    assert [data.classes[label] for label in data.test.labels] == ["airplane", "truck", "cat"]
    monkeypatch.setattr(datasets.STL10, "_check_integrity", lambda self: True)
    assert np.array_equal(data.test.images, datasets.STL10(tmp_path, "test").data)


def test_cifar_opens_only_with_the_published_checksums(tmp_path, monkeypatch):
    (folder := tmp_path / "cifar-100-python").mkdir()
    rows = RANDOM.integers(0, 256, (2, 3072), np.uint8)
    for name in ("train", "test", "meta"):
        content = {"data": rows, "fine_labels": [1, 0], "fine_label_names": ["apple", "bear"]}
        (folder / name).write_bytes(pickle.dumps(content))
    with pytest.raises(ArchspecError, match="not the published CIFAR"):
        open_data(tmp_path)
    monkeypatch.setattr(datasets.cifar, "check_integrity", lambda *_: True)
    data = open_data(folder)
    assert (data.classes, data.test.labels.tolist()) == (["apple", "bear"], [1, 0])
    assert np.array_equal(data.train.images, rows.reshape(2, 3, 32, 32))


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ARCHSPEC_DATA", str(tmp_path))
    monkeypatch.setattr(sources, "SYSTEM_FOLDER", tmp_path / "system")
    return tmp_path


@pytest.mark.parametrize(
    ("name", "write", "folder"),
    [("mnist", write_idx, "MNIST/raw"), ("stl10", write_stl10, "stl10_binary")],
)
def test_a_named_set_is_downloaded_once(cache, monkeypatch, name, write, folder):
    calls = []
    monkeypatch.setitem(
        sources.PUBLISHED, name, lambda root, download: calls.append(write(root / folder))
    )
    assert open_data(name).source == open_data(name).name == name
    assert len(calls) == 1


def test_a_failed_download_leaves_nothing(cache, monkeypatch):
    def fail(root, download):
        write_idx(root / "MNIST/raw")
        raise URLError("no route")

    monkeypatch.setitem(sources.PUBLISHED, "mnist", fail)
    with pytest.raises(ArchspecError, match=r"could not download mnist.*no route"):
        open_data("mnist")
    assert not list(cache.iterdir())


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(ArchspecError, match="did you mean `fashion_mnist`"):
        open_data("fashionmnist")


@pytest.mark.skipif(
    not (sources.SYSTEM_FOLDER / "fashion-mnist").exists(),
    reason="needs Debian's dataset-fashion-mnist",
)
def test_the_real_fashion_mnist():
    data = open_data("fashion_mnist")
    assert data.train.labels.bincount().tolist() == [6000] * 10
    assert data.test.images.shape == (10_000, 1, 28, 28)
    assert data.classes[data.train.labels[0]] == "Ankle boot"


def test_the_generated_set_says_so_and_its_splits_differ():
    data = open_data("shapes")
    assert "generated" in data.name
    seen = {image.numpy().tobytes() for image in data.train.images}
    assert not any(image.numpy().tobytes() in seen for image in data.val.images)


def test_two_image_folders_agree_on_labels(tmp_path):
    for name in ("train/a", "train/b", "val/b"):
        (tmp_path / name).mkdir(parents=True)
        Image.new("RGB", (4, 4)).save(tmp_path / name / "1.png")
    data = open_data(
        (datasets.ImageFolder(tmp_path / "train"), datasets.ImageFolder(tmp_path / "val"))
    )
    assert (data.classes, data.val.labels.tolist()) == (["a", "b"], [1])


def test_numpy_images_become_channels_first():
    data = open_data(
        [(np.zeros((5, 7, 3), np.uint8), np.int64(0)), (np.zeros((5, 7), np.uint8), 1)]
    )
    assert [data.train.read(index).shape for index in (0, 1)] == [(3, 5, 7), (1, 5, 7)]


IMAGES = torch.zeros(2, 1, 4, 4)
GOOD = TensorDataset(IMAGES, torch.tensor([0, 1]))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (DataLoader(GOOD), "loader.dataset"),
        (TensorDataset(IMAGES), "not an .image, label. pair"),
        (TensorDataset(IMAGES, torch.tensor([torch.nan, 1])), "item 0.*not a finite number"),
        (TensorDataset(IMAGES, torch.tensor([-1, 1])), "not a whole number"),
        (TensorDataset(IMAGES[:0], IMAGES[:0]), "empty"),
        ((GOOD, TensorDataset(IMAGES, torch.tensor([0, 2]))), "label 2 is unknown to training"),
    ],
)
def test_a_faulty_dataset_is_explained(source, message):
    with pytest.raises(ArchspecError, match=message):
        open_data(source)


def test_of_several_sets_in_a_folder_it_asks_which(tmp_path):
    write_idx(tmp_path / "both/MNIST/raw")
    last = write_idx(tmp_path / "both/FashionMNIST/raw")
    with pytest.raises(ArchspecError, match=r"(?s)several data sets.*FashionMNIST.*MNIST"):
        open_data(tmp_path / "both")
    assert np.array_equal(open_data(tmp_path / "both/FashionMNIST").test.images[:, 0], last)

    (emnist := tmp_path / "emnist").mkdir()
    for name in ("digits", "letters"):
        last = write_idx(tmp_path / name)
        for file in (tmp_path / name).iterdir():
            file.rename(emnist / f"emnist-{name}-{file.name.replace('t10k', 'test')}")
    with pytest.raises(ArchspecError, match="emnist-letters-train-images"):
        open_data(emnist)
    chosen = open_data(open_data(emnist / "emnist-letters-train-images-idx3-ubyte").source)
    assert np.array_equal(chosen.test.images[:, 0], last)


def test_labels_survive_being_sent_to_another_process(photos):
    data = open_data(photos)
    kept, before = [data.codes, data.strata], data.samples.labels.data_ptr()
    data.samples.labels.share_memory_()  # as multiprocessing does; it frees the old memory
    assert all(array.ctypes.data != before for array in kept)
    assert all(array.tolist() == data.samples.labels.tolist() for array in kept)
