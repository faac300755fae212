"""The pattern of input sizes, against checking the spec at each size."""

import pytest

import archspec
from archspec.network import check
from archspec.report.facts import facts
from archspec.report.inspection import Inspection

HALVES = "concat: [conv: {kernel: 3, stride: 2, padding: 1}, max_pool: 2]"


def really_fits(net, axes, size):
    shape = [size if axis in axes else own for axis, own in enumerate(net.input)]
    try:
        check(net.spec.override(input=shape), fixes=False)
    except archspec.SpecError:
        return False
    return True


def assert_agrees(net, sizes):
    for pattern in Inspection(net).sizes:
        expected = [size for size in sizes if really_fits(net, pattern.axes, size)]
        assert [size for size in sizes if size in pattern] == expected


def in_words(net):
    return dict(facts(Inspection(net)))["Sizes"]


def test_inception_resnet_takes_75_and_up():
    assert in_words(archspec.load("inception_resnet_v2")) == "75 and up"


def test_the_projected_form_takes_some_sizes():
    net = archspec.load("inception_resnet_v2_projected", params={"repeats": [1, 1, 1]})
    (pattern,) = Inspection(net).sizes
    assert (pattern.smallest, 299 in pattern, 224 in pattern) == (75, True, False)
    assert_agrees(net, [*range(72, 112), 224, 300, 331, 512])


def test_a_unet_takes_multiples():
    assert in_words(archspec.load("unet")).startswith("multiples of 16, from 16")


@pytest.mark.parametrize(
    ("input", "layers", "words"),
    [
        ("[3, 8, 8]", HALVES, "multiples of 2, from 2"),
        ("[3, 40]", "conv: {kernel: 7}, " + HALVES, "multiples of 2, from 8"),
        ("[3, 9, 20]", "conv: {kernel: [3, 7]}", "height 3 and up; width 7 and up"),
        ("[1, 6, 6, 6]", "max_pool: 3", "3 and up"),
        ("[3, 8, 8]", "flatten, linear: 4", "1 and up; the weights' shapes depend on the size"),
        ("[3, 8, 8]", "reshape: [12, 4, 4]", "only 8"),
        ("[3, 64, 64]", "add: [avg_pool: 4, adaptive_avg_pool: 16]", "only 64–67"),
        (
            "[3, 1, 1]",
            "residual: {layers: [conv: {stride: 2}], project: [conv: {stride: 2}]}",
            None,
        ),
        ("[2, 4]", "flatten, back", "1 and up"),
        ("[2, 8]", "conv: {name: c, kernel: 3}, reuse: c", "5 and up"),
        ("[2, 12]", "conv: {name: c}, max_pool: 3, upsample: 3, add: [identity, use: c]", None),
        ("[2, 10]", "split: {take: 0, parts: 5, axis: 1}", "multiples of 5, from 5"),
    ],
)
def test_small_networks(network, input, layers, words):
    blocks = "blocks: {back: {layers: [residual: [linear: $in]]}}"
    net = network(f"input: {input}\n{blocks}\nlayers: [{layers}]")
    assert_agrees(net, range(1, 80))
    assert words is None or in_words(net).startswith(words)


def test_a_vector_has_no_sizes(network):
    assert Inspection(network("input: [8]\nlayers: [linear: 2]")).sizes == []


def test_a_search_that_would_be_long_is_given_up(network):
    net = network("input: [1, 10000000]\nlayers: [max_pool: 1000000]")
    assert in_words(net).startswith("not searched")
