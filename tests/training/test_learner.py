"""The step, and each speed or memory device, against plain PyTorch."""

import copy
import itertools

import pytest
import torch
from torch import nn

import archspec
from archspec.data import Batch, Preprocessing
from archspec.training.hardware import Hardware
from archspec.training.inference import Scorer
from archspec.training.learner import Learner
from archspec.training.optimizers import Muon
from archspec.training.recipe import Recipe
from archspec.training.small_maps import SmallMapConv, use_small_map_convs
from archspec.training.team import Team

CPU = Hardware.choose("cpu", "fp32")


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def learner_of(model, network, **settings):
    recipe = Recipe(**{"optimizer": "sgd", "lr": 0.1, "weight_decay": 0.0} | settings)
    return Learner(
        copy.deepcopy(model), network, recipe, Preprocessing.of(network.input, {}), CPU, Team(), []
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
        summed, _ = learner.backward([Batch(x[:4], y[:4]), Batch(x[4:], y[4:])], 6)
        learner.update(step, 0.01)
        optimizer.zero_grad()
        (loss := nn.functional.cross_entropy(model(x), y, label_smoothing=0.1)).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimizer.step()
        average = 0.05 * average + 0.95 * model.fc.weight
        assert summed / 6 == pytest.approx(loss.item(), rel=1e-4)
    torch.testing.assert_close(learner.model.state_dict(), model.state_dict(), atol=1e-4, rtol=0)
    torch.testing.assert_close(learner.current(3, []).fc.weight, average, atol=1e-4, rtol=0)


def test_early_statistics_are_measured_as_pytorch_would(tiny):
    network = archspec.load(tiny, {"dropout": 0})
    model, batches = archspec.build(network), [batch_for(network) for _ in range(3)]
    learner = learner_of(model, network)
    assert not learner.current(100, batches).body[2].batch_norm.running_mean.any()
    torch.optim.swa_utils.update_bn(batches, model)
    for ours, theirs in zip(learner.current(5, batches).body, model.body, strict=True):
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
    summed, _ = learner_of(model, checked, label_smoothing=0.0).backward([batch], 6)
    main, aux = (
        nn.functional.cross_entropy(model(batch.images)[name], batch.labels)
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


def test_small_map_convolutions_equal_pytorchs(network):
    swapped = 0
    for size, kernel, stride in itertools.product(
        ([1, 1], [2, 2], [1, 3], [3, 2]), (1, 3, [1, 7], 5), (1, 2)
    ):
        layer = f"conv: {{out: 4, kernel: {kernel}, stride: {stride}, padding: half}}"
        checked = network(f"name: net\ninput: {[3, *size]}\nlayers: [{layer}]")
        plain = archspec.build(checked)
        use_small_map_convs(fast := copy.deepcopy(plain), checked)
        x = torch.randn(2, 3, *size, requires_grad=True)
        ours, theirs = (
            (m(x), torch.autograd.grad(m(x).square().sum(), [x, *m.parameters()]), m.state_dict())
            for m in (fast, plain)
        )
        torch.testing.assert_close(ours, theirs)
        if isinstance(fast.conv, SmallMapConv):
            swapped += 1
            assert theirs[1][1][fast.conv.live].count_nonzero() == theirs[1][1].count_nonzero()
    assert swapped > 15


@pytest.mark.parametrize("deep", [False, True])
def test_recomputing_keeps_less_and_changes_nothing(tiny, deep):
    thin = {"depths": [1, 9, 9, 9], "widths": [4] * 4, "classes": 3}
    network = archspec.load(*(("resnet", thin) if deep else (tiny,)), input=(3, 32, 32))
    model, batch, results, kept = archspec.build(network), batch_for(network), [], []
    for recompute in (False, True):
        learner, sizes = learner_of(model, network, recompute=recompute), []
        torch.manual_seed(1)
        with torch.autograd.graph.saved_tensors_hooks(
            lambda t, into=sizes: into.append(t.nbytes) or t, lambda t: t
        ):
            learner.backward([batch], 6)
        learner.update(0, 0.1)
        results.append(learner.model.state_dict())
        kept.append(sum(sizes))
    torch.testing.assert_close(*results, rtol=0, atol=0)
    assert kept[1] < kept[0] / 2


def test_only_safe_norms_are_folded(network):
    checked = network("""
        name: net
        input: [3, 6, 6]
        layers:
          - conv: {out: 4, kernel: 2, stride: 2, padding: same}
          - batch_norm: {affine: false}
          - conv: {name: read_twice, out: 4}
          - batch_norm: {name: kept}
          - add: [identity, use: read_twice]
          - conv: {kernel: 3, groups: depthwise, bias: false}
          - batch_norm
          - flatten
    """)
    model, x = archspec.build(checked), torch.randn(5, 3, 6, 6)
    model(3 * x + 1)  # moves the statistics away from 0 and 1
    scorer = Scorer(model, checked, Preprocessing.of(checked.input, {}), CPU)
    torch.testing.assert_close(scorer(x), model.eval()(x))
    assert [name for name, m in scorer.model.named_modules() if isinstance(m, nn.BatchNorm2d)] == [
        "kept"
    ]
