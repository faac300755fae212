"""Accuracy on Fashion-MNIST's 10,000 test images with the default recipe, and the time it takes."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from side_by_side import archspec

ROWS = {
    "resnet18": ["resnet18", "--input", "1,28,28", "--epochs", 3],
    "example": [Path(__file__).parents[1] / "examples/fashion_mnist.yaml"],
    "inception": [
        "inception_resnet_v2",
        "--input",
        "1,75,75",
        "--max-steps",
        150,
        "--batch-size",
        16,
    ],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.rows:
        with TemporaryDirectory() as out:
            run, seconds, _ = archspec(
                "train",
                *ROWS[name],
                "--data",
                "fashion_mnist",
                "--out",
                out,
                "--seed",
                options.seed,
            )
        print(f"{name:10}{run['test']['top1']:.2%} in {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main()
