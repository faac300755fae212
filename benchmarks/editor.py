"""From a keystroke to diagnostics and hints in `archspec lsp`, against a whole `archspec check`."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median, quantiles
from time import perf_counter

import psutil

from archspec.spec import shipped_specs

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from lsp_client import Client


def check_seconds(file):
    began = perf_counter()
    command = [Path(sys.executable).with_name("archspec"), "check", file]
    subprocess.run(command, check=True, capture_output=True)
    return perf_counter() - began


def keystrokes(text):
    """A step is typed at the end of `layers`, again and again, each time with other numbers."""
    at = text.rindex("  - global_avg_pool")
    for number in range(1, sys.maxsize):
        line = f"  - conv: {{out: $classes + {number}, kernel: 3}}"
        for end in range(1, len(line) + 1):
            yield f"{text[:at]}{line[:end]}\n{text[at:]}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spec", default=shipped_specs()["inception_resnet_v2"], type=Path)
    parser.add_argument("--edits", default=10_000, type=int)
    options = parser.parse_args()
    print(f"check: {1000 * median(check_seconds(options.spec) for _ in range(7)):.0f} ms")

    with tempfile.TemporaryDirectory() as folder:
        client, file, times = Client(folder), Path(folder, "edited.yaml"), []
        server, texts = (
            psutil.Process(client.process.pid),
            keystrokes(options.spec.read_text("utf-8")),
        )
        for edit in range(1, options.edits + 1):
            text, began = next(texts), perf_counter()
            client.write(file, text)
            assert client.hints(file)  # the diagnostics come before them
            times.append(1000 * (perf_counter() - began))
            if edit % (options.edits // 5) == 0:
                print(f"after {edit:,} edits: {server.memory_info().rss / 1e6:.1f} MB")
        client.close()
    slow = quantiles(times, n=100)[98]
    print(f"keystroke: median {median(times):.1f} ms, 99th percentile {slow:.1f} ms")


if __name__ == "__main__":
    main()
