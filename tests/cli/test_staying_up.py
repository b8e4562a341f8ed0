"""Unusable paths, output that cannot be written, and names that would steer a terminal."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import collviz as cv
from collviz.cli.output import print_table
from tests.measurements.logs.writers import nccl_log
from tests.support.cli import collviz
from tests.support.needs import ROOT
from tests.support.runs import run_script

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's links, users and /dev/full")

ESCAPE = "\x1b]0;title\x07\x9b2J"
# Each takes a path in place of {}.
COMMANDS = [
    "check {}.py:ring",
    "simulate allreduce/ring -p 2 --size 8 --network {}.toml",
    "simulate allreduce/ring -p 2 --size 8 --network {}.json",
    "export allreduce/ring -p 2 -o {}.html",
    "export allreduce/ring -p 2 -o {}.gif",
    "predict {}.json --ranks 2 --size 8",
    "buckets {}.json",
    "compare {}.json --network tcp-25g --network tcp-10g --ranks 2",
    "profile {}.py:model",
    "logs {}.log",
    "fit {}.log",
    "fit good.log -o {}.json",
    "tune {}.json --ranks 2",
    "inference {}.json",
    "bench allreduce/ring --plot {}.png",
    "lab {}.d --copy-only",
    "grade {}.d",
    "grade class -o {}.csv",
    "site -o {}.d",
]
FUNCTIONS = [
    lambda stem: cv.read_logs(f"{stem}.log"),
    lambda stem: cv.load_fit(f"{stem}.json"),
    lambda stem: cv.export("allreduce/ring", f"{stem}.html", ranks=2),
    lambda stem: cv.estimate_inference(f"{stem}.json"),
    lambda stem: cv.tune(f"{stem}.json", ranks=2),
]


@pytest.fixture
def desk(monkeypatch):
    """A working folder that any user may enter, unlike pytest's own."""
    with tempfile.TemporaryDirectory() as name:
        (desk := Path(name)).chmod(0o777)
        monkeypatch.chdir(desk)
        monkeypatch.setenv("HOME", str(desk / "home"))
        for folder in ("home", "class"):
            (desk / folder).mkdir()
        (desk / "class" / "a.ipynb").write_text("{}")
        (desk / "good.log").write_text(nccl_log())
        (desk / "loop").symlink_to("loop")
        yield desk


@pytest.mark.parametrize(
    ("stem", "cause"),
    [("~nosuchuser/x", "no home folder"), ("loop/x", "symbolic links"), ("x" * 300, "too long")],
    ids=["home", "loop", "long"],
)
def test_an_unusable_path_is_refused_with_its_cause(desk, stem, cause):
    results = {command: collviz(*command.format(stem).split()) for command in COMMANDS}
    assert {c: r.err for c, r in results.items() if r.status != 2 or cause not in r.err} == {}
    for function in FUNCTIONS:
        with pytest.raises(cv.InputError, match=cause):
            function(stem)
    assert sorted(os.listdir()) == ["class", "good.log", "home", "loop"]


def test_a_forbidden_path_is_refused_with_its_cause(desk):
    (desk / "locked").mkdir(0)
    (desk / "kept.html").write_text("old")
    (desk / "kept.html").chmod(0o444)
    commands = [*(command.format("locked/x") for command in COMMANDS), "export allreduce/ring -o kept.html"]
    script = f"""
        import os
        from tests.support.cli import collviz
        if os.getuid() == 0:
            # Root may open anything. Another user may not reach the code, so that is loaded first.
            for command in {COMMANDS}:
                collviz(*command.format("loop/x").split())
            collviz("export", "allreduce/ring", "-o", "first.html")
            os.setuid(65534)
        for command in {commands}:
            status, _, error = collviz(*command.split())
            if status != 2 or ("Permission denied" if "locked" in command else "read-only") not in error:
                print(command, status, error)
    """
    assert run_script(desk, script)[0] == ""
    assert (desk / "kept.html").read_text() == "old"


def test_a_tilde_is_the_home_folder_but_may_also_begin_a_files_name(desk):
    (desk / "home" / "a.log").write_text(nccl_log())
    for command in ["fit ~/a.log -o ~/fit.json", "lab ~/lessons --copy-only", "fit ~/a.log -o ~draft.json"]:
        assert collviz(*command.split()).status == 0
    assert cv.export("allreduce/ring", "~/ring.html", ranks=2).is_file()
    assert {"fit.json", "lessons", "ring.html"} <= set(os.listdir("home"))
    assert [name for name in os.listdir() if "~" in name] == ["~draft.json"]


@pytest.mark.parametrize("command", ["--help", "list", "list --json"])
def test_output_that_cannot_be_written(command):
    def run(output):
        line = [sys.executable, "-m", "collviz", *command.split()]
        done = subprocess.run(line, stdout=output, stderr=subprocess.PIPE, text=True, cwd=ROOT)
        return done.returncode, done.stderr

    with open("/dev/full", "w") as full:
        assert run(full) == (2, "collviz: Cannot write the output: No space left on device.\n")
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as closed:
        assert run(closed) == (141, "")


def test_names_cannot_steer_the_terminal(desk):
    (desk / f"{ESCAPE}.log").write_text(nccl_log())
    (desk / "class" / f"{ESCAPE}.ipynb").write_text("{}")
    (desk / "mine.py").write_text(f"def idle(comm, x):\n    pass\nidle.__name__ = {ESCAPE!r}\n")
    for command in ["logs {}.log", "logs {}.missing", "check mine.py:idle -p 2", "grade class", "doctor {}"]:
        _, out, err = collviz(*command.format(ESCAPE).split())
        assert r"\x1b]0;title" in out + err, command
        assert not set("\x1b\x07\x9b") & set(out + err), command


def test_nor_can_they_from_python(desk, capsys):
    (desk / f"{ESCAPE}.log").write_text(nccl_log())
    with pytest.raises(cv.InputError) as error:
        cv.read_logs(f"{ESCAPE}.missing")
    print(error.value, cv.read_logs(f"{ESCAPE}.log"))
    print(
        cv.simulate(
            "allreduce/ring", ranks=2, size=8, network=cv.Link(latency=1e-6, bandwidth=1e9, name=ESCAPE)
        )
    )
    print_table([ESCAPE], [[ESCAPE]])
    assert "\x1b" not in capsys.readouterr().out


def test_a_missing_argument_is_named():
    status, _, error = collviz("check")
    assert status == 2 and "ALG" in error
