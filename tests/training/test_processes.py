"""Loading processes, and several ranks: a run ends or goes on, but never hangs."""

import json
import os
import socket
import subprocess
import sys
import textwrap

import psutil
import pytest
import torch

import archspec

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

SCRIPT = """
import multiprocessing, os, signal, sys, torch, archspec

class Data:
    def __len__(self):
        return 40

    def __getitem__(self, index):
        if multiprocessing.parent_process():
            with open("workers", "a") as file:
                print(os.getpid(), file=file)
            {in_worker}
        return torch.rand(3, 8, 8, generator=torch.Generator().manual_seed(index)), index % 2

def full(*_):
    raise RuntimeError("unable to allocate shared memory(shm) for file </torch_1_2_3>: No space left")

if __name__ == "__main__":
    multiprocessing.set_start_method("{method}")
    archspec.train(sys.argv[1], Data(), "run", epochs=3, batch_size=8, workers=2, device="cpu")
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("in_worker", "method", "status", "said"),
    [
        ("index == 7 and 1 / 0", "fork", 1, "ZeroDivisionError"),
        ("index == 7 and os.kill(os.getpid(), signal.SIGKILL)", "fork", 1, "fewer --workers"),
        ("torch.UntypedStorage._share_fd_cpu_ = full", "fork", 1, "--shm-size"),
        ("index == 7 and os.kill(os.getppid(), signal.SIGKILL)", "fork", -9, ""),
        ("os.kill(os.getpid(), signal.SIGTERM)", "fork", 0, "Epoch 3/3"),
        pytest.param("pass", "spawn", 0, "Epoch 3/3", marks=pytest.mark.slow),
    ],
)
def test_workers_start_once_and_end_with_the_run(tiny, tmp_path, in_worker, method, status, said):
    (tmp_path / "script.py").write_text(SCRIPT.format(in_worker=in_worker, method=method))
    command = [sys.executable, "script.py", tiny]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (done.returncode, said in done.stderr) == (status, True), done.stderr
    workers = set(map(int, (tmp_path / "workers").read_text().split()))
    assert 1 <= len(workers) <= 2
    left = [process for process in psutil.process_iter(["status"]) if process.pid in workers]
    running = [process for process in left if process.info["status"] != psutil.STATUS_ZOMBIE]
    assert not psutil.wait_procs(running, timeout=5)[1]


def two_ranks(folders, *arguments):
    """Runs Python twice as torchrun would, each in its folder. Returns both results."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
    shared = os.environ | address | {"WORLD_SIZE": "2", "OMP_NUM_THREADS": "1"}
    shared["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, *map(str, arguments)]
    ranks = [
        subprocess.Popen(command, env=shared | {"RANK": str(rank)}, cwd=folder, **pipes)
        for rank, folder in enumerate(folders)
    ]
    outputs = [rank.communicate(timeout=180) for rank in ranks]
    return [
        subprocess.CompletedProcess(command, rank.returncode, *output)
        for rank, output in zip(ranks, outputs, strict=True)
    ]


def test_two_ranks_learn_as_one_and_count_each_image_once(train, last, spec_file, paint, tmp_path):
    data = paint(tmp_path / "data/train", blue=9, red=8).parent
    paint(data / "val", blue=5, red=0)
    for index in range(1, 5):  # only the first keeps its right label
        (data / f"val/blue/{index}.png").rename(data / f"val/red/{index}.png")
    spec = spec_file("{name: net, input: [3, 4, 4], layers: [conv: 4, global_avg_pool, linear: 2]}")
    settings = {"optimizer": "sgd", "lr": 0.1, "epochs": 4, "batch_size": 5, "accumulate": 2}
    recipe = spec_file(json.dumps(settings | {"precision": "fp32", "device": "cpu"}), "recipe.yaml")

    arguments = ["train", spec, "--data", data, "--out", "run", "--recipe", recipe, "--json"]
    first, second = two_ranks([tmp_path] * 2, "-m", "archspec", *arguments)
    assert (first.returncode, second.returncode) == (0, 0), first.stderr
    result = json.loads(first.stdout[first.stdout.index("{") :])  # gloo may print before it
    assert (result["metrics"][-1]["val_top1"], "{" in second.stdout) == (0.2, False)
    torch.testing.assert_close(last(tmp_path / "run"), last(train(spec, data, **settings)))


@pytest.mark.slow
def test_two_machines_without_a_shared_disk_train_an_idle_layer(spec_file, photos, tmp_path):
    spec = spec_file("""
        name: net
        input: [3, 4, 4]
        layers: [conv: {name: a, out: 4}, conv: 4, use: a, global_avg_pool, linear: 3]
    """)
    script = f"""
        import archspec, torch.distributed as dist
        dist.init_process_group("gloo")
        options = dict(epochs=2, batch_size=8, device="cpu")
        archspec.train({str(spec)!r}, {str(photos)!r}, "first", stop_after=1, **options)
        archspec.resume("first")
        run = archspec.train("first", {str(photos)!r}, "second", **options)
        print(run.status, len(run.metrics), run.best["samples"])
    """
    machines = [tmp_path / "one", tmp_path / "two"]
    for machine in machines:
        machine.mkdir()
    for done in two_ranks(machines, "-c", textwrap.dedent(script)):
        assert done.stdout.endswith("finished 2 7\n"), done.stderr
    assert archspec.Run.open(machines[0] / "first").status == "finished"
    assert not list(machines[1].iterdir())


def test_two_ranks_with_their_own_random_splits_are_refused(tiny, tmp_path):
    script = f"""
        import os, archspec, torch
        torch.manual_seed(0)
        data = torch.utils.data.TensorDataset(torch.rand(40, 3, 8, 8), torch.zeros(40).long())
        data.tensors[1][0] = 1
        torch.manual_seed(int(os.environ["RANK"]))
        rest = torch.utils.data.random_split(range(1, 40), [29, 10])
        splits = [torch.utils.data.Subset(data, [0, *part]) for part in rest]
        archspec.train({str(tiny)!r}, tuple(splits), "run", epochs=1, device="cpu")
    """
    for done in two_ranks([tmp_path] * 2, "-c", textwrap.dedent(script)):
        assert done.returncode == 1 and "were given different data" in done.stderr


@pytest.mark.slow
def test_two_ranks_share_the_decoding_and_do_not_repeat_it(tiny, photos, tmp_path):
    script = f"""
        import archspec, torch.distributed as dist
        from archspec.data import scanning
        dist.init_process_group("gloo")
        decoded, decode = [], scanning.decode_image
        scanning.decode_image = lambda *a, **k: decoded.append(1) or decode(*a, **k)
        archspec.train({str(tiny)!r}, {str(photos)!r}, "run", epochs=2, stop_after=1, device="cpu")
        first = len(decoded)
        archspec.resume("run")
        print(first, len(decoded))
    """
    printed = [
        done.stdout.split()[-2:]
        for done in two_ranks([tmp_path] * 2, "-c", textwrap.dedent(script))
    ]
    assert printed == [["16", "16"], ["15", "15"]]


DIES_BETWEEN_BATCHES = """
import multiprocessing, os, signal, sys, time
from archspec.data import Workers

def pid(_owner, _item):
    time.sleep(0.01)
    return os.getpid()

if __name__ == "__main__":
    multiprocessing.set_start_method(sys.argv[1])
    with Workers(2, [sys.argv]) as workers:
        for number, worker in enumerate(workers.map(pid, sys.argv, range(100))):
            if number == 20:
                os.kill(worker, signal.SIGKILL)
                time.sleep(1)  # a step, in which the pool notices
"""


@pytest.mark.slow
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_worker_that_dies_during_a_step_ends_the_run(tmp_path, method):
    (script := tmp_path / "script.py").write_text(DIES_BETWEEN_BATCHES)
    command = [sys.executable, script, method]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1 and "fewer --workers" in done.stderr


@pytest.mark.slow
def test_the_command_ends_without_a_report_of_leaks(tiny, photos, tmp_path):
    command = [sys.executable, "-m", "archspec", "train", tiny, "--data", photos, "--epochs", "1"]
    done = subprocess.run([*command, "--out", tmp_path / "run"], capture_output=True, text=True)
    assert done.returncode == 0 and "leaked" not in done.stderr
