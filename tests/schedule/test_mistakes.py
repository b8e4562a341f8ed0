"""Each kind of mistake gets its own explanation, which points at the line that made it."""

import re
import sys
import time

import numpy as np
import pytest

import collviz as cv
from collviz.schedule import watchdog
from collviz.schedule.record import record
from collviz.views.storyboard.assembly import assemble
from tests.support.cli import collviz
from tests.support.mutants import load


def ring_with(*, first_steps=0, adds=True, adds_again=False, slip=0, wrap=True):
    @cv.algorithm("allreduce")
    def ring(comm, data):
        p, r = comm.size, comm.rank
        left, right = (r - 1) % p, (r + 1) % p if wrap else r + 1
        chunk = data.split(p)
        for k in range(p - 1 + first_steps):
            with comm.step("reduce-scatter"):
                comm.send(chunk[(r - k - 1) % p], to=right)
                comm.recv(chunk[(r - k - 2 + slip) % p], source=left, reduce=adds)
        for k in range(p - 1):
            with comm.step("allgather"):
                comm.send(chunk[(r - k) % p], to=right)
                comm.recv(chunk[(r - k - 1) % p], source=left, reduce=adds_again)

    return ring


def first_problem(function, ranks=None, collective="allreduce", **options):
    algorithm = function if hasattr(function, "collective") else cv.algorithm(collective)(function)
    verdict = cv.check(algorithm, ranks, **options)
    assert not verdict.ok
    return verdict.problems[0]


def test_the_unspoiled_ring_is_proved():
    assert cv.check(ring_with())


@pytest.mark.parametrize(
    ("change", "kind", "step", "code"),
    [
        ({"adds": False}, "overwritten", 1, "reduce=adds)"),
        ({"adds_again": True}, "doubled", 4, "reduce=adds_again)"),
        ({"slip": 1}, "misplaced", 1, "+ slip"),
        ({"first_steps": -1}, "lost", 5, "first_steps"),
        ({"wrap": False}, "bad_peer", 1, "if wrap"),
    ],
)
def test_a_spoiled_ring_is_blamed_on_the_spoiled_line(change, kind, step, code):
    problem = first_problem(ring_with(**change), 4)
    assert (problem.kind, problem.step) == (kind, step)
    assert code in problem.site.code
    assert f"rank {problem.rank}" in problem.message.lower()
    assert f"line {problem.site.line}" in problem.message
    if kind != "bad_peer":
        assert f"chunk {problem.chunk}" in problem.message


def test_deadlock_names_the_whole_cycle():
    def send_first(comm, data):
        comm.send(data, to=(comm.rank + 1) % comm.size)
        comm.recv(data, source=(comm.rank - 1) % comm.size, reduce=True)

    problem = first_problem(send_first, 3)
    assert problem.kind == "deadlock"
    for rank in range(3):
        assert f"rank {rank} waits for rank {(rank + 1) % 3} to receive" in problem.message


def test_ranks_that_only_wait_behind_a_deadlock_are_not_in_its_cycle():
    def bystander(comm, data):
        if comm.rank == 0:
            comm.recv(data, source=1)
            return
        comm.recv(data, source=3 - comm.rank)
        comm.send(data, to=3 - comm.rank)
        if comm.rank == 1:
            comm.send(data, to=0)

    problem = first_problem(bystander, 3)
    assert len(problem.ops) == 2
    assert "rank 0" not in problem.what


@pytest.mark.parametrize(("verb", "kind"), [("send", "unreceived"), ("recv", "unsent")])
def test_a_message_with_one_end(verb, kind):
    def lonely(comm, data):
        if comm.rank == 1:
            getattr(comm, verb)(data, 0)

    problem = first_problem(lonely, 2)
    assert (problem.kind, problem.rank) == (kind, 1)


