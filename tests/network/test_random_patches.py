"""Random patches on random specs: the result is sound, and what survives keeps its key."""

import os
import random

import pytest
import torch
from oracles import interpret
from random_specs import SpecWriter, checked, patches

import archspec
from archspec.analysis.changes import changes
from archspec.codegen import generate_family
from archspec.network import check
from archspec.passes import recompute_blocks
from archspec.report.inspection import Inspection
from archspec.report.page import network_page
from archspec.report.stages import terminal_report
from archspec.runtime import verify
from archspec.runtime.rewriting import rewrite
from archspec.runtime.weights.alignment import source_keys

BATCHES = range(int(os.environ.get("ARCHSPEC_TEST_BATCHES", "4")))


def patched_pairs(batch, **options):
    pairs = []
    for seed in range(batch * 100, batch * 100 + 100):
        rng = random.Random(seed)
        if (before := checked(SpecWriter(rng).spec())) is None:
            continue
        after = before
        try:
            for _ in range(rng.randint(1, 2)):
                spec = after.spec.override(patch=patches(rng, after, **options))
                after = check(spec, fixes=False)
        except archspec.SpecError as error:
            assert error.diagnostics and all(found.line for found in error.diagnostics), seed
        if after is not before:
            pairs.append((seed, before, after))
    assert len(pairs) >= 8
    return pairs


def original_layers(network):
    """Each layer that the spec's own text wrote, by its path, with the place of that text."""
    own = (layer for layer in network.layers if layer.span.source is network.spec.span.source)
    return {layer.path: (layer.span, layer.repetition) for layer in own}


@pytest.mark.parametrize("batch", BATCHES)
def test_a_patched_network_is_sound(batch, fixed_noise):
    for seed, before, after in patched_pairs(batch):
        print(seed, after.spec.to_yaml())
        model = archspec.build(after).eval()
        assert verify(model, after) == (len(after.layers), after.parameters)
        x = torch.randn(2, *after.input)
        expected = interpret(after, model, x)
        torch.testing.assert_close(model(x), expected, equal_nan=True)
        torch.testing.assert_close(
            rewrite(model, after, recompute_blocks)(x), expected, equal_nan=True
        )

        stored = archspec.loads(after.spec.to_yaml())
        assert list(stored.calls) == list(after.calls)
        assert changes(after, stored) == []
        found = changes(before, after)
        assert sum(change.parameters for change in found) == after.parameters - before.parameters
        assert sum(change.macs for change in found) == after.macs - before.macs
        for report in (terminal_report(Inspection(after)), network_page(Inspection(after))):
            assert f"{after.parameters:,}" in report
        compile(generate_family(after).source, "exported", "exec")


@pytest.mark.parametrize("batch", BATCHES)
def test_survivors_keep_their_keys_and_get_their_own_weights(batch):
    for seed, before, after in patched_pairs(batch, verbs=("before", "after", "remove")):
        print(seed, after.spec.to_yaml())
        was, now = original_layers(before), original_layers(after)
        assert all(was[path] == place for path, place in now.items() if path in was)
        spans = {span for span, _ in was.values()}
        assert all(path in was for path, (span, _) in now.items() if span in spans)

        old, new = archspec.build(before).state_dict(), archspec.build(after).state_dict()
        shared = {key: key for key in new if key in old}
        assert source_keys(after, new, old, before) == shared
        assert source_keys(after, new, old, None) == shared
        assert source_keys(before, old, new, after) == shared
        assert source_keys(after, new, new, after) == {key: key for key in new}
