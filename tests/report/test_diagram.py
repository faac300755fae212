from pathlib import Path
from xml.etree import ElementTree

import pytest
from tidiness import assert_tidy

import archspec
from archspec.report.diagram import diagram
from archspec.report.inspection import Inspection
from archspec.spec import shipped_specs


def draw(source, path=None, depth=None):
    return diagram(Inspection(archspec.load(source), path, depth))


def texts(svg):
    return [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]


@pytest.mark.slow
def test_no_shipped_spec_has_an_overlap_or_a_crossing(visit, tmp_path):
    file = tmp_path / "all.html"
    file.write_text("<meta charset=utf-8>" + "".join(map(draw, shipped_specs())), "utf-8")
    assert_tidy(visit(file))


@pytest.mark.parametrize("depth", [None, 1, 9])
def test_nor_have_long_skips_that_interleave(visit, wired, tmp_path, depth):
    file = tmp_path / "wired.svg"
    file.write_text(draw(wired, depth=depth), "utf-8")
    assert_tidy(visit(file))


def test_skips_drawn_without_regard_would_be_caught(visit, wired, tmp_path, monkeypatch):
    monkeypatch.setattr("archspec.report.diagram.skips._Room.is_open", lambda *_: True)
    (tmp_path / "wired.svg").write_text(draw(wired), "utf-8")
    with pytest.raises(AssertionError):
        assert_tidy(visit(tmp_path / "wired.svg"))


def test_a_block_shows_its_branches_scale_and_shapes():
    found = texts(draw("inception_resnet_v2", "stage_b"))
    expected = {"1×7 conv, 160", "7×1 conv, 192", "concat", "× 0.1", "384×17×17", "1152×17×17"}
    assert expected <= set(found)
    assert found.count("concat") == 1


def test_the_whole_network_shows_each_block_once():
    found = texts(draw("inception_resnet_v2"))
    assert (found.count("× 0.1"), found.count("×20"), found.count("×10")) == (3, 1, 2)


def test_each_skip_of_a_unet_is_a_line():
    assert draw("unet", depth=1).count('class="long"') == 4


@pytest.mark.parametrize("depth", [1, 2])
def test_a_folded_repeat_can_be_an_output_and_the_start_of_a_skip(spec_file, depth):
    layers = "[residual: {name: r, repeat: 2, layers: conv}, tanh, add: {name: y, branches: [identity, use: r]}]"
    svg = draw(spec_file(f"input: [2, 8]\noutputs: [y, r]\nlayers: {layers}"), depth=depth)
    assert "output r" in texts(svg)
    assert svg.count('class="long"') == 1


def test_wiring_is_named(wired):
    expected = {"from right", "from a", "named a", "output aux", "again, with shared weights"}
    assert expected <= set(texts(draw(wired)))


def test_shapes_that_grow_in_a_folded_repeat_show_as_a_range():
    assert "(64–224)×56×56" in texts(draw("densenet121", "features.denseblock1"))


def test_users_text_stays_text(hostile):
    tags = {node.tag.partition("}")[2] for node in ElementTree.fromstring(draw(hostile)).iter()}
    assert tags <= {"svg", "title", "g", "rect", "text", "path", "polygon", "circle"}
    assert any(text.startswith("</script><img") for text in texts(draw(hostile)))


def test_too_many_boxes_are_refused(network):
    net = network("input: [4]\nlayers:\n  - linear: {out: 1 + $i % 2, repeat: 2100}")
    with pytest.raises(archspec.ArchspecError, match="limit of 2,000 boxes"):
        diagram(Inspection(net, depth=2))


def test_the_diagram_in_the_docs_is_current(cli, tmp_path):
    cli("inspect", "inception_resnet_v2", "stage_a", "--svg", tmp_path / "block.svg")
    kept = Path(__file__).parents[2] / "docs/images/inception_resnet_block.svg"
    assert (tmp_path / "block.svg").read_text("utf-8") == kept.read_text("utf-8")
