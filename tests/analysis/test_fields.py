"""Receptive fields, against the pixels that a gradient reaches."""

import pytest
import torch
import torchvision
from torch import nn

import archspec
from archspec.analysis.fields import last_local_field, receptive_fields


def reached(model, shape):
    """The extent, on each axis, of the inputs that the middle output depends on."""
    for name, parameter in model.named_parameters():  # positive, so that nothing cancels
        nn.init.constant_(parameter, 0 if "bias" in name else 1 / parameter[0].numel())
    for name, module in list(model.named_modules()):
        if isinstance(module, nn.MaxPool2d):  # which would pass the gradient to one pixel only
            window = module.kernel_size, module.stride, module.padding
            model.set_submodule(name, nn.AvgPool2d(*window))
    x = torch.ones(1, *shape, requires_grad=True)
    y = model.eval()(x)[0].sum(0)
    y[tuple(size // 2 for size in y.shape)].backward()
    places = x.grad[0].sum(0).nonzero()
    return tuple((places.amax(0) - places.amin(0) + 1).tolist())


@pytest.mark.parametrize(("name", "size"), [("resnet18", 435), ("resnet50", 427)])
def test_resnets_see_what_torchvisions_see(name, size):
    backbone = nn.Sequential(*list(torchvision.models.get_model(name).children())[:-2])
    field = last_local_field(receptive_fields(archspec.load(name)))
    assert reached(backbone, (3, 512, 32))[0] == size
    assert field[:2] == ((size, size), (32, 32))


@pytest.mark.parametrize(
    ("shape", "layers"),
    [
        ((2, 64), "[conv: {kernel: 5, stride: 2}, conv: {kernel: 3, dilation: 4}]"),
        ((1, 16, 16, 16), "[conv: {kernel: [1, 3, 5]}, avg_pool: 2, conv: {kernel: 3}]"),
        (
            (2, 40, 40),
            "[max_pool: 2, concat: [conv: {kernel: [1, 7], padding: half},"
            " conv: {kernel: [3, 1], padding: half}]]",
        ),
        (
            (2, 64, 64),
            "[conv: {name: skip, kernel: 3, padding: 1}, avg_pool: 2, conv: {kernel: 3, padding: 1},"
            " conv_transpose: {kernel: 2, stride: 2}, add: [identity, use: skip]]",
        ),
        (
            (2, 32, 32),
            "[conv: {kernel: [3, 5], stride: 2}, permute: [1, 2, 0], linear: {out: 4, axis: -1},"
            " gelu, permute: [2, 0, 1], conv: {kernel: 3}]",
        ),
        ((2, 32, 32), "[conv: {name: shared, kernel: 3}, avg_pool: 2, reuse: shared]"),
    ],
)
def test_other_layers(network, shape, layers):
    net = network(f"input: {list(shape)}\nlayers: {layers}")
    assert receptive_fields(net)[net.root].size == reached(archspec.build(net), shape)


@pytest.mark.parametrize(
    "mixing",
    ["multiply: [[global_avg_pool: {keepdim: true}, sigmoid], identity]", "instance_norm"],
)
def test_a_gate_or_a_norm_over_the_map_sees_everything_and_keeps_the_stride(network, mixing):
    net = network(f"input: [4, 16, 16]\nlayers: [avg_pool: 2, {mixing}, avg_pool: 2]")
    field = receptive_fields(net)[net.root]
    assert field.is_global
    assert field.stride == (4, 4)


def test_attention_sees_everything():
    net = archspec.load("vit_b_16")
    fields = receptive_fields(net)
    assert last_local_field(fields).is_global
    assert all(fields[layer].is_global for layer in net.layers if layer.kind == "attention")


def test_windowed_attention_leaves_the_field_unknown():
    assert not any(last_local_field(receptive_fields(archspec.load("swin_t"))))
