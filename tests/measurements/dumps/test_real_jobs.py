"""Real gloo ranks with a seeded fault, and published dumps of NCCL, diagnosed from the files alone."""

import json
import random
import shutil
import subprocess
import sys

import pytest

import collviz as cv
from tests.support.needs import ROOT, reference_data

JOB = ROOT / "tests/support/hanging_job.py"
KINDS = {
    "skip": "missing",
    "timeout": "missing",
    "swap": "operation mismatch",
    "swap-groups": "order",
    "size": "size mismatch",
    "late": "late",
}
HEALTHY = ["healthy", "uneven", "slow"]
CULPRITS = {fault: random.Random(fault).randrange(4) for fault in [*KINDS, *HEALTHY]}


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    faults = [f"{fault}={rank}" for fault, rank in CULPRITS.items()]
    subprocess.run([sys.executable, JOB, folder, *faults], check=True, capture_output=True)
    return folder


def test_faults_are_found_and_healthy_jobs_raise_no_alarm(jobs, tmp_path):
    """One test, so that the jobs run once however the tests are shared out."""
    for form in ("", "json"):
        for fault, kind in KINDS.items():
            found = cv.diagnose(jobs / fault / form)
            assert found.culprits == [CULPRITS[fault]] and not found.suspects, found
            assert [finding.kind for finding in found.findings] == [kind], found
        for fault in HEALTHY:
            found = cv.diagnose(jobs / fault / form)
            assert not (found.findings or found.report().warnings), found
        assert set(cv.diagnose(jobs / "slow" / form).stragglers) <= {CULPRITS["slow"]}

    line = next(n for n, text in enumerate(JOB.read_text().splitlines(), 1) if "# the sum over all" in text)
    for fault in ("skip", "size"):
        (finding,) = cv.diagnose(jobs / fault).findings
        assert finding.line.endswith(f"hanging_job.py:{line}")
        assert (finding.operation, finding.group, finding.collective_seq_id) == ("all_reduce", "0", 7)

    for fault in KINDS:
        for lost in range(4):
            folder = shutil.copytree(jobs / fault, tmp_path / f"{fault}{lost}")
            (folder / f"rank_{lost}").unlink()
            found = cv.diagnose(folder)
            assert set(found.culprits) <= {CULPRITS[fault]} and found.certainty != "certain", found
            assert f"no dump from rank {lost}" in str(found)


@pytest.mark.reference_data
def test_the_samples_give_their_culprits_and_no_others():
    samples = reference_data("jobs/dumps")
    for name, expected in json.loads((samples / "expected.json").read_text()).items():
        files = sorted((samples / name).iterdir())
        for chosen in filter(None, [files, [file for file in files if file.suffix]]):
            found = cv.diagnose(chosen)
            assert (found.culprits, found.suspects) == (expected["culprits"], [])
            for key in expected.keys() & {"kind", "group", "collective_seq_id"}:
                assert getattr(found.findings[0], key) == expected[key]
        for lost in files * name.startswith("nccl"):
            assert set(cv.diagnose([file for file in files if file != lost]).culprits) <= {9, 14}
