"""Seconds from `archspec train` to its first step on a folder, and the same for `--resume`."""

import argparse
import subprocess
import sys
import time
from tempfile import TemporaryDirectory


def seconds_until(word, *arguments):
    """Run a command until it prints a line that starts with `word`, and then stop it."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "archspec", "train", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        if not any(line.startswith(word) for line in process.stderr):
            sys.exit(f"failed: {command}")
        seconds = time.perf_counter() - started
        time.sleep(5)  # for its first checkpoint
        process.terminate()
        process.stderr.read()
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="a folder of class folders")
    folder = parser.parse_args().folder
    with TemporaryDirectory() as out:
        start = seconds_until(
            "Training", "resnet18", "--input", "3,32,32", "--data", folder, "--out", out
        )
        resume = seconds_until("Resuming", "--resume", out)
    print(f"start {start:.1f} s, resume {resume:.1f} s")


if __name__ == "__main__":
    main()
