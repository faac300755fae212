"""`check`, `inspect` and `build` as whole processes against timm with torchinfo, and scaling."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

ARCHSPEC = [str(Path(sys.executable).with_name("archspec"))]
SPEC = "inception_resnet_v2"
PEER = (
    "import timm, torchinfo;"
    "torchinfo.summary(timm.create_model('inception_resnet_v2'), (1, 3, 299, 299), verbose=1)"
)


def run(command):
    """Seconds and peak megabytes. This process stays small, as a child starts with its peak."""
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def compare(commands, rounds):
    """Medians, with the commands taking turns after one round to warm the disk cache."""
    results = [[run(command) for command in commands.values()] for _ in range(rounds + 1)][1:]
    return {
        name: tuple(map(median, zip(*column, strict=True)))
        for name, column in zip(commands, zip(*results, strict=True), strict=True)
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds

    commands = {"timm with torchinfo": [sys.executable, "-c", PEER]}
    commands |= {name: [*ARCHSPEC, name, SPEC] for name in ("check", "inspect", "build")}
    found = compare(commands, rounds)
    for name, (seconds, megabytes) in found.items():
        ratio = found["timm with torchinfo"][0] / seconds
        print(f"{name:32}{seconds:8.3f} s{megabytes:7.0f} MB{ratio:7.1f}×")

    commands = {}
    for name in ("check", "inspect"):
        for times in (1, 10, 100):
            repeats = f"repeats=[{10 * times},{20 * times + 1},{10 * times}]"
            commands[f"{name}, {times}× the blocks"] = [*ARCHSPEC, name, SPEC, "--set", repeats]
    for points in (100, 1000):
        commands[f"sweep of {points} points"] = [
            *ARCHSPEC,
            "sweep",
            SPEC,
            "--set",
            f"k=1..{points}",
        ]
    for name, (seconds, megabytes) in compare(commands, 1).items():
        print(f"{name:32}{seconds:8.3f} s{megabytes:7.0f} MB")


if __name__ == "__main__":
    main()
