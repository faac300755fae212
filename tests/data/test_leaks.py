"""On noise, a network can only learn its images by heart. So any accuracy above chance is a leak."""

import gzip
import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import TensorDataset
from torchvision import transforms
from torchvision.datasets import ImageFolder

import archspec
from archspec import ArchspecError
from archspec.data import sources

COPIES = {
    "identical": lambda image, path: image.save(path.with_suffix(".png")),
    "as JPEG": lambda image, path: image.save(path.with_suffix(".jpg"), quality=75),
    "as BMP": lambda image, path: image.save(path.with_suffix(".bmp")),
    "enlarged": lambda image, path: image.resize((50, 50)).save(path.with_suffix(".jpg")),
    "shrunk": lambda image, path: image.resize((20, 20), Image.BILINEAR).save(
        path.with_suffix(".png")
    ),
}


def write_noise(root, count=100, seed=0):
    random = np.random.default_rng(seed)
    for name in "ab":
        (root / name).mkdir(parents=True, exist_ok=True)
        for index in range(count):
            pixels = random.integers(0, 256, (32, 32, 3), np.uint8)
            Image.fromarray(pixels).save(root / name / f"{seed}_{index}.png")
    return root


def copy_all(source, target, how):
    for file in sorted(source.glob("*/*")):
        (target / file.parent.name).mkdir(parents=True, exist_ok=True)
        COPIES[how](Image.open(file), target / file.parent.name / f"copy_{file.stem}")
    return target


@pytest.fixture
def memorise(train, network):
    spec = network("{name: net, input: [3, 16, 16], layers: [flatten, linear: 2]}")
    settings = {"epochs": 8, "lr": 0.005, "batch_size": 32, "augment": {}, "val_fraction": 0.4}
    return lambda data, **changes: train(spec, data, **settings | changes)


@pytest.fixture
def noise(tmp_path):
    return write_noise(tmp_path / "noise")


IDLE = {"epochs": None, "max_steps": 1, "lr": 1e-9}


def assert_chance(top1):
    assert 0.3 < top1 < 0.7


@pytest.mark.parametrize("how", COPIES)
def test_copies_stay_on_one_side(memorise, noise, how):
    summary = archspec.describe_data(copy_all(noise, noise, how))
    assert len(summary.copies + summary.near_copies) == 200
    run = memorise(noise)
    assert run.metrics[-1]["train_top1"] > 0.95 and run.best["samples"] == 160
    assert_chance(run.best["top1"])


@pytest.mark.parametrize("how", ["identical", "enlarged"])
@pytest.mark.parametrize("split", ["val", "test"])
def test_copies_leave_the_training_split(memorise, tmp_path, how, split, capsys):
    scored = write_noise(tmp_path / "data" / split, 40, seed=1)
    copy_all(scored, write_noise(tmp_path / "data/train", 60), how)
    run = memorise(tmp_path / "data")
    scores = run.best if split == "val" else run.test
    assert scores["samples"] == 80 and "Left out 80 training samples" in capsys.readouterr().err
    assert_chance(scores["top1"])


def shuffle_names(folder):
    for number, file in enumerate(sorted(folder.glob("*/*"), reverse=True)):
        file.rename(file.with_name(f"renamed{number}.png"))
    return folder


