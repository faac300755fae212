"""Each feature at a usual size and at ten times it, from the command line and from Python.

The times are the processor's. A command's is that of its whole process.
"""

import argparse
import os
import shutil
import sys
import time
from contextlib import chdir
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, run
from tempfile import TemporaryDirectory

from PIL import Image
from side_by_side import write_photographs

import archspec

EXAMPLE = Path(__file__).resolve().parents[1] / "examples/resnet9.yaml"
BRIEFLY = {"max_steps": 2, "input": (3, 32, 32), "quiet": True}


def deep_resnet(scale, **more):
    """ResNet-50, or one with ten times the blocks."""
    depths = [scale * count for count in (3, 4, 6, 3)]
    lines = ["extends: resnet50", f"params: {{depths: {depths}}}"]
    lines += [f"{key}: {value}" for key, value in more.items()]
    Path("deep.yaml").write_text("\n".join(lines))
    return "deep.yaml"


def photographs(count):
    folder = Path(f"photographs{count}")
    write_photographs(folder, count)
    return folder


def small_run(data, out="run", **settings):
    archspec.train(EXAMPLE, data, out, params={"width": 8}, **BRIEFLY, **settings)
    return out


def patches(scale):
    spec = deep_resnet(scale, patch='[{op: relu, replace: gelu}, {at: "**.bn3", after: dropout}]')
    return ["check", spec], lambda: archspec.load(spec)


def backbone(scale):
    spec = deep_resnet(scale)
    command = ["check", "backbone_unet", "--set", f"backbone={Path(spec).resolve()}"]
    return command, lambda: archspec.load("backbone_unet", {"backbone": str(Path(spec).resolve())})


def source(scale):
    spec = deep_resnet(scale)
    return ["export", spec, "--out", "a.py"], lambda: archspec.export(spec, "b.py")


def costs(scale):
    widths = list(range(1, 1 + 20 * scale))
    command = ["sweep", EXAMPLE, "--set", f"width={','.join(map(str, widths))}"]
    return command, lambda: archspec.sweep(EXAMPLE, {"width": widths})


def data(scale):
    folder = photographs(200 * scale)
    return ["data", folder], lambda: archspec.describe_data(folder)


def sweep(scale):
    options = {"data": "shapes", "max_steps": 2, "seeds": 2 * scale, "quiet": True}
    command = ["sweep", EXAMPLE, "--set", "width=4", "--data", "shapes", "--max-steps", 2]
    command += ["--seeds", 2 * scale, "--out", "a"]
    return command, lambda: archspec.sweep(EXAMPLE, {"width": [4]}, out="b", **options)


def compare(scale):
    small_run("shapes", "runs/0")
    for number in range(1, 10 * scale):
        shutil.copytree("runs/0", f"runs/{number}")
    return ["compare", "runs"], lambda: str(archspec.compare("runs"))


def masks(scale):
    for part in ("images", "masks"):
        Path("scenes", part).mkdir(parents=True)
    for file in sorted(photographs(20 * scale).glob("*/*")):
        image = Image.open(file)
        image.save(Path("scenes/images", file.name))
        image.convert("L").point(lambda level: level // 100).save(f"scenes/masks/{file.stem}.png")
    archspec.train("unet", "scenes", "run", params={"width": 8}, **BRIEFLY)
    command = ["predict", "run", "scenes/images", "--out", "a"]
    return command, lambda: archspec.predict("run", ["scenes/images"], out="b")


def int8(scale):
    small_run(photographs(200 * scale))
    command = ["export", "run", "--out", "a.onnx", "--int8", "--tolerance", 100]
    return command, lambda: archspec.export("run", "b.onnx", int8=True, tolerance=100)


def onnx_eval(scale):
    archspec.export(small_run("shapes"), "model.onnx")
    folder = photographs(200 * scale)
    return ["predict", "model.onnx", folder], lambda: archspec.predict("model.onnx", [folder])


FEATURES = (patches, backbone, source, costs, data, sweep, compare, masks, int8, onnx_eval)


def processor_seconds(work):
    def used():
        times = os.times()
        return time.process_time() + times.children_user + times.children_system

    before = used()
    work()
    return used() - before


def main():
    by_name = {feature.__name__: feature for feature in FEATURES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", nargs="+", choices=by_name, default=list(by_name))
    for name in parser.parse_args().features:
        for scale in (1, 10):
            with TemporaryDirectory() as folder, chdir(folder):
                command, call = by_name[name](scale)
                command = [sys.executable, "-m", "archspec", *map(str, command)]
                whole = processor_seconds(partial(run, command, check=True, stdout=DEVNULL))
                in_python = processor_seconds(call)
            print(f"{name:10} {scale:2}×  {whole:6.2f} s  {in_python:6.2f} s in Python", flush=True)


if __name__ == "__main__":
    main()
