"""Labels in a table or in arrays."""

import json
import re

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import TensorDataset

import archspec
from archspec import ArchspecError
from archspec.data import open_data
from archspec.runs.records import DataOptions
from archspec.runs.split import Role, Split

CLEAN = "image,label\n001.png,café\n002.png,dog\n003.png,dog\n"


@pytest.fixture
def table(tmp_path):
    """Writes a table beside `images/`, which has 001.png to 060.png."""
    (tmp_path / "images").mkdir()
    random = np.random.default_rng(0)
    for number in range(1, 61):
        pixels = random.integers(0, 100, (8, 8, 3), np.uint8) + np.uint8(150 * (number % 2))
        Image.fromarray(pixels).save(tmp_path / f"images/{number:03}.png")

    def write(content, name="labels.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "My labels,,\n,,\n" + CLEAN.replace("\n", ",\n") + ",,\n\n",
        CLEAN.replace(",", " , ").replace("image", "Image").replace("label", "LABEL"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace(".png", ""),
        CLEAN.replace(".png", "").replace("00", ""),
        CLEAN.replace("00", "images/00"),
        CLEAN.replace("00", "C:\\Users\\me\\images\\00").replace("png", "PNG"),
        ",name,kind\n0,001.png,café\n1,002.png,dog\n2,003.png,dog\n",
        'id,file,class\n3,"001.png","café"\n2,002.png,dog\n1,003.png,dog\n1,003.png,dog',
    ],
)
def test_a_table_reads_the_same_however_it_is_saved(table, content, tmp_path):
    data = open_data(table(content))
    assert data.train.paths == [str(tmp_path / f"images/00{n}.png") for n in (1, 2, 3)]
    assert (data.classes, data.train.labels.tolist()) == (["café", "dog"], [0, 1, 1])
    assert len(data.left_out["in no row"]) == 57


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "gone.png,dog\n", "line 5: there is no image `gone.png`"),
        (CLEAN + "004.png,\n", "line 5: `label` is empty"),
        (CLEAN + "002,cat\n", r"line 3 and labels.csv line 5 give .*002.png the labels `dog` and `cat`"),
        ("image,y,split\n001,a,train\n001,a,val\n", "the splits `train` and `val`"),
        ("image,y,split\n001,a,trian\n", "line 2: the split is `trian`"),
        (CLEAN + "004.png,Dog\n", "line 3 has the label `dog`, and labels.csv line 5 `Dog`"),
        (CLEAN + "004.png,dog,big\n", "line 5 has more cells"),
        ("image,room,price\n001,a,1\n", "which column.*--target with `room` or `price`"),
        (CLEAN.partition("\n")[2], "has no header"),
        (CLEAN.encode("cp1252"), "line 2 .*CSV UTF-8"),
        ("name,label\nx,a\n", "no column .* names image files.*--images"),
        ("image,label\n", "no rows"),
    ],
)  # fmt: skip
def test_a_faulty_table_names_its_lines(table, content, message):
    with pytest.raises(ArchspecError, match=f"(?s){message}"):
        open_data(table(content))


def test_a_competitions_folder_is_read_by_its_table(table, tmp_path):
    (tmp_path / "images").rename(tmp_path / "train_images")
    (tmp_path / "test_images").mkdir()
    Image.new("RGB", (8, 8)).save(tmp_path / "test_images/001.png")
    table(CLEAN, "train.csv")
    table("image\n001.png\n", "test.csv")
    table("image,label\n001.png,dog\n", "sample_submission.csv")
    data = open_data(tmp_path)
    assert data.classes == ["café", "dog"] and "train_images" in data.train.paths[0]
    assert data.test is None and "test.csv" in "".join(data.notes)


def test_groups_stay_on_one_side_and_the_table_serves_every_command(table, train, cli, tmp_path):
    rows = [f"{n:03},{n // 4},{'odd' if n % 2 else 'even'},{1000 * n}" for n in range(1, 61)]
    file = table("\n".join(["image,group,kind,price", *rows]))
    run = train(data=file, target="kind", val_fraction=0.3, epochs=6, lr=0.03)
    split = Split.read(run.path / "split.npz")
    sides = [set(split.groups[split.rows(role)].tolist()) for role in (Role.TRAIN, Role.VAL)]
    assert sides[0].isdisjoint(sides[1]) and 15 <= run.best["samples"] <= 21
    assert archspec.evaluate(run).as_dict() == archspec.evaluate(run, file).as_dict()
    assert [p.top[0][0] for p in archspec.predict(run, file)] == ["odd", "even"] * 30
    assert archspec.resume(run, epochs=7).status == "finished"

    shown = cli("data", file, "--target", "kind").stdout
    assert re.search(r"even +2\d +\d", shown) and "Groups: 16" in shown and "3×8×8" in shown
    assert (
        json.loads(cli("data", file, "--target", "kind", "--json").stdout)["classes"] == run.classes
    )
    with pytest.raises(ArchspecError, match=r"(?s)look like amounts.*--task"):
        train(data=file, target="price")


