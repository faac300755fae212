"""Default fine-tuning, against that of another checkout, such as release 0.1.0.

Both get the same class folders under `train` and `val`, and run as whole processes.
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from side_by_side import Stopwatch, archspec


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("checkouts", nargs="+", type=Path)
    parser.add_argument("--network", default="resnet18", choices=["resnet18", "resnet50"])
    parser.add_argument("--side", type=int, default=128)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    options = parser.parse_args()

    arguments = ["train", options.network, "--weights", f"hf:timm/{options.network}.a1_in1k"]
    arguments += ["--data", options.data.resolve(), "--input", f"3,{options.side},{options.side}"]
    checkouts = [checkout.resolve() for checkout in options.checkouts]
    for seed in options.seeds:
        for checkout in checkouts:
            os.chdir(checkout)  # from which Python then imports archspec
            with TemporaryDirectory() as out, Stopwatch() as watch:
                run, _, _ = archspec(*arguments, "--seed", seed, "--out", out)
            print(f"{checkout}, seed {seed}: {run['top1']:.1%}, {watch}", flush=True)


if __name__ == "__main__":
    main()
