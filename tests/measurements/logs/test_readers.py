import json
import re

import pytest

from collviz import InputError, read_logs
from collviz.measurements.logs import as_runs
from tests.measurements.logs.writers import (
    ROWS,
    SIZES,
    imb_log,
    microseconds,
    nccl_log,
    nccl_row,
    osu_log,
    table,
)

LAYOUTS = ["1.0", "2.0", "2.13", "2.17", "spread", "timestamps", "rccl"]
LOGS = {"nccl": nccl_log(), "old": nccl_log(layout="2.0"), "osu": osu_log(), "imb": imb_log()}


def assert_clean(run, rows=ROWS):
    assert [row.bytes for row in run.rows] == [size for size, _ in rows]
    assert list(run.seconds) == pytest.approx([seconds for _, seconds in rows], rel=1e-9)
    assert not run.problems


def only_rows(log):
    return "".join(line for line in log.splitlines(keepends=True) if not line.startswith("#"))


def each_line(change):
    return lambda log: "".join(f"{change(line)}\n" for line in log.splitlines())


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("program", "collective"),
    [
        ("all_reduce", "allreduce"),
        ("reduce_scatter",) * 2,
        ("broadcast",) * 2,
        ("reduce",) * 2,
        ("alltoall",) * 2,
    ],
)
def test_every_layout_with_and_without_its_header(layout, program, collective):
    log = nccl_log(program, layout=layout)
    (run,) = read_logs(log)
    assert_clean(run)
    assert (run.collective, run.ranks, run.nodes) == (collective, 8, 2)
    (bare,) = read_logs(only_rows(log))
    assert_clean(bare)
    assert (bare.collective, bare.nodes) == (collective, None)
    assert bare.ranks == (None if collective in ("broadcast", "reduce") else 8)


@pytest.mark.parametrize("ranks", [2, 3, 6, 24, 64, 512])
def test_ranks_are_inferred_from_busbw_and_said(ranks):
    (run,) = read_logs(nccl_log(ranks=ranks, devices=False))
    assert run.ranks == ranks
    assert "busbw / algbw" in run.notes[0]


def test_an_ambiguous_collective_stays_unknown():
    assert read_logs(nccl_log("all_gather", layout="2.13"))[0].collective is None


def test_a_shortened_list_of_ranks():
    log = re.sub(r"#  Rank +(9|[1-9]\d) .*\n", "", nccl_log(ranks=32, nodes=4))
    assert read_logs(log)[0].label == "allreduce, 32 ranks on 4 nodes"


def test_a_split_job_counts_one_group():
    log = re.sub(r"(Rank +[1357]) Group  0", r"\1 Group  1", nccl_log())
    assert read_logs(log)[0].label == "allreduce, 4 ranks on 2 nodes"