def test_unequal_lengths_show_only_for_uneven_vectors():
    @cv.algorithm("allreduce")
    def through_scratch(comm, data):
        peer, room = 1 - comm.rank, comm.scratch(len(data) // 2)
        for half in data.split(2):
            with comm.step():
                comm.send(half, to=peer)
                comm.recv(room, source=peer)
            comm.copy(room[: len(half)], into=half[: len(room)], reduce=True)

    assert cv.check(through_scratch, 2, length=8)
    assert first_problem(through_scratch, 2).kind == "unequal_lengths"


def test_sending_to_oneself_is_found_with_one_rank():
    def always_swaps(comm, data):
        with comm.step():
            comm.send(data, to=(comm.rank + 1) % comm.size)
            comm.recv(data, source=(comm.rank - 1) % comm.size, reduce=True)

    verdict = cv.check(cv.algorithm("allreduce")(always_swaps))
    assert verdict.schedule.ranks == 1
    assert "sends to itself" in verdict.problems[0].message


def test_the_smallest_failing_count_is_reported():
    @cv.algorithm("allreduce")
    def butterfly(comm, data):
        for k in range((comm.size - 1).bit_length()):
            if (peer := comm.rank ^ 2**k) < comm.size:
                with comm.step():
                    comm.send(data, to=peer)
                    comm.recv(data, source=peer, reduce=True)

    assert cv.check(butterfly, [1, 2, 4, 8])
    assert "fails with 3 ranks" in str(cv.check(butterfly))


def test_right_ranks_in_the_wrong_order_are_not_a_proof():
    def swapped_afterwards(comm, data):
        cv.get_algorithm("allreduce/ring")(comm, data)
        comm.copy([data[1:], data[:1]], into=data)

    problem = first_problem(swapped_afterwards, 3)
    assert problem.kind == "misplaced"
    assert "comm.copy" in problem.site.code


def test_unset_elements_may_not_be_sent_or_added_to():
    def sends_too_much(comm, data):
        with comm.step():
            comm.send(data, to=1 - comm.rank)
            comm.recv(data, source=1 - comm.rank)

    def takes_scratch_for_zero(comm, data):
        comm.copy(data, into=comm.scratch(len(data)), reduce=True)

    assert first_problem(sends_too_much, 2, "allgather").kind == "unset"
    assert "not zero" in first_problem(takes_scratch_for_zero, 1).message


def test_an_exception_names_rank_and_line():
    def off_the_end(comm, data):
        data.split(comm.size)[comm.rank + 1]

    problem = first_problem(off_the_end, 3)
    assert (problem.kind, problem.rank) == ("exception", 2)
    assert "IndexError" in problem.message
    assert "comm.rank + 1" in problem.site.code


@pytest.mark.parametrize(
    "read",
    [
        lambda data: data[0] > 0,
        lambda data: data[0] == 0,
        lambda data: data + data,
        lambda data: sum(data),
        lambda data: data.sum(),
        lambda data: np.asarray(data),
        lambda data: np.zeros(len(data)) + data,
        lambda data: float(data[0]),
        lambda data: data.__setitem__(0, 1),
    ],
)
def test_reading_values(read):
    def peeks(comm, data):
        try:  # noqa: SIM105
            read(data)
        except Exception:
            pass

    assert first_problem(peeks, 2).kind == "reads_values"


def spins(comm, data):
    while comm.size:
        pass


def naps(comm, data):
    while comm.size:
        time.sleep(0.01)


def chatters(comm, data):
    while comm.size:
        print("again")
        comm.send(data, to=1 - comm.rank)


@pytest.mark.parametrize("loop", [spins, naps, chatters])
def test_endless_loops(loop, monkeypatch):
    monkeypatch.setattr(watchdog, "CPU_SECONDS", 0.3)
    monkeypatch.setattr(watchdog, "WAITING_SECONDS", 0.5)
    verdict = cv.check(cv.algorithm("allreduce")(loop), 2)
    assert verdict.problems[0].kind == "endless_loop"
    assert verdict.problems[0].site.source.name == loop.__name__
    assert len(str(verdict)) < 20_000


def test_a_loop_keeps_its_line_when_time_and_verbs_run_out_together(monkeypatch):
    leave = watchdog.Watchdog.__exit__

    def strike(self, *error):
        leave(self, *error)
        raise watchdog._Overdue

    # The last frames of this error must be the package's own.
    strike.__code__ = strike.__code__.replace(co_filename=watchdog.__file__)
    monkeypatch.setattr(watchdog.Watchdog, "__exit__", strike)
    monkeypatch.setattr("collviz.schedule.tape.VERBS_PER_RANK", 100)
    problem = record(cv.algorithm("allreduce")(chatters), 2, 2).fault
    assert problem.kind == "endless_loop" and problem.site.code.startswith("comm.send")


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda comm, data: comm.send([1, 2], to=1), "needs a piece"),
        (lambda comm, data: comm.send(data, to=comm.size / 2), "not a rank"),
        (lambda comm, data: data.split(0), "split(0)"),
        (lambda comm, data: data[::2], "stride"),
        (lambda comm, data: comm.scratch(data), "number of elements"),
        (lambda comm, data: comm.recv([data, data], source=1), "same elements twice"),
        (lambda comm, data: comm.group([1]).rank, "not in"),
        (lambda comm, data: comm.group([0, 0]), "twice"),
        (lambda comm, data: (comm.step().__enter__(), comm.step().__enter__()), "inside another step"),
        (lambda comm, data: comm.send(data, to=1, wire="float8"), "'bfloat16' and 'int8'"),
        (lambda comm, data: data.split([len(data), 1]), "add up to at most"),
        (lambda comm, data: eval("undefined"), "run that cell first"),
        (lambda comm, data: exec("with comm.step: pass"), "with the brackets"),
    ],
)
def test_misused_verbs(body, words):
    assert words in first_problem(body, 2).message


