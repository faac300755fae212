"""The pages, in a real browser."""

import json

import pytest

import archspec
from archspec.report.run_page import write_run_page
from archspec.spec import shipped_specs

CLASSES = ["<script>alert(1)</script>", "b", "c"]


@pytest.fixture
def page_of(cli, visit, tmp_path):
    def open_page(*arguments):
        assert cli("inspect", *arguments, "--html", tmp_path / "page.html").exit_code == 0
        return visit(tmp_path / "page.html")

    return open_page


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A real run, on images that say nothing of their labels, so that it makes mistakes."""
    import torch

    folder = tmp_path_factory.mktemp("run")
    spec = folder / "tiny.yaml"
    spec.write_text("input: [3, 8, 8]\nparams: {classes: 3}\nlayers: [flatten, linear: $classes]")
    images = torch.rand(90, 3, 8, 8, generator=torch.Generator().manual_seed(0))
    data = torch.utils.data.TensorDataset(images, torch.arange(90) % 3)
    data.classes = CLASSES
    return archspec.train(spec, data=data, epochs=3, out=folder / "first")


def test_a_click_opens_a_block_and_then_a_layer_with_its_spec_line(page_of):
    page = page_of("inception_resnet_v2")
    panels = page.locator("#explorer .panel")
    stage = panels.first.locator("[data-opens]", has_text="stage_b")
    assert panels.count() == 1
    stage.click()
    panels.nth(1).locator("[data-opens]", has_text="1×7 conv, 160").click()
    assert "- conv: {out: $out" in panels.nth(2).inner_text()
    stage.press("Enter")
    assert panels.count() == 1


def test_a_click_opens_a_row_of_the_table(page_of):
    page = page_of("resnet18")
    rows = page.locator("#stages tbody tr:visible")
    before = rows.count()
    page.locator("#stages button", has_text="layer2").click()
    assert rows.count() == before + 2


def test_light_and_dark(page_of):
    page = page_of("resnet18")

    def is_dark():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour[4:].split(",")[0]) < 128

    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.click("#theme")
    assert not is_dark()


def test_users_text_stays_text(page_of, hostile):
    page = page_of(hostile)
    page.locator("[data-opens]").first.click()
    assert page.locator("script").count() == 1
    assert page.locator("img").count() == 0
    for text in ("<img src=x onerror=alert(1)>", "alert(2)</script>", "alert(3)</script>"):
        assert text in page.inner_text("main")


def test_every_box_of_a_wired_network_opens(page_of, wired):
    page = page_of(wired)
    for box in page.locator("[data-opens]").all():
        box.click()
        assert page.locator("#explorer .panel").count() == 2


def test_a_page_does_not_give_away_folders(cli, wired, tmp_path):
    cli("inspect", wired, "--html", tmp_path / "page.html")
    assert str(tmp_path) not in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("name", shipped_specs())
def test_every_shipped_spec_has_a_page(page_of, name):
    assert page_of(name).inner_text("h1") == name


def test_a_run_has_curves_confusion_and_mistakes(visit, run):
    page = visit(write_run_page(run))
    assert page.locator(".chart").first.locator("circle").count() == 2 * 3
    counts = page.locator("#confusion :is(.right, .wrong)").all_inner_texts()
    assert sum(map(int, counts)) == run.best["samples"]
    widths = page.locator("#mistakes img").evaluate_all("all => all.map(i => i.naturalWidth)")
    assert widths == [8] * round(run.best["samples"] * (1 - run.best["top1"]))
    assert page.locator("script").count() == 1


def test_a_run_has_a_page_even_if_its_network_is_too_large_to_draw(visit, run, monkeypatch):
    monkeypatch.setattr("archspec.report.page.MAX_PARTS", 1)
    page = visit(write_run_page(run))
    assert page.locator("#confusion").count() == 1
    assert "too large to draw" in page.inner_text("main")


def test_inspect_takes_a_run(cli, page_of, run):
    assert json.loads(cli("inspect", run.path, "--json").stdout)["parameters"] == 579
    assert page_of(run.path).locator("#confusion").count() == 1


def test_damaged_records_are_an_error(cli, run, tmp_path):
    for name in ("run.json", "spec.yaml"):
        (tmp_path / name).write_bytes((run.path / name).read_bytes())
    assert "No epoch has finished" in write_run_page(tmp_path).read_text("utf-8")
    (tmp_path / "validation.json").write_text('{"confusion": 3}')
    result = cli("inspect", tmp_path, "--html", tmp_path / "page.html")
    assert (result.exit_code, "damaged" in result.stderr) == (1, True)
