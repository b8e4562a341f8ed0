import _thread
import gc
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import collviz as cv
from collviz.runtime import limits
from tests.support import needs
from tests.support.runs import all_gone, run_script, start_script

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and /proc")


def assert_works(world):
    assert world.run("allreduce/ring", np.ones((world.ranks, 1))).outputs == [world.ranks] * world.ranks


def test_a_rank_that_dies_is_named_with_those_who_waited(route):
    def work(rank):
        if rank.rank == 1:
            time.sleep(0.8)
            os._exit(7)
        rank.barrier()

    with cv.World(3) as world:
        pids = world.pids
        with pytest.raises(cv.RunError, match=r"Rank 1 died with exit status 7.\n.*waited for rank.* 1"):
            world.call(work)
        assert all_gone(pids)
        assert_works(world)


@linux_only
def test_a_rank_killed_between_runs(route):
    with cv.World(3) as world:
        os.kill(world.pids[2], signal.SIGKILL)
        with pytest.raises(
            cv.RunError, match=r"Rank 2 died of SIGKILL(?s:.*)Ranks 0 and 1 waited for rank 2"
        ):
            assert_works(world)
        assert_works(world)


@linux_only
def test_a_stopped_rank(route):
    with cv.World(3, timeout=1.5) as world:
        pids = world.pids
        os.kill(pids[0], signal.SIGSTOP)
        with pytest.raises(cv.RunError, match=r"waited .* for rank.* 0(?s:.*)Rank 0 did not respond"):
            assert_works(world)
        assert all_gone(pids)
        assert_works(world)


def test_a_stalled_rank_is_shown_at_its_line_but_long_work_is_no_stall():
    def work(rank):
        if rank.rank == 1:
            time.sleep(600)
        rank.barrier()

    with cv.World(2, timeout=1) as world:
        with pytest.raises(cv.RunError, match=r"(?s)Rank 0 waited .* for rank 1.*in work: time.sleep\(600\)"):
            world.call(work)
        assert world.call(lambda rank: time.sleep(2.5)) == [None, None]


def test_an_exception_comes_with_its_rank_and_line_and_keeps_the_state(shared_world):
    def work(rank):
        rank.state["before"] = True
        rank.run("allreduce/ring", np.ones(6 // rank.rank))

    world = shared_world(2)
    with pytest.raises(cv.RunError, match=r"Rank 0 raised ZeroDivisionError.*\n.*in work: rank.run"):
        world.call(work)
    assert world.call(lambda rank: rank.state.pop("before")) == [True, True]
    assert_works(world)


@pytest.mark.parametrize("stubborn", [False, True])
def test_an_interrupt_leaves_the_world_usable(route, stubborn, tmp_path):
    def work(rank):
        if stubborn:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        (tmp_path / str(rank.rank)).touch()
        time.sleep(600) if rank.rank else rank.barrier()

    def interrupt():
        while len(os.listdir(tmp_path)) < 2:
            time.sleep(0.01)
        _thread.interrupt_main()

    with cv.World(2) as world:
        pids = world.pids
        with pytest.raises(KeyboardInterrupt):
            threading.Thread(target=interrupt, daemon=True).start()
            world.call(work)
        assert_works(world)
        assert (world.pids != pids) == stubborn


@linux_only
def test_a_killed_kernel_leaves_nothing(tmp_path, route):
    import psutil

    (temporary := tmp_path / "temporary").mkdir()
    script = """
        import time, collviz as cv
        def work(rank):
            rank.state["held"] = rank.buffer(1_000_000)
            print("ready")
            while rank.rank:
                pass
            rank.barrier()
        cv.World(2, distributed=True).call(work)
    """
    with start_script(tmp_path, script, env=os.environ | {"TMPDIR": str(temporary)}) as kernel:
        try:
            assert all("ready" in kernel.stdout.readline() for _ in range(2))
            family = psutil.Process(kernel.pid).children(recursive=True)
            listening = [
                c for p in family for c in p.net_connections("all") if c.status == psutil.CONN_LISTEN
            ]
            named = [m.path for p in family for m in p.memory_maps() if m.path.startswith("/dev/shm")]
        finally:
            kernel.kill()
    assert all_gone([process.pid for process in family], seconds=5)
    assert {connection.laddr.ip for connection in listening} in ({"127.0.0.1"}, {"::1"})
    assert not list(filter(os.path.exists, named))
    assert not [path for path in temporary.rglob("*") if path.is_file()]


@linux_only
def test_making_a_world_again_and_again_leaks_nothing():
    import psutil

    def census():
        me = psutil.Process()
        mappings = sum("collviz (deleted)" in region.path for region in me.memory_maps(grouped=False))
        return len(me.children(recursive=True)), me.num_fds(), threading.active_count(), mappings

    world = cv.World(2)
    assert_works(world)
    gc.collect()
    before = census()
    gc.disable()
    try:
        for _ in range(10):
            world = cv.World(2)
            assert_works(world)
        assert all(now <= then for now, then in zip(census(), before, strict=True))
    finally:
        gc.enable()
        world.close()


def test_forgotten_worlds_are_rested_and_wake_when_used(monkeypatch):
    monkeypatch.setattr("collviz.runtime.world.world._IDLE_WORLDS", 2)
    monkeypatch.setattr("collviz.runtime.world.world._worlds", set())
    with cv.World(1) as oldest:
        pids = oldest.pids
        with cv.World(1), cv.World(1):
            assert all_gone(pids, seconds=0)
            assert_works(oldest)


@linux_only
def test_large_vectors_with_a_small_dev_shm(tmp_path):
    unshare = [needs.program("unshare", "apt install util-linux"), "--map-root-user", "--mount"]
    prefix = [*unshare, "sh", "-c", 'mount -t tmpfs -o size=64m tmpfs /dev/shm && exec "$@"', "sh"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("needs permission to make a mount namespace")
    script = """
        import numpy as np, collviz as cv
        print(cv.World(4).run("allreduce/ring", [np.ones(16 << 20, "float32")] * 4).outputs[3].min())
    """
    assert run_script(tmp_path, script, prefix=prefix)[0] == "4.0\n"


def test_too_much_memory_is_refused_before_any_is_used(shared_world):
    world, huge = shared_world(2), np.broadcast_to(np.float32(1), 10**13)
    with pytest.raises(cv.InputError, match=r"would take .* TiB of memory, but only .* is free"):
        world.run("allreduce/ring", [huge, huge])
    with pytest.raises(cv.RunError, match=r"would take .* TiB"):
        world.call(lambda rank: rank.buffer(10**13))
    assert_works(world)


@pytest.mark.parametrize(
    ("entries", "files"),
    [
        (
            "0::/pod/box",
            {"pod/memory.max": "104857600", "pod/memory.current": "0", "pod/box/memory.max": "max"}
            | {"pod/box/cpu.max": "100000 100000", "pod/pids.max": "100"},
        ),
        (
            "4:memory:/box\n2:cpu,cpuacct:/\n1:pids:/box",
            {"memory/box/memory.limit_in_bytes": "104857600", "pids/box/pids.max": "100"}
            | {"cpu,cpuacct/cpu.cfs_quota_us": "50000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
        ),
    ],
    ids=["cgroup v2", "cgroup v1"],
)
def test_a_containers_limits_count(tmp_path, monkeypatch, entries, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {"proc/self/cgroup": entries}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(limits, "_ROOT", tmp_path)
    assert limits.cores() == 1
    with pytest.raises(cv.InputError, match="container's limit of 100 MiB"):
        cv.World(15)
    with pytest.raises(cv.InputError, match="limit of 100 processes"):
        cv.World(60)
