"""Reduced precision and `compile` change how a step is computed, and not what it comes to."""

import pytest
import torch

SPEC = """
    name: net
    input: [3, 8, 8]
    params: {classes: 3}
    layers:
      - [conv: {out: 8, kernel: 3, padding: half, bias: false}, batch_norm, tanh]
      - concat:
          - [conv: {kernel: 5, stride: 2, padding: half, groups: depthwise}, tanh]
          - avg_pool: 2
      - [global_avg_pool, linear: $classes]
"""
STEPS = {"optimizer": "sgd", "lr": 0.05, "epochs": 4}


def assert_near(found, expected, start, share):
    """Within a share of how far training has moved each tensor."""
    for key in (key for key, value in expected.items() if value.is_floating_point()):
        moved = (expected[key] - start[key]).norm()
        assert (found[key] - expected[key]).norm() <= share * moved + 1e-6, key


@pytest.mark.parametrize(("precision", "share"), [("fp16", 0.02), ("bf16", 0.1)])
def test_mixed_precision_follows_fp32(train, last, spec_file, precision, share):
    spec = spec_file(SPEC)
    start, exact = last(train(spec, lr=1e-12, max_steps=1)), last(train(spec, **STEPS))
    reduced = last(train(spec, precision=precision, **STEPS))
    assert_near(reduced, exact, start, share)
    assert not torch.equal(reduced["conv.weight"], exact["conv.weight"])


@pytest.mark.slow
def test_a_compiled_run_equals_an_eager_one(train, last, spec_file):
    spec, graphs = spec_file(SPEC), torch._dynamo.utils.counters["stats"]
    before = graphs["unique_graphs"]
    compiled = last(train(spec, compile=True, **STEPS))
    assert graphs["unique_graphs"] > before
    torch.testing.assert_close(compiled, last(train(spec, **STEPS)), rtol=1e-3, atol=1e-4)
