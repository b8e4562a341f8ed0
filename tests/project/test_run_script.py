"""`./run`, in a folder with spaces, against a stand-in for micromamba that installs nothing."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.needs import ROOT

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-ins are shell scripts")

MICROMAMBA = """#!/bin/sh
echo create >> "$LOG"
mkdir -p "$4/bin"
cp "$(dirname "$0")/fake-python" "$4/bin/python"
echo "chatter on standard output"
[ "$FAIL" != create ]
"""
PYTHON = """#!/bin/sh
if [ "$2" = pip ]; then echo "install${5#.}" >> "$LOG"; [ "$FAIL" != install ]; exit; fi
printf '%s\\n' "$@"
exit 7
"""


class Checkout:
    def __init__(self, folder):
        self.root, self.tools, self.log = folder / "my checkout", folder / "my tools", folder / "log"
        shutil.copytree(ROOT / "binder", self.root / "binder")
        for name in ("run", "pyproject.toml"):
            shutil.copy(ROOT / name, self.root)
        self.tools.mkdir()
        for name, text in [("micromamba", MICROMAMBA), ("fake-python", PYTHON)]:
            (self.tools / name).write_text(text)
            (self.tools / name).chmod(0o755)

    def run(self, *arguments, fail=""):
        """The set-up stages that this call went through."""
        self.log.write_text("")
        variables = {"PATH": f"{self.tools}{os.pathsep}{os.defpath}", "LOG": str(self.log), "FAIL": fail}
        command = [sys.executable, self.root / "run", *arguments]
        self.result = subprocess.run(command, env=variables, capture_output=True, text=True)
        return self.log.read_text().split()

    def edit(self, name, old, new):
        path = self.root / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


def test_arguments_output_and_status_pass_through(checkout):
    assert checkout.run("collviz", "check", "my file.py:f") == ["create", "install"]
    assert checkout.result.stdout.splitlines() == ["-m", "collviz", "check", "my file.py:f"]
    assert checkout.result.returncode == 7


def test_reused_until_the_dependencies_change(checkout):
    checkout.run("lab")
    checkout.edit("pyproject.toml", "line-length = 110", "line-length = 90")
    assert checkout.run("lab") == []
    checkout.edit("pyproject.toml", '"rich>=13"', '"rich>=14"')
    assert checkout.run("lab") == ["install"]
    checkout.edit("binder/environment.yml", "3.12", "3.13")
    assert checkout.run("lab") == ["create", "install"]


@pytest.mark.parametrize(("stage", "rest"), [("create", ["create", "install"]), ("install", ["install"])])
def test_the_next_call_completes_a_broken_off_set_up(checkout, stage, rest):
    checkout.run("lab", fail=stage)
    assert checkout.result.returncode == 1
    assert checkout.run("lab") == rest
    assert checkout.run("lab") == []


def test_each_extra_arrives_when_it_is_first_used(checkout):
    assert checkout.run("lab") == ["create", "install"]
    assert checkout.run("collviz", "film") == checkout.run("collviz", "site") == []
    assert checkout.run("collviz", "site", "-o", "my site", "--live") == ["install[live]"]
    assert checkout.run("python", "-m", "ruff") == ["install[dev]"]
    assert checkout.run("collviz", "film", "ring", fail="install") == ["install[video]"]
    assert checkout.run("lab") == []
    assert checkout.run("test") == ["install[dev,live,video]"]
    assert checkout.run("collviz", "film", "ring") == checkout.run("setup", "dev") == []


def test_slides_bring_manim_only_for_their_films(checkout):
    assert checkout.run("collviz", "slides", "--help") == ["create", "install"]
    assert checkout.run("collviz", "slides", "2", "--no-films") == ["install[slides]"]
    assert checkout.run("collviz", "slides", "2", "--voice") == ["install[slides,video,voice]"]


def test_a_moved_checkout_is_built_again(checkout):
    checkout.run("lab")
    checkout.root = checkout.root.rename(checkout.root.with_name("moved"))
    assert checkout.run("lab") == ["create", "install"]


def test_a_mistyped_command_builds_nothing(checkout):
    assert checkout.run("tests") == []
    assert checkout.result.returncode == 2
