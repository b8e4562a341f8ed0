"""The hook, calibration and the sweep on real processes. Nothing here depends on how long anything takes."""

import dataclasses
import json
import os
import socket
import subprocess
import sys

import pytest
import torch

import collviz as cv
from collviz.training.ddp import real_ranks
from tests.support.cli import collviz
from tests.support.needs import ROOT
from tests.support.rank_code import gradients
from tests.training import models

TINY = """
import torch
from torch import nn

def make():
    print("building")
    return nn.Sequential(*[nn.Linear(64, 64) for _ in range(3)], nn.BatchNorm1d(64)), torch.randn(8, 64)
"""


@pytest.fixture(scope="module")
def world():
    with cv.World(3, distributed=True) as world:
        yield world


def test_the_hook_gives_stock_ddp_s_gradients(world):
    @cv.algorithm("allreduce")
    def mine(comm, data):
        cv.get_algorithm("reduce_scatter/ring")(comm, data)
        cv.get_algorithm("allgather/bruck")(comm, data)

    stock = world.call(gradients, None)
    for algorithm in (mine, "allreduce/rabenseifner", "allreduce/double_binary_tree", "allreduce/two_shot"):
        torch.testing.assert_close(world.call(gradients, algorithm), stock)
    halved = world.call(gradients, mine, compress=True)
    torch.testing.assert_close(halved, stock, rtol=5e-3, atol=5e-3)
    assert not torch.allclose(halved[0][0], stock[0][0], rtol=1e-6, atol=1e-7)


def test_the_hook_runs_a_wrong_algorithm_only_when_told_to(world):
    @cv.algorithm("allreduce")
    def nothing(comm, data):
        pass

    with pytest.raises(cv.RunError, match=r"(?s)contribution is lost.*allow_wrong=True"):
        world.call(gradients, nothing)
    first, second, _ = world.call(gradients, nothing, allow_wrong=True)
    assert not torch.allclose(first[0], second[0])


def test_a_broken_algorithm_stops_training_with_its_reason(world):
    @cv.algorithm("allreduce")
    def everyone_sends(comm, data):
        comm.send(data, to=(comm.rank + 1) % comm.size)
        comm.recv(data, source=(comm.rank - 1) % comm.size)

    with pytest.raises(cv.RunError, match=r"(?i)deadlock"):
        world.call(gradients, everyone_sends)
    with pytest.raises(cv.RunError, match="needs an allreduce"):
        world.call(gradients, "allgather/ring")


def require_a_sweep(result):
    caps = [row["cap_mb"] for row in result["measured"]]
    assert None in caps and len(caps) >= 3
    assert all(
        0 < row["low"] <= row["seconds"] <= row["high"] and row["predicted"] > 0 for row in result["measured"]
    )


@pytest.mark.parametrize(
    "options",
    [["--compress", "--accumulation", 2], ["--algorithm", "allreduce/ring", "--network", "tcp-10g"]],
)
def test_verify_on_this_machine(tmp_path, options):
    (tmp_path / "tiny.py").write_text(TINY)
    result = collviz(
        "tune", f"{tmp_path}/tiny.py:make", "--ranks", 2, "--verify", "--steps", 2, "--json", *options
    ).json
    require_a_sweep(result)
    assert "calibrated" in result["measured_on"]
    assert (result["setting"] == result["measured_on"]) == ("--network" not in options)


def test_verify_a_transformers_model_from_python():
    model, inputs = models.llama_checkpointed_and_frozen()
    tuning = cv.tune(model, inputs, autocast="bfloat16", static_graph=True, verify=1)
    assert len(tuning.trials) > 2 and "middle half" in tuning._repr_html_()


def test_a_bad_model_is_bad_input_on_real_ranks_too():
    with pytest.raises(cv.InputError, match="forward pass fails"):
        cv.tune(torch.nn.Linear(4, 4), torch.ones(5))


def test_verify_under_torchrun_s_variables(tmp_path):
    """The ranks are started here, as torchrun would, since its own store listens on every interface."""
    (tmp_path / "tiny.py").write_text(TINY)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        store = torch.distributed.TCPStore(
            "127.0.0.1", port, is_master=True, master_listen_fd=listener.detach()
        )
    shared = {
        "WORLD_SIZE": "2",
        "LOCAL_WORLD_SIZE": "2",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(store.port),
    }
    shared |= {
        "TORCHELASTIC_RUN_ID": "test",
        "TORCHELASTIC_USE_AGENT_STORE": "True",
        "GLOO_SOCKET_IFNAME": "lo",
    }
    command = [
        sys.executable,
        "-m",
        "collviz",
        "tune",
        f"{tmp_path}/tiny.py:make",
        "--verify",
        "--steps",
        "2",
        "--json",
    ]
    ranks = [
        subprocess.Popen(
            command,
            env=os.environ | shared | {"RANK": r, "LOCAL_RANK": r, "OMP_NUM_THREADS": "1"},
            stdout=subprocess.PIPE,
            cwd=ROOT,
        )
        for r in "01"
    ]
    try:
        first, second = (rank.communicate(timeout=200)[0] for rank in ranks)
    finally:
        for rank in ranks:
            rank.kill()
    assert [rank.returncode for rank in ranks] == [0, 0] and not second
    require_a_sweep(json.loads(first))
    assert json.loads(first)["measured_on"].startswith("2 ranks on 1 node")


@pytest.mark.parametrize(
    ("steps", "kept", "calibrations"),
    [([1.0, 1.1], 1.1, 1), ([2.0, 1.0, 1.1], 1.1, 2), ([1.0, 2.0, 0.9], 1.0, 2)],
    ids=["steady", "busy at first", "busy later"],
)
def test_a_profile_from_a_busy_spell_is_not_used(steps, kept, calibrations):
    toy = cv.toy_model(layers=2, layer_size="1MB", backward="1ms")
    first, *later = [dataclasses.replace(toy, forward=0.0, backward=seconds) for seconds in steps]
    jobs = []

    def call(job, *_):
        jobs.append(job)
        return later.pop(0) if job is real_ranks._profile_again else ("gloo", None, None)

    profile, _ = real_ranks.RealRanks(2, "here", True, "auto", call).calibrate_steadily(first, False)
    assert (profile.seconds, jobs.count(real_ranks._calibrate), later) == (kept, calibrations, [])
