"""Several labels, and numbers."""

import csv
import io
import json

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn import metrics
from torch.utils.data import TensorDataset

import archspec
from archspec import ArchspecError
from archspec.data import open_data
from archspec.data.numbers import decimal_mark, read_number
from archspec.runs.records import DataOptions
from archspec.tasks.multilabel import _average_precision

NAMES = ["red", "green", "blue"]
QUICK = {"epochs": 12, "lr": 0.05}


def present(*levels):
    return [name for name, level in zip(NAMES, levels, strict=True) if level > 0.5]


def prices(red, green, _):
    return round(4e5 + 3e5 * red), f"{1e-3 * green:.8f}"


@pytest.mark.parametrize(
    ("header", "row", "options"),
    [
        (NAMES, lambda *levels: [int(level > 0.5) for level in levels], {}),
        (NAMES, lambda *levels: [level > 0.5 for level in levels], {"target": "red, green,blue"}),
        (["tags"], lambda *levels: [";".join(present(*levels))], {}),
        (["tags"], lambda *levels: [f'"{", ".join(present(*levels))}"'], {}),
        (["tags"], lambda *levels: [f'"{present(*levels)}"'], {}),
        (["tags"], lambda *levels: [" ".join(present(*levels))], {"task": "multilabel"}),
    ],
)
def test_several_labels_as_people_write_them(tints, header, row, options):
    data = open_data(tints(header, row), DataOptions.of(**options))
    columns = [data.classes.index(name) for name in NAMES]
    assert data.task == "multilabel"
    assert np.array_equal(data.samples.labels[:, columns], tints.levels > 0.5)


@pytest.mark.parametrize(
    ("cells", "delimiter", "numbers"),
    [
        (["1,250.5", "3"], ",", [1250.5, 3]),
        (["1.250,5", "3"], ";", [1250.5, 3]),
        (["0,5", "1,250"], ";", [0.5, 1.25]),
        (["869,500", "$1,200"], ",", [869500, 1200]),
        (["-$ 5", "1 250 €", "12%", "\u22122e-3", ".5"], ",", [-5, 1250, 12, -0.002, 0.5]),
        (["1.250", "0.125"], ";", [1.25, 0.125]),
        (["1.250", "2.500"], ";", None),
        (["1,250", "2,500"], "\t", None),
    ],
)
def test_numbers_as_people_write_them(cells, delimiter, numbers):
    mark = decimal_mark(cells, delimiter)
    assert (mark and [read_number(cell, mark) for cell in cells]) == numbers


@pytest.mark.parametrize(
    ("header", "row", "options", "task"),
    [
        (["y"], lambda r, g, b: [r], {}, "regression"),
        (["a", "b"], lambda r, g, b: [int(9 * r), int(9 * g)], {"target": "a,b"}, "regression"),
        (["y"], lambda r, g, b: [int(4 * r)], {}, "classification"),
        (["y"], lambda r, g, b: [int(4 * r)], {"task": "regression"}, "regression"),
        (["y"], lambda r, g, b: ['"tench, Tinca"' if r > 0.5 else "cat"], {}, "classification"),
        (["a", "b"], lambda r, g, b: [int(r > 0.5), int(r <= 0.5)], {}, "classification"),
    ],
)
def test_the_task_follows_from_the_data(tints, header, row, options, task):
    assert archspec.describe_data(tints(header, row), **options).task == task


def test_one_fixed_output_settles_it(train, tints, scorer):
    for row, task in (
        (lambda r, *_: [int(4 * r)], "regression"),
        (lambda r, *_: [int(r > 0.5)], "multilabel"),
    ):
        assert train(scorer, tints(["y"], row), params={"classes": 1}, epochs=1).task == task


