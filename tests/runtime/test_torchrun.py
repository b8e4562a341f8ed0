"""Two "machines": network namespaces joined by a virtual cable, which reach nothing else."""

import json
import subprocess
import sys

import pytest

import collviz as cv
from collviz.runtime import launcher
from tests.support import needs

# The outer shell is one node, and a namespace inside it is the other.
TWO_NODES = """
set -e
mount -t tmpfs tmpfs /run
ip netns add other
ip link add near type veth peer name far netns other
ip address add 10.77.0.1/24 dev near
ip -n other address add 10.77.0.2/24 dev far
for device in lo near; do ip link set $device up; done
for device in lo far; do ip -n other link set $device up; done
python=$1; shift
[ $# = 0 ] && exit
launch="-m torch.distributed.run --nnodes 2 --nproc-per-node 1 --master-addr 10.77.0.1 --master-port 29500"
ip netns exec other "$python" $launch --node-rank 1 -m collviz "$@" &
"$python" $launch --node-rank 0 -m collviz "$@"
wait $!
"""


def on_two_nodes(*arguments):
    needs.program("ip", "apt install iproute2")
    unshare = [needs.program("unshare", "apt install util-linux"), "--map-root-user", "--net", "--mount"]
    command = [*unshare, "--pid", "--fork", "--kill-child", "sh", "-c", TWO_NODES, "sh", sys.executable]
    if subprocess.run(command, capture_output=True).returncode:
        pytest.skip("needs permission to make network namespaces")
    done = subprocess.run(
        [*command, *arguments, "--json"], cwd=needs.ROOT, capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_bench_joins_the_launchers_group():
    rows = on_two_nodes("bench", "allreduce/ring", "allreduce/torch", "--sizes", "1MiB", "--backend", "gloo")
    assert [(row["ranks"], row["nodes"], row["wrong"]) for row in rows] == [(2, 2, 0)] * 2


def test_run_joins_the_launchers_group():
    result = on_two_nodes("run", "alltoall/bruck", "--size", "1MiB", "--backend", "gloo")
    assert (result["correct"], len(set(result["pids"]))) == (True, 2)


def test_joining_without_a_launcher_is_explained(monkeypatch):
    monkeypatch.delenv("RANK", raising=False)
    with pytest.raises(cv.InputError, match="torchrun"), launcher.join():
        pass
