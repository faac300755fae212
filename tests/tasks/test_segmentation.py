import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn import metrics

import archspec
from archspec import ArchspecError
from archspec.data import Preprocessing, open_data
from archspec.data.loader import Request
from archspec.data.mask_loader import MaskLoader
from archspec.runs.recipe import Augment, Recipe
from archspec.runs.records import DataOptions
from archspec.tasks import tiling
from archspec.tasks.losses import class_weights, pixel_losses
from archspec.tasks.segmentation import Segmentation

COLOURS = np.array([(0, 0, 0), (0, 128, 0), (128, 64, 128)], np.uint8)
QUICK = {"epochs": 6, "lr": 0.05, "batch_size": 4}


def through(*values, kind=np.uint8):
    return lambda labels: Image.fromarray(np.array(values, kind)[labels])


def with_palette(labels):
    image = Image.fromarray(labels)
    image.putpalette(COLOURS.tobytes())
    return image


def renumbered_palette(labels):
    """As a PNG optimiser leaves it: the same colours, under other indices in each file."""
    order = np.random.default_rng(int(labels.sum())).permutation(3)
    order = np.roll(order, int(np.flatnonzero(labels)[0]))
    image = Image.fromarray(np.argsort(order).astype(np.uint8)[labels])
    image.putpalette(COLOURS[order].tobytes())
    return image


SPELLINGS = {
    "numbers": (through(0, 1, 2), ["0", "1", "2"]),
    "from one": (through(1, 2, 3), ["1", "2", "3"]),
    "greys": (through(0, 127, 255), ["0", "127", "255"]),
    "grey as RGB": (lambda labels: Image.fromarray(labels).convert("RGB"), ["0", "1", "2"]),
    "16 bits": (through(0, 300, 9000, kind=np.uint16), ["0", "300", "9000"]),
    "palette": (with_palette, ["0", "1", "2"]),
    "renumbered palette": (renumbered_palette, ["#000000", "#008000", "#804080"]),
    "colours": (through(*COLOURS), ["#000000", "#008000", "#804080"]),
    "opaque RGBA": (
        lambda own: through(*COLOURS)(own).convert("RGBA"),
        ["#000000", "#008000", "#804080"],
    ),
}


def labels_in(data, index=0):
    return MaskLoader(data.train, Preprocessing.of((3, 20, 24), {}), data.masks).own_labels(index)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_masks_as_people_have_them(scenes, scene, spelling):
    spell, classes = SPELLINGS[spelling]
    data = open_data(scenes(spell))
    assert (data.task, data.classes) == ("segmentation", classes)
    assert np.array_equal(labels_in(data), scene(0)[1])


@pytest.mark.parametrize(
    ("spell", "suffix"),
    [
        (through(0, 255, 255), ".png"),
        (through(0, 1, 1), ".png"),
        (through(0, 65535, 65535, kind=np.uint16), ".png"),
        (lambda labels: Image.fromarray(labels > 0), ".png"),
        (through(0, 255, 255), ".jpg"),
        (through((0, 0, 0, 0), (0, 0, 0, 255), (0, 0, 0, 255)), "_mask.png"),
    ],
)
def test_binary_masks(scenes, scene, spell, suffix):
    data = open_data(scenes(spell, suffix=suffix))
    assert len(data.classes) == 2 and np.array_equal(labels_in(data), scene(0)[1] > 0)


@pytest.mark.parametrize(
    ("values", "ignore", "classes"),
    [
        ((0, 1, 255), None, ["0", "1"]),
        ((0, 1, 255), "none", ["0", "1", "255"]),
        ((0, 1, 2), 2, ["0", "1"]),
        (COLOURS, [(128, 64, 128)], ["#000000", "#008000"]),
    ],
)
def test_a_value_to_ignore(scenes, scene, values, ignore, classes):
    data = open_data(scenes(through(*values)), DataOptions.of(ignore=ignore))
    assert data.classes == classes
    third = 2 if ignore == "none" else -1
    assert np.array_equal(labels_in(data), np.array([0, 1, third])[scene(0)[1]])