@pytest.mark.parametrize(
    ("cell", "options", "message"),
    [
        ("", {}, "line 9: `b` is empty"),
        ("many", {}, "line 9: `b` is `many`, not a number"),
        ("inf", {}, "line 9: `b` is `inf`, not a number"),
        ("2", {"task": "multilabel"}, "line 9: `b` is 2, not 0 or 1"),
    ],
)
def test_a_bad_target_is_named(tints, cell, options, message):
    table = tints(
        ["a", "b"], lambda r, g, b: [int(r > 0.5), cell if r == tints.levels[7, 0] else 1]
    )
    with pytest.raises(ArchspecError, match=message):
        open_data(table, DataOptions.of("a,b", **options))


def test_average_precision_with_ties_equals_scikit_learns():
    random = np.random.default_rng(0)
    for _ in range(20):
        scores, truth = random.integers(0, 5, 30), random.random(30) < 0.4
        ours = _average_precision(torch.tensor(scores), torch.tensor(truth))
        assert ours == pytest.approx(metrics.average_precision_score(truth, scores))


@pytest.mark.parametrize("ending", ["", ", sigmoid"])
def test_multilabel_equals_scikit_learn(cli, train, tints, scorer, spec_file, ending):
    table = tints(["tags"], lambda *levels: ["|".join(present(*levels))])
    run = train(
        spec_file(scorer.read_text().replace("$classes}]", f"$classes}}{ending}]")), table, **QUICK
    )
    rows = list(csv.DictReader(io.StringIO(cli("predict", run.path, table, "--csv").stdout)))[45:]
    given = np.array([[float(row[name]) for name in NAMES] for row in rows])
    scores, true = json.loads(cli("eval", run.path, "--json").stdout), tints.levels[45:] > 0.5
    assert scores["map"] == pytest.approx(metrics.average_precision_score(true, given))
    assert scores["f1"] == pytest.approx(metrics.f1_score(true, given > 0.5, average="macro"))
    assert scores["loss"] == pytest.approx(metrics.log_loss(true.ravel(), given.ravel()), rel=1e-3)
    assert scores["map"] > 0.9 and set(rows[0]["labels"].split(";")) - {""} <= set(NAMES)

    output = run.model()(run.preprocessing(Image.open(tints.files[45]))[None])[0]
    probability = (output if ending else output.sigmoid())[run.classes.index("red")]
    assert probability.item() == pytest.approx(given[0, 0], abs=1e-4)


@pytest.mark.parametrize("ema", [None, 0.5])
def test_regression_is_in_the_users_units_by_every_route(cli, train, tints, scorer, tmp_path, ema):
    table = tints(["price", "dose"], prices)
    run = train(scorer, table, target=["price", "dose"], ema=ema, **QUICK)
    true = np.array([prices(*levels) for levels in tints.levels[45:]], float)
    given = np.array([list(p.values.values()) for p in archspec.predict(run, tints.files[45:])])
    scores = archspec.evaluate(run)
    assert scores.mae == pytest.approx(metrics.mean_absolute_error(true, given), rel=1e-4)
    assert scores.rmse == pytest.approx(metrics.root_mean_squared_error(true, given), rel=1e-4)
    r2 = metrics.r2_score(true, given, multioutput="raw_values")
    assert [row.r2 for row in scores.per_target] == pytest.approx(r2, abs=1e-4) and min(r2) > 0.8

    inputs = torch.stack([run.preprocessing(Image.open(file)) for file in tints.files[45:]])
    archspec.export(run, tmp_path / "model.pt2")
    for model in (run.model(), torch.export.load(tmp_path / "model.pt2").module()):
        np.testing.assert_allclose(model(inputs).detach(), given, rtol=1e-3, atol=1e-7)
    latest = archspec.evaluate(scorer, table, weights=run.path / "checkpoint.pt")
    assert latest.mae == pytest.approx(run.metrics[-1]["val_mae"], rel=1e-3)

    swapped = archspec.evaluate(run, table, target="dose,price")
    further = train(run, table, target="dose,price", freeze=["backbone"], max_steps=1, lr=1e-9)
    assert swapped.mae == scores.mae == pytest.approx(further.best["mae"], rel=1e-3)