def test_print_is_shown_by_rank_for_one_count(capsys):
    @cv.algorithm("allreduce")
    def talks(comm, data):
        print(f"<b>{comm.rank} of {comm.size}")
        cv.get_algorithm("allreduce/ring")(comm, data)

    verdict = cv.check(talks)
    assert verdict.printed == {rank: f"<b>{rank} of 4\n" for rank in range(4)}
    assert capsys.readouterr().out == ""
    assert "&lt;b&gt;3 of 4" in verdict._repr_html_()


def test_other_roots_are_tried():
    @cv.algorithm("broadcast")
    def ignores_root(comm, data, *, root=0):
        cv.get_algorithm("broadcast/binomial")(comm, data)

    assert cv.check(ignores_root.options(root=0))
    assert cv.check(ignores_root).schedule.root == 1


@pytest.mark.parametrize(
    "collective", ["allreduce", "reduce_scatter", "allgather", "broadcast", "reduce", "alltoall"]
)
def test_doing_nothing_is_right_only_for_one_rank(collective):
    verdict = cv.check(cv.algorithm(collective)(lambda comm, data: None))
    assert (verdict.schedule.ranks, verdict.problems[0].kind) == (2, "lost")


def test_a_slip_is_blamed_rather_than_the_unset_send_that_it_leads_to():
    def receives_one_too_low(comm, data):
        p, r = comm.size, comm.rank
        chunk = data.split(p)
        for k in range(p - 1):
            with comm.step():
                comm.send(chunk[(r - k) % p], to=(r + 1) % p)
                comm.recv(chunk[(r - k - 2) % p], source=(r - 1) % p)

    problem = first_problem(receives_one_too_low, 4, "allgather")
    assert (problem.kind, problem.step) == ("misplaced", 1)


