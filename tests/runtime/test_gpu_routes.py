"""What can be known of the GPU paths without a GPU."""

import os
import platform
import subprocess
import sys

import pytest
import torch

from collviz.runtime.rank import backends
from tests.support.needs import ROOT

WSL2 = "5.15.153.1-microsoft-standard-WSL2"


@pytest.mark.parametrize(
    ("system", "release", "gpus", "wanted"),
    [
        ("linux", "6.8.0", 2, "2 GPUs, through NCCL"),
        ("linux", "6.8.0", 1, "1 GPU, through CUDA IPC"),
        ("linux", WSL2, 2, "2 GPUs, through NCCL"),
        ("linux", WSL2, 1, "1 GPU, through the host's memory and gloo"),
        ("win32", "10", 2, "2 GPUs, through the host's memory and gloo"),
    ],
)
def test_a_route_is_chosen_only_where_it_works(monkeypatch, system, release, gpus, wanted):
    with monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "device_count", lambda: gpus)
        patch.setattr(torch.distributed, "is_nccl_available", lambda: system == "linux")
        patch.setattr(platform, "release", lambda: release)
        patch.setattr(sys, "platform", system)
        setting = backends.setting("cuda", 2)
    assert setting == wanted


BARE = """
import pytest, collviz as cv, benchmarks.gpu, collviz.training.ddp.real_ranks
from tests.support import rank_code

assert pytest.main(["-m", "gpu", "--collect-only", "-q"]) == 0
with cv.World(2, distributed=True) as world:
    world.call(rank_code.gradients, "allreduce/ring")
    cv.bench("allreduce/torch", world=world, sizes=[4], progress=False)
    assert cv.Decoder().generate("Hello", steps=1, world=world).ok
assert cv.tune("gpt-2", ranks=2, network="roce-100g").best_seconds
"""


def test_the_gpu_suite_needs_only_torch_numpy_and_pytest():
    bare = {"PYTHONPATH": str(ROOT / "tests/support/bare"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(
        [sys.executable, "-c", BARE], cwd=ROOT, env=os.environ | bare, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
