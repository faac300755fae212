"""Each pass against the plain module, on random specs that draw on every op and on a plugin."""

import copy
import os
import random
from collections import Counter

import pytest
import torch
from random_specs import BUILT_IN, classifier

import archspec
from archspec import passes
from archspec.data.seeds import seeded
from archspec.runtime.rewriting import channels_last, rewrite, use_channels_last
from archspec.runtime.verification import example_inputs

PASSES = [getattr(passes, name) for name in passes.__all__ if name.islower()]
ROUNDS = int(os.environ.get("ARCHSPEC_TEST_BATCHES", "4"))


def behaviour(model, x, training, finish=lambda y: y):
    """Its output, its gradients and its state after one batch."""
    x = x.clone().requires_grad_() if x.is_floating_point() else x
    leaf = x if x.requires_grad else torch.zeros((), requires_grad=True)
    with seeded(0):
        y = finish(model.train(training)(x * 1))
    weights = dict(model.named_parameters())
    gradients = torch.autograd.grad(
        y.sin().sum(), [leaf, *weights.values()], allow_unused=True, materialize_grads=True
    )
    by_key = dict(zip(weights, gradients[1:], strict=True))
    return {"output": y, "input": gradients[0], "weights": by_key, "state": model.state_dict()}


def what_it_leaves_out(each, network):
    if each is passes.drop_final_squash:
        (path,) = each(network).replaced
        if network.calls[path][0].kind == "sigmoid":
            return torch.sigmoid
    elif each is not passes.end_in_logits:
        return lambda y: y
    return lambda y: y.softmax(1)


def with_random_state(model):
    for tensor in model.state_dict().values():
        if tensor.is_floating_point():
            tensor.copy_(
                0.2 + torch.rand_like(tensor)
                if tensor.dim() < 2
                else tensor + 0.1 * torch.randn(tensor.shape)
            )
    return model


def changes_something(result):
    marked = result.contiguous | result.logarithms | result.in_fp32 | result.dense_gradients
    return bool(result.replaced or result.recomputed or marked)


@pytest.mark.parametrize(
    "round", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, ROUNDS))]
)
def test_every_pass_equals_the_plain_module(round, awkward, fixed_noise):
    acted, met = Counter(), set()
    for name in [*BUILT_IN, awkward]:
        network = classifier(random.Random(f"{round} {name}"), name)
        print(network.spec.to_yaml())
        met |= {layer.kind for layer in network.layers}
        torch.manual_seed(round)
        plain = with_random_state(archspec.build(network)).double()
        for layer in filter(
            lambda layer: layer.op.random, network.layers
        ):  # masks follow the layout
            plain.get_submodule(layer.path).register_forward_pre_hook(
                lambda _, x: x[0].contiguous()
            )
        x = torch.rand(3, *network.input, dtype=torch.double) + 0.1
        x = example_inputs(network, 3)[0] if network.integers else x
        for each in PASSES:
            if not changes_something(each(network)):
                continue
            acted[each] += 1
            for training in [False] if each is passes.fold_norms else [False, True]:
                fast = rewrite(copy.deepcopy(plain), network, each)
                given = x
                if each in (passes.avoid_channels_last, passes.compact_concat_gradients):
                    fast, given = use_channels_last(fast), channels_last(x)
                found = behaviour(fast, given, training, what_it_leaves_out(each, network))
                expected = behaviour(copy.deepcopy(plain), x, training)
                gradients = [expected["input"], *expected["weights"].values()]
                if not all(g.isfinite().all() for g in gradients):  # as for the root of a negative
                    continue
                if each is passes.fold_norms:  # its weights are other ones
                    found, expected = ([r["output"], r["input"]] for r in (found, expected))
                torch.testing.assert_close(found, expected, rtol=1e-6, atol=1e-6)
    assert met == {*BUILT_IN, awkward}
    assert all(acted[each] >= 5 for each in PASSES), acted


def test_a_rewrite_leaves_the_module_and_the_tree_as_they_were():
    network = archspec.load("resnet18", {"classes": 3}, (3, 32, 32))
    model = archspec.build(network).eval()
    text, state, ops = str(model), copy.deepcopy(model.state_dict()), [n.op for n in network.layers]
    fast = rewrite(model, network, *PASSES)
    assert "BatchNorm" not in str(fast) and "SmallMapConv" in str(fast)
    assert (str(model), [layer.op for layer in network.layers]) == (text, ops)
    torch.testing.assert_close(model.state_dict(), state)
