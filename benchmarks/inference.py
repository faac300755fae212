"""`eval` and `predict` on a folder of JPEGs, against timm's eager fp32 pipeline.

Each whole process runs on a few images and on many. The difference gives the steady rate.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from side_by_side import archspec, peer, write_photographs

MODELS = {
    "resnet18": "resnet18.a1_in1k",
    "resnet50": "resnet50.a1_in1k",
    "inception_resnet_v2_tf": "inception_resnet_v2.tf_in1k",
}
CONTENDERS = ["timm", "eval fp32", "eval bf16", "predict fp32", "predict bf16"]
FEW = 16


def seconds(contender, spec, folder):
    if contender == "timm":
        return peer("score_folder", name=MODELS[spec], folder=folder)[1]
    command, precision = contender.split()
    images = ("--data", folder) if command == "eval" else (folder,)
    weights = ("--weights", f"hf:timm/{MODELS[spec]}")
    return archspec(command, spec, *images, *weights, "--precision", precision)[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spec", choices=MODELS, default="resnet50")
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--images", type=int, default=320)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        few, many = Path(scratch, "few"), Path(scratch, "many")
        write_photographs(few, FEW)
        write_photographs(many, options.images)
        seconds("timm", options.spec, few)  # downloads the weights, if it must
        for contender in options.contenders:
            short, long = (seconds(contender, options.spec, folder) for folder in (few, many))
            rate = (options.images - FEW) / (long - short)
            print(
                f"{contender:14}{long:6.1f} s in all, {rate:.1f} images/s steady",
                flush=True,
            )


if __name__ == "__main__":
    main()
