import pytest
import torch

import archspec

HALVING = """
    input: [3, {0}, {0}]
    layers: [concat: [conv: {{kernel: 3, stride: 2, padding: 1}}, max_pool: 2]]
"""


def test_a_concat_that_fits_even_sizes_only(network, errors):
    assert network(HALVING.format(8)).output == (6, 4, 4)
    assert "4 against 3" in errors(HALVING.format(7))[0].message


def test_a_residual_does_not_broadcast(errors):
    (found,) = errors("input: [8, 4, 4]\nlayers: [residual: [conv: 1]]")
    assert found.code == "shape-mismatch"


def test_the_papers_1154_channels(errors):
    (found,) = errors("input: [1152, 17, 17]\nlayers: [residual: [conv: 128, conv: 1154]]")
    assert found.help.startswith("`out: $in`")


def test_each_repetition_has_its_own_input_channels(network):
    text = "input: [3, 9, 9]\nlayers: [conv: {out: 8, kernel: 3, bias: false, repeat: 3}]"
    assert network(text).parameters == 1368


def test_macs_leave_out_the_bias(network):
    checked = network("input: [3, 8, 8]\nlayers: [conv: {out: 8, kernel: 3, padding: 1}]")
    assert (checked.parameters, checked.macs) == (224, 13824)


def test_ceil_mode_drops_a_window_that_starts_in_the_padding(network):
    text = "input: [1, 5, 5]\nlayers: [max_pool: {kernel: 2, padding: 1, ceil_mode: true}]"
    assert network(text).output == (1, 3, 3)


def test_a_pools_padding_is_at_most_half_its_kernel(errors):
    (found,) = errors("input: [1, 9, 9]\nlayers: [max_pool: {kernel: 3, padding: 2}]")
    assert "half" in found.message


@pytest.mark.parametrize(
    ("op", "sign", "expected"),
    [
        ("conv: {init: ones, ", 1, [[54, 45], [72, 54]]),
        ("max_pool: {", -1, [[-1, -3], [-9, -11]]),
        ("avg_pool: {count_include_pad: false, ", 1, [[6, 7.5], [12, 13.5]]),
    ],
)
def test_same_padding_is_tensorflows(network, op, sign, expected):
    checked = network(f"input: [1, 4, 4]\nlayers: [{op}kernel: 3, stride: 2, padding: same}}]")
    x = sign * torch.arange(1.0, 17).reshape(1, 1, 4, 4)
    assert archspec.build(checked)(x)[0, 0].tolist() == expected


def test_a_shared_layer_counts_its_weights_once(network, errors):
    text = "input: [4]\nlayers: [linear: {name: fc, out: 4, bias: false}, reuse: fc]"
    checked = network(text)
    assert (checked.parameters, checked.macs) == (16, 32)
    model, x = archspec.build(checked), torch.randn(3, 4)
    torch.testing.assert_close(model(x), x @ model.fc.weight.T @ model.fc.weight.T)
    assert errors(text.replace("out: 4", "out: 5"))[0].code == "shape-mismatch"


def test_linear_on_a_feature_map(errors):
    (found,) = errors("input: [3, 8, 8]\nlayers: [linear: 10, linear: 10]")
    assert "flatten" in found.help and "global_avg_pool" in found.help