@pytest.mark.parametrize(
    ("spell", "text"),
    [
        (through(0, 1, 2), "\ufeffground\r\nred\r\ngreen\r\n"),
        (through(0, 127, 255), "ground\nred\ngreen"),
        (through(1, 2, 3), "ground\nred\ngreen"),
        (with_palette, "0 0 0 ground\n#008000 red\n128,64,128\tgreen"),
        (through(0, 5, 9), "0 ground\n5: red\n9,green"),
        (through(*COLOURS), "0 0 0 ground\n#008000 red\n128,64,128\tgreen"),
    ],
)
def test_classes_can_be_named(scenes, scene, spell, text):
    (file := scenes(spell) / "classes.txt").write_text(text, encoding="utf-8")
    data = open_data(file.parent)
    assert data.classes == ["ground", "red", "green"] and not data.left_out
    assert np.array_equal(labels_in(data), scene(0)[1])


@pytest.mark.parametrize("layout", ["above", "alone", "table"])
def test_layouts(scenes, tmp_path, layout):
    source, root = scenes(), tmp_path / layout
    rows = ["image,mask,split"]
    for file in source.glob("*/*/*"):
        split, kind = file.parts[-3:-1]
        target = root / kind / (split if layout == "above" else "") / file.name
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, target)
        rows += [f"{file.name},{file.name},{split}"] * (kind == "images")
    if layout == "table":
        (root / "pairs.csv").write_text("\n".join(rows))
    summary = archspec.describe_data(root)
    assert summary.samples == (
        {"train": 19, "val": 2} if layout == "alone" else {"train": 16, "val": 5}
    )
    assert summary.task == "segmentation" and not summary.left_out


def stray(value):
    def spoil(image):
        pixels = np.array(image)
        pixels[:3, :3] = value
        return Image.fromarray(pixels)

    return spoil


@pytest.mark.parametrize(
    ("file", "spoil", "message"),
    [
        (
            "train/masks/3.png",
            lambda image: image.resize((12, 10)),
            "is 10×12, and its image 20×24",
        ),
        ("train/masks/3.png", stray(7), "has the value 7"),
        ("val/masks/18.png", stray(3), "has the value 3, which is no class"),
        ("train/masks/3.png", None, "has no mask"),
    ],
)
def test_a_bad_mask_is_named(scenes, file, spoil, message):
    path = scenes() / file
    spoil(Image.open(path)).save(path) if spoil else path.unlink()
    with pytest.raises(ArchspecError, match=f"{path.stem}.png {message}"):
        open_data(path.parents[2])


def test_blended_masks_are_refused(scenes):
    def blend(labels):
        return through(0, 255, 255)(labels).resize((31, 29)).resize((24, 20), Image.BILINEAR)

    with pytest.raises(ArchspecError, match="only on borders"):
        open_data(scenes(blend))
    with pytest.raises(ArchspecError, match="JPEG that is not just black and white"):
        open_data(scenes(through(0, 128, 255), "lossy", ".jpg", size=(40, 40), side=16))


def test_a_given_class_count_stands(train, scenes, segmenter):
    data = scenes()
    with pytest.raises(ArchspecError, match=r"\.png has the value 2, which is no class"):
        train(segmenter, data, params={"classes": 2})
    assert train(segmenter, data, params={"classes": 5}, epochs=1).classes == list("01234")


def test_augmentation_moves_image_and_mask_together(scenes, segmenter):
    data = open_data(scenes(through(0, 100, 200), size=(60, 80), side=24))
    augment, fitting = Augment(crop=0.3, flip=True, shift=4), Preprocessing.of((3, 32, 32), {})
    task = Segmentation.plan(archspec.load(segmenter, {"classes": 3}), data, data.train)
    task.recipe = Recipe(augment=augment)
    loader = task.loader(data.train, fitting, augment, 0)
    images, labels = task.augmented(loader.load(Request(torch.arange(16), 1)))
    by_colour = (images[:, 0] > 125) + 2 * (images[:, 1] > 125)
    assert (by_colour == labels).float().mean() > 0.98  # a square's edge is blended
    assert not torch.equal(
        labels, MaskLoader(data.train, fitting, data.masks).load(Request(torch.arange(16))).targets
    )


