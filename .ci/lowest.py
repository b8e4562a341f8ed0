"""Runs a few quick tests against the lowest version that pyproject.toml allows of each dependency."""

import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
# Too large to install a second time.
LEFT_OUT = ("torch", "jupyterlab")
TESTS = [
    "tests/cli/test_staying_up.py",
    "tests/cli/test_simulate_command.py",
    "tests/measurements/logs/test_log_box.py::test_the_box_asks_for_what_is_missing_then_fits",
    "tests/films/test_videos.py::test_a_gif_loops_keeps_time_and_has_the_exact_colours[light-paper0]",
    "tests/films/test_videos.py::test_an_mp4_plays_every_step_in_time_with_its_captions[pyav]",
    "tests/films/test_voice.py::test_recordings_set_the_pace_and_play_under_their_own_subtitles",
    "tests/course/test_site.py::test_every_formula_in_the_course_converts",
]

wanted = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]
pins = [each.replace(">=", "==") for each in wanted if not each.startswith(LEFT_OUT)]
with tempfile.TemporaryDirectory(prefix="collviz-lowest-") as folder:
    options = ["--quiet", "--no-compile", "--no-warn-conflicts", "--only-binary=:all:", "--target", folder]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, *pins], check=True)
    print("Testing with", *pins, flush=True)
    command = [sys.executable, "-m", "pytest", "-q", "--disable-warnings", *TESTS]
    sys.exit(subprocess.call(command, cwd=ROOT, env=os.environ | {"PYTHONPATH": folder}))
