"""Every op in the registry against PyTorch, on generated arguments."""

import pytest
import random_specs
import torch
from ops.cases import cases
from ops.references import REFERENCES
from oracles import construct, count_macs

from archspec.ops import OPS, ShapeError, Tokens


def fitting_cases(name):
    """Each with its module, an input, and the other tensors that it reads."""
    torch.manual_seed(0)
    found = []
    for op, shape in cases(name):
        try:
            op.output(shape)
        except ShapeError:
            continue
        limit = op.index_limit()
        x = torch.randint(limit, (2, *shape)) if limit else torch.randn(2, *shape)
        others = {
            key: torch.randn(*([] if mark.weights else [2]), *getattr(op, key).shape)
            for key, mark in op.operands().items()
            if getattr(op, key)
        }
        found.append((op, shape, construct(op.call(shape)), x, others))
    assert len(found) >= 3
    return found


@pytest.mark.parametrize("name", random_specs.BUILT_IN)
def test_shape_parameters_and_macs(name):
    for op, shape, module, x, others in fitting_cases(name):
        assert module(x.clone(), **others).shape == (2, *op.output(shape)), (op, shape)
        assert sum(p.numel() for p in module.parameters()) == op.parameters(shape), (op, shape)
        with torch.backends.mkldnn.flags(enabled=False):  # whose LSTM hides its products
            assert count_macs(module.eval(), x, **others) == op.macs(shape), (op, shape)
        if op.storage == "own":  # what lets a ReLU overwrite it
            assert module(x, **others).data_ptr() != x.data_ptr()
            result = module(x.requires_grad_(x.is_floating_point()), **others)
            torch.relu_(result).sum().backward()


@pytest.mark.parametrize("name", random_specs.BUILT_IN)
@torch.no_grad()
def test_values(name, fixed_noise):
    for op, shape, module, x, others in fitting_cases(name):
        for parameter in module.eval().parameters():
            parameter.normal_(std=0.5)
        for key, buffer in module.named_buffers():
            if key.startswith("running_"):
                buffer.uniform_(0.5, 1.5)
        if "mask" in others:
            others["mask"] = (others["mask"] > 0).index_fill(-1, torch.tensor(0), True)
        expected = REFERENCES[name](op, module, x.clone(), **others)
        found = module(x, **others)
        torch.testing.assert_close(
            found, expected, rtol=1e-4, atol=1e-4, equal_nan=True, msg=f"{op!r} {shape}"
        )


def test_a_causal_convolution_sees_no_later_position():
    op = OPS["conv"](kernel=3, dilation=2, padding="causal")
    module, x = construct(op.call((2, 12))), torch.randn(1, 2, 12, requires_grad=True)
    module(x)[..., 7].sum().backward()
    assert x.grad[0, 0].nonzero().flatten().tolist() == [3, 5, 7]


def test_causal_attention_sees_no_later_token():
    op = OPS["attention"](heads=2, causal=True)
    module, x = construct(op.call(Tokens((6, 4)))), torch.randn(1, 6, 4, requires_grad=True)
    module(x)[:, 3].sum().backward()
    assert x.grad[0].any(1).tolist() == [True] * 4 + [False] * 2


@pytest.mark.parametrize(
    ("name", "dropped_together"),
    [("dropout", ()), ("channel_dropout", (2, 3)), ("stochastic_depth", (1, 2, 3))],
)
def test_in_training_dropping_keeps_the_mean(name, dropped_together):
    torch.manual_seed(0)
    y = construct(OPS[name](p=0.25).call((4, 3, 3)))(torch.ones(2000, 4, 3, 3))
    assert y.unique().tolist() == pytest.approx([0, 4 / 3])
    assert y.mean().item() == pytest.approx(1, abs=0.05)
    for axis in (1, 2, 3):
        is_constant = bool((y.amin(axis) == y.amax(axis)).all())
        assert is_constant == (axis in dropped_together)
