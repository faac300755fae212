"""A user's own loss and metrics."""

import random
import runpy
from pathlib import Path

import pytest
import torch
from PIL import Image
from sklearn.metrics import roc_auc_score
from torch.nn.functional import cross_entropy, mse_loss
from torch.utils.data import TensorDataset

import archspec
from archspec import ArchspecError
from archspec.tasks import custom

PAIR = """
    input: {left: [4], right: [4]}
    layers:
      - concat: [identity, use: right]
      - linear: {name: hidden, out: 8}
      - linear: {name: unused, out: 2}
      - use: hidden
      - linear: {name: sum, out: 1}
    outputs: [sum, unused]
"""
LEFT, RIGHT = torch.randn(2, 64, 4, generator=torch.Generator().manual_seed(0))
TOTAL = (LEFT[:, :1] - RIGHT[:, :1]).double()


def error(output, target):
    return mse_loss(output["sum"], target)


def auc(output, target):
    return roc_auc_score(target > 0, output["sum"])


def test_it_takes_the_steps_of_a_plain_loop(train, network):
    checked = network("input: [4]\nlayers: [linear: 1]")
    model = archspec.build(checked)
    data = TensorDataset(LEFT, TOTAL), TensorDataset(RIGHT, TOTAL)
    recipe = {"optimizer": "sgd", "lr": 0.1, "momentum": 0, "weight_decay": 0, "warmup_steps": 0}
    recipe |= {"schedule": "constant", "batch_size": 32, "accumulate": 2, "epochs": 3}
    run = train(checked, data, loss=torch.nn.MSELoss(), weights=model.state_dict(), **recipe)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for epoch in run.metrics:
        optimizer.zero_grad()
        (loss := mse_loss(model(LEFT), TOTAL.float())).backward()
        optimizer.step()
        expected = loss.item(), mse_loss(model(RIGHT), TOTAL.float()).item()
        assert (epoch["train_loss"], epoch["val_loss"]) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("item", "target"),
    [
        (lambda a, b, y: (a, b, y), lambda given: given),
        (lambda a, b, y: ((a, b), y), lambda given: given),
        (lambda a, b, y: ({"right": b.numpy(), "left": a.numpy()}, y), lambda given: given),
        (lambda a, b, y: {"right": b, "left": a, "y": y, "id": "text"}, lambda given: given["y"]),
    ],
)
def test_several_inputs_and_outputs(train, network, item, target):
    items = [item(*each) for each in zip(LEFT, RIGHT, TOTAL, strict=True)]
    functions = {
        "loss": lambda output, given: error(output, target(given)),
        "metrics": {"auc": lambda output, given: auc(output, target(given))},
    }
    run = train(network(PAIR), (items[:48], items[48:]), lr=0.05, epochs=10, **functions)
    output = run.model()(LEFT[48:], RIGHT[48:])
    assert run.best["loss"] == pytest.approx(error(output, TOTAL[48:].float()).item(), rel=1e-4)
    assert run.best["loss"] < 0.1

    # A metric that is no mean is exact too, at any batch size.
    scores = archspec.evaluate(run, items[48:], batch_size=3, **functions)
    assert scores.auc == pytest.approx(auc({"sum": output["sum"].detach()}, TOTAL[48:]))
    (found,) = archspec.predict(run, items[48:49])
    torch.testing.assert_close(found.output["sum"], output["sum"][0])


def test_a_large_split_is_scored_batch_by_batch(train, network, monkeypatch):
    data, functions = TensorDataset(LEFT, RIGHT, TOTAL), {"loss": error, "metrics": [error]}
    run = train(network(PAIR), data, **functions)
    monkeypatch.setattr(custom, "MOST_GATHERED", 0)
    scores = archspec.evaluate(run, data, batch_size=4, **functions)
    assert scores.error == pytest.approx(run.best["error"]) == pytest.approx(scores.loss)


def test_a_loss_may_take_the_inputs_and_an_item_may_be_its_own_target(train, network):
    autoencoder = network("input: [4]\nlayers: [linear: 4]")
    alone = train(autoencoder, TensorDataset(LEFT), loss=mse_loss)
    labelled = train(autoencoder, TensorDataset(LEFT, TOTAL), loss=lambda y, _, x: mse_loss(y, x))
    assert alone.best["loss"] == labelled.best["loss"]


