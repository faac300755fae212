"""Training on a real GPU, against the CPU. Without one these are skipped."""

import pytest
import torch

import archspec
from archspec.runtime.device import Hardware

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize(
    "settings",
    [
        {"precision": "fp32", "optimizer": "sgd", "accumulate": 2},
        {"precision": "bf16", "optimizer": "muon", "ema": 0.9},
        {"precision": "fp16", "clip": 1, "augment": {"shift": 1, "mixup": 0.2}},
    ],
)
def test_a_run_resumes_exactly_on_deterministic_kernels(
    train, assert_same_run, monkeypatch, settings
):
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    settings = {"device": "cuda", "epochs": 3, "batch_size": 7} | settings
    assert_same_run(archspec.resume(train(stop_after=1, **settings)), train(**settings))


def test_it_learns_what_a_cpu_does(train, last):
    settings = {"params": {"dropout": 0}, "optimizer": "sgd", "lr": 0.01, "augment": {}}
    with Hardware.choose("cuda").without_tf32():
        on_gpu = train(device="cuda", **settings)
    on_cpu = train(device="cpu", **settings)
    torch.testing.assert_close(last(on_gpu), last(on_cpu), rtol=1e-3, atol=1e-4, check_device=False)


def test_a_run_scores_alike_on_either_device(train):
    run = train(device="cuda", precision="auto", epochs=4)
    for device in ("cuda", "cpu"):
        scores = archspec.evaluate(run, device=device)
        assert (scores.top1, scores.loss) == pytest.approx(
            (run.best["top1"], run.best["loss"]), 1e-4
        )


def test_a_recurrent_network_learns_and_scores_as_on_a_cpu(train, network, last):
    recurrent = network("""
        input: [3, 8, 8]
        params: {classes: 3}
        layers: [tokens, lstm: {hidden: 8, last: true}, linear: $classes]
    """)
    settings = {"optimizer": "sgd", "lr": 0.1, "augment": {}}
    with Hardware.choose("cuda").without_tf32():
        on_gpu = train(recurrent, device="cuda", **settings)
    on_cpu = train(recurrent, device="cpu", **settings)
    torch.testing.assert_close(last(on_gpu), last(on_cpu), rtol=1e-3, atol=1e-4, check_device=False)
    assert archspec.evaluate(on_gpu).loss == pytest.approx(on_cpu.best["loss"], rel=1e-5)
