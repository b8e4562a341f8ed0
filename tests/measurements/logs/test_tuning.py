"""TUNING logs: NCCL's table, its settings and its choices."""

import json

import pytest

import collviz as cv
from tests.support.cli import collviz
from tests.support.needs import reference_data

SAYS = "gpu-3:41:57 [0] NCCL INFO "
ROWS = """\
# nThread 1 nGpus 2 minBytes 1024 maxBytes 2048 step: 2(factor)
#  Rank  0 Group  0 Pid 41 on gpu-3 device  0 [0x07] NVIDIA H100
#  Rank  1 Group  0 Pid 41 on gpu-3 device  1 [0x08] NVIDIA H100
#  size count type redop root time algbw busbw #wrong time algbw busbw #wrong
   1024   256 float  sum   -1 10.0  0.10  0.10      0 10.0  0.10  0.10      0
   2048   512 float  sum   -1 11.0  0.19  0.19      0 11.0  0.19  0.19      0
"""


def said(*lines):
    return "".join(f"{SAYS}{line}\n" for line in lines)


def table(tree=50.0):
    return said(
        "  Algorithm   |        Tree        |        Ring        |",
        "  Protocol    | LL | LL128 | Simple | LL | LL128 | Simple |",
        " Max NThreads | 512 | 640 | 512 | 512 | 640 | 512 |",
        f"    AllReduce | 8.0/ {tree} | 0.0/ 0.0 | 0.0/ 0.0 | 7.8/ 141.0 | 17.8/ 0.0 | 15.2/ 360.0 |",
    )


def chose(size, pair="RING proto LL", collective="AllReduce"):
    return said(f"{collective}: {size} Bytes -> Algo {pair} channel{{Lo..Hi}}={{0..3}}")


CHOICES = chose(1024) + chose(2048) + chose(1024) + chose(4096) + chose(2**30, "RING proto SIMPLE")


@pytest.mark.parametrize(
    "saved",
    [
        str,
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace(SAYS, f"[1,0]<stdout>:{SAYS}"),
    ],
)
def test_the_table_the_settings_and_the_choices(saved):
    logs = cv.read_logs(saved(said("NCCL_PROTO set by environment to ^LL128") + table() + CHOICES))
    (log,) = logs.tuning
    assert len(logs) == 0 and log.settings == {"NCCL_PROTO": "^LL128"}
    assert [(each.choice, each.latency, each.bandwidth) for each in log.table] == [
        (("Tree", "LL"), 8e-6, 50e9),
        (("Ring", "LL"), 7.8e-6, 141e9),
        (("Ring", "Simple"), 15.2e-6, 360e9),
    ]
    assert [each.bytes for each in log.choices] == [1024, 2048, 4096, 2**30]
    assert "1 KiB to 4 KiB  Ring LL" in str(logs) and "not measured" in logs._repr_html_()


def test_older_logs_give_numbers_and_an_estimate():
    text = said(
        "Latency/AlgBw |    Tree/    LL |    Ring/Simple |",
        " Max NThreads |            512 |            512 |",
        "    AllReduce |     8.0/  50.0 |    15.2/ 360.0 |",
        "4096 Bytes -> Algo 0 proto 1 time 16.500000",
        "AllGather: 8192 Bytes -> Algo 5 proto 2 time 40.000000",
    )
    (log,) = cv.read_logs(text, ranks=8, collective="allreduce").tuning
    assert [each.choice for each in log.table] == [("Tree", "LL"), ("Ring", "Simple")]
    assert [
        (each.collective, log.size_of(each), each.choice, each.nccl_estimate) for each in log.choices
    ] == [
        ("allreduce", 4096, ("Tree", "LL128"), 16.5e-6),
        ("allgather", 8192, ("NVLSTree", "Simple"), 40e-6),
    ]


def test_newer_logs_give_one_ranks_bytes_for_an_allgather():
    text = chose(1024, collective="AllGather")
    assert "1 KiB for each rank" in str(cv.read_logs(text))
    assert "8 KiB" in str(cv.read_logs(said("comm 0x1 rank 0 nRanks 8 nNodes 1") + text))
    several = said("comm 0x1 rank 0 nRanks 8", "comm 0x2 rank 0 nRanks 2")
    assert "1 KiB for each rank" in str(cv.read_logs(several + text))


def test_a_line_that_is_cut_off_is_not_taken_for_ll():
    (log,) = cv.read_logs(CHOICES + SAYS + "AllReduce: 8192 Bytes -> Algo RING proto LL").tuning
    assert 8192 not in [each.bytes for each in log.choices] and "line 6" in log.problems[0]


def test_each_job_keeps_its_own_settings():
    forced = said("NCCL_ALGO set by environment to Ring") + table(tree=0.0) + chose(64)
    first, second = cv.read_logs(table() + CHOICES + forced).tuning
    assert (first.settings, second.settings) == ({}, {"NCCL_ALGO": "Ring"})
    assert (len(first.choices), len(second.choices)) == (4, 1)


def test_a_benchmark_among_the_lines_gives_both(tmp_path):
    (path := tmp_path / "both.log").write_text(table() + CHOICES + ROWS)
    (entry,) = collviz("logs", path, "--hardware", "dgx-h100", "--json").json
    assert [row["seconds"] for row in entry["rows"]] == [10e-6, 11e-6]
    sizes, modelled = ([each[key] for each in entry["tuning"]["choices"]] for key in ("bytes", "modelled"))
    expected = cv.estimate("allreduce", size=sizes, ranks=2, network="dgx-h100", library="nccl").choice
    assert modelled == list(map(list, expected))
    assert cv.read_logs(json.dumps([entry]) + "\n")[0].seconds.tolist() == [10e-6, 11e-6]


def test_the_model_is_forced_as_the_job_was():
    text = said("NCCL_ALGO set by environment to Tree") + chose(2**30, "TREE proto SIMPLE")
    (log,) = cv.read_logs(text, ranks=8, hardware="dgx-h100").tuning
    assert log.choices[0].modelled[0] == "Tree"
    with pytest.raises(cv.InputError, match="give the ranks"):
        cv.read_logs(text, hardware="dgx-h100")


@pytest.mark.parametrize("source", [table() + CHOICES, cv.read_logs(table() + CHOICES)])
def test_estimates_are_never_fitted_as_measurements(source):
    with pytest.raises(cv.InputError, match="no measured times"):
        cv.fit(source)


@pytest.mark.reference_data
def test_the_model_agrees_with_public_logs():
    paths = sorted(reference_data("measured/collectives/tuning_logs").glob("h100-*.log"))
    logs = cv.read_logs(paths, hardware="dgx-h100")
    assert len(logs) == len(logs.tuning) == 9
    assert [each.modelled == each.choice for log in logs.tuning for each in log.choices] == [True] * 54