def test_a_head_that_cannot_be_scaled_takes_only_small_targets(train, tints, scorer, spec_file):
    spec = spec_file(scorer.read_text().replace("$classes}]", "$classes}, sigmoid]"))
    assert train(spec, tints(["y"], lambda red, *_: [red]), **QUICK).best["r2"] > 0.8
    with pytest.raises(ArchspecError, match="can be scaled"):
        train(spec, tints(["y"], lambda red, *_: [1000 * red]))


@pytest.mark.parametrize("source", ["dataset", "arrays"])
@pytest.mark.parametrize("task", ["regression", "multilabel"])
def test_numbers_in_memory(train, network, tmp_path, source, task):
    x = torch.randn(200, 4, generator=torch.Generator().manual_seed(0))
    y = 50 * x[:, 0] + 7 if task == "regression" else (x[:, :3] > 0).float()
    np.savez(file := tmp_path / "data.npz", x=x, y=y)
    linear = network("{input: [4], params: {n: 5}, layers: [linear: $n]}")
    run = train(linear, TensorDataset(x, y) if source == "dataset" else file, **QUICK)
    assert run.task == task and run.best["r2" if task == "regression" else "map"] > 0.95


def quoted(text):
    return '"' + text.replace('"', '""') + '"'


@pytest.mark.parametrize(
    ("cell", "options", "task", "classes"),
    [
        (lambda *own: str([int(x > 0.5) for x in own]), {}, "multilabel", ["y_0", "y_1", "y_2"]),
        (lambda r, g, b: f"[{r:.2f} {g:.2f}]", {}, "regression", ["y_0", "y_1"]),
        (lambda r, g, b: f"[{int(3 * r)}, 7]", {"task": "multilabel"}, "multilabel", list("0127")),
        (
            lambda r, g, b: json.dumps(["a, b", "café"][: 1 + (r > 0.5)]),
            {},
            "multilabel",
            ["a, b", "café"],
        ),
        (
            lambda r, g, b: "a light" if r > 0.5 else "car",
            {"task": "multilabel"},
            "multilabel",
            ["a light", "car"],
        ),
    ],
)
def test_cells_with_several_items(tints, cell, options, task, classes):
    table = tints(["y"], lambda *levels: [quoted(cell(*levels))])
    data = open_data(table, DataOptions.of(**options))
    assert (data.task, data.classes) == (task, classes)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["[1, 7]", "[2, 9]", "[1, 9]"], "numbers of labels, or hold 2 amounts"),
        (["red", "RED;green", "green;RED"], "differ only in case"),
        (["1", "2", "1,2"], "lists of several labels"),
        (["0.15", "82%", "0.3"], "several units"),
        (["$1.5", "¥80", "$2"], "several units"),
    ],
)
def test_ambiguous_cells_are_refused(tints, cells, message):
    with pytest.raises(ArchspecError, match=message):
        archspec.describe_data(tints(["y"], lambda r, g, b: [quoted(cells[int(3 * r)])]))


def test_fine_tuning_follows_a_change_of_units(train, tints, scorer, tmp_path):
    dollars = train(scorer, tints(["price"], lambda r, g, b: [4e5 + 3e5 * r]), **QUICK)
    table = tints(["price"], lambda r, g, b: [400 + 300 * r])
    thousands = archspec.train(dollars, table, tmp_path / "again", epochs=1, lr=1e-9, quiet=True)
    assert thousands.best["r2"] == pytest.approx(dollars.best["r2"], abs=0.02)


def test_reduced_precision_keeps_the_digits_of_the_targets(train, tints, scorer):
    run = train(scorer, tints(["latitude"], lambda r, g, b: [47.6 + r / 100]), **QUICK)
    assert archspec.evaluate(run, precision="bf16").r2 == pytest.approx(run.best["r2"], abs=0.02)


def test_targets_that_fp32_cannot_tell_apart_are_refused(train, tints, scorer):
    with pytest.raises(ArchspecError, match="subtract a constant"):
        train(scorer, tints(["time"], lambda r, g, b: [1.7e9 + 600 * r]))
