"""Rendered diagnostics. After a deliberate change, run with ARCHSPEC_UPDATE=1 and read the diff."""

import os
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent / "snapshots"


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.yaml")))
def test_rendering(name, cli, monkeypatch):
    monkeypatch.chdir(FOLDER)
    rendered, snapshot = cli("check", f"{name}.yaml").stderr, Path(f"{name}.txt")
    if os.environ.get("ARCHSPEC_UPDATE"):
        snapshot.write_text(rendered, encoding="utf-8")
    assert rendered == snapshot.read_text(encoding="utf-8")
