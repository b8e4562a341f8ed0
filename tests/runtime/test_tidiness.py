"""Forks, `ulimit -v`, and what ended ranks leave behind."""

import sys
from pathlib import Path

import pytest

from tests.support.runs import run_script

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's fork, limits and /proc")


def test_a_fork_of_a_busy_world_is_refused_and_does_not_disturb_it(tmp_path):
    script = """
        import os, signal, threading, time, collviz as cv
        def work(rank):
            open("begun", "w").close()
            while not os.path.exists("done"):
                time.sleep(0.01)
            return rank.rank
        world = cv.World(2)
        threading.Thread(target=lambda: print(world.call(work))).start()
        while not os.path.exists("begun"):
            time.sleep(0.01)
        if os.fork() == 0:
            signal.alarm(20)
            try:
                world.call(work)
            except cv.InputError as error:
                sys.exit(print(error))
        os.wait()
        open("done", "w").close()
    """
    assert (
        run_script(tmp_path, script)[0] == "A World can be used only by the process that made it.\n[0, 1]\n"
    )


def test_ulimit_v_counts(tmp_path):
    script = """
        import resource, numpy as np, collviz as cv
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
        with cv.World(2) as world:
            try:
                world.run("allreduce/ring", [np.broadcast_to(np.float32(1), 150 << 20)] * 2)
            except cv.InputError as error:
                print(error)
            print(world.run("allreduce/ring", np.ones((2, 1))).outputs[0])
    """
    out, _ = run_script(tmp_path, script, env={"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"})
    assert "under the limit of 2 GiB (ulimit -v)" in out and out.endswith("[2.]\n")


def test_ended_ranks_leave_no_zombie_and_no_openmp_file(tmp_path, route):
    # The script adopts orphans and never collects them, like a container's init.
    script = f"""
        import ctypes, os, signal, subprocess, threading, psutil, collviz as cv
        ctypes.CDLL(None).prctl(36, 1)
        def work(rank):
            if {route == "fork"}:
                rank.state["child"] = subprocess.Popen(["sleep", "600"])
            open(file := f"/dev/shm/__KMP_REGISTERED_LIB_{{os.getpid()}}_{{os.getuid()}}", "a").close()
            return file
        world = cv.World(2)
        print(*world.call(work))
        if {route == "fork"}:
            # Its helper is slow to answer, and meanwhile Ctrl-C is pressed.
            helper = psutil.Process(world.pids[0]).parent()
            helper.suspend()
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
            threading.Timer(0.8, helper.resume).start()
        try:
            world.close()
        except KeyboardInterrupt:
            pass
        assert psutil.Process().children() == []
    """
    files = run_script(tmp_path, script)[0].split()
    assert [Path(file).exists() for file in files] == [False, False]
