"""The peers of the training and inference benchmarks: plain PyTorch, with no archspec in it.

Each job runs in a process of its own and prints one line of JSON.
"""

import gzip
import json
import os
import runpy
import sys
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.nn.functional import cross_entropy, interpolate, pad
from torchvision import datasets, models, transforms

FASHION = Path("/usr/share/datasets/fashion-mnist")
HAS_GPU = torch.cuda.is_available()
DEVICE = "cuda" if HAS_GPU else "cpu"
HAS_BF16 = HAS_GPU or torch.cpu._is_avx512_bf16_supported()


class Loop:
    """`stock` is fp32 and Adam. `tuned` is channels-last, AdamW and bf16 where that is fast."""

    def __init__(self, kind, model):
        self.tuned = kind != "stock"
        self.layout = torch.channels_last if self.tuned else torch.contiguous_format
        self.model = model.to(DEVICE, memory_format=self.layout)
        self.forward = torch.compile(model) if kind == "compiled" else model
        if self.tuned:
            self.optimizer = torch.optim.AdamW(model.parameters(), 1e-3, fused=HAS_GPU)
        else:
            self.optimizer = torch.optim.Adam(model.parameters(), 1e-3)
        torch.backends.cudnn.benchmark = self.tuned

    def step(self, x, y):
        x, y = x.to(DEVICE, non_blocking=True), y.to(DEVICE, non_blocking=True)
        with torch.autocast(DEVICE, torch.bfloat16, enabled=self.tuned and HAS_BF16):
            loss = cross_entropy(self.forward(x.contiguous(memory_format=self.layout)), y)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()


def train_on_folder(kind, name, folder, side, batch_size, epochs):
    import timm

    steps = [transforms.RandomResizedCrop(side, (0.6, 1)), transforms.RandomHorizontalFlip()]
    steps += [transforms.ToTensor(), transforms.Normalize([0.5] * 3, [0.25] * 3)]
    images = datasets.ImageFolder(folder, transforms.Compose(steps))
    build = models.get_model if name.startswith("resnet") else timm.create_model
    loop = Loop(kind, build(name.removesuffix("_tf"), num_classes=len(images.classes)))
    loading = {}
    if HAS_GPU:
        workers = os.cpu_count() - 1
        loading = {"num_workers": workers, "persistent_workers": True, "pin_memory": True}
    loader = torch.utils.data.DataLoader(images, batch_size, shuffle=True, **loading)
    rates = []
    for _ in range(epochs):
        started = time.perf_counter()
        for x, y in loader:
            loop.step(x, y)
        if HAS_GPU:
            torch.cuda.synchronize()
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
            parts = test_x.to(DEVICE).split(500)
            predicted = torch.cat([model.eval()(part).argmax(1) for part in parts]).cpu()
        if (top1 := int((predicted == test_y).sum()) / len(test_y)) >= 0.9:
            break
    return {"top1": top1, "epochs": min(epochs, start // per_epoch + 1)}


def train_on_thumbnails(source, folder, epochs, lr, seed):
    """The tuned loop with Nesterov SGD, one cycle, flip and shift, and all images in memory."""

    def read(split):
        files = datasets.ImageFolder(Path(folder, split)).samples
        pixels = np.stack([np.asarray(Image.open(file).convert("RGB")) for file, _ in files])
        x = (torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255 - 0.47) / 0.25
        return x.to(DEVICE), torch.tensor([label for _, label in files], device=DEVICE)

    def augmented(x):
        x = torch.where(torch.rand(len(x), 1, 1, 1, device=DEVICE) < 0.5, x.flip(3), x)
        top, left = torch.randint(5, (2,)).tolist()
        shifted = pad(x, (2, 2, 2, 2), "reflect")[..., top : top + x.size(2), left:]
        return shifted[..., : x.size(3)].contiguous(memory_format=torch.channels_last)

    (x, y), (val_x, val_y) = read("train"), read("val")
    torch.manual_seed(seed)
    *_, network = (each for each in runpy.run_path(source).values() if isinstance(each, type))
    model = network().to(DEVICE, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr, 0.9, weight_decay=5e-4, nesterov=True)
    cycle = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, lr, epochs * -(-len(x) // 128), pct_start=0.25, anneal_strategy="linear"
    )
    with torch.autocast(DEVICE, torch.bfloat16, HAS_BF16, cache_enabled=False):
        for _ in range(epochs):
            for indices in torch.randperm(len(x)).to(DEVICE).split(128):
                optimizer.zero_grad()
                logits = model(augmented(x[indices]))
                cross_entropy(logits, y[indices], label_smoothing=0.1).backward()
                optimizer.step()
                cycle.step()
        with torch.no_grad():
            predicted = torch.cat([model.eval()(part).argmax(1) for part in val_x.split(250)])
    return {"top1": int((predicted == val_y).sum()) / len(val_y)}


def train_on_masks(folder, size, classes, epochs, seed):
    """segmentation_models.pytorch's U-Net, scored at the masks' own size after each epoch."""
    import segmentation_models_pytorch as smp
    from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

    def read(split):
        files = sorted(Path(folder, split, "images").iterdir())
        images = [Image.open(file).resize(size[::-1], Image.BILINEAR) for file in files]
        masks = [Image.open(Path(folder, split, "masks", f"{file.stem}.png")) for file in files]
        x = torch.stack([transforms.functional.to_tensor(image) for image in images])
        y = torch.stack([transforms.functional.pil_to_tensor(mask) for mask in masks])
        return transforms.functional.normalize(x, IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD), y

    (x, y), (val_x, val_y) = read("train"), read("val")
    y = interpolate(y, size, mode="nearest-exact")[:, 0].long()
    torch.manual_seed(seed)
    model = smp.Unet("tu-resnet18.a1_in1k", encoder_weights=True, classes=classes)
    optimizer = torch.optim.Adam(model.parameters(), 1e-3)
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs * -(-len(x) // 8))
    mious = []
    for _ in range(epochs):
        model.train()
        for indices in torch.randperm(len(x)).split(8):
            optimizer.zero_grad()
            cross_entropy(model(x[indices]), y[indices], ignore_index=classes).backward()
            optimizer.step()
            cosine.step()
        with torch.no_grad():
            logits = torch.cat([model.eval()(part) for part in val_x.split(8)])
        predicted = interpolate(logits, val_y.shape[2:], mode="bilinear").argmax(1, keepdim=True)
        counts = smp.metrics.get_stats(
            predicted, val_y.long(), "multiclass", classes, None, classes
        )
        mious.append(float(smp.metrics.iou_score(*counts, reduction="macro")))
    return {"miou": max(mious)}


def score_folder(name, folder):
    import timm

    model = timm.create_model(name, pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    loader = torch.utils.data.DataLoader(datasets.ImageFolder(folder, transform), 16)
    with torch.inference_mode():
        return [label for x, _ in loader for label in model(x).argmax(1).tolist()]


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
