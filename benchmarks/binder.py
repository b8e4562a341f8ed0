"""Runs each lesson as Binder would: on one CPU, with a 64 MiB /dev/shm. Linux only.

./run python benchmarks/binder.py [--from-scratch] [LESSON ...]

--from-scratch first builds a new environment from binder/ in a clean folder, runs postBuild, checks that
JupyterLab starts, and then uses that environment. It needs micromamba and takes a few minutes more.
"""

import argparse
import contextlib
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
LIMIT_SECONDS, LIMIT_BYTES = 60, 1.5e9
SMALL_SHM = 'mount -t tmpfs -o size=64m tmpfs /dev/shm && exec "$@"'
# The lesson runs as an untouched one does, but with every exercise solved, which is more work.
EXECUTE = """
import sys, nbclient, nbformat
from collviz.course.cells import CHECKS
book = nbformat.read(sys.argv[1], 4)
for cell in book.cells:
    cell.source = CHECKS.sub(r'\\2 = lesson.exercises["\\1"].solution; assert \\g<0>', cell.source)
nbclient.NotebookClient(book, timeout=600).execute()
"""


def build_as_repo2docker_does(folder: Path) -> Path:
    checkout, prefix = folder / "checkout", folder / "environment"
    subprocess.run(["git", "clone", "--quiet", ROOT, checkout], check=True)
    create = [
        "micromamba",
        "create",
        "--quiet",
        "--yes",
        "--prefix",
        prefix,
        "--file",
        "binder/environment.yml",
    ]
    subprocess.run(create, cwd=checkout, check=True)
    os.environ["PATH"] = f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["binder/postBuild"], cwd=checkout, check=True, stdout=subprocess.DEVNULL)
    print(f"JupyterLab opens on {landing_page(checkout, folder / 'runtime')}")
    return prefix / "bin" / "python"


def landing_page(checkout: Path, runtime: Path) -> str:
    token = secrets.token_hex(16)
    variables = os.environ | {"JUPYTER_RUNTIME_DIR": str(runtime), "JUPYTER_TOKEN": token}
    command = ["jupyter", "lab", "--no-browser", "--allow-root", "--ip=127.0.0.1"]
    with subprocess.Popen(command, cwd=checkout, env=variables, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(600):
                time.sleep(0.1)
                for file in runtime.glob("jpserver-*.json"):
                    with contextlib.suppress(OSError, ValueError):
                        address = f"http://127.0.0.1:{json.loads(file.read_text())['port']}"
                        request = urllib.request.Request(address, headers={"Authorization": f"token {token}"})
                        with urllib.request.urlopen(request, timeout=30) as page:
                            return page.url.removeprefix(address)
            raise SystemExit("JupyterLab did not start.")
        finally:
            server.terminate()


def memory_below(runner: psutil.Process) -> int:
    """Of the kernel and everything it started. PSS counts a page that processes share only once."""
    total = 0
    for process in runner.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total


def measure(python: Path | str, lesson: Path) -> tuple[float, int, bool]:
    confine = ["unshare", "--map-root-user", "--mount", "sh", "-c", SMALL_SHM, "sh"]
    confine += ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    with tempfile.TemporaryDirectory() as desk, tempfile.TemporaryFile("w+") as log:
        start, peak = time.perf_counter(), 0
        runner = psutil.Popen([*confine, python, "-c", EXECUTE, lesson], cwd=desk, stderr=log)
        while runner.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, memory_below(runner))
            time.sleep(0.1)
        seconds = time.perf_counter() - start
        if runner.returncode:
            log.seek(0)
            print(log.read(), file=sys.stderr)
        return seconds, peak, runner.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("lessons", nargs="*", type=int, help="numbers of the lessons; by default all")
    parser.add_argument("--from-scratch", action="store_true")
    arguments = parser.parse_args()
    if missing := [tool for tool in ("unshare", "taskset") if not shutil.which(tool)]:
        raise SystemExit(f"This needs {missing[0]}, from util-linux.")
    all_within = True
    with tempfile.TemporaryDirectory() as folder:
        python = build_as_repo2docker_does(Path(folder)) if arguments.from_scratch else sys.executable
        print(f"{'measured':32}{'seconds':>8}{'of limit':>10}{'peak MB':>9}{'of limit':>10}")
        for lesson in sorted((ROOT / "lessons").glob("*.ipynb")):
            if arguments.lessons and int(lesson.name[:2]) not in arguments.lessons:
                continue
            seconds, peak, finished = measure(python, lesson)
            all_within &= finished and seconds <= LIMIT_SECONDS and peak <= LIMIT_BYTES
            figures = (
                f"{seconds:8.1f}{seconds / LIMIT_SECONDS:10.0%}{peak / 1e6:9.0f}{peak / LIMIT_BYTES:10.0%}"
            )
            print(f"{lesson.stem:32}{figures}{'' if finished else '  FAILED'}", flush=True)
    return 0 if all_within else 1


if __name__ == "__main__":
    sys.exit(main())
