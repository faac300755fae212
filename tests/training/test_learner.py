"""The step, and each speed or memory device, against plain PyTorch."""

import copy

import pytest
import torch
from torch import nn

import archspec
from archspec.data import Batch, Preprocessing
from archspec.data.samples import Arrays
from archspec.runs.recipe import Recipe
from archspec.runtime.device import Hardware
from archspec.runtime.distributed import ALONE
from archspec.tasks.classification import Classification
from archspec.training.learner import Learner
from archspec.training.muon import Muon

CPU = Hardware.choose("cpu", "fp32")


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def learner_of(model, network, hardware=CPU, **settings):
    recipe = Recipe(
        **{"optimizer": "sgd", "lr": 0.1, "momentum": 0.9, "weight_decay": 0.0} | settings
    )
    task = Classification(network, list(map(str, range(network.output[0]))))
    task.begin(recipe, Arrays(torch.arange(network.output[0]), None), hardware.device)
    return Learner(
        copy.deepcopy(model),
        task,
        recipe,
        Preprocessing.of(network.input, {}),
        hardware,
        ALONE,
        [],
    )


def batch_for(network, count=6):
    return Batch(torch.randn(count, *network.input), torch.randint(network.output[0], [count]))


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("sgd", lambda p: torch.optim.SGD(p, 0.01, 0.9, nesterov=True)),
        ("adam", lambda p: torch.optim.Adam(p, 0.01)),
        ("adamw", lambda p: torch.optim.AdamW(p, 0.01, (0.9, 0.99))),
        ("rmsprop", lambda p: torch.optim.RMSprop(p, 0.01, momentum=0.9)),
    ],
)
def test_accumulated_clipped_and_averaged_steps_equal_a_plain_loop(tiny, name, reference):
    network = archspec.load(tiny, {"dropout": 0, "norm": "identity"})
    model = archspec.build(network)
    learner = learner_of(model, network, optimizer=name, weight_decay=0.1, clip=0.1, ema=0.05)
    groups = [{"params": [p], "weight_decay": 0.1 * (p.dim() > 1)} for p in model.parameters()]
    optimizer, average = reference(groups), model.fc.weight.detach().clone()
    for step in range(3):
        x, y = batch_for(network)
        summed, *_ = learner.backward([Batch(x[:4], y[:4]), Batch(x[4:], y[4:])], 6)
        learner.update(step, 0.01)
        optimizer.zero_grad()
        (loss := nn.functional.cross_entropy(model(x), y, label_smoothing=0.1)).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimizer.step()
        average = 0.05 * average + 0.95 * model.fc.weight
        assert summed / 6 == pytest.approx(loss.item(), rel=1e-4)
    torch.testing.assert_close(learner.model.state_dict(), model.state_dict(), atol=1e-4, rtol=0)
    torch.testing.assert_close(
        learner.model_to_validate(3, []).fc.weight, average, atol=1e-4, rtol=0
    )


def test_early_statistics_are_measured_as_pytorch_would(tiny):
    network = archspec.load(tiny, {"dropout": 0})
    model, batches = archspec.build(network), [batch_for(network) for _ in range(3)]
    learner = learner_of(model, network)
    assert not learner.model_to_validate(100, batches).body[2].batch_norm.running_mean.any()
    torch.optim.swa_utils.update_bn(batches, model)
    for ours, theirs in zip(learner.model_to_validate(5, batches).body, model.body, strict=True):
        torch.testing.assert_close(ours.batch_norm.running_var, theirs.batch_norm.running_var)
        assert not ours.batch_norm.training and ours.batch_norm.momentum == 0.1


def test_auxiliary_heads_count_by_their_weight(network):
    checked = network("""
        name: two_heads
        input: [4]
        layers:
          - linear: {name: aux, out: 3}
          - linear: {name: features, out: 5}
          - linear: {name: main, out: 3}
        outputs: [main, aux, features]
    """)
    model, batch = archspec.build(checked), batch_for(checked)
    summed, *_ = learner_of(model, checked, label_smoothing=0.0).backward([batch], 6)
    main, aux = (
        nn.functional.cross_entropy(model(batch.inputs)[name], batch.targets)
        for name in ("main", "aux")
    )
    assert summed / 6 == pytest.approx((main + 0.3 * aux).item(), rel=1e-5)


@pytest.mark.parametrize("shape", [(8, 20), (20, 8)])
def test_muon_equals_pytorchs_on_a_matrix(shape):
    ours, theirs = torch.ones(shape), torch.ones(shape)
    settings = {"lr": 0.1, "momentum": 0.9, "weight_decay": 0.1}
    optimizers = (
        Muon({ours: ...}, torch.float32, **settings),
        torch.optim.Muon([theirs], ns_steps=3, adjust_lr_fn="match_rms_adamw", **settings),
    )
    for _ in range(3):
        ours.grad = theirs.grad = torch.randn(shape)
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours, theirs, atol=0.005, rtol=0)  # theirs works in bf16


def test_sgd_in_fp16_survives_a_skipped_first_step(tiny):
    network = archspec.load(tiny, {"dropout": 0, "norm": "identity"})
    model, batch = archspec.build(network), batch_for(network)
    learner = learner_of(model, network, hardware=Hardware.choose("cpu", "fp16"))
    learner.backward([batch], 6)
    learner.model.fc.weight.grad[0] = torch.inf
    torch.use_deterministic_algorithms(True)  # which fills uninitialised memory with NaN
    try:
        learner.update(0, 0.1)
    finally:
        torch.use_deterministic_algorithms(False)
    learner.backward([batch], 6)
    learner.update(1, 0.1)

    nn.functional.cross_entropy(model(batch.inputs), batch.targets, label_smoothing=0.1).backward()
    torch.optim.SGD(model.parameters(), 0.1, 0.9, nesterov=True).step()
    torch.testing.assert_close(learner.model.state_dict(), model.state_dict(), atol=1e-3, rtol=0)


def test_clipping_spreads_no_overflow_from_one_optimiser_to_another(tiny):
    network = archspec.load(tiny)
    half = Hardware.choose("cpu", "fp16")
    learner = learner_of(archspec.build(network), network, half, optimizer="muon", clip=1)
    learner.scaler = torch.GradScaler("cpu", init_scale=1)
    learner.backward([batch_for(network)], 6)
    next(learner.model.parameters()).grad[0] = torch.nan
    learner.update(0, 0.1)
    assert all(weight.isfinite().all() for weight in learner.model.parameters())
