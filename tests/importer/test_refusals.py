"""What cannot be expressed or proven is refused by name, and nothing of the user's changes."""

import copy
import random

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import archspec
from archspec.importer import api


class Odd(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def around(layer):
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.Sequential(layer), nn.Conv2d(4, 2, 1))


def overwrite_a_part(x):
    x[:, :2] = x[:, 2:] * 2
    return x


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        (Odd(lambda x: x if x.sum() > 0 else -x), "control flow depends on the values"),
        (Odd(lambda x: x.cumsum(1)), "`cumsum`"),
        (Odd(lambda x: x - x.mean(0, keepdim=True)), "`mean`.*batch"),
        (Odd(lambda x: x + torch.randn_like(x)), "`randn_like`"),
        (Odd(lambda x: x.detach()), "`detach`"),
        (Odd(overwrite_a_part), "`copy`"),
        (Odd(lambda x: x.reshape(7, 7)), "3×8×8"),
        (nn.BatchNorm2d(4, track_running_stats=False), "running statistics"),
        (nn.LayerNorm([4, 6, 6]), "several axes"),
        (nn.MaxPool2d(2, dilation=2), "dilation"),
    ],
)
def test_the_error_names_the_module_and_the_cause(tmp_path, layer, cause):
    with pytest.raises(archspec.ArchspecError, match=cause) as caught:
        archspec.import_model(around(layer), (3, 8, 8), tmp_path / "out.yaml")
    assert f"`1.0` ({type(layer).__name__})" in str(caught.value)
    assert not list(tmp_path.iterdir())


def running_total(x):
    return x.cumsum(1)


def depending_on_values(x):
    return x if x.sum() > 0 else -x


@pytest.mark.parametrize("function", [running_total, depending_on_values])
def test_the_error_names_the_users_line_and_function(function):
    place = f"test_refusals.py:{function.__code__.co_firstlineno + 1} in `{function.__name__}`"
    with pytest.raises(archspec.ArchspecError, match=place):
        archspec.import_model(around(Odd(function)), (3, 8, 8))


def test_a_recurrent_layer_is_named():
    with pytest.raises(archspec.ArchspecError, match=r"the model \(LSTM\)"):
        archspec.import_model(nn.LSTM(4, 4, batch_first=True), (5, 4))


class Doubling(torch.autograd.Function):
    @staticmethod
    def forward(context, x, slope):
        context.slope = slope
        return x * 2

    @staticmethod
    def backward(context, gradient):
        return gradient * context.slope, None


def test_a_handwritten_backward_pass_that_is_the_true_one_imports():
    with torch.inference_mode():
        result = archspec.import_model(around(Odd(lambda x: Doubling.apply(x, 2))), (3, 8, 8))
    assert "scale: 2" in result.text


class OtherInEvaluation(nn.Module):
    def forward(self, x):
        return x if self.training else x * 1.01


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        (OtherInEvaluation(), "in evaluation, the spec differs"),
        (Odd(lambda x: F.dropout(x, 0.5)), "in evaluation, the spec differs"),
        (Odd(lambda x: x / len(x)), "in evaluation, the spec differs"),
        (Odd(lambda x: x.view(2, 4, 6, 6)), "batch of 3"),
        (Odd(lambda x: x * 0), "constant"),
        (Odd(lambda x: x if random.random() < 0.999 else x * 0), "random numbers outside"),
        (Odd(lambda x: Doubling.apply(x, -2)), "gradient through `DoublingBackward`"),
    ],
)
def test_what_the_trace_hides_fails_the_proof(tmp_path, layer, cause):
    with pytest.raises(archspec.ArchspecError, match=cause):
        archspec.import_model(around(layer), (3, 8, 8), tmp_path / "out.yaml")
    assert not list(tmp_path.iterdir())


def classifier():
    model = nn.Sequential(
        nn.Conv2d(3, 8, 3, bias=False),
        nn.BatchNorm2d(8, eps=0.01, momentum=0.3),
        nn.LeakyReLU(0.2),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Dropout(0.25),
        nn.Linear(8, 5),
    )
    nn.init.zeros_(model[-1].weight)  # with which any spec would agree
    return model


@pytest.mark.parametrize(
    ("right", "wrong", "where"),
    [
        ("eps: 0.01", "eps: 0.001", "evaluation"),
        ("leaky_relu: 0.2", "leaky_relu: 0.19", "evaluation"),
        ("dropout: 0.25", "dropout: 0.24", "training"),
        ("momentum: 0.3", "momentum: 0.29", "training.*running_mean"),
        ("name: 6", "name: 7", "do not share"),
    ],
)
def test_the_proof_catches_a_slightly_wrong_spec(monkeypatch, right, wrong, where):
    check = api._check
    monkeypatch.setattr(api, "_check", lambda text: check(text.replace(right, wrong)))
    with pytest.raises(archspec.ArchspecError, match=where):
        archspec.import_model(classifier(), (3, 8, 8))


def test_the_module_and_the_generator_stay_as_they_were():
    model = classifier().double()
    model[1].eval()
    state, generator = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    archspec.import_model(model, (3, 8, 8))
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)
    assert [layer.training for layer in model[:3]] == [True, False, True]
    assert torch.equal(torch.get_rng_state(), generator)


@pytest.mark.parametrize("shape", [(), (1, 3, 8, 8, 8), (3, 0, 8), "3,8,8", 3, {}])
def test_a_bad_input_shape(shape):
    with pytest.raises(archspec.ArchspecError, match="not the shape of one sample"):
        archspec.import_model(classifier(), shape)