CHANGES = {
    "a file added": lambda folder: write_noise(folder, 1, seed=5),
    "a file deleted": lambda folder: (folder / "a/0_0.png").unlink() or folder,
    "moved and renamed": lambda folder: shuffle_names(folder.rename(folder.with_name("moved"))),
    "saved again": lambda folder: copy_all(folder, folder.with_name("again"), "as JPEG"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_what_a_run_trained_on_never_scores_it_or_its_descendants(memorise, noise, change):
    first = memorise(noise)
    changed = CHANGES[change](noise)
    scores = archspec.evaluate(first, changed)
    assert 79 <= scores.samples <= 82
    assert_chance(scores.top1)
    assert archspec.evaluate(first, changed, split="all").top1 > 0.7
    assert_chance(memorise(changed, weights=first, seed=3, val_fraction=0.5, **IDLE).best["top1"])


def test_a_grandchild_knows_what_its_parent_never_saw(memorise, noise, tmp_path):
    child = memorise(write_noise(tmp_path / "other", seed=7), weights=memorise(noise), **IDLE)
    shutil.rmtree(tmp_path / "run0")
    assert_chance(memorise(noise, weights=child, seed=9, **IDLE).best["top1"])


@pytest.mark.parametrize("file", ["best.safetensors", "checkpoint.pt", "an export"])
def test_a_file_of_weights_knows_what_it_was_trained_on(memorise, noise, tmp_path, file):
    run = memorise(noise)
    if file == "an export":
        weights = archspec.export(run, tmp_path / "exported.safetensors").path
    else:
        weights = shutil.copy(run.path / file, tmp_path)
    assert archspec.evaluate(run.network, noise, weights=weights).samples == 80
    assert_chance(memorise(noise, weights=weights, seed=3, **IDLE).best["top1"])


def test_a_split_made_of_trained_images_is_not_used(memorise, noise, tmp_path):
    first = memorise(noise)
    shutil.copytree(noise, tmp_path / "data/val")
    write_noise(tmp_path / "data/train", 20, seed=2)
    assert memorise(tmp_path / "data", weights=first, **IDLE).best["samples"] == 80


def test_nothing_but_trained_images_is_refused(memorise, tmp_path):
    write_noise(tmp_path / "data/val", 5, seed=1)
    run = memorise(write_noise(tmp_path / "data/train", 10).parent)
    with pytest.raises(ArchspecError, match="trained on all of"):
        archspec.evaluate(run, tmp_path / "data/train")
    with pytest.raises(ArchspecError, match="trained on all that"):
        memorise(tmp_path / "data/train", weights=run)
    assert archspec.evaluate(run, split="train").top1 == 1


def test_datasets_are_known_by_content_whatever_their_transforms(memorise, noise):
    flipping = transforms.Compose([transforms.RandomHorizontalFlip(), transforms.ToTensor()])
    assert archspec.evaluate(memorise(ImageFolder(noise, flipping)), noise).samples == 80

    x, y = (
        torch.rand(100, 3, 16, 16, generator=torch.Generator().manual_seed(0)),
        torch.arange(100) % 2,
    )
    run = memorise((TensorDataset(x, y), TensorDataset(x[:40], y[:40])))
    assert run.folder.manifest.data.train == 60


def test_a_test_split_never_picks_the_epoch(memorise, tmp_path, cli, last):
    write_noise(tmp_path / "data/train", 50)
    write_noise(tmp_path / "data/test", 30, seed=1)
    run = memorise(tmp_path / "data")
    assert (run.best["samples"], run.test["samples"], run.folder.manifest.data.held_out) == (
        40,
        60,
        True,
    )
    for arguments in (["--split", "test"], ["--data", tmp_path / "data"]):
        scores = json.loads(cli("eval", run.path, *arguments, "--json").stdout)
        assert scores | {"epoch": run.best["epoch"]} == run.test

    shutil.rmtree(tmp_path / "data/test")
    assert memorise(tmp_path / "data").best == run.best


def test_a_stopped_run_has_not_looked_at_its_test_split(memorise, tmp_path):
    for seed, split in enumerate(("train", "val", "test")):
        write_noise(tmp_path / "data" / split, 10, seed)
    run = memorise(tmp_path / "data", stop_after=2)
    assert run.test is None and archspec.resume(run).test["samples"] == 20
    assert archspec.resume(run, epochs=12, stop_after=10).test is None


def test_the_held_out_part_is_by_class_and_follows_the_seed(tmp_path):
    data = write_noise(tmp_path, 40)
    for name, count in (("one", 1), ("two", 2)):
        write_noise(tmp_path / ".scratch", count, seed=count)
        (tmp_path / ".scratch/a").rename(data / name)
    counts = archspec.describe_data(data).counts
    assert counts == {"train": [36, 36, 1, 1], "val": [4, 4, 0, 1]}


def test_images_that_differ_only_a_little_from_a_crowd_are_all_kept(tmp_path):
    random = np.random.default_rng(0)
    for split, name, index in np.ndindex(2, 2, 60):
        pixels = random.normal(100, 5, (32, 96, 3))
        pixels[8:24, 80 * name :][:, :16] += 100
        (folder := tmp_path / ("train", "val")[split] / str(name)).mkdir(
            parents=True, exist_ok=True
        )
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{index}.jpg")
    summary = archspec.describe_data(tmp_path)
    assert (summary.counts["train"], summary.near_copies) == ([60, 60], [])


@pytest.mark.skipif(
    not (sources.SYSTEM_FOLDER / "fashion-mnist").exists(),
    reason="needs Debian's dataset-fashion-mnist",
)
def test_garments_that_look_alike_are_kept_and_their_copies_found(tmp_path):
    content = gzip.decompress(
        (sources.SYSTEM_FOLDER / "fashion-mnist/t10k-images-idx3-ubyte.gz").read_bytes()
    )
    images = np.frombuffer(content, np.uint8, offset=16).reshape(-1, 28, 28)[:3000]
    for index, pixels in enumerate(images):
        (folder := tmp_path / ("train" if index < 2000 else "val") / "ab"[index % 2]).mkdir(
            parents=True, exist_ok=True
        )
        Image.fromarray(pixels).save(folder / f"{index}.png")
    assert sum(archspec.describe_data(tmp_path).counts["train"]) == 2000
    for index in range(2000, 2100):
        how = "as JPEG" if index % 2 else "enlarged"
        COPIES[how](
            Image.fromarray(images[index]), tmp_path / "train" / "ab"[index % 2] / f"copy{index}"
        )
    assert sum(archspec.describe_data(tmp_path).counts["train"]) == 2000


def write_visits(root, column):
    """Two tables, each with other images of the same 60 patients, whose images are much alike."""
    random, tables = np.random.default_rng(0), {"first.csv": [], "second.csv": []}
    for patient in range(60):
        looks = random.integers(0, 160, (16, 16, 3))
        for visit, rows in enumerate([*tables.values()] * 2):
            pixels = looks + random.integers(0, 96, looks.shape)
            Image.fromarray(pixels.astype(np.uint8)).save(root / f"{patient}_{visit}.png")
            name = f"P{patient}" if visit < 2 else f"p{patient}"
            rows.append(f"{patient}_{visit}.png,{'ab'[patient % 2]},{name}")
    for name, rows in tables.items():
        (root / name).write_text("\n".join([f"image,label,{column}", *rows]))
    return [root / name for name in tables]


@pytest.mark.parametrize("column, group", [("patient_id", None), ("owner", "owner")])
def test_new_images_of_trained_groups_never_score(memorise, tmp_path, column, group):
    first, second = write_visits(tmp_path, column)
    run = memorise(first, group=group)
    held_out = run.folder.manifest.data.val
    assert archspec.evaluate(run, second).samples == held_out
    continued = memorise(second, weights=run, seed=3, val_fraction=0.9, **IDLE)
    assert continued.folder.manifest.data.val <= held_out


FLOATS = {
    "fractions": lambda x: x / 255,
    "half precision, channels first": lambda x: (x / 255).astype("f2").transpose(0, 3, 1, 2),
    "levels": lambda x: x.astype("f4"),
}


@pytest.mark.parametrize("how", FLOATS)
def test_the_same_pixels_as_floats_are_copies(tmp_path, how):
    x, y = np.random.default_rng(0).integers(0, 256, (40, 16, 16, 3), np.uint8), np.arange(40) % 2
    np.savez(tmp_path / "d.npz", x_train=x, y_train=y, x_test=FLOATS[how](x[:10]), y_test=y[:10])
    assert len(archspec.describe_data(tmp_path / "d.npz").copies) == 10


def test_joined_datasets_are_known_before_their_transforms(memorise, noise):
    plain = ImageFolder(noise, transforms.ToTensor())
    jittered = transforms.Compose([transforms.ColorJitter(0.2), transforms.ToTensor()])
    assert_chance(memorise(plain + ImageFolder(noise, jittered)).best["top1"])


def test_folders_that_all_hold_the_same_folders_are_asked_about(tmp_path):
    for seed, kind in enumerate(["colour", "grey"]):
        write_noise(tmp_path / kind, count=3, seed=seed)
    with pytest.raises(ArchspecError, match="`colour` and `grey`, or `a` and `b`"):
        archspec.describe_data(tmp_path)
    assert archspec.describe_data(tmp_path, task="classification").classes == ["colour", "grey"]


@pytest.mark.parametrize(
    "column, kept, held, split",
    [("data set", "train", "test", "test"), ("is_valid", "False", "True", "val")],
)
def test_a_split_column_is_known_by_what_it_holds(tmp_path, column, kept, held, split):
    files = sorted(write_noise(tmp_path, count=10).glob("*/*"))
    rows = [f"{f},{f.parent.name},{held if n % 2 else kept},x" for n, f in enumerate(files)]
    (table := tmp_path / "t.csv").write_text("\n".join([f"image,label,{column},note", *rows]))
    summary = archspec.describe_data(table)
    assert summary.counts[split] == [5, 5]
    assert summary.left_out == {"an unused column": ["note"]}
    with pytest.raises(ArchspecError, match="also a table"):
        archspec.describe_data(tmp_path)


def test_an_open_quote_swallows_no_rows(tmp_path):
    files = sorted(write_noise(tmp_path, count=5).glob("*/*"))
    rows = ["image,label,note", *(f"{file},{file.parent.name}," for file in files)]
    rows[2] += '"two,\nlines"'
    (table := tmp_path / "t.csv").write_text("\n".join(rows))
    assert sum(map(sum, archspec.describe_data(table).counts.values())) == 10
    rows[7] += '"big room'
    table.write_text("\n".join(rows))
    with pytest.raises(ArchspecError, match="line 9 has a quote that is not closed"):
        archspec.describe_data(table)
