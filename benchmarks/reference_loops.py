"""The peers of the training and inference benchmarks: plain PyTorch, with no archspec in it.

Each job runs in a process of its own and prints one line of JSON.
"""

import gzip
import json
import sys
import time
from pathlib import Path

import timm
import torch
from torchvision import datasets, models, transforms

FASHION = Path("/usr/share/datasets/fashion-mnist")


class Loop:
    """`stock` is fp32 and Adam. `tuned` is channels-last, AdamW and bf16 if the CPU has it."""

    def __init__(self, kind, model):
        self.tuned = kind != "stock"
        self.layout = torch.channels_last if self.tuned else torch.contiguous_format
        self.model = model.to(memory_format=self.layout)
        self.forward = torch.compile(model) if kind == "compiled" else model
        self.optimizer = (torch.optim.AdamW if self.tuned else torch.optim.Adam)(
            model.parameters(), 1e-3
        )

    def step(self, x, y):
        with torch.autocast("cpu", enabled=self.tuned and torch.cpu._is_avx512_bf16_supported()):
            loss = torch.nn.functional.cross_entropy(
                self.forward(x.contiguous(memory_format=self.layout)), y
            )
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()


def train_on_folder(kind, name, folder, side, batch_size, epochs):
    steps = [transforms.RandomResizedCrop(side, (0.6, 1)), transforms.RandomHorizontalFlip()]
    steps += [transforms.ToTensor(), transforms.Normalize([0.5] * 3, [0.25] * 3)]
    images = datasets.ImageFolder(folder, transforms.Compose(steps))
    build = models.get_model if name.startswith("resnet") else timm.create_model
    loop = Loop(kind, build(name.removesuffix("_tf"), num_classes=len(images.classes)))
    rates = []
    for _ in range(epochs):
        started = time.perf_counter()
        for x, y in torch.utils.data.DataLoader(images, batch_size, shuffle=True):
            loop.step(x, y)
        rates.append(len(images) / (time.perf_counter() - started))
    return rates


def train_on_fashion(kind, epochs, seed):
    """Stock stops at the first epoch that reaches 90%. Tuned follows one cycle to its end."""

    def read(name, offset):
        content = gzip.decompress((FASHION / f"{name}-ubyte.gz").read_bytes())
        return torch.frombuffer(bytearray(content), dtype=torch.uint8, offset=offset)

    x, test_x = (
        (read(f"{s}-images-idx3", 16).view(-1, 1, 28, 28) / 255 - 0.286) / 0.353
        for s in ("train", "t10k")
    )
    y, test_y = (read(f"{s}-labels-idx1", 8).long() for s in ("train", "t10k"))
    torch.manual_seed(seed)
    model = models.resnet18(num_classes=10)
    model.conv1 = torch.nn.Conv2d(1, 64, 7, 2, 3, bias=False)
    loop, batch_size = Loop(kind, model), 128 if kind == "stock" else 256
    per_epoch = -(-len(x) // batch_size)
    steps = round(epochs * per_epoch)
    cycle = loop.tuned and torch.optim.lr_scheduler.OneCycleLR(loop.optimizer, 3e-3, steps)
    for start in range(0, steps, per_epoch):
        model.train()
        for indices in torch.randperm(len(x)).split(batch_size)[: steps - start]:
            loop.step(x[indices], y[indices])
            if cycle:
                cycle.step()
        with torch.no_grad():
            predicted = torch.cat([model.eval()(part).argmax(1) for part in test_x.split(500)])
        if (top1 := int((predicted == test_y).sum()) / len(test_y)) >= 0.9:
            break
    return {"top1": top1, "epochs": min(epochs, start // per_epoch + 1)}


def score_folder(name, folder):
    model = timm.create_model(name, pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    loader = torch.utils.data.DataLoader(datasets.ImageFolder(folder, transform), 16)
    with torch.inference_mode():
        return [label for x, _ in loader for label in model(x).argmax(1).tolist()]


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
