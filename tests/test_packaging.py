"""Installed outside the checkout, the shipped specs are still found."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.slow  # and pip fetches the build backend
def test_a_wheel_from_a_git_url(tmp_path):
    source = tmp_path / "source"
    for name in ("archspec", "specs"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    for command in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Test"]):
        run("git", *command, cwd=source)

    target = tmp_path / "installed"
    pip = (sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", target)
    run(*pip, f"git+{source.as_uri()}", cwd=tmp_path)
    shutil.rmtree(source)

    # Without `site`, the editable install of this checkout is out of sight.
    code = f"import sys; sys.path += {[str(target), sysconfig.get_path('purelib')]}\n"
    code += "from archspec.cli import main; main()"
    command = (sys.executable, "-I", "-S", "-c", code)
    assert "53,160,938" in run(*command, "build", "inception_resnet_v2", cwd=tmp_path)
    run(*command, "new", "mine.yaml", cwd=tmp_path)
    run(*command, "inspect", "mine.yaml", "--html", "mine.html", cwd=tmp_path)
    assert not {"cpu", "json", "vendor"} & {path.stem for path in (target / "archspec").iterdir()}
