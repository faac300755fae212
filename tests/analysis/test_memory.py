"""The memory estimate, against the tensors that PyTorch really holds."""

import weakref

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import archspec
from archspec.analysis.memory import Training, training_memory
from archspec.runtime.verification import example_inputs


def saved_for_backward(net, batch, precision="fp32"):
    """Bytes that autograd saves, with the inputs and outputs but without the weights."""
    model, inputs, storages = archspec.build(net), example_inputs(net, batch), {}

    def note(tensor):
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor

    with (
        torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor),
        torch.autocast("cpu", torch.bfloat16, enabled=precision == "bf16"),
    ):
        outputs = model(*inputs)
    for tensor in tree_leaves([inputs, outputs]):
        note(tensor)
    for tensor in model.state_dict().values():
        storages.pop(tensor.untyped_storage().data_ptr(), None)
    return sum(storage.nbytes() for storage in storages.values())


class Peak(TorchDispatchMode):
    """The most bytes that were alive at once, of all the tensors made within."""

    def __init__(self):
        super().__init__()
        self.alive, self.now, self.peak = set(), 0, 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        for tensor in filter(torch.is_tensor, tree_leaves(result)):
            if id(storage := tensor.untyped_storage()) not in self.alive:
                self.alive.add(id(storage))
                self.now += storage.nbytes()
                weakref.finalize(storage, self.free, id(storage), storage.nbytes())
        self.peak = max(self.peak, self.now)
        return result

    def free(self, key, size):
        self.alive.remove(key)
        self.now -= size


def measured_peak(net, training):
    with Peak() as memory:
        model = archspec.build(net)
        if training.optimizer == "sgd":
            optimizer = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9)
        else:
            optimizer = torch.optim.AdamW(model.parameters())
        for batch in (2, training.batch_size):  # the first step makes the optimiser's state
            optimizer.zero_grad()
            with torch.autocast("cpu", torch.bfloat16, enabled=training.precision == "bf16"):
                loss = model(torch.zeros(batch, *net.input)).float().mean()
            loss.backward()
            optimizer.step()
    return memory.peak


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "training"),
    [
        ("resnet18", Training(32)),
        ("resnet18", Training(16, "bf16", "sgd")),
        ("resnet50", Training(8)),
        ("inception_resnet_v2", Training(2)),
    ],
)
def test_the_total_is_near_the_peak_of_a_real_step(name, training):
    net = archspec.load(name)
    estimate = training_memory(net, training).total
    assert estimate == pytest.approx(measured_peak(net, training), rel=0.05)


@pytest.mark.parametrize(
    "name",
    ["resnet18", "mobilenet_v3_large", "efficientnet_b0", "shufflenet_v2_x1_0", "squeezenet1_1"],
)
def test_it_counts_what_autograd_saves(name):
    net = archspec.load(name, input=(3, 96, 96))
    kept = 2 * training_memory(net, Training()).kept_per_sample
    assert kept == pytest.approx(saved_for_backward(net, 2), rel=0.03)


@pytest.mark.parametrize(
    "spec",
    [
        "input: [64, 32]\nlayers: [layer_norm: {axis: -1}, attention: 2, linear: {out: 8, axis: -1}]",
        "input: [4, 8, 8, 8]\nlayers: [conv: {name: c, kernel: 3}, silu, reuse: c, max_pool: 2]",
        "input: {a: [4, 256], b: [4, 256]}\noutputs: [x, y]\n"
        "layers: [conv: {name: x}, multiply: [identity, [use: b, conv]], tanh: {name: y}]",
    ],
)
def test_tokens_shared_weights_and_several_inputs(network, spec):
    net = network(spec)
    kept = 2 * training_memory(net, Training()).kept_per_sample
    assert kept == pytest.approx(saved_for_backward(net, 2), rel=0.03)


def test_the_largest_batch_fits_and_the_next_does_not():
    net, budget = archspec.load("resnet50"), 8 * 10**9
    largest = training_memory(net, Training(budget=budget)).largest_batch
    totals = [training_memory(net, Training(batch)).total for batch in (largest, largest + 1)]
    assert totals[0] <= budget < totals[1]
    assert training_memory(net, Training(budget=10**6)).largest_batch == 0
