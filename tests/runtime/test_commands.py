import pytest

import collviz as cv
from tests.support.cli import collviz

FORGETFUL = """
import collviz as cv

@cv.algorithm("allreduce")
def forgetful(comm, data):
    with comm.step():
        comm.send(data, to=1 - comm.rank)
        comm.recv(data, source=1 - comm.rank)

@cv.algorithm("allreduce")
def stuck(comm, data):
    comm.send(data, to=1 - comm.rank)
    comm.recv(data, source=1 - comm.rank)
"""


@pytest.mark.parametrize(
    "more",
    [
        ["allreduce/ring", "--op", "average", "--dtype", "bfloat16"],
        ["allreduce/tree", "--op", "prod", "--dtype", "uint8"],
        ["reduce/binomial", "--option", "root=2", "--op", "average", "--dtype", "int32"],
        ["allgather/bruck", "--network", "tcp-10g"],
        ["alltoall/pairwise"],
    ],
)
def test_run_verifies_its_result(more):
    result = collviz("run", *more, "--ranks", 3, "--size", 300_000, "--json")
    assert (result.status, result.json["correct"], len(set(result.json["pids"]))) == (0, True, 3)
    assert result.json["seconds"] > 0


def test_wrong_and_stuck_algorithms_exit_with_1(tmp_path):
    (file := tmp_path / "mine.py").write_text(FORGETFUL)
    wrong = collviz("run", f"{file}:forgetful", "-p", 2, "--size", 40)
    assert wrong.status == 1
    assert "20 elements wrong" in wrong.out
    assert "The checker says" in wrong.out
    swept = collviz("bench", f"{file}:forgetful", "-p", 2, "--sizes", 40, "--json")
    assert (swept.status, swept.json[0]["wrong"]) == (1, 20)
    stuck = collviz("run", f"{file}:stuck", "-p", 2, "--size", 40)
    assert (stuck.status, "waits for rank" in stuck.err) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run allreduce/ring --size 4", "--ranks"),
        ("run allreduce/ring -p 2 --size 100TiB", "is free"),
        ("run allreduce/ring -p 2 --size 4 --op mean", "'average'"),
        ("run allreduce/ring -p 2 --size 4 --backend nccl", "'cuda'"),
        ("bench allreduce/ring -p 2 --sizes 1,x", "whole number"),
        ("bench allreduce/ring -p 2 --sizes 100TiB", "is free"),
        ("bench allreduce/ring -p 2 --plot out.txt", ".png"),
    ],
)
def test_bad_input_exits_with_2(arguments, words):
    result = collviz(*arguments.split())
    assert (result.status, words in result.err) == (2, True)


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_the_output_of_bench_feeds_fit(tmp_path, form):
    sizes = [1024, 16_384, 262_144, 1_048_576, 4_194_304]
    arguments = [
        "allreduce/ring",
        "-p",
        2,
        "--sizes",
        ",".join(map(str, sizes)),
        "--plot",
        tmp_path / "a.png",
    ]
    (log := tmp_path / "bench.txt").write_text(collviz("bench", *arguments, *form).out)
    (run,) = cv.read_logs(log)
    assert (run.collective, run.ranks, run.nodes, run.sizes.tolist()) == ("allreduce", 2, 1, sizes)
    assert collviz("fit", log, "-o", tmp_path / "fit.json").status == 0
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_bench_against_torch(shared_world):
    result = cv.bench(["allreduce/ring", "allreduce/torch"], sizes="0,4KiB", world=shared_world(3, "gloo"))
    assert result.correct
    assert [row.algorithm for row in result][-1] == "allreduce/torch"
    assert "<img" in result._repr_html_()
    with pytest.raises(cv.InputError, match="distributed=True"):
        cv.bench("allreduce/torch", world=shared_world(2))
