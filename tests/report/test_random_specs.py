"""Every report holds up on specs that nobody chose."""

import json
import os
import random

import pytest
from random_specs import SpecWriter
from tidiness import assert_tidy

import archspec
from archspec.analysis.changes import changes
from archspec.network import check
from archspec.report.comparison import Comparison
from archspec.report.diagram import diagram
from archspec.report.inspection import Inspection
from archspec.report.page import network_page
from archspec.report.records import full_record
from archspec.report.stages import terminal_report
from archspec.spec import read_spec
from archspec.syntax import dump_yaml

SEEDS = 25 * int(os.environ.get("ARCHSPEC_TEST_BATCHES", "4"))


def checked(spec):
    try:
        return check(spec, fixes=False)
    except archspec.SpecError:
        return None


@pytest.fixture(scope="module")
def networks(tmp_path_factory):
    folder, found = tmp_path_factory.mktemp("specs"), []
    for seed in range(SEEDS):
        path = folder / f"spec{seed}.yaml"
        path.write_text(dump_yaml(SpecWriter(random.Random(seed)).spec()))
        if (network := checked(read_spec(path))) and len(network.layers) < 100:
            found.append(network)
    assert len(found) >= SEEDS // 5
    return found


def test_tables_and_pages_account_for_every_cost(networks):
    for network in networks:
        inspection = Inspection(network, depth=99)
        leaves = [row.part for row in inspection.rows if not row.part.children]
        assert sum(part.parameters for part in leaves) == network.parameters, network
        opened = [node for row in inspection.rows if row.part.children for node in row.part.nodes]
        macs = sum(part.macs for part in leaves) + sum(node.own_macs for node in opened)
        assert macs == network.macs, network
        json.dumps(full_record(inspection), allow_nan=False)
        for report in (terminal_report(inspection), network_page(Inspection(network))):
            assert f"{network.parameters:,}" in report


def test_changes_add_up(networks):
    for old, new in zip(networks, networks[1:] + networks[:1], strict=True):
        comparison = Comparison(old, new)
        assert sum(c.parameters for c in comparison.changes) == new.parameters - old.parameters
        assert sum(c.macs for c in comparison.changes) == new.macs - old.macs
        assert f"{new.macs:,}" in comparison.text()
        assert changes(old, check(old.spec)) == []


@pytest.mark.slow
def test_the_sizes_said_to_fit_are_those_that_check(networks):
    for network in networks:
        for pattern in Inspection(network).sizes or ():
            for size in (*range(1, 20), 31, 64):
                shape = [size if i in pattern.axes else n for i, n in enumerate(network.input)]
                fits = bool(checked(network.spec.override(input=shape)))
                assert (size in pattern) == fits, (network, pattern, size)


def test_diagrams_have_no_overlap_or_crossing(networks, visit, tmp_path):
    drawn = (diagram(Inspection(network, depth=d)) for network in networks for d in (None, 99))
    (tmp_path / "all.html").write_text("<meta charset=utf-8>" + "".join(drawn), "utf-8")
    assert_tidy(visit(tmp_path / "all.html"))
