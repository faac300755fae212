"""The largest batch at which inception_resnet_v2_tf trains within a peak resident size.

Each contender takes two steps, so that the optimiser's state is in memory with the activations.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from side_by_side import archspec, peer, write_photographs

NAME = "inception_resnet_v2_tf"  # of the three, the one that has a peer in timm
FIRST_TRIES = {"stock": (4, 8), "archspec": (8, 48)}


def peak_bytes(contender, batch_size):
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, "data")
        write_photographs(folder / "train", 2 * batch_size)
        write_photographs(folder / "val", 4)
        if contender == "stock":
            job = {"name": NAME, "folder": folder / "train", "side": 299, "batch_size": batch_size}
            _, _, peak = peer("train_on_folder", kind="stock", epochs=1, **job)
        else:
            options = ("--batch-size", batch_size, "--epochs", 1, "--recompute")
            _, _, peak = archspec(
                "train", NAME, "--data", folder, "--out", Path(scratch, "run"), *options
            )
    print(f"{contender} at batch size {batch_size}: {peak / 2**30:.2f} GiB", flush=True)
    return peak


def largest_batch(contender, budget, tries):
    """Guesses along a line through two measurements, and returns the largest that did fit."""
    peaks = {size: peak_bytes(contender, size) for size in FIRST_TRIES[contender]}
    for _ in range(tries):
        (low, at_low), (high, at_high) = min(peaks.items()), list(peaks.items())[-1]
        guess = max(2, low + int((budget - at_low) * (high - low) / (at_high - at_low)))
        if guess in peaks:
            break
        peaks[guess] = peak_bytes(contender, guess)
    return max((size for size, peak in peaks.items() if peak <= budget), default=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--contenders", nargs="+", choices=FIRST_TRIES, default=list(FIRST_TRIES))
    parser.add_argument("--gib", type=float, default=4)
    parser.add_argument("--tries", type=int, default=2, help="runs after the first two")
    options = parser.parse_args()
    for contender in options.contenders:
        size = largest_batch(contender, options.gib * 2**30, options.tries)
        print(f"{contender}: batch size {size} fits in {options.gib:g} GiB", flush=True)


if __name__ == "__main__":
    main()