PREFIXES = [
    "[1,0]<stdout>:",
    "[prterun-gpu-0-4711@1,0]<stdout>: ",
    "Mon Nov  3 10:15:42 2025[1,0]<stdout>:",
    "  0: ",
    "[0] ",
    "gpu-0: ",
    "x3005c0s1b0n0 0: ",
    "2025-11-03T10:15:42.123456Z ",
    "[2025-11-03 10:15:42] [pod/launcher-x7/main] ",
    "(head, rank=0, pid=812) ",
    "worker-1  | ",
    "> ",
    "run.log:12:",
]
CHANGES = {prefix: each_line(lambda line, prefix=prefix: prefix + line) for prefix in PREFIXES} | {
    "colour": each_line(lambda line: f"\x1b[1;32m{line}\x1b[0m"),
    "debug": each_line(
        lambda line: f"{line}\ngpu-0:17:44 [3] NCCL INFO Channel 00/0 : 3[3] -> 4[0] via NET/IB/0"
    ),
    "fences": lambda log: f"I ran 2 tests:\n```text\n{log}```\nIs 400 good for 2 nodes?\n",
    "crlf": lambda log: log.replace("\n", "\r\n").encode(),
    "bom": lambda log: log.encode("utf-8-sig"),
    "utf-16": lambda log: log.encode("utf-16"),
    "no-break spaces": lambda log: log.replace(" ", "\xa0"),
    "no last newline": str.rstrip,
    "semicolons": each_line(lambda line: re.sub(r"(\d)\.(\d)", r"\1,\2", ";".join(line.split()))),
    "decimal commas": lambda log: re.sub(r"(\d)\.(\d)", r"\1,\2", log),
    "commas": each_line(lambda line: ",".join(line.split())),
    "tabs": each_line(lambda line: "\t".join(line.split())),
    "markdown table": each_line(lambda line: f"| {' | '.join(line.split())} |"),
    "no hashes": each_line(lambda line: line.removeprefix("#")),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("tool", LOGS)
def test_how_a_log_was_saved_changes_nothing(tool, change):
    (run,) = read_logs(CHANGES[change](LOGS[tool]))
    assert_clean(run)
    assert run.label == read_logs(LOGS[tool])[0].label


@pytest.mark.parametrize(
    "tag", [*PREFIXES[:6], "0: ", "[default0]:", "[rank0]: ", "[1,0][gpu-0:77]<stdout>: "]
)
@pytest.mark.parametrize("layout", ["2.0", "2.17"])
def test_a_tag_at_every_flush(layout, tag):
    def tagged(line):
        parts = [line] if line.startswith("#") else [line[:-80], line[-80:-40], line[-40:]]
        return "".join(tag + part for part in parts)

    (run,) = read_logs(each_line(tagged)(nccl_log(layout=layout)))
    assert_clean(run)
    assert run.label == "allreduce, 8 ranks on 2 nodes"


@pytest.mark.parametrize("tag", ["[1,{}]<stdout>:", "{:2}: ", "[{}] ", "[default{}]:"])
def test_another_rank_speaks_in_the_middle_of_a_row(tag):
    row = nccl_row(8, "all_reduce", 8, "2.17")
    broken = f"{row[:-80]} {tag.format(10)}gpu-1:17:17 [0] NCCL INFO Connected\n{tag.format(0)}{row[-80:]}"
    assert_clean(read_logs(each_line(lambda line: tag.format(0) + line)(nccl_log()).replace(row, broken))[0])


@pytest.mark.parametrize("host", ["gpu-0", "5f3a9c"])
@pytest.mark.parametrize("layout", ["2.0", "2.17"])
@pytest.mark.parametrize("in_place", [False, True])
def test_a_debug_line_in_the_middle_of_a_row(layout, host, in_place):
    row = nccl_row(8, "all_reduce", 8, layout)
    cut = len(row) - (40 if in_place else 80)
    broken = f"{row[:cut]}{host}:17:17 [0] NCCL INFO Launch mode Parallel\n{row[cut:]}"
    assert_clean(read_logs(nccl_log(layout=layout).replace("gpu-0", host).replace(row, broken))[0])


@pytest.mark.parametrize("tool", LOGS)
def test_a_log_cut_anywhere_never_gives_a_wrong_time(tool):
    log = LOGS[tool]
    last = log.index(str(SIZES[-1]))
    for end in range(last, log.index("\n", last)):
        (run,) = read_logs(log[:end])
        assert list(run.seconds) == pytest.approx([seconds for _, seconds in ROWS][: len(run.rows)])
        assert len(run.rows) == len(ROWS) or (
            len(run.rows) == len(ROWS) - 1 and (run.problems or end == last)
        )


@pytest.mark.parametrize("damage", ["2x.95", "", "nan", "-3.0", "inf", "****"])
@pytest.mark.parametrize("log", [*LOGS.values(), table()], ids=[*LOGS, "table"])
def test_an_unreadable_row_is_reported_with_its_line(log, damage):
    time = f"{microseconds(SIZES[9]):.2f}"
    line = log[: log.index(time)].count("\n") + 1
    (run,) = read_logs(log.replace(time, damage, 1))
    assert [row.bytes for row in run.rows] == SIZES[:9] + SIZES[10:]
    assert [problem.partition(":")[0] for problem in run.problems] == [f"line {line}"]


@pytest.mark.parametrize("log", [*LOGS.values(), table()], ids=[*LOGS, "table"])
def test_a_row_with_a_mangled_size_is_reported(log):
    (run,) = read_logs(log.replace("2097152", "20x7152", 1))
    assert len(run.rows) == len(ROWS) - 1
    assert "20x7152" in run.problems[0]


def test_several_runs_and_tools_in_one_file():
    log = (
        nccl_log()
        + osu_log()
        + nccl_log("all_gather", ranks=4, nodes=1)
        + imb_log(ranks=2)
        + imb_log("Bcast")
    )
    runs = read_logs(log)
    assert [(run.collective, run.ranks) for run in runs] == [
        ("allreduce", 8),
        ("allreduce", None),
        ("allgather", 4),
        ("allreduce", 2),
        ("broadcast", 64),
    ]
    for run in runs:
        assert_clean(run)
    assert [run.ranks for run in read_logs(log, collective="all_gather")] == [4]


def test_cycles_of_one_job_and_a_job_that_died():
    log = nccl_log()
    died = log[: log.index("#  size")].replace("Pid 1", "Pid 9")
    runs = read_logs(died + log.replace("# Out of", only_rows(log) + "# Out of"))
    assert [(run.label, len(run.rows)) for run in runs] == [("allreduce, 8 ranks on 2 nodes", len(ROWS))] * 2
    assert "has no rows" in runs[-1].problems[0]


@pytest.mark.parametrize("gpus", [1, 8])
def test_a_build_without_mpi_is_named(gpus):
    jobs = [nccl_log(ranks=gpus, nodes=1, pid=pid).splitlines(keepends=True) for pid in (100, 200)]
    logs = [
        "".join(a + b for a, b in zip(*jobs, strict=True)),
        "".join(jobs[0][:-15] + jobs[1] + jobs[0][-15:]),
    ]
    for log in logs[: 2 if gpus == 1 else 1] + ["".join(jobs[0] + jobs[1])] * (gpus == 1):
        with pytest.raises(InputError, match="built without MPI"):
            read_logs(log)


def test_wrong_results_are_a_warning():
    row = nccl_row(SIZES[-1], "all_reduce", 8, "2.17")
    (run,) = read_logs(nccl_log().replace(row, row[:-1] + "7"))
    assert len(run.rows) == len(ROWS)
    assert "wrong in 1 row" in run.problems[0]


def test_a_time_that_contradicts_its_algbw_is_a_warning():
    (run,) = read_logs(nccl_log().replace("66.60", "666.0"))
    assert run.seconds[9] == pytest.approx(666e-6)
    assert "kept, but" in run.problems[0]


def test_osu_variants():
    full = "Avg Latency(us)   Min Latency(us)   Max Latency(us)  Iterations  Validation"
    assert_clean(read_logs(osu_log(heading=full, extra="   1.00   9.00   100   Pass"))[0])
    (gather,) = read_logs(osu_log("OSU MPI-CUDA Allgather Latency Test v5.9"), ranks=4)
    assert (gather.collective, gather.rows[0].bytes, gather.sizes[0]) == ("allgather", 8, 32)
    assert (
        read_logs(osu_log("OSU MPI All-to-All Personalized Exchange Latency Test v7.0"))[0].collective
        == "alltoall"
    )
    (stream,) = read_logs("# OSU MPI Bandwidth Test v5.6\n# Size  Bandwidth (MB/s)\n1000000   12500.00\n")
    assert (stream.collective, stream.ranks, stream.seconds[0]) == ("bw", 2, pytest.approx(80e-6))


@pytest.mark.parametrize(
    "text",
    [
        table(),
        table("size time_us", "{size} {time}"),
        table("Size (B)\tLatency [µs]", "{size:,}\t{time:,}"),
        table("Message size;Time (us)", "{size};{time}").replace(".", ","),
        table("size  time", "{size} B  {time} us"),
        table("bytes,seconds", "{size},{time}e-6"),
        table("", "{size} {time}e-6"),
        table(
            "Results of 3 runs\n\n| size | GB/s | avg time (us) |\n|---|--:|--:|", "| {size} | 1.5 | {time} |"
        ),
        table("time (us),bytes", '"{time:,}","{size:,}"'),
        table("size,time\n(B),(us)"),
        table().replace("8", "８"),
        json.dumps([{"bytes": size, "seconds": seconds} for size, seconds in ROWS]),
    ],
)
def test_plain_tables(text):
    (run,) = read_logs(text.encode())
    assert_clean(run)


def test_a_csv_of_rccl_tests():
    heading = "numCycle,name,nodes,ranks,size,type,inPlace,time,algBw"
    rows = [
        f"0,AllReduce,2,16,{size},float,{place},{microseconds(size) + place},{size / microseconds(size) / 1e3:.4f}"
        for size in SIZES
        for place in (0, 1)
    ]
    (run,) = read_logs("\n".join([heading, *rows]))
    assert_clean(run)
    assert run.label == "allreduce, 16 ranks on 2 nodes"


def test_options_fill_gaps_and_say_so():
    (run,) = read_logs(imb_log(), ranks_per_node=32)
    assert (run.nodes, run.notes) == (2, ("2 nodes, at 32 ranks per node, as given.",))
    assert [run.nodes for run in read_logs(nccl_log() + imb_log(), nodes=4)] == [2, 4]
    assert "though the log has 2" in read_logs(nccl_log(), nodes=4)[0].notes[0]
    with pytest.raises(InputError, match="cannot occupy"):
        read_logs(nccl_log(), nodes=9)
    with pytest.raises(InputError, match="Did you mean 'allreduce'"):
        read_logs(osu_log(), collective="alreduce")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b"", "No sizes and times"),
        (bytes(range(256)) * 20, "No sizes and times"),
        (b"PK\x03\x04...", "spreadsheet"),
        (b'[{"bytes": 8, "sec', "broken or cut off"),
        (b'{"a": 1}', "no measurements"),
        (b"[" * 100_000, "No sizes and times"),
        (b"\n" * 600_000, "at most"),
        ("no-such-file.txt", "Cannot read"),
        ([(8, -1.0)], "row 1"),
        (7, "Cannot read measurements from int"),
    ],
    ids=range(10),
)
def test_bad_input_names_its_cause(source, message):
    with pytest.raises(InputError, match=message):
        as_runs(source)
