"""Runs what the docs show, page by page, in an empty folder.

A `yaml` block whose first line is `# NAME.yaml` is saved under that name, and so is such a `python`
block; any other `python` block that starts with an import is run. In a `console` block each
`$ archspec` line is run, and the lines under it must be in its output, in order, with `...` for
what is left out. A command must succeed unless those lines show an error.
"""

import re
import shlex
from functools import partial
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TRAINS = re.compile(r"^\$ archspec (train|import|probe)|^\$ .* --data |\.onnx", re.M)


def pages():
    for page in PAGES:
        slow = TRAINS.search(page.read_text(encoding="utf-8")) and page.name != "README.md"
        yield pytest.param(page, id=page.name, marks=[pytest.mark.slow] if slow else [])


def run_commands(cli, text):
    assert text.startswith("$ ")
    for command, shown in re.findall(
        r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text.replace("\\\n", ""), re.M
    ):
        program, *args = shlex.split(command, comments=True)
        assert program == "archspec", command
        result = cli(*args)
        assert result.exit_code == int(bool(re.search("^error", shown, re.M))), result.output
        lines = iter(result.output.splitlines())
        for line in filter(str.strip, shown.splitlines()):
            pattern = re.escape(line.strip()).replace(re.escape("..."), ".*")
            found = pattern == ".*" or any(re.fullmatch(pattern, other.strip()) for other in lines)
            assert found, f"`{command}` does not print {line!r}:\n{result.output}"


@pytest.mark.parametrize("page", list(pages()))
def test_examples(page, cli, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(2)  # as users run them; some faults of the kernels need two
    text = page.read_text(encoding="utf-8")
    for kind, body in re.findall(r"^```(\w*)\n(.*?)^```", text, re.M | re.S):
        if saved := re.match(r"# (\w+\.(yaml|py))\n", body):
            Path(saved[1]).write_text(body, encoding="utf-8")
            if kind == "yaml" and text.count(saved[1]) == 1:  # no command shows what it gives
                result = cli("check", saved[1])
                assert result.exit_code == 0, result.output
        elif kind == "python" and body.startswith("import"):
            exec(body, {"__name__": "__main__"})
        elif kind == "console":
            run_commands(cli, body)
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (page.parent / target).exists(), target
