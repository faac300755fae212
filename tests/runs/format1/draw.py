"""The images that release 0.1.0 trained the two runs beside this file on.

The runs are as it wrote them, less their pictures and pages. Both took `recipe.yaml` and
`--stop-after 2`: `flat` on `draw(folder)`, and `split` on `draw_splits(folder)`.
"""

import hashlib

import numpy as np
from PIL import Image

TINTS = {"blue": (0, 0, 12), "green": (0, 12, 0), "red": (12, 0, 0)}


def draw(root, count=20, salt=""):
    for name, tint in TINTS.items():
        (root / name).mkdir(parents=True)
        for index in range(count):
            noise = hashlib.shake_128(f"{salt}{name}{index}".encode()).digest(10 * 12 * 3)
            pixels = np.frombuffer(noise, np.uint8).reshape(10, 12, 3) // 2 + tint
            Image.fromarray(pixels.astype(np.uint8)).save(root / name / f"{index}.png")
    return root


def draw_splits(root):
    draw(root / "train")
    draw(root / "test", count=5, salt="test")
    return root
