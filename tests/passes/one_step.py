"""Trains random networks for one step in fp32 and in bf16. The argument is how many."""

import copy
import random
import sys

import torch
from awkward_op import Awkward
from random_specs import BUILT_IN, classifier

import archspec
from archspec.data import Batch, Preprocessing
from archspec.data.samples import Arrays
from archspec.runs.recipe import Recipe
from archspec.runtime.device import Hardware
from archspec.runtime.distributed import ALONE
from archspec.tasks.classification import Classification
from archspec.training.learner import Learner

archspec.op(Awkward)
assert torch.get_num_threads() == 2
names, count = ["awkward", *(name for name in BUILT_IN if name != "embedding")], int(sys.argv[1])
for seed in range(count):
    network = classifier(random.Random(seed), names[seed % len(names)])
    print(network.spec.to_yaml(), flush=True)
    torch.manual_seed(seed)
    plain = archspec.build(network)
    batch = Batch(torch.rand(8, *network.input), torch.arange(8) % 3)
    optimizer = "normalized_muon" if seed % 2 else "muon"
    settings = {"lr": 0.01, "momentum": 0.9, "weight_decay": 0.0, "recompute": seed % 3 == 0}
    recipe = Recipe(optimizer=optimizer, **settings)
    for precision in ("fp32", "bf16"):
        hardware, unchanged = Hardware.choose("cpu", precision), Preprocessing.of(network.input, {})
        task = Classification(network, ["a", "b", "c"])
        task.begin(recipe, Arrays(batch.targets, batch.inputs), hardware.device)
        learner = Learner(copy.deepcopy(plain), task, recipe, unchanged, hardware, ALONE, [])
        learner.backward([batch], 8)
        learner.update(0, 0.01)
print(count, "done")
