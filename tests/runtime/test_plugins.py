import copy
import json
import pickle
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import torch
from oracles import count_macs

import archspec
from archspec.ops import OPS
from archspec.runtime.plugins import load_plugin

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin"
HEADER = "import torch\nfrom torch import nn\nimport archspec\n"
PROJECT = """
@archspec.op(shape=lambda shape, out: (out, *shape[1:]))
class Project(nn.Module):
    def __init__(self, in_channels, out: int, kernel: tuple[int, int] = (1, 1), act=nn.ReLU):
        super().__init__()
        if kernel[0] % 2 == 0:
            raise ValueError("the kernel must be odd")
        self.conv, self.act = nn.Conv2d(in_channels, out, kernel, padding="same"), act()

    def forward(self, x):
        return self.act(self.conv(x))
"""


@pytest.fixture(autouse=True)
def forget_plugins(monkeypatch):
    ops = dict(OPS)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    OPS.clear()
    OPS.update(ops)
    for name in ("blur", "mine"):
        sys.modules.pop(name, None)


@pytest.fixture
def plugin(spec_file):
    return lambda text, name="mine.py": spec_file(HEADER + textwrap.dedent(text), name)


def test_the_example_builds_copies_and_pickles(tmp_path, cli):
    spec = EXAMPLE / "blur_net.yaml"
    assert cli("build", spec, "--plugin", EXAMPLE / "blur.py").exit_code == 0
    model, x = archspec.build(spec).eval(), torch.randn(2, 3, 32, 32)
    assert count_macs(model, x) == archspec.load(spec).macs
    assert torch.equal(copy.deepcopy(model)(x), model(x))

    (tmp_path / "saved").write_bytes(pickle.dumps((model, x, model(x).detach())))
    script = (
        "import pickle, sys; model, x, y = pickle.load(open(sys.argv[1], 'rb'));"
        "assert model(x).allclose(y, atol=1e-6)"
    )
    subprocess.run(
        [sys.executable, "-B", "-c", script, tmp_path / "saved"], cwd=EXAMPLE, check=True
    )


@pytest.mark.parametrize("suffix", [".py", ".onnx", ".pt2", ".safetensors"])
def test_the_example_exports(suffix, tmp_path, cli):
    out, spec = tmp_path / f"net{suffix}", EXAMPLE / "blur_net.yaml"
    assert cli("export", spec, "--plugin", EXAMPLE / "blur.py", "--out", out).exit_code == 0
    if suffix == ".py":
        assert "from blur import BlurPool, squared_relu\n" in out.read_text()


def test_the_signature_gives_the_arguments_and_pytorch_the_cost(plugin, network):
    load_plugin(plugin(PROJECT))
    assert list(OPS["project"].model_fields) == ["out", "kernel"]
    checked = network("{input: [3, 5, 5], layers: [project: {out: 4.0, kernel: [3, 1]}]}")
    assert (checked.output, checked.parameters, checked.macs) == ((4, 5, 5), 40, 900)
    assert archspec.build(checked).project.conv.kernel_size == (3, 1)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("project", "needs `out`"),
        ("project: true", "must be a whole number"),
        ("project: {out: 4, kernal: [3, 3]}", "no argument `kernal`"),
        ("project: {out: 4, kernel: [2, 2]}", "the kernel must be odd"),
        ("project: 0", "leaves nothing"),
        ("conv: {kernel: 9}, project: 4", "5×5"),
    ],
)
def test_arguments_are_validated(step, message, plugin, errors):
    load_plugin(plugin(PROJECT))
    (found,) = errors(f"input: [3, 5, 5]\nlayers: [{step}]")
    assert message in found.message and found.line == 2


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("shape=lambda shape: (2,)", "inferred to give 2, but gives 1×3"),
        ("shape=lambda shape: (3,), parameters=lambda shape: 5", "has 0 parameters, not 5"),
        ("shape=lambda shape: shape[7]", "failed in its shape rule: IndexError"),
        ("shape=lambda shape: (shape[0] / 2,)", "failed in its shape rule: TypeError"),
    ],
)
def test_build_catches_a_wrong_rule(rule, message, plugin, spec_file, cli):
    file = plugin(f"@archspec.op({rule})\ndef halve(x):\n    return x[:, ::2]")
    spec = spec_file("input: [6]\nlayers:\n  - halve\n  - linear: 2")
    result = cli("build", spec, "--plugin", file, "--json")
    (found,) = json.loads(result.stdout)["diagnostics"]
    assert result.exit_code == 1 and message in found["message"] and found["line"] == 3


