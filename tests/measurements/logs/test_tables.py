"""A hand-made table is read rightly, or stops with a message whose option cures it."""

import re

import pytest

from collviz import InputError, read_logs
from tests.support.cli import collviz

RIGHT = [(2000, 20e-6), (4_000_000, 1300e-6), (64_000_000, 42_000e-6)]


def table(heading, row, divider=","):
    lines = [heading]
    for size, seconds in RIGHT:
        us = round(seconds * 1e6)
        cells = {"b": size, "mb": size / 1e6, "n": size // 4, "us": us, "ms": us / 1e3, "bw": size / us / 1e3}
        lines.append(row.format(**cells))
    return "\n".join(lines).replace(",", divider) + "\n"


def assert_right(runs):
    (run,) = runs
    assert [row[:2] for row in run.rows] == [(size, pytest.approx(seconds)) for size, seconds in RIGHT]
    assert not run.problems


@pytest.mark.parametrize(
    "text",
    [
        table("tp_size,batch_size,message_bytes,time_us", "8,32,{b},{us}"),
        table("megabytes,milliseconds", "{mb},{ms}"),
        table("msgSize_MB,avgLatency_ms", "{mb},{ms}"),
        table("bytes,std_ms,min_ms,p99_ms,latency_ms", "{b},0.001,0.01,99,{ms}"),
        table("bytes,mean_gbps,MB/s,time_us", "{b},{bw},7,{us}"),
        table("op,bytes,time_us", "sum,{b},{us}"),
        table("numel,dtype,time_us", "{n},torch.float32,{us}"),
        table("elements,bytes,time_us", "{n},{b},{us}"),
        table("tp,message_bytes,dtype,latency_us,bw", "8,{b},float32,{us},{bw}"),
        table("size,time\nMB,ms", "{mb},{ms}"),
        table("# Size  Avg time (ms)", "{b}  {ms}"),
        "bytes;time_us\n2.000;20\n4.000.000;1.300\n64.000.000;42.000\n",
        "bytes;time_ms\n2000;0,02\n4000000;1,300\n64000000;42,000\n",
        "bytes,time_ms\n2000.000,0.020\n4000000.000,1.300\n64000000.000,42.000\n",
    ],
)
def test_a_clear_table_is_read(text):
    assert_right(read_logs(text))


@pytest.mark.parametrize(
    ("text", "cures"),
    [
        (table("tensor_size,dtype,time_us", "{n},float32,{us}"), {"size-unit": "elements"}),
        (table("size,dtype,time_us", "{b},float32,{us}"), {"size-unit": "B"}),
        (table("elements,time_us", "{n},{us}"), {"size-unit": "fp32"}),
        (table("size,time_us", "{mb},{us}"), {"size-unit": "MB"}),
        (table("N,time_us", "{n},{us}"), {"size-column": "N", "size-unit": "float32"}),
        (table("hidden_size,time_us", "{b},{us}"), {"size-column": "hidden_size"}),
        (table("size,sent_bytes,time_us", "8,{b},{us}"), {"size-column": "sent bytes"}),
        (table("bytes,cpu_time_us,gpu_time_us", "{b},3,{us}"), {"time-column": "gpu_time_us"}),
        (table("bytes,total_time_us,time_us", "{b},3,{us}"), {"time-column": "time_us"}),
        (table("bytes,time_us,time_us", "{b},3,{us}"), {"time-column": "3"}),
        (table("bytes,min_us", "{b},{us}"), {"time-column": "min_us"}),
        (table("bytes,result", "{b},{ms}"), {"time-column": "result", "time-unit": "ms"}),
        (table("bytes,time", "{b},{ms}"), {"time-unit": "ms"}),
        (table("", "8,{b},{us}"), {"size-column": "2", "time-column": "3", "time-unit": "us"}),
        (table("Größe,Dauer", "{b},{us}"), {"size-column": "Größe", "time-column": "2", "time-unit": "us"}),
        (
            table("message size time std", "{b} {us} 1"),
            {"size-column": "1", "time-column": "2", "time-unit": "us"},
        ),
        (
            table("message size (MB) time (us)", "{mb} {us}").replace("0.002", "2kB"),
            {"size-column": "1", "time-column": "2", "size-unit": "MB", "time-unit": "us"},
        ),
        ("bytes;time_us\n2000;20\n4000000;1.300\n64000000;42.000\n", {"decimal": "comma"}),
        ("bytes  time_us\n2000  20\n4000000  1,300\n64000000  42,000\n", {"decimal": "point"}),
    ],
)
def test_each_stop_is_cured_by_the_option_that_it_names(tmp_path, text, cures):
    path = tmp_path / "table.csv"
    path.write_text(text, encoding="utf-8")
    given = {}
    while given != cures:
        result = collviz("logs", path, *(f"--{name}={value}" for name, value in given.items()))
        named = re.findall(r"--([a-z-]+)", result.err.removeprefix(f"collviz: {path}"))
        assert result.status == 2 and named and not set(named) & set(given)
        given |= {name: cures[name] for name in named}
    assert_right(read_logs(path, **{name.replace("-", "_"): value for name, value in given.items()}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size_column": "bites"}, "no column is called 'bites'.*1 'bytes', 2 'time_us'"),
        ({"size_column": 2, "time_column": "time_us"}, "cannot hold both"),
        ({"size_unit": "parsecs"}, "not a unit of size"),
        ({"size_unit": "elements"}, "no column gives the elements' type"),
        ({"time_unit": "0"}, "not a unit of time"),
        ({"decimal": "dash"}, "no decimal mark"),
    ],
)
def test_a_bad_option_names_its_cause(options, message):
    with pytest.raises(InputError, match=message):
        read_logs(table("bytes,time_us", "{b},{us}"), **options)


@pytest.mark.parametrize(
    ("title", "counts"),
    [
        ("16 ranks on 2 nodes", (16, 2)),
        ("2 nodes with 8 ranks", (None, 2)),
        ("8 ranks per node", (None, None)),
    ],
)
def test_a_title_gives_only_totals(title, counts):
    (run,) = read_logs(f"# {title}\n" + table("bytes,time_us", "{b},{us}"))
    assert (run.ranks, run.nodes) == counts


def test_a_spreadsheets_error_is_no_comment():
    (run,) = read_logs("bytes,time_us\n#DIV/0!,20\n# 16,25\n32,30\n")
    assert (len(run.rows), [problem[:6] for problem in run.problems]) == (1, ["line 2"])


def test_a_table_of_bandwidths_does_not_continue_one_of_times():
    (run,) = read_logs("bytes,time_us\n16,20\n32,30\n\nbytes,busbw\n16,1\n32,2\n")
    assert (len(run.rows), run.problems) == (2, ("line 5: left out this table, as it has no times.",))


def test_mixed_settings_and_wrong_results_are_warnings():
    (run,) = read_logs(table("tp_size,bytes,time_us", "2,{b},{us}\n8,{b},{us}0"))
    assert "differ in 'tp_size'" in run.problems[0]
    assert not read_logs(table("trial,bytes,time_us", "1,{b},{us}\n2,{b},{us}"))[0].problems
    assert "wrong in 3 rows" in read_logs(table("bytes,time_us,wrong", "{b},{us},5"))[0].problems[0]


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("nodes, ranks, rankspernode, gpusperrank", "2, 2, 1, 8"),
        ("ranks, rankspernode, gpusperrank", "2, 1, 8"),
        ("ranks, rankspernode, gpusperrank", "2, 2, 1, 8"),
    ],
)
def test_a_rank_of_rccl_tests_may_drive_several_gpus(heading, cells):
    heading = f"numCycle, collective, {heading}, size, type, redop, inplace, time, algbw, busbw, #wrong"
    runs = read_logs(
        table(heading, f'0, "Broadcast", {cells}, {{b}}, "float", "none", 0, {{us}}, {{bw}}, {{bw}}, 0')
    )
    assert_right(runs)
    assert (runs[0].label, runs[0].tool) == ("broadcast, 16 ranks on 2 nodes", "nccl-tests")
