"""The pages, in a real browser."""

import json

import pytest
from playwright.sync_api import expect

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
    assert panels.nth(1).locator("h3").inner_text().strip() == "stem"
    stage.click()
    panels.nth(1).locator("[data-opens]", has_text="1×7 conv, 160").click()
    for text in (
        "- conv: {out: $out",
        "143,360 parameters each, 2,867,200 over 20",
        "kernel: [1, 7]",
    ):
        assert text in panels.nth(2).inner_text()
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
    for box in page.locator("#explorer .panel").first.locator("[data-opens]").all():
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
    for name in ("run.json", "spec.yaml", "recipe.yaml"):
        (tmp_path / name).write_bytes((run.path / name).read_bytes())
    assert "No epoch has finished" in write_run_page(tmp_path).read_text("utf-8")
    (tmp_path / "validation.json").write_text('{"confusion": 3}')
    result = cli("inspect", tmp_path, "--html", tmp_path / "page.html")
    assert (result.exit_code, "damaged" in result.stderr) == (1, True)


def last_panel(page):
    return page.locator("#explorer .panel").last


def test_search_links_back_and_reload(page_of):
    page = page_of("densenet121")
    page.fill("#search", "denseblock3 batch_norm")
    page.press("#search", "Enter")
    expect(last_panel(page)).to_contain_text("(256–992)×14×14 → (256–992)×14×14")
    first = page.url
    page.locator("#explorer .panel").first.locator("[data-opens]").first.click()
    expect(last_panel(page)).to_contain_text("7×7 conv")
    page.go_back()
    expect(last_panel(page)).to_contain_text("256–992")
    page.reload()
    expect(last_panel(page)).to_contain_text("256–992")
    assert page.url == first and "#/features.denseblock3" in first


@pytest.mark.parametrize("name", ["resnet18", "vit_b_16", "unet"])
def test_every_layer_has_a_link(page_of, name):
    page, layers = page_of(name), [n for n in archspec.load(name).layers if n.parameters]
    script = """paths => paths.map(path => {
        history.replaceState(null, "", "#/" + path);
        dispatchEvent(new Event("hashchange"));
        return [...document.querySelectorAll("#explorer .panel")].pop().innerText;
    })"""
    for layer, text in zip(layers, page.evaluate(script, [n.path for n in layers]), strict=True):
        assert layer.kind in text and f"{layer.parameters:,} parameters" in text, layer.path


def test_each_figure_belongs_to_its_heading(page_of, run):
    assert "7,098,368" in page_of("resnet50", "layer3").inner_text(".tiles")
    assert "Receptive field\nall" in page_of("vit_b_16").inner_text(".tiles")
    as_trained = page_of(run.path)
    assert f"at batch {run.recipe.batch_size} in" in as_trained.inner_text("main")
    assert f"lr {run.recipe.lr}" in as_trained.inner_text("#recipe")
    changed = page_of(run.path, "--set", "classes=5").inner_text("main")
    assert "classes = 5" in changed and "Top-1" not in changed


def test_both_curves_show_the_same_loss(visit, tmp_path):
    """At a rate of nearly nothing, the training samples score in training as they do in `eval`."""
    import torch

    data = torch.utils.data.TensorDataset(9 * torch.randn(64, 4), torch.arange(64) % 3 // 2)
    other = torch.utils.data.TensorDataset(torch.randn(8, 4), torch.arange(8) % 2)
    network = archspec.loads("{input: [4], layers: [linear: 2]}")
    run = archspec.train(
        network, (data, other), tmp_path / "run", epochs=1, lr=1e-12, precision="fp32"
    )
    page = visit(run.path / "report.html")
    page.press("summary", "Enter")
    shown = float(page.locator("#epochs td").first.inner_text())
    assert shown == pytest.approx(archspec.evaluate(run, data, split="all").loss, rel=1e-3)


def test_many_classes_show_as_pairs_and_each_has_its_figures(visit, tmp_path):
    import torch

    data = torch.utils.data.TensorDataset(torch.randn(300, 4), torch.arange(300) % 30)
    data.classes = [f"a rather long name for the class numbered {n}" for n in range(30)]
    network = archspec.loads("{input: [4], layers: [linear: 30]}")
    page = visit(archspec.train(network, data, tmp_path / "run", epochs=1).path / "report.html")
    assert page.locator("#classes th[scope=row]").all_inner_texts() == data.classes
    assert page.locator("#pairs th[scope=row]").first.inner_text() in data.classes


def test_on_a_phone_a_panel_opens_at_its_title(page_of):
    page = page_of("inception_resnet_v2")
    page.set_viewport_size({"width": 375, "height": 667})
    page.locator("[data-opens]", has_text="stage_b").first.press("Enter")
    expect(last_panel(page).locator("h3")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_in_a_notebook(visit, run, hostile, tmp_path):
    (file := tmp_path / "cells.html").write_text(
        "<meta charset=utf-8>" + archspec.load(hostile)._repr_html_() + run._repr_html_(), "utf-8"
    )
    page = visit(file)
    assert page.locator("script, img").count() == 0 and page.locator("svg.diagram").count() == 1
    assert page.locator("tbody tr").first.inner_text().split()[-7:-5] == ["4×8×8", "16"]
    assert page.locator(".chart").first.locator("circle").count() == 2 * 3


def test_a_link_leads_to_the_step_and_not_to_its_reuse(page_of, wired):
    page = page_of(wired)
    page.evaluate("location.hash = '#/tower.0'")
    expect(last_panel(page)).to_contain_text("224 parameters")
    page.evaluate("location.hash = '#/c.1'")
    expect(last_panel(page)).to_contain_text("c.0–2")
    page.evaluate("location.hash = '#/tower.99'")
    expect(page.locator("#hint")).to_contain_text("no step tower.99")
    expect(page.locator("#hint")).to_be_in_viewport()
