"""mIoU on CamVid and the time to reach it, against segmentation_models.pytorch in a stock loop.

FOLDER has `train` and `val`, each with `images` and `masks`, in which 11 means unlabelled. Both
have a pretrained resnet18 as the encoder, and are timed as whole processes. The peer needs
`pip install segmentation-models-pytorch`.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from side_by_side import archspec, peer

SIZE, CLASSES = (128, 160), 11


def attempt(contender, folder, epochs, seed):
    if contender == "stock":
        options = {"folder": folder, "size": SIZE, "classes": CLASSES}
        result, seconds, _ = peer("train_on_masks", **options, epochs=epochs, seed=seed)
        return result["miou"], seconds
    with TemporaryDirectory() as scratch:
        data = Path(scratch, "data")  # without a test split, which the peer does not score
        data.mkdir()
        for split in ("train", "val"):
            (data / split).symlink_to(folder.resolve() / split)
        run, seconds, _ = archspec(
            *("train", "backbone_unet", "--weights", "hf:timm/resnet18.a1_in1k"),
            *("--data", data, "--ignore", CLASSES, "--input", f"3,{SIZE[0]},{SIZE[1]}"),
            *("--epochs", epochs, "--seed", seed, "--out", Path(scratch, "run")),
        )
    return run["miou"], seconds


def main():
    lengths = {"stock": [5], "archspec": [3, 5]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--contenders", nargs="+", choices=lengths, default=list(lengths))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--epochs", nargs="+", type=int)
    options = parser.parse_args()
    for seed in options.seeds:
        for name in options.contenders:
            for epochs in options.epochs or lengths[name]:
                miou, seconds = attempt(name, options.folder, epochs, seed)
                print(f"{name}, seed {seed}, {epochs} epochs: {miou:.3f} in {seconds:.0f} s")


if __name__ == "__main__":
    main()