def test_a_mistake_inside_a_built_in_is_blamed_on_the_learners_call():
    def twice(comm, data):
        cv.get_algorithm("allreduce/tree")(comm, data)
        cv.get_algorithm("allreduce/ring")(comm, data)

    problem = first_problem(twice, 3)
    assert (problem.kind, problem.site.source.name) == ("doubled", "twice")
    assert "allreduce/ring" in problem.site.code


# Rank 3 waits while ranks 1 and 2 take their turns, so its own first verb is in the third step.
IN_TURN = """import collviz as cv
@cv.algorithm("reduce")
def in_turn(comm, data):
    if comm.rank == 0:
        for peer in range(1, comm.size):
            comm.recv(data, source=peer, reduce=True)
    else:
        comm.send(data, to=0)
    {}
"""


@pytest.mark.parametrize(
    ("ending", "kind", "step"),
    [
        ("if comm.rank == 3: comm.send(data, to=9)", "bad_peer", 4),
        ("if comm.rank == 3: 1 / 0", "exception", 4),
        ("if comm.rank > 1: comm.send(data, 5 - comm.rank); comm.recv(data, 5 - comm.rank)", "deadlock", 4),
        ("if comm.rank == 2: comm.send(data, to=1)", "unreceived", 3),
        (
            "if comm.rank % 3 == 0: comm.send(data, 0) if comm.rank else comm.recv(data, 3, reduce=True)",
            "doubled",
            4,
        ),
    ],
)
def test_steps_are_numbered_alike_in_the_verdict_the_picture_and_errors(ending, kind, step):
    algorithm = load(IN_TURN.format(ending))
    verdict = cv.check(algorithm, 4)
    problem, board = verdict.problems[0], assemble(verdict.schedule)
    assert (problem.kind, problem.step, board.trouble.step) == (kind, step, step)
    assert re.findall(r"step (\d+)", problem.what) == [str(step)]
    assert board.steps[step].title == f"Step {step}"
    if kind != "doubled":
        with pytest.raises(cv.AlgorithmError, match=f"In step {step},"):
            cv.scorecard(algorithm, 4)


def test_steps_are_numbered_alike_in_the_trace_the_scorecard_and_the_picture(tmp_path):
    (tmp_path / "mine.py").write_text(text := IN_TURN.format(""))
    traced = collviz("trace", f"{tmp_path}/mine.py:in_turn", "-p", 4, "--size", 16, "--json").json
    board = assemble(record(load(text), 4, 4))
    drawn = [(number, move.src) for number, step in enumerate(board.steps) for move in step.moves]
    assert [(m["step"], m["src"]) for m in traced["messages"]] == drawn == [(1, 1), (2, 2), (3, 3)]
    assert cv.scorecard(load(text), 4).rounds == 3


@pytest.mark.parametrize("command", ["trace", "score"])
def test_a_wrong_algorithm_is_marked_before_any_figure(command, tmp_path):
    (tmp_path / "mine.py").write_text(IN_TURN.format("").replace('"reduce"', '"allreduce"'))
    arguments = (command, f"{tmp_path}/mine.py:in_turn", "-p", 4, "--size", 16)
    text, json = collviz(*arguments), collviz(*arguments, "--json")
    assert (text.status, json.status) == (1, 1)
    assert text.out.index("wrong result") < text.out.index("bytes")
    assert '"correct": false' in json.out


def test_a_watchdog_ends_with_its_maker_even_if_an_interrupt_keeps_it_from_being_closed(monkeypatch):
    def watching():
        return any(frame.f_code.co_filename == watchdog.__file__ for frame in sys._current_frames().values())

    def interrupted(*_):
        while not watching():
            time.sleep(0.001)
        raise KeyboardInterrupt

    monkeypatch.setattr(watchdog.Watchdog, "__exit__", interrupted)
    monkeypatch.setattr(watchdog.Watchdog, "close", interrupted)
    with pytest.raises(KeyboardInterrupt):
        cv.check("allreduce/ring")
    for _ in range(500):
        if not watching():
            break
        time.sleep(0.01)
    assert not watching()
