"""Rare classes, and wrong labels."""

import pytest
import torch
from torch.utils.data import TensorDataset

from archspec.tasks.losses import BalancedCrossEntropy

LINEAR = "{name: net, input: [4], layers: [linear: 2]}"


def overlapping(common, rare, seed):
    labels = torch.tensor([0] * common + [1] * rare)
    points = torch.randn(len(labels), 4, generator=torch.Generator().manual_seed(seed))
    return TensorDataset(points + 0.9 * labels[:, None], labels)


def test_a_rare_class_is_learnt_unless_the_recipe_says_not(train, network):
    data, settings = (overlapping(600, 30, 0), overlapping(2000, 100, 1)), {"epochs": 5, "lr": 0.05}
    balanced, plain = (train(network(LINEAR), data, balance=on, **settings) for on in (True, False))
    assert [row["recall"] > 0.7 for row in balanced.best["per_class"]] == [True, True]
    assert plain.best["per_class"][1]["recall"] < 0.4 and plain.best["top1"] > 0.94
    for run, key in ((balanced, "balanced_accuracy"), (plain, "top1")):
        assert run.best[key] == max(row[f"val_{key}"] for row in run.metrics)


def test_the_loss_is_least_where_the_logits_weigh_all_classes_alike():
    counts = torch.tensor([90, 9, 1])
    logits = torch.zeros(3, requires_grad=True)  # samples that say nothing of their class
    BalancedCrossEntropy(0.1, counts)(
        logits.expand(100, 3), torch.repeat_interleave(counts)
    ).backward()
    assert logits.grad.tolist() == pytest.approx([0, 0, 0], abs=1e-4)


def test_wrong_labels_are_the_first_suspects(train, paint, tmp_path):
    data = paint(tmp_path / "data/train", blue=20, green=20, red=20)
    paint(tmp_path / "data/val", blue=2, green=2, red=2)
    (data / "red/0.png").rename(data / "blue/was_red.png")
    (data / "blue/0.png").rename(data / "green/was_blue.png")
    run = train(data=data.parent, epochs=8, lr=0.02, params={"dropout": 0})
    found = {
        (s.image.rpartition("was_")[2], run.classes[s.suggested]) for s in run.folder.suspects()
    }
    assert found == {("red.png", "red"), ("blue.png", "blue")}
