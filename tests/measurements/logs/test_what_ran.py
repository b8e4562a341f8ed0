"""The collective, ranks and nodes are those that the log shows, or else unknown."""

import json
import re

import pytest

from collviz import read_logs
from tests.measurements.logs.writers import ROWS, nccl_json, nccl_log, osu_log


def sendrecv_log(checks, **options):
    """As versions 2.13 to 2.16 print it: unnamed, and with a reduction."""
    log = nccl_log("sendrecv", layout="2.13", **options).replace("none", " sum")
    return re.sub(r"(?m) 0( +\S+ +\S+ +\S+ +)0$", rf" {checks[0]}\g<1>{checks[1]}", log)


@pytest.mark.parametrize(
    ("checks", "devices", "label"),
    [
        (("0", "N/A"), False, "sendrecv"),
        (("0", "N/A"), True, "sendrecv, 8 ranks on 2 nodes"),
        (("N/A", "N/A"), True, "sendrecv, 8 ranks on 2 nodes"),
        (("N/A", "N/A"), False, "unknown collective"),
        (("0", "0"), False, "allreduce, 2 ranks"),
    ],
)
def test_sendrecv_is_told_from_an_allreduce_of_two(checks, devices, label):
    assert read_logs(sendrecv_log(checks, devices=devices))[0].label == label


def test_what_busbw_tells_of_the_ranks_follows_the_given_collective():
    assert read_logs(sendrecv_log(("N/A", "N/A"), devices=False), collective="allreduce")[0].ranks == 2
    assert read_logs(sendrecv_log(("0", "0"), devices=False), collective="broadcast")[0].ranks is None


def test_pasted_rows_do_not_inherit_another_programs_name():
    rows = "".join(line for line in nccl_log("broadcast").splitlines(True) if not line.startswith("#"))
    runs = read_logs(nccl_log(devices=False).partition("# Out of")[0] + rows)
    assert [run.label for run in runs] == ["allreduce, 8 ranks", "broadcast"]


@pytest.mark.parametrize(("program", "ranks"), [("broadcast", None), ("all_reduce", 8)])
def test_a_list_of_ranks_that_is_cut_short(program, ranks):
    log = re.sub(r"(#  Rank +[2-7] .*\n)+", "...\n", nccl_log(program))
    assert (read_logs(log)[0].ranks, read_logs(log)[0].nodes) == (ranks, None)


@pytest.mark.parametrize("program", ["all_reduce", "broadcast"])
@pytest.mark.parametrize(
    ("hosts", "threads", "gpus"), [("a", 1, 8), ("ab", 1, 8), ("aabb", 2, 2), ("ab", 1, 1)]
)
def test_json_lists_processes_not_gpus(program, hosts, threads, gpus):
    (run,) = read_logs(json.dumps(nccl_json(program, hosts, threads, gpus)).encode())
    assert (run.ranks, run.nodes, run.problems) == (len(hosts) * threads * gpus, len(set(hosts)), ())
    assert [row[:2] for row in run.rows] == [(size, pytest.approx(seconds)) for size, seconds in ROWS]


@pytest.mark.parametrize("placement", ["out_of_place", "in_place"])
def test_json_keeps_wrong_results(placement):
    report = nccl_json()
    report["results"][2][placement]["nwrong"] = 12.0
    (run,) = read_logs(json.dumps(report).encode())
    assert run.problems == ("result 3: the results were wrong in 1 row (#wrong).",)


def test_json_keeps_types_apart():
    report = nccl_json()
    report["results"] += [row | {"type": "int32"} for row in report["results"]]
    assert [len(run.rows) for run in read_logs(json.dumps(report).encode())] == [len(ROWS)] * 2


def test_many_wrong_results_in_rows_without_a_heading():
    rows = [line for line in nccl_log().splitlines() if not line.startswith("#")]
    assert "wrong in 1 row" in read_logs("\n".join(rows)[:-1] + "2e+06\n")[0].problems[0]


@pytest.mark.parametrize(
    ("title", "label"),
    [
        ("MPI_Put Latency", "put_latency, 2 ranks"),
        ("MPI_Get-CUDA latency", "get_latency, 2 ranks"),
        ("MPI One Sided MPI_Put Bi-directional Bandwidth", "put_bibw, 2 ranks"),
        ("MPI_Fetch_and_op latency", "fetch_and_op_latency, 2 ranks"),
        ("OpenSHMEM Broadcast Latency", "openshmem broadcast"),
        ("Broadcast Latency", "broadcast"),
        ("MPI-CUDA Latency", "latency, 2 ranks"),
        ("MPI Broadcast Latency", "broadcast"),
    ],
)
def test_osu_tests_keep_their_own_names(title, label):
    assert read_logs(osu_log(f"OSU {title} Test v7.4"))[0].label == label
