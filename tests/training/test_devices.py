"""Sizing a run to a GPU. No GPU is needed: what PyTorch says of it is mocked."""

import os

import pytest
import torch

import archspec
from archspec.data import Preprocessing, open_data
from archspec.inference.scorer import Scorer
from archspec.runs.recipe import Recipe
from archspec.runtime import device
from archspec.runtime.device import Hardware
from archspec.tasks.classification import Classification
from archspec.training.defaults import resolve

GPU = Hardware(torch.device("cuda", 0), "bf16")
GB = 10**9


@pytest.mark.parametrize(("memory", "batch_size"), [(80 * GB, 256), (8 * GB, 64)])
def test_the_batch_follows_the_memory(monkeypatch, memory, batch_size):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (GB, memory))
    data = open_data(
        torch.utils.data.TensorDataset(torch.zeros(20_000, 1), torch.arange(20_000) % 2)
    )
    recipe = resolve(Recipe(), [archspec.load("resnet50")], data, data.train, 1, None, GPU)
    assert recipe.batch_size == batch_size


def test_pytorchs_cache_counts_as_free(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (GB, 80 * GB))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: 70 * GB)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _: 10 * GB)
    assert GPU.free_bytes() == 61 * GB


def test_workers_follow_the_cores_that_the_job_may_use(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(48), raising=False)
    monkeypatch.setattr(device, "_CONTAINER_QUOTA", quota := tmp_path / "cpu.max")
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    assert GPU.workers() == 23
    quota.write_text("800000 100000\n")
    assert GPU.workers() == 3


def test_cudnn_times_its_kernels_only_while_the_run_lasts(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device", lambda _: torch.no_grad())
    with GPU.in_use():
        assert torch.backends.cudnn.benchmark
    assert not torch.backends.cudnn.benchmark


def test_scoring_in_fp32_uses_no_tf32(tiny):
    network, seen, cudnn = archspec.load(tiny), [], torch.backends.cudnn
    scorer = Scorer(
        archspec.build(network),
        Classification(network, []),
        Preprocessing.of(network.input, {}),
        Hardware.choose("cpu", "fp32"),
    )
    scorer.model.register_forward_hook(
        lambda *_: seen.extend([cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision])
    )
    scorer(torch.zeros(1, *network.input))
    assert seen == ["ieee", "ieee"] and cudnn.allow_tf32


def test_the_run_records_what_it_chose(trained):
    machine = trained.folder.manifest.hardware
    assert (machine.workers, machine.recompute, machine.memory > 0) == (0, False, True)
