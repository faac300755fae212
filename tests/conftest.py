import os
import textwrap
from functools import cache

import pytest
from click.testing import CliRunner

import archspec
from archspec.cli import cli as archspec_cli
from archspec.ops import OPS

pytest_plugins = ["browser_fixtures", "training_fixtures"]

if "PYTEST_XDIST_WORKER" in os.environ:  # each worker has one core
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@cache
def hub_is_reachable():
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url

    # For timm's own downloads: httpcore2 overflows on a timeout above 24 days.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 600)
    try:
        get_hf_file_metadata(hf_hub_url("timm/resnet18.a1_in1k", "config.json"), timeout=10)
    except Exception:  # offline mode, no route, or a refusal: each has its own class
        return False
    return True


def pytest_runtest_setup(item):
    if item.get_closest_marker("download") and not hub_is_reachable():
        pytest.skip("needs weights from Hugging Face, which cannot be reached")


@pytest.fixture
def cli():
    """Runs a command in this process. A traceback fails the test."""
    return lambda *args: CliRunner().invoke(archspec_cli, [*map(str, args)], catch_exceptions=False)


@pytest.fixture
def spec_file(tmp_path):
    def write(text, name="spec.yaml"):
        path = tmp_path / name
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return write


@pytest.fixture
def network(spec_file):
    return lambda text, **overrides: archspec.load(spec_file(text), **overrides)


@pytest.fixture
def errors(network):
    """The diagnostics of a spec that must be refused."""

    def refused(text, **overrides):
        with pytest.raises(archspec.SpecError) as caught:
            network(text, **overrides)
        return caught.value.diagnostics

    return refused


@pytest.fixture
def awkward():
    """The name of a plugin's op, which is registered for one test."""
    from awkward_op import Awkward

    archspec.op(Awkward)
    yield "awkward"
    del OPS["awkward"]


@pytest.fixture
def fixed_noise(monkeypatch):
    """So that two ways of running a network with `noise` can be compared."""
    monkeypatch.setattr("torch.randn_like", lambda x: x.detach().cos())
