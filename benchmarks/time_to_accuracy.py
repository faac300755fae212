"""Whole-process time to 90% on Fashion-MNIST's test images, with resnet18 at 1×28×28.

A decaying schedule must know its length, so each length is tried in turn, and the time is that
of the first run to reach 90%. The stock loop has no schedule, and runs until it gets there.
"""

import argparse
import math
from statistics import median
from tempfile import TemporaryDirectory

from side_by_side import archspec, peer

STEPS_AN_EPOCH = 211  # at the default batch size


def attempt(contender, epochs, seed):
    if contender != "archspec":
        return peer("train_on_fashion", kind=contender, epochs=epochs, seed=seed)
    with TemporaryDirectory() as out:
        run, seconds, peak = archspec(
            *("train", "resnet18", "--input", "1,28,28", "--data", "fashion_mnist", "--out", out),
            *("--max-steps", round(epochs * STEPS_AN_EPOCH), "--seed", seed),
        )
    return {"top1": run["test"]["top1"]}, seconds, peak


def time_to_target(contender, lengths, seed):
    for epochs in lengths:
        result, seconds, _ = attempt(contender, epochs, seed)
        outcome = f"{result['top1']:.2%} after {result.get('epochs', epochs):g} epochs"
        print(f"{contender}, seed {seed}: {outcome}, {seconds:.0f} s", flush=True)
        if result["top1"] >= 0.9:
            return seconds
    return math.inf


def main():
    lengths = {"archspec": [1, 1.5, 2, 3], "tuned": [2, 3, 4], "stock": [12]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--contenders", nargs="+", choices=lengths, default=list(lengths))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--epochs", nargs="+", type=float, help="the lengths to try")
    options = parser.parse_args()
    for name in options.contenders:
        times = [
            time_to_target(name, options.epochs or lengths[name], seed) for seed in options.seeds
        ]
        print(f"{name}: median {median(times):.0f} s", flush=True)


if __name__ == "__main__":
    main()
