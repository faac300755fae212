"""What a random spec builds imports again: unusual nestings, names and arguments."""

import random

import pytest
from random_specs import ON_TOKENS, SpecWriter

import archspec
from archspec.syntax import dump_yaml

# Random specs pass a parameter through layers by itself, and run layers for no output.
# The others are the ops that no traced call is read as.
UNSUPPORTED = {"learned", "reuse", "matmul", "noise", "l2_normalize", *ON_TOKENS}


@pytest.mark.parametrize("seeds", [range(30), pytest.param(range(30, 130), marks=pytest.mark.slow)])
def test_a_built_spec_imports(network, seeds):
    count = 0
    for seed in seeds:
        spec = SpecWriter(random.Random(seed)).spec()
        try:
            original = network(dump_yaml(spec))
        except archspec.SpecError:
            continue
        kinds = {node.kind for node in original.root.walk()}
        if len(original.layers) < 60 and not kinds & UNSUPPORTED and "outputs" not in spec:
            try:
                result = archspec.import_model(archspec.build(original), original.input)
            except archspec.ArchspecError as error:
                assert "output is constant" in str(error), seed  # as a softmax over one value is
                continue
            assert result.network.output == original.output, seed
            assert not result.network.spec.allow & {"unused-block", "unused-parameter"}, seed
            count += 1
    assert count > len(seeds) / 4
