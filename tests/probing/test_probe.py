import json

import pytest
import torch

import archspec


def codes(result):
    return [problem.code for problem in result.problems]


@pytest.mark.parametrize("size", [75, pytest.param(299, marks=pytest.mark.slow)])
def test_learned_shortcuts_are_flagged_and_explained(size):
    result = archspec.probe("inception_resnet_v2_projected", input=(3, size, size))
    assert codes(result) == ["exploding-gradient"]
    assert "40 residuals have a learned shortcut" in result.verdict


@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        ("inception_resnet_v2", {"input": (3, 75, 75)}),
        ("resnet50", {"input": (3, 64, 64)}),
        ("resnet18", {"input": (3, 64, 64), "params": {"zero_init_residual": True}}),
        pytest.param("inception_resnet_v2", {}, marks=pytest.mark.slow),
        pytest.param("resnet50", {}, marks=pytest.mark.slow),
    ],
)
def test_networks_that_train_pass(name, overrides):
    assert archspec.probe(name, **overrides).problems == []


@pytest.mark.parametrize(
    ("layers", "expected", "words"),
    [
        (
            "sequence: {repeat: 12, layers: [linear: 32, sigmoid]}, linear: 5",
            "vanishing-signal",
            "`sigmoid`",
        ),
        ("linear: {repeat: 9, out: 32, init: {normal: 1}}", "exploding-signal", "normalises"),
        ("linear: {out: 32, init: zeros}, relu, linear: 5", "vanishing-signal", "starts at zero"),
        ("linear: 32, use: input, linear: 5", "no-gradient", "`linear`"),
        ("linear: 5, softmax, flatten", "squashed-logits", "raw logits"),
        ("linear: 8, relu, linear: 32, sigmoid", None, "Healthy"),
        (
            "residual: {repeat: 9, layers: [linear: 32, stochastic_depth: 0.9]}, linear: 5",
            None,
            "Healthy",
        ),
        (
            "linear: 32, residual: [linear: 32, multiply: [identity, learned: {init: {constant: 1e-6}}]], linear: 5",
            None,
            "Healthy",
        ),
        (
            "concat: {name: c, branches: [sequence: {repeat: 20, layers: [linear: 32, sigmoid, dropout]}]}, linear: 5",
            "vanishing-signal",
            "`sigmoid`",
        ),
        ("linear: 5, softmax", "squashed-logits", "raw logits"),
        ("linear: {out: 5, init: {normal: 9}}", "high-loss", "uniform guess"),
        ("linear: 32, relu, linear: {out: 5, init: zeros}", None, "one step only"),
    ],
)
def test_each_fault_has_its_reason(network, layers, expected, words):
    result = archspec.probe(network(f"input: [32]\nlayers: [{layers}]"))
    assert codes(result) == [expected] * bool(expected) and words in result.verdict


def test_the_command_plots_and_leaves_the_generator_alone(cli, tmp_path):
    state = torch.get_rng_state()
    result = cli("probe", "resnet18", "--input", "3,32,32", "--plot", tmp_path / "p.png", "--json")
    assert json.loads(result.stdout)["ok"] and torch.equal(state, torch.get_rng_state())
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