def test_two_arrays_are_not_taken_for_two_splits(train, network):
    autoencoder = network("input: [4]\nlayers: [linear: 4]")
    with pytest.raises(ArchspecError, match="inputs and targets, or two splits"):
        train(autoencoder, (LEFT, RIGHT), loss=mse_loss)
    run = train(autoencoder, (list(LEFT), list(RIGHT[:9])), loss=mse_loss)
    assert run.best["samples"] == 9


def test_a_language_model_learns(train):
    text = torch.arange(400) * 3 % 11
    windows = text.unfold(0, 9, 1)[:11]
    params = {"vocabulary": 11, "context": 8, "width": 16, "depth": 1, "heads": 2}

    def loss(logits, targets):
        return cross_entropy(logits.view(-1, 11), targets.view(-1))

    data = (
        TensorDataset(windows[:9, :-1], windows[:9, 1:]),
        TensorDataset(windows[9:, :-1], windows[9:, 1:]),
    )
    run = train("gpt2", data, params=params, input=(8,), loss=loss, epochs=30, lr=0.02)
    assert run.best["loss"] < 0.5
    with pytest.raises(ArchspecError, match="no index from 0 to 9"):
        train("gpt2", data, params=params | {"vocabulary": 10}, input=(8,), loss=loss)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": None}, "takes one input"),
        ({"loss": None, "metrics": [auc]}, "need `loss=`"),
        ({"loss": lambda output, target: "low"}, "gave a str"),
        ({"loss": lambda output, target: error(output, target).item()}, "does not depend on"),
        ({"metrics": {"loss": auc}}, "cannot name a metric"),
        ({"data": TensorDataset(LEFT)}, "does not have the network's `left` and `right`"),
        ({"data": TensorDataset(LEFT, RIGHT[:, :3], TOTAL)}, "`right` is 3, and"),
        ({"data": "shapes"}, "needs a Dataset"),
    ],
)
def test_refusals(train, network, options, message):
    options = {"data": TensorDataset(LEFT, RIGHT, TOTAL), "loss": error} | options
    with pytest.raises(ArchspecError, match=message):
        train(network(PAIR), **options)


def test_it_resumes_only_with_its_own_loss_and_data(train, network):
    data = TensorDataset(LEFT, RIGHT, TOTAL)
    run = train(network(PAIR), data, loss=error, stop_after=1)
    for options, message in (
        ({"data": data}, "its own loss, `error`"),
        ({"data": data, "loss": mse_loss}, "another loss"),
        ({"data": TensorDataset(LEFT, RIGHT, -TOTAL), "loss": error}, "with another target"),
    ):
        with pytest.raises(ArchspecError, match=message):
            archspec.resume(run, **options)


EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.slow
def test_the_character_gpt_learns_to_spell(tmp_path, capsys):
    words = random.Random(0).choices(["quickly", "browsing", "foxes", "jumped"], k=8000)
    (tmp_path / "text.txt").write_text(" ".join(words))
    example = runpy.run_path(str(EXAMPLES / "character_gpt.py"))
    example["main"](tmp_path / "text.txt", tmp_path / "run", epochs=3)
    assert archspec.Run.open(tmp_path / "run").metrics[-1]["val_accuracy"] > 0.85
    assert " browsing " in capsys.readouterr().out[-200:]


@pytest.mark.slow
def test_the_vae_trains_and_draws(tmp_path):
    (tmp_path / "images" / "bars").mkdir(parents=True)
    for number in range(200):
        image = Image.new("L", (28, 28))
        image.paste(255, (number % 20, number // 20, number % 20 + 6, number // 20 + 16))
        image.save(tmp_path / "images" / "bars" / f"{number}.png")
    example = runpy.run_path(str(EXAMPLES / "train_vae.py"))
    example["main"](tmp_path / "images", tmp_path / "run", epochs=8)
    history = archspec.Run.open(tmp_path / "run").metrics
    assert history[-1]["val_loss"] < 0.7 * history[0]["val_loss"]
    assert (tmp_path / "run" / "drawn.png").is_file()
