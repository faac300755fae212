"""Exports of networks with tokens or noise, and the arguments of exported source."""

import inspect
import os
import random
import runpy
from pathlib import Path

import onnxruntime
import pytest
import torch
from random_specs import SpecWriter, checked

import archspec
from archspec.codegen import generate_family

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALLER = {
    "crnn": {"hidden": 8},
    "transformer": {"vocabulary": 50, "width": 16, "depth": 1},
    "vae": {},
    "wavenet": {"depth": 2},
}
OTHER_VALUES = {
    "convnext_tiny": {"depths": [1, 3, 2, 1], "width": 20, "stochastic_depth": 0.3},
    "inception_resnet_v2": {"repeats": [1, 3, 2], "scales": [0.3, 0.2, 1], "m": 20, "n": 28},
    "resnet50": {"depths": [1, 3, 1, 2], "widths": [6, 6, 12, 18], "groups": 3, "classes": 5},
    "unet": {"width": 3, "classes": 7},
    "vit_b_16": {"width": 30, "depth": 1, "heads": 5, "dropout": 0.3, "classes": 4},
}


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["onnx", "pt2"])
@pytest.mark.parametrize("name", SMALLER)
def test_the_examples_export(name, suffix, tmp_path):
    network = archspec.load(EXAMPLES / f"{name}.yaml", SMALLER[name])
    with pytest.warns(archspec.exporter.ExportWarning, match="untrained"):
        assert archspec.export(network, tmp_path / f"model.{suffix}").difference < 1e-4


@pytest.mark.filterwarnings("ignore")
def test_exported_noise_is_drawn_anew(tmp_path):
    archspec.export(archspec.loads("{input: [999], layers: [noise: 2]}"), tmp_path / "a.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    first, second = (session.run(None, {"input": torch.ones(4, 999).numpy()})[0] for _ in range(2))
    assert (first != second).all() and first.std() == pytest.approx(2, rel=0.1)


def exported_class(network, folder):
    generated = generate_family(network)
    (folder / "net.py").write_text(generated.source)
    return runpy.run_path(folder / "net.py")[generated.class_name]


@pytest.mark.parametrize("name", OTHER_VALUES)
def test_an_argument_builds_what_set_would(name, tmp_path):
    cls, models = exported_class(archspec.load(name), tmp_path), []
    for build in (lambda params: cls(**params), lambda params: archspec.build(name, params)):
        torch.manual_seed(0)
        model = build(OTHER_VALUES[name])
        models.append((model.state_dict(), model(torch.ones(2, *archspec.load(name).input))))
    torch.testing.assert_close(*models, rtol=0, atol=0)


@pytest.mark.parametrize(
    "step",
    [
        "relu: {when: $size > 100}",
        'conv: "round_to($size, 64)"',
        "concat: [branch: {repeat: $size, layers: [conv: 1]}]",
        "cell: $size",
        "relu: {repeat: $size, when: $i < 50}",
        "residual: {layers: [conv: 3], project: [conv: 3]}",
    ],
)
def test_a_parameter_that_source_cannot_follow_is_no_argument(step, tmp_path):
    text = f"""
        input: [2, 4]
        params: {{size: 4, classes: 3}}
        blocks: {{cell: {{params: {{n: ~}}, layers: [tanh: {{when: $n > 100}}]}}}}
        layers: [conv: $size, {step}, conv: $classes]
    """
    assert list(inspect.signature(exported_class(archspec.loads(text), tmp_path)).parameters) == [
        "classes"
    ]


def test_a_formula_stays_although_its_value_is_the_default_at_every_size_tried(tmp_path):
    network = archspec.loads("""
        input: [2, 16]
        params: {depth: 2}
        blocks: {cell: {params: {pace: 1}, layers: [conv: {stride: $pace}]}}
        layers: [cell: {repeat: $depth, pace: 2 if $i == 6 else 1}]
    """)
    assert exported_class(network, tmp_path)(depth=8)(torch.ones(1, 2, 16)).shape == (1, 2, 8)


@pytest.mark.filterwarnings("ignore")
def test_a_query_without_keys_is_the_same_in_onnx(tmp_path):
    layers = "embedding: {count: 9, out: 8}, attention: {heads: 2, causal: true, mask: input}"
    network = archspec.loads(f"{{input: [4], layers: [{layers}]}}")
    model, padded = archspec.build(network).eval(), torch.tensor([[0, 0, 3, 5]])
    archspec.export(network, tmp_path / "a.onnx", weights=model.state_dict())
    (found,) = onnxruntime.InferenceSession(tmp_path / "a.onnx").run(
        None, {"input": padded.numpy()}
    )
    torch.testing.assert_close(torch.from_numpy(found), model(padded))


@pytest.mark.parametrize("batch", range(int(os.environ.get("ARCHSPEC_TEST_BATCHES", "4"))))
def test_random_arguments_of_random_specs_build_what_set_would(batch, tmp_path, fixed_noise):
    values = {"width": [1, 3, 6, 12], "wide": [2, 6, 24], "kernel": [2, 5, 7], "stride": [2, 4]}
    compared = 0
    for seed in range(batch * 60, batch * 60 + 60):
        rng = random.Random(seed)
        if not (network := checked(spec := SpecWriter(rng).spec())):
            continue
        cls = exported_class(network, tmp_path)
        names = inspect.signature(cls).parameters.keys() - {"args", "kwargs"}
        params = {name: rng.choice(values.get(name, [0.0, 1.0, 0.7])) for name in sorted(names)}
        if not (params and (other := checked(spec | {"params": spec["params"] | params}))):
            continue
        expected, found, x = archspec.build(other), cls(**params), torch.randn(2, *other.input)
        found.load_state_dict(expected.state_dict())
        torch.testing.assert_close(
            found.eval()(x), expected.eval()(x), equal_nan=True, msg=str(seed)
        )
        compared += 1
    assert compared >= 2
