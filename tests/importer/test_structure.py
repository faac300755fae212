"""Handwritten models come out equal, and in the form that a person would write."""

from collections import OrderedDict

import pytest
import torch
import torch.nn.functional as F
from timm.layers import BlurPool2d, ScaledStdConv2dSame, StdConv2d
from timm.layers.grn import GlobalResponseNorm
from torch import nn
from torchvision.ops import StochasticDepth

import archspec


class Model(nn.Module):
    """A model from a function and the modules that it uses."""

    def __init__(self, forward, **members):
        super().__init__()
        self.run = forward
        for name, member in members.items():
            setattr(self, name, member)

    def forward(self, x):
        return self.run(self, x)


def conv(inputs=3, outputs=3, **options):
    return nn.Conv2d(inputs, outputs, 3, **{"padding": 1} | options)


class BasicBlock(nn.Module):
    def __init__(self, inputs, outputs, stride=1, drop=0.0):
        super().__init__()
        self.conv1 = conv(inputs, outputs, stride=stride, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs, momentum=0.03)
        self.conv2 = conv(outputs, outputs, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs, momentum=0.03)
        self.relu = nn.ReLU(inplace=True)
        self.drop = StochasticDepth(drop, "row")
        self.downsample = nn.Conv2d(inputs, outputs, 1, stride) if stride > 1 else None

    def forward(self, x):
        identity = x if self.downsample is None else self.downsample(x)
        x = self.drop(self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x))))))
        x += identity
        return self.relu(x)


class Tutorial(nn.Module):
    def __init__(self, depths=(2, 3), classes=10, drop=0.0):
        super().__init__()
        self.stem = conv(3, 8)
        rates = (drop * n for n in range(100))
        self.layer1 = nn.Sequential(*(BasicBlock(8, 8, 1, next(rates)) for _ in range(depths[0])))
        self.layer2 = nn.Sequential(
            BasicBlock(8, 16, 2, next(rates)),
            *(BasicBlock(16, 16, 1, next(rates)) for _ in range(depths[1] - 1)),
        )
        self.fc = nn.Linear(16 * 4 * 4, classes)

    def forward(self, x):
        x = F.max_pool2d(self.layer2(self.layer1(F.relu(self.stem(x)))), 2)
        x = x.view(x.size(0), -1)
        return self.fc(F.dropout(x, 0.3, self.training))


def test_a_tutorial_model_has_one_block_and_its_own_keys(imported):
    result = imported(Tutorial())
    assert list(result.network.spec.blocks) == ["basic_block"]
    assert result.network.params == {"classes": 10, "depths": [2, 3], "activation": "relu"}
    assert "stride: 2 if $i == 0 else 1" in result.text
    assert "batch_norm: {momentum: 0.03}" in result.text
    assert "- dropout: 0.3" in result.text
    assert list(archspec.build(result.network).state_dict()) == list(Tutorial().state_dict())


@pytest.mark.parametrize("depths", [(2, 3), (1, 1)])
def test_another_depth_gives_what_the_class_would(imported, depths):
    network = imported(Tutorial(depths)).network
    built = archspec.build(network, {"depths": [3, 4], "classes": 7}).eval()
    deeper, x = Tutorial((3, 4), 7).eval(), torch.randn(2, 3, 16, 16)
    built.load_state_dict(deeper.state_dict())
    torch.testing.assert_close(built(x), deeper(x))


def test_rising_stochastic_depth_stays_one_repeat(imported):
    result = imported(Tutorial((3, 3), drop=0.05))
    rates = [layer.op.p for layer in result.network.layers if layer.kind == "stochastic_depth"]
    assert rates == pytest.approx([0, 0.05, 0.1, 0.15, 0.2, 0.25])
    assert "0.05 * ($i + 3)" in result.text


def test_rates_that_follow_no_rule_stay_one_repeat(imported):
    class Stage(nn.Module):
        def __init__(self, rates):
            super().__init__()
            self.blocks = nn.Sequential(*(BasicBlock(3, 3, 1, rate) for rate in rates))

        def forward(self, x):
            return self.blocks(x).tanh()

    rates = [0.1, 0.4, 0.2, 0.3], [0.5, 0.1]
    network = imported(nn.Sequential(Stage(rates[0]), nn.ELU(), Stage(rates[1]))).network
    deeper = archspec.load(network, {"depths": [5, 3]})
    found = [layer.op.p for layer in deeper.layers if layer.kind == "stochastic_depth"]
    assert found == [0.1, 0.4, 0.2, 0.3, 0.3, 0.5, 0.1, 0.1]


def dense(m, x):
    features = [x]
    for layer in m.layers:
        features.append(layer(torch.cat(features, 1)))
    return torch.cat(features, 1)


def unet(m, x):
    skip = m.a(x)
    low = m.b(F.max_pool2d(skip, 2))
    return m.c(torch.cat([F.interpolate(low, size=skip.shape[2:], mode="bilinear"), skip], 1))


def crossing(m, x):
    a = m.a(x)
    b = m.b(a) + x
    return m.c(b) * a + b


