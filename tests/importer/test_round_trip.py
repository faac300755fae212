"""What a random spec builds imports again: unusual nestings, names and arguments."""

import random

import pytest
from random_specs import SpecWriter

import archspec
from archspec.syntax import dump_yaml

# A parameter that passes through layers by itself has no place in a traced graph.
UNSUPPORTED = {"learned", "reuse"}


@pytest.mark.parametrize("seeds", [range(40), pytest.param(range(40, 300), marks=pytest.mark.slow)])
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
            result = archspec.import_model(archspec.build(original), original.input)
            assert result.network.output == original.output, seed
            assert not result.network.spec.allow & {"unused-block", "unused-parameter"}, seed
            count += 1
    assert count > len(seeds) / 4
