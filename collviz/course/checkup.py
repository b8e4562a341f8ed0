"""What this machine can run, found by trying, and how to get the rest."""

from __future__ import annotations

import platform
import subprocess
import sys
from dataclasses import asdict, dataclass, replace
from importlib.metadata import PackageNotFoundError, version

import numpy as np

from collviz.basics.errors import CollvizError
from collviz.basics.report import Prose, Report, Reported, Table
from collviz.basics.units import format_size
from collviz.basics.wording import count
from collviz.runtime import limits
from collviz.runtime.world.world import World
from collviz.views.exports.renderers import INSTALL_MANIM

# torch is probed in a process of its own: it is slow to import, and a broken build can crash.
_TORCH_PROBE = """
import torch
print(*(torch.cuda.get_device_name(i) for i in range(torch.cuda.device_count())), sep=", ")
"""


@dataclass(frozen=True)
class Finding:
    feature: str
    ok: bool
    detail: str
    remedy: str = ""
    # The core lessons cannot do without it.
    required: bool = False

    @property
    def row(self) -> tuple[str, str, str]:
        mark = "✓" if self.ok else "✗" if self.required else "–"
        return mark, self.feature, self.detail if self.ok else f"{self.detail} {self.remedy}"


@dataclass(frozen=True, repr=False)
class Checkup(Reported):
    findings: tuple[Finding, ...]

    @property
    def ok(self) -> bool:
        return all(finding.ok for finding in self.findings if finding.required)

    @property
    def headline(self) -> str:
        if not self.ok:
            return "Something that the course needs is missing"
        return (
            "This browser can run the core lessons"
            if limits.IN_BROWSER
            else "This machine can run the course"
        )

    def report(self) -> Report:
        return Report(
            self.headline,
            [Table([], [list(map(Prose, finding.row)) for finding in self.findings], "lll")],
            figures={"ok": self.ok, "findings": list(map(asdict, self.findings))},
            tone="good" if self.ok else "bad",
        )


def doctor() -> Checkup:
    """Try each part of collviz on this machine, and say how to get what is missing."""
    if limits.IN_BROWSER:
        return Checkup(_in_browser())
    findings = [
        _machine(),
        _ranks(),
        _packages("Lessons and widgets", ["jupyterlab", "anywidget", "ipywidgets", "matplotlib"], True),
        *_torch(),
        _packages("GIF and MP4 export", ["av"], False),
        _packages("Films", ["manim", "typst"], False, INSTALL_MANIM),
        _packages("Narration", ["piper-tts", "huggingface-hub"], False),
    ]
    return Checkup(tuple(findings))


def _in_browser() -> tuple[Finding, ...]:
    from collviz.runtime.browser.host import setting

    failure = _ring_failure("shm")
    ranks = f"A ring allreduce gave the right sum, on {setting(2)}."
    system = f"Python {platform.python_version()} in your browser, {count(limits.cores(), 'core')}."
    elsewhere = "These need collviz on a computer of your own, or on Colab or Binder."
    return (
        Finding("Machine", True, system),
        Finding("Ranks", not failure, failure or ranks, "Reload the page.", True),
        _packages("Lessons and widgets", ["numpy", "anywidget", "ipywidgets"], True),
        Finding("PyTorch, GPUs and films", False, "A browser has none of them.", elsewhere),
    )


def _machine() -> Finding:
    memory = format_size(limits.free_memory()[0])
    system = f"Python {platform.python_version()} on {platform.system()}"
    detail = f"{system}, {count(limits.cores(), 'core')}, {memory} of memory free."
    return Finding("Machine", True, detail)


def _ring_failure(backend: str) -> str:
    """What goes wrong when two processes run a ring allreduce, or ''."""
    try:
        with World(2, backend=backend) as world:
            outputs = world.run("allreduce/ring", [np.arange(4.0), np.ones(4)]).outputs
    except (CollvizError, OSError) as error:
        return str(error).partition("\n")[0].rstrip(".") + "."
    right = all(np.array_equal(output, np.arange(1.0, 5.0)) for output in outputs)
    return "" if right else "Two processes ran a ring allreduce, and got the wrong sum."


def _ranks() -> Finding:
    failure = _ring_failure("shm")
    detail = failure or "Two processes ran a ring allreduce, and got the right sum."
    remedy = "Check that this account may start processes and share memory."
    return Finding("Real ranks", not failure, detail, remedy, True)


def _packages(feature: str, names: list[str], required: bool, remedy: str = "") -> Finding:
    try:
        return Finding(
            feature, True, ", ".join(f"{name} {version(name)}" for name in names) + ".", "", required
        )
    except PackageNotFoundError as error:
        remedy = remedy or f"Run `pip install {error.name}`."
        return Finding(feature, False, f"{error.name} is not installed.", remedy, required)


def _torch() -> list[Finding]:
    feature = "PyTorch and DDP"
    installed = _packages(feature, ["torch"], True)
    if not installed.ok:
        return [installed]
    probe = subprocess.run([sys.executable, "-c", _TORCH_PROBE], capture_output=True, text=True, check=False)
    if probe.returncode:
        cause = probe.stderr.strip().rpartition("\n")[2]
        return [Finding(feature, False, f"torch fails to import: {cause}", "Install torch again.", True)]
    if failure := _ring_failure("gloo"):
        remedy = "The lessons on DDP need a torch with gloo, and connections over the loopback interface."
        installed = Finding(feature, False, f"gloo does not work. {failure}", remedy)
    else:
        installed = replace(installed, detail=f"{installed.detail} Two processes summed over gloo.")
    gpus = probe.stdout.splitlines()[-1]
    remedy = "No lesson needs one; the `cuda` backend needs an NVIDIA GPU and a CUDA build of torch."
    return [installed, Finding("GPU", bool(gpus), gpus or "None found.", remedy)]