def test_the_loss_against_pytorchs_and_the_formula():
    torch.manual_seed(0)
    logits, labels = torch.randn(2, 4, 5, 6), torch.randint(-1, 3, (2, 5, 6))
    weights = class_weights(torch.tensor([64, 16, 16, 4]))
    assert weights.tolist() == pytest.approx([100 / 18 / root for root in (8, 4, 4, 2)])
    cross_entropies, dice = pixel_losses(logits, labels, weights)
    each = torch.nn.functional.cross_entropy(
        logits, labels, weights, ignore_index=-1, reduction="none"
    )
    torch.testing.assert_close(cross_entropies, each.sum((1, 2)) / (labels >= 0).sum((1, 2)))
    p, true = logits.softmax(1).movedim(1, -1)[labels >= 0], labels[labels >= 0]
    scores = [2 * p[true == c, c].sum() / (p[:, c].sum() + (true == c).sum()) for c in range(3)]
    assert dice == pytest.approx(1 - sum(scores) / 3)


def test_eval_equals_scikit_learn_on_the_masks_that_predict_writes(cli, train, scenes, segmenter):
    data = scenes(lambda labels: stray(255)(through(0, 1, 2)(labels)))
    run, out = train(segmenter, data, **QUICK), data.parent / "out"
    assert cli("predict", run.path, data / "val/images", "--out", out).exit_code == 0
    files = sorted((data / "val/masks").iterdir())
    true, predicted = (
        np.stack([Image.open(f) for f in own]) for own in (files, [out / f.name for f in files])
    )
    true, predicted = true[true != 255], predicted[true != 255]

    scores = json.loads(cli("eval", run.path, "--json").stdout)
    ious = metrics.jaccard_score(true, predicted, average=None)
    assert [row["iou"] for row in scores["per_class"]] == pytest.approx(ious)
    assert scores["miou"] == pytest.approx(ious.mean()) == run.best["miou"] and ious.mean() > 0.6
    assert scores["dice"] == pytest.approx(metrics.f1_score(true, predicted, average="macro"))
    assert scores["pixel_accuracy"] == pytest.approx(metrics.accuracy_score(true, predicted))
    assert Image.open(out / "overlays" / f"{files[0].stem}.jpg").size == (24, 20)

    assert cli("predict", run.path, data / "val/images", "--out", out).exit_code == 0
    assert (
        "no prediction"
        in cli("predict", run.path, data / "val/images", "--out", files[0].parent).stderr
    )


@pytest.mark.parametrize("spelling", ["greys", "palette", "colours", "16 bits"])
def test_predictions_are_spelt_as_the_masks_were(train, scenes, segmenter, spelling):
    data = scenes(SPELLINGS[spelling][0])
    run = train(segmenter, data, **QUICK)
    (found,) = archspec.predict(run, data / "val/images/18.png", out=data.parent / "out")
    ours, theirs = Image.open(found.mask_file), Image.open(data / "val/masks/18.png")
    assert ours.mode == theirs.mode and (np.array(ours) == np.array(theirs)).mean() > 0.9


@pytest.mark.parametrize("ending", ["", "  - sigmoid\n"])
def test_one_channel_scores_two_classes(train, scenes, segmenter, spec_file, ending):
    spec = spec_file(
        segmenter.read_text().replace("$classes", "1").replace("params: {classes: 2}\n", "")
        + ending
    )
    run = train(spec, scenes(through(0, 255, 255)), **QUICK)
    assert run.network.output[0] == 1 and run.best["miou"] > 0.7
    assert archspec.evaluate(run).miou == run.best["miou"]


