"""Training from scratch on a folder with `train` and `val`, as whole processes.

A contender is `tuned`, for a hand-written loop, or the folder of a checkout of archspec.
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from side_by_side import Stopwatch, archspec, peer


def train_tuned(options, seed, scratch):
    """The loop gets the network as plain PyTorch source."""
    source = Path(scratch, "network.py")
    archspec("export", options.spec, *options.settings, "--out", source)
    job = {"source": source, "folder": options.data, "epochs": options.epochs, "lr": options.lr}
    with Stopwatch() as watch:
        result, _, _ = peer("train_on_thumbnails", seed=seed, **job)
    return result["top1"], watch


def train_checkout(checkout, options, seed, scratch):
    arguments = ["--data", options.data, "--out", scratch, "--seed", seed, *options.settings]
    if options.epochs:
        arguments += ["--epochs", options.epochs]
    os.chdir(checkout)  # from which Python then imports archspec
    with Stopwatch() as watch:
        run, _, _ = archspec("train", options.spec, *arguments)
    return run["top1"], watch


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spec", type=os.path.abspath)
    parser.add_argument("data", type=os.path.abspath)
    parser.add_argument("contender")
    parser.add_argument("--epochs", type=int, help="the tuned loop needs it")
    parser.add_argument("--lr", type=float, default=0.2, help="of the tuned loop")
    parser.add_argument("--width", type=int)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    options = parser.parse_args()
    options.settings = ["--set", f"width={options.width}"] if options.width else []

    checkout = Path(options.contender).resolve()
    for seed in options.seeds:
        with TemporaryDirectory() as scratch:
            if options.contender == "tuned":
                top1, watch = train_tuned(options, seed, scratch)
            else:
                top1, watch = train_checkout(checkout, options, seed, scratch)
        print(f"{options.contender}, seed {seed}: {top1:.2%}, {watch}", flush=True)


if __name__ == "__main__":
    main()
