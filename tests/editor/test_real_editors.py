"""The server in Neovim, and the extension in code-server. .ci/run installs both.

ARCHSPEC_UPDATE=1 rewrites the screenshot in the docs.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
VSIX = ROOT / "editors/vscode/archspec.vsix"
SPEC = """\
input: [3, 64, 64]
params: {classes: 10}

blocks:
  conv_bn:
    params: {out: ~, kernel: 1, stride: 1}
    layers:
      - conv:
          out: $out
          kernel: $kernel
          stride: $stride
          padding: half
          bias: false
      - batch_norm
      - relu

layers:
  - conv_bn: {out: 32, kernel: 3, stride: 2}
  - residual:
      scale: 0.1
      layers:
        - concat:
            - conv_bn: 16
            - conv_bn: {out: 24, kernel: 3}
        - conv: 32
  - max_pool: 2
  - global_avg_pool
  - linear: $classes
"""


def program(name):
    found = shutil.which(name) or shutil.which(name, path=ROOT / ".editors/bin")
    return found or pytest.skip(f"needs {name}, which .ci/run installs from conda-forge")


def environment(home):
    """With `archspec` on the PATH, and none of the user's own settings."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    folders = {
        f"XDG_{kind}_HOME": str(home / kind) for kind in ("CONFIG", "DATA", "STATE", "CACHE")
    }
    return os.environ | folders | {"PATH": path}


def test_neovim_with_the_settings_in_the_docs(spec_file, tmp_path):
    nvim, docs = program("nvim"), (ROOT / "docs/editor.md").read_text(encoding="utf-8")
    settings = spec_file(
        re.search(r"```lua\n(.*?)```", docs, re.S)[1] + "vim.cmd('filetype indent off')", "init.lua"
    )
    spec_file("blocks:\n  stem:\n    layers: [conv: 8]", "parts.yaml")
    spec = spec_file("include: parts\ninput: [3, 8, 8]\nlayers:\n  - stem\n")
    script = Path(__file__).with_name("neovim_session.lua")
    command = [
        nvim,
        "--headless",
        "-n",
        "-u",
        settings,
        spec,
        "-c",
        "set noai",
        "-c",
        f"luafile {script}",
        "-c",
        "qa!",
    ]
    result = subprocess.run(
        command, env=environment(tmp_path), capture_output=True, text=True, timeout=90
    )
    assert json.loads(result.stdout or "null") == {
        "first_hints": ["→ 8×8×8"],
        "diagnostic": ["unknown-op", 4, 4, 11],
        "fixed_line": "  - max_pool: 2",
        "last_hints": ["→ 8×8×8", "→ 8×4×4"],
        "definition": "  stem:",
    }, result.stderr


@pytest.fixture
def code_server(tmp_path):
    """Its address, with the extension installed."""
    if not VSIX.exists():
        pytest.skip("needs the extension: make vsix")
    command = [program("code-server"), "--user-data-dir", tmp_path / "user"]
    env = environment(tmp_path) | {"EXTENSIONS_GALLERY": "{}"}  # no marketplace
    env["PATH"] = f"{Path(command[0]).parent}{os.pathsep}{env['PATH']}"  # for its own Node
    settings = {
        "archspec.python": sys.executable,
        "workbench.startupEditor": "none",
        "workbench.activityBar.location": "hidden",
        "workbench.secondarySideBar.defaultVisibility": "hidden",
        "telemetry.telemetryLevel": "off",
        "chat.disableAIFeatures": True,
        "editor.minimap.enabled": False,
        "editor.scrollBeyondLastLine": False,
        "editor.autoIndent": "none",
        "editor.quickSuggestions": {"other": "off", "strings": "off"},
        "breadcrumbs.enabled": False,
    }
    for scope in ("User", "Machine"):  # on a server, only the second can choose an interpreter
        (tmp_path / "user" / scope).mkdir(parents=True)
        (tmp_path / "user" / scope / "settings.json").write_text(json.dumps(settings))
    subprocess.run([*command, "--install-extension", VSIX], env=env, check=True)

    command += ["--auth", "none", "--bind-addr", "127.0.0.1:0", "--disable-workspace-trust"]
    command += ["--disable-telemetry", "--disable-update-check"]
    server = subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, text=True, start_new_session=True
    )
    try:
        addresses = (re.search(r"listening on (http://[\d.:]+)", line) for line in server.stdout)
        yield next(filter(None, addresses))[1]
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@pytest.mark.slow
def test_the_extension_in_code_server(code_server, browser, tmp_path):
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    (project := tmp_path / "project").mkdir()
    (project / "mixed.yaml").write_text(SPEC)
    (project / "yaml.py").write_text("raise SystemExit")  # which opening the folder must not run
    page = browser.new_page(viewport={"width": 1100, "height": 730})
    page.goto(f"{code_server}/?folder={project}")
    page.get_by_role("treeitem", name="mixed.yaml").dblclick()
    editor = page.locator(".editor-instance .view-lines").first
    expect(editor).to_contain_text(re.compile(r"max_pool:\s2\s*→\s32×16×16"))

    page.keyboard.press("Control+b")
    page.get_by_role("button", name="Show Diagram").click()
    diagram = page.frame_locator("iframe.webview").frame_locator("#active-frame")
    diagram.locator("[data-opens]", has_text="max_pool").click()
    expect(page.locator("#status\\.editor\\.selection")).to_contain_text("Ln 26")
    if os.environ.get("ARCHSPEC_UPDATE"):
        page.screenshot(path=ROOT / "docs/images/editor.png")

    page.keyboard.type("avg_pol")  # over the name, which the click has selected
    expect(page.locator(".squiggly-error")).to_have_count(1)
    expect(diagram.locator("#problem")).to_contain_text("avg_pol")
    page.keyboard.press("Control+.")
    expect(page.locator(".action-widget").first).to_contain_text("avg_pool")
    page.keyboard.press("Enter")
    expect(diagram.locator("[data-opens]", has_text="max_pool")).to_have_count(0)
    expect(page.locator(".squiggly-error")).to_have_count(0)