def test_a_small_foreground_is_learnt(train, scenes, segmenter):
    data = scenes(through(0, 1, 0), size=(48, 48), side=3)
    run = train(segmenter, data, input=(3, 48, 48), epochs=20, batch_size=4, lr=0.02)
    assert run.best["per_class"][1]["iou"] > 0.5


def test_a_huge_image_is_predicted_in_tiles(train, scenes, scene, segmenter):
    predictor = archspec.Predictor(train(segmenter, scenes(), input=(3, 20, 24), **QUICK))
    rows = [[scene(100 + 9 * y + x) for x in range(9)] for y in range(7)]
    pixels, labels = (
        np.concatenate([np.concatenate([s[n] for s in row], 1) for row in rows]) for n in (0, 1)
    )
    (found,) = predictor.predict(pixels[:-3, :-5])
    assert found.tile == (20, 24)
    assert (
        metrics.jaccard_score(labels[:-3, :-5].ravel(), found.mask.ravel(), average="macro") > 0.8
    )


def test_many_classes_are_enlarged_in_parts(monkeypatch):
    scores = torch.randn(7, 5, 6)
    expected = torch.nn.functional.interpolate(scores[None], (13, 17), mode="bilinear")[0].argmax(0)
    monkeypatch.setattr(tiling, "_MOST_SCORES", 2 * 13 * 17)
    assert torch.equal(tiling.labels_at(scores, (13, 17)).long(), expected)


@pytest.mark.parametrize("source", ["dataset", "arrays"])
def test_masks_in_memory(train, scene, segmenter, tmp_path, source):
    pairs = [scene(seed) for seed in range(20)]
    np.savez(file := tmp_path / "scenes.npz", x=[p[0] for p in pairs], y=[p[1] for p in pairs])
    run = train(segmenter, pairs if source == "dataset" else file, **QUICK)
    assert run.task == "segmentation" and run.best["miou"] > 0.6


@pytest.mark.parametrize(
    ("layers", "settings", "message"),
    [
        ("[conv: 3, global_avg_pool]", {}, "backbone_unet"),
        ("[conv: {out: 3, kernel: 5}]", {}, "do not line up"),
        ("[conv: {out: 3, stride: 2}, softmax, upsample]", {}, "takes logits"),
        ("[conv: 3]", {"augment": {"policy": "rand"}}, "no augmentation `policy`"),
        ("[conv: 3]", {"preprocessing": {"fit": "crop"}}, "stretches each whole image"),
    ],
)
def test_what_cannot_segment_is_explained(train, scenes, network, layers, settings, message):
    with pytest.raises(ArchspecError, match=message):
        train(network(f"input: [3, 16, 16]\nlayers: {layers}"), scenes(), **settings)


def test_masks_of_0_and_255_are_not_mixed_with_numbered_ones(train, scenes, scene, segmenter):
    white, numbered = scenes(through(0, 255, 255), "white"), scenes(through(0, 1, 1))
    run = train(segmenter, numbered, epochs=1)
    with pytest.raises(ArchspecError, match="has only 0 and 255"):
        archspec.evaluate(run, white)
    through(0, 1, 1)(scene(3)[1]).save(white / "train/masks/3.png")
    with pytest.raises(ArchspecError, match=r"3\.png numbers its classes"):
        open_data(white)
    assert open_data(white, DataOptions.of(ignore=255)).classes == ["0", "1"]


def test_eval_refuses_other_names_for_the_values(train, scenes, segmenter):
    (names := scenes() / "classes.txt").write_text("0 ground\n1 red\n2 green")
    run = train(segmenter, names.parent, epochs=1)
    assert archspec.evaluate(run, names.parent).miou == run.best["miou"]
    names.write_text("0 ground\n1 green\n2 red")
    with pytest.raises(
        ArchspecError, match="calls 1 `green`, and the network was trained with `red`"
    ):
        archspec.evaluate(run, names.parent)


def test_black_is_not_merged_with_transparent(scenes):
    with pytest.raises(ArchspecError, match="transparent, black and coloured"):
        open_data(scenes(through((0, 0, 0, 0), (0, 0, 0, 255), (255, 0, 0, 255))))
