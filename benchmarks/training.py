"""Training images a second on a folder of JPEGs, loading included, against plain PyTorch loops."""

import argparse
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory

import torch
from side_by_side import archspec, peer, write_photographs

ROWS = {  # side, batch size, steps an epoch
    "resnet18": (96, 64, 6),
    "resnet50": (224, 16, 3),
    "inception_resnet_v2_tf": (299, 8, 3),
}


GPU_ROWS = {
    "resnet18": (96, 64, 100),
    "resnet50": (224, 32, 100),
    "inception_resnet_v2_tf": (299, 32, 100),
}


def rates(name, peers, epochs):
    """Each contender's median rate, without the first epoch, in which kernels are chosen."""
    side, batch_size, steps = (GPU_ROWS if torch.cuda.is_available() else ROWS)[name]
    with TemporaryDirectory() as scratch:
        folder, recipe = Path(scratch, "data"), Path(scratch, "recipe.yaml")
        write_photographs(folder / "train", batch_size * steps)
        write_photographs(folder / "val", 4)
        recipe.write_text("augment: {crop: 0.6, flip: true}")  # the same work as the peers do
        run, _, _ = archspec(
            *("train", name, "--data", folder, "--out", Path(scratch, "run"), "--recipe", recipe),
            *("--input", f"3,{side},{side}", "--batch-size", batch_size, "--epochs", epochs),
        )
        found = {"archspec": [row["images_per_second"] for row in run["metrics"]]}
        job = {"name": name, "folder": folder / "train", "side": side, "batch_size": batch_size}
        for kind in peers:
            found[kind], _, _ = peer("train_on_folder", kind=kind, epochs=epochs, **job)
    return {kind: median(values[1:]) for kind, values in found.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument(
        "--peers", nargs="*", choices=["stock", "tuned", "compiled"], default=["stock", "tuned"]
    )
    parser.add_argument("--epochs", type=int, default=3, help="at least 2")
    options = parser.parse_args()
    table = []
    for name in options.rows:
        table.append(row := rates(name, options.peers, options.epochs))
        print(
            f"{name:24}",
            *(f"{kind} {rate:.2f}" for kind, rate in row.items()),
            sep="  ",
            flush=True,
        )
    for kind in options.peers:
        ratio = geometric_mean(row["archspec"] / row[kind] for row in table)
        print(f"{ratio:.2f}× {kind}, as a geometric mean")


if __name__ == "__main__":
    main()
