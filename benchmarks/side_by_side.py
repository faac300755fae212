"""What the training and inference benchmarks share: each contender runs in its own process."""

import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryFile

from PIL import Image
from skimage import data


class Stopwatch:
    """Times the processes that run within it, by the clock and by the processor."""

    def __enter__(self):
        self.start = os.times()
        return self

    def __exit__(self, *_):
        self.end = os.times()

    def __str__(self):
        start, end = self.start, self.end
        busy = end.children_user + end.children_system - start.children_user - start.children_system
        return f"{end.elapsed - start.elapsed:.0f} s, {busy:.0f} s of processor time"


def measure(*arguments):
    """Run Python with these arguments. Returns its JSON, its seconds and its peak bytes."""
    with TemporaryFile() as out:
        started = time.perf_counter()
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=out)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        out.seek(0)
        if status:
            sys.exit(f"failed: {arguments}\n{out.read().decode()}")
        return json.load(out), seconds, usage.ru_maxrss * 1024


def peer(job, **options):
    return measure(
        Path(__file__).with_name("reference_loops.py"), job, json.dumps(options, default=str)
    )


def archspec(*arguments):
    return measure("-m", "archspec", *arguments, "--json")


def write_photographs(folder, count, classes=("0", "1", "2", "3")):
    """JPEGs of ImageNet's usual size, cut at random from scikit-image's photographs."""
    sources = [
        Image.fromarray(load()) for load in (data.chelsea, data.coffee, data.astronaut, data.rocket)
    ]
    for index in range(count):
        source, name = sources[index % 4], classes[index % len(classes)]
        left, top = random.Random(index).choices(range(60), k=2)
        (folder / name).mkdir(parents=True, exist_ok=True)
        image = source.resize((500, 375), box=(left, top, left + 320, top + 240))
        image.save(folder / name / f"{index}.jpg", quality=90)
