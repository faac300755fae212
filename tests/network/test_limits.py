import subprocess
import sys

import pytest

import archspec

START = "input: [4, 8, 8]\n"
DOUBLING = "".join(f"  b{n}: {{layers: [b{n - 1}, b{n - 1}]}}\n" for n in range(1, 40))
PAST_A_LIMIT = {
    "repeat": "layers: [relu: {repeat: 1000000000}]",
    "nested repeats": "layers: [sequence: {repeat: 1000, layers: [conv: {repeat: 1000}]}]",
    "doubling blocks": f"layers: b39\nblocks:\n  b0: {{layers: []}}\n{DOUBLING}",
    "depth": "layers: " + "{residual: {layers: " * 70 + "relu" + "}}" * 70,
    "tensor": "layers: [concat: {repeat: 500, branches: [identity, identity]}]",
    "arithmetic": "layers: [conv: {repeat: 90000, out: 'sum([$i] * 9000) + 1'}]",
    "parameters": "layers: [conv: $p0]\nparams:\n  p5000: 3\n"
    + "".join(f"  p{n}: $p{n + 1}\n" for n in range(5000)),
}
UNDER_A_CAP = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (200 * 2**20,) * 2)
from archspec.cli import main
main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's address space limit")
@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_refused_within_200_mb(spec_file, name):
    command = [sys.executable, "-c", UNDER_A_CAP, "check", spec_file(START + PAST_A_LIMIT[name])]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1 and result.stderr.startswith("error[limit]")


def test_up_to_the_limits(network):
    assert len(network(START + "layers: [conv: {repeat: 100000}]").layers) == 100_000
    deep = network(
        START + "layers: " + "{residual: {name: a, repeat: 1, layers: " * 63 + "conv" + "}}" * 63
    )
    assert len(archspec.build(deep).state_dict()) == 2


def test_weights_that_cannot_fit_are_checked_but_not_built(network):
    checked = network(START + "layers: [conv: 1000000, conv: 10000000]")
    assert checked.parameters > 10**13
    with pytest.raises(archspec.SpecError, match="GB of memory is free"):
        archspec.build(checked)


@pytest.mark.parametrize(
    "text",
    [
        "blocks: {a: {layers: a}}\nlayers: a",
        "blocks: {a: {layers: b}, b: {layers: [a: {when: false}]}}\nlayers: a",
        "params: {a: $b, b: $a}\nlayers: [conv: $a]",
    ],
)
def test_cycles(errors, text):
    assert [found.code for found in errors(START + text)] == ["cycle"]


def test_an_input_that_reads_its_own_channels(errors):
    assert [found.code for found in errors("input: [$in]\nlayers: relu")] == ["cycle"]