def test_a_rule_stands_in_where_the_meta_device_cannot(plugin, network, errors):
    body = "def {}(x):\n    return x / float(x.abs().max())\n"
    ruled = "@archspec.op(macs=lambda shape: 0)\n" + body.format("ruled")
    load_plugin(plugin("@archspec.op\n" + body.format("bare") + ruled))
    assert "rule for `macs`" in errors("{input: [4], layers: bare}")[0].help
    assert archspec.build(network("{input: [4], layers: ruled}"))(torch.rand(1, 4)).max() == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 / 0", "mine.py:4: ZeroDivisionError"),
        ("def (", "SyntaxError"),
        ("import not_installed", "No module named 'not_installed'"),
        ("@archspec.op\ndef relu(x): ...", "`relu` cannot name an op"),
        ("@archspec.op\ndef f(x, repeat=1): ...", "cannot take `repeat`"),
        ("@archspec.op\ndef f(x, y: torch.nn.Module): ...", "cannot hold its type"),
        ("archspec.op(lambda x: x)", "cannot be imported"),
        ("archspec.op('blur')", "takes an nn.Module class or a function"),
    ],
)
def test_a_faulty_plugin_is_named(text, message, plugin, cli):
    result = cli("list", "--plugin", plugin(text))
    assert result.exit_code == 1 and message in result.stderr


def test_a_plugin_that_cannot_be_found_is_named(plugin, tmp_path, cli):
    for given, message in [
        ("no_such.module", "there is no plugin"),
        (tmp_path / "none.py", "there is no plugin"),
        (plugin("", "json.py"), "the name of another module"),
        (plugin("", "my-ops.py"), "cannot import"),
    ]:
        result = cli("list", "--plugin", given)
        assert result.exit_code == 1 and message in result.stderr


def test_a_module_in_the_working_folder(plugin, monkeypatch, cli):
    monkeypatch.chdir(plugin(PROJECT).parent)
    assert "project" in cli("list", "--plugin", "mine").stdout


def test_an_entry_point_is_loaded_for_an_unknown_name(plugin, tmp_path, monkeypatch, network):
    plugin(PROJECT)
    (package := tmp_path / "mine-1.0.dist-info").mkdir()
    (package / "METADATA").write_text("Name: mine\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text("[archspec.ops]\nmine = mine\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("archspec.spec.installed._is_settled", False)
    assert network("{input: [3, 5, 5], layers: [project: 4]}").output == (4, 5, 5)


def test_a_new_definition_replaces_the_old(plugin, network):
    for factor in (2, 3):
        sys.modules.pop("mine", None)
        load_plugin(plugin(f"@archspec.op\ndef times(x):\n    return x * {factor}"))
        assert archspec.build(network("{input: [1], layers: times}"))(torch.ones(1, 1)) == factor


def test_a_class_cannot_be_mistaken_for_a_built_in_helper(plugin, network):
    load_plugin(
        plugin(PROJECT.replace("class Project", "class Scale").replace("op(", "op(name='p', "))
    )
    with pytest.raises(archspec.ArchspecError, match="named `Scale`"):
        archspec.build(network("{input: [3, 5, 5], layers: [p: 4, scale: 2]}"))


def test_export_does_not_overwrite_the_plugin(plugin, spec_file, cli):
    file, spec = plugin(PROJECT), spec_file("{input: [3, 5, 5], layers: [project: 4]}")
    assert cli("export", spec, "--plugin", file, "--out", file).exit_code == 1
    assert "class Project" in file.read_text()


def test_without_a_rule_the_shape_is_the_one_that_it_gives(plugin, network):
    load_plugin(plugin("@archspec.op\ndef halve(x):\n    return x[:, ::2, 1:]"))
    assert network("{input: [6, 5], layers: halve}").output == (3, 4)


@archspec.op
def gated_by(x, gate: torch.Tensor):
    return x * gate.sigmoid()


def test_a_plugin_reads_another_step(network):
    model = archspec.build(network("{input: [4], layers: [tanh, gated_by: {gate: input}]}"))
    x = torch.randn(2, 4)
    torch.testing.assert_close(model(x), x.tanh() * x.sigmoid())
