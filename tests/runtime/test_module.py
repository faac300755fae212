"""What `build` returns is an ordinary nn.Module."""

import copy
import gc
import pickle
import subprocess
import sys
import traceback

import pytest
import torch

import archspec
from archspec.runtime import verify

SPEC = """
    input: [3, 9, 9]
    blocks:
      cell:
        params: {out: 4, scale: 0.5}
        layers:
          - residual: {scale: $scale, layers: [conv: $out, batch_norm], project: [conv: $out]}
          - relu
    layers:
      - conv: {name: stem, kernel: 2, stride: 2, padding: same}
      - cell: {name: stage, repeat: 2}
      - sequence: {name: mixed, layers: [concat: [max_pool: 1, use: stem], dropout]}
      - global_avg_pool
      - linear: {name: fc, out: 5}
"""


@pytest.fixture
def model(network):
    return archspec.build(network(SPEC)).eval()


@pytest.fixture
def x():
    return torch.randn(2, 3, 9, 9)


def test_it_prints_its_blocks(model):
    assert "(stage): Sequential(\n    (0): Cell(" in repr(model)


def test_a_deep_copy_is_independent(model, x):
    twin, before = copy.deepcopy(model), model(x)
    torch.nn.init.zeros_(model.fc.weight)
    assert torch.equal(twin(x), before)


def test_it_unpickles_in_a_fresh_process(model, x, tmp_path):
    (tmp_path / "model.pkl").write_bytes(pickle.dumps((model, x, model(x).detach())))
    code = "import pickle, torch; m, x, y = pickle.load(open('model.pkl', 'rb')); assert torch.allclose(m(x), y)"
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=False).returncode == 0


def test_hooks_and_dtypes(model, x):
    seen = []
    model.stage[1].register_forward_hook(
        lambda _module, _inputs, y: seen.append((y.shape, y.dtype))
    )
    model.to(torch.float64)(x.double())
    assert seen == [((2, 4, 5, 5), torch.float64)]


def test_backward_hooks_work_without_in_place_activations(network, x):
    model, seen = archspec.build(network(SPEC + "    defaults: {relu: {inplace: false}}\n")), []
    for module in model.stage.modules():
        module.register_full_backward_hook(lambda module, *_: seen.append(module))
    model(x).sum().backward()
    assert set(seen) == set(model.stage.modules())


@pytest.mark.parametrize(
    "transform",
    [
        lambda model, x: torch.fx.symbolic_trace(model),
        lambda model, x: torch.export.export(model, (x,)).module(),
        lambda model, x: torch.compile(model, fullgraph=True, backend="aot_eager"),
        pytest.param(lambda model, x: torch.compile(model, fullgraph=True), marks=pytest.mark.slow),
    ],
    ids=["fx", "export", "dynamo", "inductor"],
)
def test_pytorchs_graph_tools(model, x, transform):
    torch.testing.assert_close(transform(model, x)(x), model(x))


def test_a_traceback_shows_the_generated_line(model):
    with pytest.raises(RuntimeError) as caught:
        model(torch.zeros(1, 7, 9, 9))
    assert "self.stem(x)" in "".join(traceback.format_tb(caught.tb))


def test_verification_names_the_layer_that_differs(network):
    checked = network(SPEC)
    model = archspec.build(checked)
    assert verify(model, checked) == (len(checked.layers), checked.parameters)
    assert model.training and not model.stem._forward_hooks

    model.stage[1].conv = torch.nn.Conv2d(4, 4, 1, bias=False)
    with pytest.raises(archspec.SpecError, match=r"stage\.1\.conv has 16 parameters, not 20"):
        verify(model, checked)
    model.stage[1].conv = torch.nn.Conv2d(4, 4, 2)
    with pytest.raises(archspec.SpecError, match=r"stage\.1\.conv was inferred to give 4×5×5"):
        verify(model, checked)


def test_a_source_stays_loaded_just_as_long_as_something_built_from_it(model, x):
    def loaded():
        return sum(name.startswith("archspec_generated") for name in sys.modules)

    stage = copy.deepcopy(model.stage)
    expected = stage(features := model.stem(x))
    gc.collect()
    before = loaded()
    for width in range(1, 30):
        archspec.build({"input": [4], "layers": [{"linear": width}]})
    assert loaded() <= before + 1
    compiled = torch.compile(stage, fullgraph=True, backend="eager")
    torch.testing.assert_close(compiled(features), expected)