def shuffle(m, x):
    n, c, h, w = (x := m.a(x)).shape
    return x.view(n, 2, c // 2, h, w).transpose(1, 2).contiguous().view(n, -1, h, w)


def interleaved(m, x):
    for layer, norm in zip(m.convs, m.norms, strict=True):
        x = norm(layer(x)).relu()
    return x


def tied():
    model = nn.Sequential(conv(), nn.Tanh(), conv())
    model[2].weight, model[2].bias = model[0].weight, model[0].bias
    return model


def abc():
    return {"a": conv(), "b": conv(), "c": conv()}


def pair():
    return nn.Sequential(conv(bias=False), nn.BatchNorm2d(3), nn.GELU("tanh"))


RGB = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
FORMS = {
    "gate": (Model(lambda m, x: x * m.a(x.mean((2, 3), True)).sigmoid(), a=conv()), "multiply"),
    "scaled": (Model(lambda m, x: x + 0.2 * m.a(x), a=conv()), "scale: 0.2"),
    "difference": (Model(lambda m, x: x - m.a(x), a=conv()), "scale: -1"),
    "three_sum": (Model(lambda m, x: m.a(x) + m.b(x) + m.c(x), **abc()), "add:"),
    "square": (Model(lambda m, x: (y := m.a(x)) * y, a=conv()), "[identity, identity]"),
    "unet": (Model(unet, a=conv(), b=conv(), c=conv(6)), "like: a"),
    "dense": (Model(dense, layers=nn.ModuleList(conv(3 * n) for n in (1, 2, 3))), "concat"),
    "shuffle": (Model(shuffle, a=conv(3, 6)), "channel_shuffle: 2"),
    "chunks": (Model(lambda m, x: torch.mul(*m.a(x).chunk(2, 1)), a=conv(3, 6)), "split: 1"),
    "uneven": (Model(lambda m, x: m.a(x).split([1, 2], 1)[1], a=conv()), "slice: 1"),
    "stack": (Model(lambda m, x: torch.stack([m.a(x), x], 1).sum(1), a=conv()), "sum: 0"),
    "maximum": (Model(lambda m, x: m.a(x).max(1, keepdim=True)[0], a=conv()), "max:"),
    "same": (nn.Sequential(nn.ZeroPad2d((0, 1, 0, 1)), conv(stride=2, padding=0)), "same"),
    "reflect": (conv(padding_mode="reflect"), "mode: reflect"),
    "transposed": (nn.ConvTranspose2d(3, 5, 3, 2, 1, 1), "output_padding: 1"),
    "norms": (nn.Sequential(nn.GroupNorm(1, 3), nn.InstanceNorm2d(3), nn.PReLU(3)), "prelu"),
    "twice": (Model(lambda m, x: m.a(m.a(x).relu()), a=pair()), "reuse: a"),
    "inner_twice": (Model(lambda m, x: m.a[0](m.a(x)), a=pair()), "reuse: a.0"),
    "tied": (tied(), "reuse"),
    "factories": (nn.Sequential(pair(), pair(), pair(), conv()), "repeat"),
    "parameter": (
        Model(lambda m, x: x * m.gain.view(1, -1, 1, 1), gain=nn.Parameter(torch.ones(3))),
        "gain.weight: gain",
    ),
    "bias": (
        Model(lambda m, x: m.shift[:, None, None] + x, shift=nn.Parameter(torch.zeros(3))),
        "bias: {name: shift, shape: [$in, 1, 1]",
    ),
    "named_sequence": (nn.Sequential(nn.Sequential(OrderedDict(conv=conv()))), "name: conv"),
    "functional": (
        Model(lambda m, x: F.conv2d(x, m.w), w=nn.Parameter(torch.ones(2, 3, 1, 1))),
        "conv.weight: w",
    ),
    "interleaved": (
        Model(
            interleaved,
            convs=nn.ModuleList([conv(bias=False), conv(bias=False)]),
            norms=nn.ModuleList([nn.BatchNorm2d(3), nn.BatchNorm2d(3)]),
        ),
        "convs_1: convs.1",
    ),
    "odd_names": (
        Model(
            lambda m, x: m.input(m._a(getattr(m, "class")(x))),
            **{"class": conv(), "_a": conv(), "input": conv()},
        ),
        "a: _a",
    ),
    "nested_sequences": (nn.Sequential(nn.Sequential(pair(), nn.Sequential(conv()))), "name: 1"),
    "normalised": (
        Model(lambda m, x: (x - m.mean) / m.std, mean=RGB, std=RGB / 2),
        "normalize: {mean: [0.485, 0.456, 0.406], std: [0.2425, 0.228, 0.203]}",
    ),
    "blurred": (BlurPool2d(3), "blur: {stride: 2}"),
    "standardized": (nn.Sequential(StdConv2d(3, 4, 3)), "standardized_conv"),
    "with_gain": (nn.Sequential(ScaledStdConv2dSame(3, 4, 3, 2, gamma=1.7)), "gain: 1.7"),
    "response_norm": (nn.Sequential(GlobalResponseNorm(3, channels_last=False)), "length"),
    "norm_by_hand": (
        Model(lambda m, x: (y := x - x.mean(1, True)) / (y.pow(2).mean(1, True) + 1e-6).sqrt()),
        "expand: [3, -1, -1]",
    ),
    "no_bias": (nn.LayerNorm(16, bias=False), "bias: false"),
    "zero_shortcut": (
        Model(
            lambda m, x: m.a(x) + F.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, 1, 1)),
            a=conv(3, 5, stride=2),
        ),
        "pad_channels: 1",
    ),
    "clamped": (nn.Sequential(conv(), nn.Hardtanh(-1, 2), nn.ReLU6()), "max: 2.0"),
    "local_response": (nn.Sequential(conv(3, 6), nn.LocalResponseNorm(3, 0.5)), "power"),
    "two_outputs": (Model(lambda m, x: (m.b(y := m.a(x)) + x, y), a=conv(), b=conv()), "outputs"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_graph_that_nests_needs_no_use(imported, form):
    model, expected = FORMS[form]
    result = imported(model)
    assert expected in result.text
    assert form == "two_outputs" or all(node.kind != "use" for node in result.network.root.walk())


def test_a_graph_that_does_not_nest_has_use(imported):
    assert "use: a" in imported(Model(crossing, **abc())).text


def test_a_transformer_layer_has_attention(imported):
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    assert "heads: 2, dropout: 0.1" in imported(nn.Sequential(layer), (5, 8)).text


@pytest.mark.parametrize("rank", [1, 3])
def test_other_ranks(imported, rank):
    layers = [getattr(nn, f"{kind}{rank}d") for kind in ("Conv", "AvgPool", "AdaptiveMaxPool")]
    model = nn.Sequential(layers[0](2, 4, 3), layers[1](2), layers[2](1), nn.Flatten())
    kinds = [layer.kind for layer in imported(model, (2, *[8] * rank)).network.layers]
    assert kinds == ["conv", "avg_pool", "global_max_pool"]


def test_several_inputs():
    class Pair(nn.Module):
        def __init__(self):
            super().__init__()
            self.encode = nn.Linear(4, 3)

        def forward(self, left, right):
            return self.encode(left) * self.encode(right)

    model = Pair()
    built = archspec.build(archspec.import_model(model, {"left": [4], "right": [4]}).network)
    built.load_state_dict(model.state_dict())
    left, right = torch.randn(2, 5, 4)
    torch.testing.assert_close(built(left, right), model(left, right))


def test_unused_weights_are_reported(imported):
    result = imported(Model(lambda m, x: m.a(x), a=conv(), spare=conv()))
    assert result.left_out == ("spare.weight", "spare.bias")
    assert "`spare.weight`" in result.notes[0]


def test_what_the_original_does_wrong_is_allowed():
    result = archspec.import_model(nn.Sequential(conv(), nn.BatchNorm2d(3)), (3, 8, 8))
    assert result.network.spec.allow == {"bias-before-norm"}


def test_lazy_layers_take_their_size_from_the_input():
    model = nn.Sequential(nn.LazyConv2d(4, 3), nn.Flatten(), nn.LazyLinear(2))
    assert archspec.import_model(model, (3, 5, 5)).network.parameters == 4 * 28 + 2 * 37
    assert model[0].has_uninitialized_params()


@pytest.mark.parametrize("keys", [("seg", "depth"), ("out",), ("0", "a b.c")])
def test_a_dict_keeps_its_keys(keys):
    class Heads(nn.Module):
        def __init__(self):
            super().__init__()
            self.trunk, self.head = nn.Conv2d(3, 4, 1), nn.Conv2d(4, 2, 1)

        def forward(self, x):
            x = self.trunk(x)
            return dict(zip(keys, [self.head(x) + 1, x.sigmoid()], strict=False))

    model, x = Heads(), torch.randn(2, 3, 4, 4)
    built = archspec.build(archspec.import_model(model, (3, 4, 4)).network)
    built.load_state_dict(model.state_dict())
    assert tuple(built(x)) == keys
    torch.testing.assert_close(built(x), model(x))


def test_a_channel_norm_that_starts_at_zero_keeps_its_start():
    from torchvision.ops import Permute

    model = nn.Sequential(Permute([0, 2, 3, 1]), nn.LayerNorm(3), Permute([0, 3, 1, 2]))
    nn.init.zeros_(model[1].weight)
    built = archspec.build(archspec.import_model(model, (3, 4, 4)).network)
    assert not any(parameter.any() for parameter in built.parameters())


def test_a_dict_may_repeat_a_tensor_and_have_more_keys_in_training():
    class Heads(nn.Module):
        def __init__(self):
            super().__init__()
            self.aux, self.main = nn.Conv2d(3, 2, 1), nn.Conv2d(3, 2, 1)

        def forward(self, x):
            extra = {"aux": self.aux(x)} if self.training else {}
            out = self.main(x)
            return extra | {"out": out, "again": out}

    imported = archspec.import_model(Heads(), (3, 4, 4))
    assert list(imported.network.outputs) == ["out", "again"] and "In training" in imported.notes[0]
