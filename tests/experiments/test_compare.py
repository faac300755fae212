"""`compare`, and `diff` of two runs."""

import csv
import io
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

import archspec
from archspec.runs.statistics import difference


@pytest.mark.parametrize("counts", [(2, 2), (3, 3), (7, 7), (3, 5)])
def test_intervals_equal_scipys(counts):
    base, other = (np.random.default_rng(n).normal(size=c).tolist() for n, c in enumerate(counts))
    welch = stats.ttest_ind(other, base, equal_var=False).confidence_interval()
    assert difference(base, other, False, 0.01).interval == pytest.approx(welch)
    if len(base) == len(other):
        paired = stats.ttest_rel(other, base).confidence_interval()
        assert difference(base, other, True, 0.01).interval == pytest.approx(paired)


def test_seeds_that_agree_exactly_prove_no_small_difference():
    assert not difference([6 / 7, 5 / 7], [1, 6 / 7], True, 1 / 7).is_clear
    assert difference([0.5] * 3, [0.9] * 3, True, 0.001).is_clear


@pytest.fixture
def runs(train):
    """Two variants with two seeds each, made by hand."""
    return [train(params={"dropout": p}, seed=seed) for p in (0.2, 0.6) for seed in (0, 1)]


def test_runs_are_grouped_by_what_they_were_trained_as(cli, runs, tmp_path):
    results = json.loads(cli("compare", tmp_path, "--metric", "loss", "--json").stdout)
    first, second = results["variants"]
    losses = np.array([run.best["loss"] for run in runs]).reshape(2, 2)
    assert [first["settings"], second["settings"]] == [{"dropout": 0.2}, {"dropout": 0.6}]
    assert second["runs"] == [str(run.path) for run in runs[2:]]
    assert (second["mean"], second["std"]) == pytest.approx(
        (losses[1].mean(), losses[1].std(ddof=1))
    )
    interval = stats.ttest_rel(losses[1], losses[0]).confidence_interval()
    assert second["interval"] == pytest.approx(list(interval))
    assert (second["verdict"] == "within the noise") == (interval.low < 0 < interval.high)
    assert second["macs"] == runs[2].network.macs

    assert archspec.compare(runs[::-1]).base.name == "dropout=0.6"
    shutil.copytree(runs[0].path, tmp_path / "copy")
    assert [variant["seeds"] for variant in archspec.compare(tmp_path).variants] == [2, 2]


def test_held_out_splits_do_not_part_the_seeds(train, paint, tmp_path):
    data = paint(tmp_path / "loose", blue=12, red=12)
    runs = [train(data=data, seed=seed) for seed in range(3)]
    assert len({tuple(run.recipe.preprocessing.mean) for run in runs}) > 1
    assert [variant["seeds"] for variant in archspec.compare(runs).variants] == [3]


def test_it_says_what_makes_a_comparison_unfair(train, paint, photos, tmp_path):
    base = train()

    def against(other):
        results = archspec.compare(base, other)
        return results.variants[1], " ".join(results.notes)

    variant, notes = against(train(optimizer="sgd"))
    assert "differ in their recipe, in `optimizer`" in notes and "one seed" in notes
    assert variant["verdict"] == "noise unknown" and variant["interval"] is None

    variant, notes = against(train(data=paint(tmp_path / "other", blue=9, green=9, red=9)))
    assert "differ in their data" in notes and variant["difference"] is None

    moved = shutil.copytree(photos, tmp_path / "moved")
    assert len(archspec.compare(base, train(data=moved, seed=1)).variants) == 1

    variant, notes = against(train(params={"dropout": 0}, stop_after=1))
    assert variant["mean"] is None and "1 unfinished run" in notes


def test_users_text_stays_text(cli, train, tiny, spec_file, tmp_path):
    name = r"=a_b & 50% <b>\input{x}$|"
    odd = spec_file(tiny.read_text().replace("name: tiny", f"name: '{name}'"))
    runs = train(), train(spec=odd)
    rows = list(
        csv.DictReader(io.StringIO(cli("compare", *(r.path for r in runs), "--csv").stdout))
    )
    assert rows[1]["name"] == f"'{name}"

    results = archspec.compare(runs)
    assert (
        r"=a\_b \& 50\% \textless{}b\textgreater{}\textbackslash{}input\{x\}\$" in results.latex()
    )
    assert r"\<b\>" in results.markdown()
    results.html(tmp_path / "page.html")
    assert "<b>\\input" not in (tmp_path / "page.html").read_text("utf-8")
    results.plot(tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_it_needs_no_torch(runs, tmp_path):
    code = "import sys, archspec; r = archspec.compare(sys.argv[1]); print(r); r.html(sys.argv[2])"
    command = [sys.executable, "-c", code + "; sys.exit('torch' in sys.modules)"]
    assert subprocess.run([*command, tmp_path, tmp_path / "x.html"], check=False).returncode == 0


def test_diff_of_two_runs_has_their_recipes_and_results(cli, train):
    a, b = train(), train(lr=0.05, patch={"op": "relu", "replace": "tanh"})
    result = json.loads(cli("diff", a.path, b.path, "--json").stdout)
    assert result["recipe"] == {"lr": {"before": a.recipe.lr, "after": 0.05}}
    assert result["results"]["val_loss"] == {"before": a.best["loss"], "after": b.best["loss"]}
    text = cli("diff", a.path, b.path).stdout
    assert "relu → tanh" in text and f"{100 * b.best['top1']:.2f}" in text