def test_a_group_in_two_given_splits_leaves_the_training_one(table):
    rows = [f"{n:03},{n % 2},{'val' if n > 50 else 'train'},{n // 4}" for n in range(1, 61)]
    summary = archspec.describe_data(
        table("\n".join(["image,y,split,patient", *rows])), group="patient"
    )
    assert [sum(counts) for counts in summary.counts.values()] == [47, 10]


def test_prices_in_a_dataset_ask_for_the_task(train):
    data = TensorDataset(torch.rand(35, 3, 8, 8), torch.arange(1, 36) * 50 - 1)
    with pytest.raises(ArchspecError, match="look like amounts"):
        train(data=data)


@pytest.mark.parametrize(
    ("input", "stored", "kind"),
    [
        ([1, 20], (20,), np.float64),
        ([2, 20], (20, 2), np.int16),
        ([2, 20], (2, 20), np.uint8),
        ([1, 4, 5, 6], (4, 5, 6), np.uint8),
        ([1, 3, 5, 6], (3, 5, 6), np.float32),
        ([3, 6, 6], (6, 6, 3), np.uint8),
        ([1, 6, 6], (6, 6), np.float32),
        ([7], (7,), np.float32),
    ],
)
def test_arrays_train_and_predict_in_any_units(train, network, cli, tmp_path, input, stored, kind):
    y = np.arange(60) % 2
    x = np.random.default_rng(0).integers(100, 140, (60, *stored)) + 40 * y.reshape(
        -1, *[1] * len(stored)
    )
    np.savez(tmp_path / "data.npz", x=x.astype(kind), y=np.array(["low", "high"])[y])
    np.save(tmp_path / "new.npy", x[:2].astype(kind))
    spec = network(f"{{name: net, input: {input}, layers: [flatten, linear: 2]}}")
    run = train(spec, tmp_path / "data.npz", lr=0.05, epochs=3)
    assert run.best["top1"] == archspec.evaluate(run).top1 == 1
    found = json.loads(cli("predict", run.path, tmp_path / "new.npy", "--json").stdout)
    assert [(row["image"][-3:], row["top"][0]["label"]) for row in found] == [
        ("[0]", "low"),
        ("[1]", "high"),
    ]


X, Y = np.arange(24.0).reshape(6, 4), np.array([0, 1, 2, 0, 1, 2])


@pytest.mark.parametrize(
    ("arrays", "counts"),
    [
        ({"arr_0": X, "arr_1": Y}, (6, 0, 0)),
        ({"x_train": X, "y_train": Y, "x_test": X[:2], "y_test": Y[:2]}, (6, 0, 2)),
        ({"train_images": X, "train_labels": Y[:, None], "val_images": X[:3], "val_labels": Y[:3, None]}, (6, 3, 0)),
        ({"X": X, "y": np.eye(3)[Y], "split": ["train"] * 4 + ["val", "test"], "group": Y}, (4, 1, 1)),
    ],
)  # fmt: skip
def test_the_usual_names_of_arrays_are_known(tmp_path, arrays, counts):
    np.savez(tmp_path / "data.npz", **arrays, classes=["c", "a", "b"])
    data = open_data(tmp_path / "data.npz")
    assert tuple(len(split or ()) for split in (data.train, data.val, data.test)) == counts
    assert (data.classes, data.train.labels.tolist()) == (["c", "a", "b"], Y[: counts[0]].tolist())


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": X, "y": Y[:5]}, "one row for each sample"),
        ({"x": np.where(X == 9, np.nan, X), "y": Y}, r"x\[2\] has a value that is not finite"),
        ({"x": X, "y": np.array([{}] * 6)}, "could run code"),
        ({"x": X, "a": Y, "b": Y}, "which arrays"),
        ({"x": X, "y": np.full((6, 2), "a")}, "is text"),
    ],
)
def test_faulty_arrays_are_explained(tmp_path, arrays, message):
    np.savez(tmp_path / "data.npz", **arrays)
    with pytest.raises(ArchspecError, match=message):
        open_data(tmp_path / "data.npz", DataOptions())
