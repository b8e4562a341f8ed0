"""The Storyboard tells the truth about the Schedule."""

import numpy as np
import pytest

import collviz as cv
from collviz.schedule.record import record
from collviz.views.stills.pages import slide
from collviz.views.storyboard.arranging import LAYOUTS
from collviz.views.storyboard.assembly import assemble
from collviz.views.storyboard.ledger import Numbers
from collviz.views.storyboard.subject import Subject
from collviz.views.storyboard.view import View
from tests.support.reference import expected_outputs
from tests.views.wrong_algorithms import BY_KIND, ring


def board_of(what, ranks=None, **options):
    return Subject(what, ranks, **options).story


def numbers_of(board, moment):
    return [[n for holding in row for n in board.look(holding).numbers] for row in board.holdings_at(moment)]


@pytest.mark.parametrize("algorithm", cv.catalogue(), ids=str)
@pytest.mark.parametrize("ranks", [1, 4, 6])
def test_the_last_step_shows_what_numpy_computes(algorithm, ranks):
    try:
        schedule = record(algorithm, ranks, 4 if ranks < 6 else 6)
    except cv.Unsupported:
        assert ranks == 6
        return
    vectors = np.random.default_rng(ranks).integers(0, 1000, (ranks, schedule.length))
    board = assemble(
        schedule, numbers=Numbers(lambda rank, start, stop: vectors[rank, start:stop]), stage=(960, 430)
    )
    inputs = [vectors[rank, slice(*schedule.input_span(rank))] for rank in range(ranks)]
    goal = schedule.collective
    for rank, expected in enumerate(expected_outputs(goal.name, inputs, counts=goal.counts)):
        looks = [board.look(holding) for holding in board.holdings_at(board.last)[rank]]
        shown = [number for look in looks if look.finished for number in look.numbers]
        wanted = [] if expected is None else list(map(str, expected))
        assert shown[:4] == wanted[:4] if "…" in shown else shown == wanted
    assert sum(move.src != move.dst for step in board.steps for move in step.moves) == len(
        schedule.messages.send
    )


def test_stripes_fill_one_rank_at_a_time_round_the_ring():
    board = board_of("allreduce/ring", 5)
    for step in range(5):
        looks = [board.look(holding) for holding in board.holdings_at(step)[0]]
        assert max(sum(run.stop - run.first for run in look.stripes) for look in looks) == step + 1
    assert board.holdings_at(0.5) == board.start


@pytest.mark.parametrize(("op", "fold"), [("sum", np.sum), ("max", np.max), ("prod", np.prod)])
def test_a_run_shows_its_own_numbers(op, fold):
    arrays = [np.array([1, -2, 3, 4, 5, 6]) * (rank + 2) for rank in range(3)]
    with cv.World(3) as world:
        board = board_of(world.run("allreduce/ring", arrays, op=op))
    written = [[str(n).replace("-", "−") for n in array] for array in [*arrays, fold(arrays, axis=0)]]
    assert numbers_of(board, 0) == written[:3]
    assert numbers_of(board, board.last) == written[3:] * 3
    assert board.clock.basis == "measured"


def test_a_long_run_shows_the_first_number_of_each_chunk():
    arrays = [np.arange(100_000, dtype=np.float32) + rank for rank in range(2)]
    with cv.World(2) as world:
        board = board_of(world.run("allreduce/ring", arrays))
    assert numbers_of(board, board.last) == [["1", "…", "100001", "…"]] * 2


@pytest.mark.parametrize("kind", BY_KIND)
def test_a_wrong_algorithm_stops_at_the_checkers_explanation(kind):
    verdict = cv.check(BY_KIND[kind], ranks=4)
    problem, board = verdict.problems[0], board_of(verdict)
    assert problem.kind == kind
    assert (board.trouble.what, board.trouble.step) == (problem.what, board.last)
    if kind != "endless_loop":
        assert board.last == problem.step
        assert problem.site.line in board.steps[-1].lines
    for layout in LAYOUTS.keys() - {"wires"}:  # which needs a network
        words = [
            getattr(shape, "text", "")
            for shape in slide(board_of(verdict, layout=layout), board.last, View()).shapes
        ]
        assert any(word.startswith(problem.title) for word in words)


def test_mistakes_are_marked_on_the_stripes():
    def flaws(kind):
        return {run.flaw for look in board_of(BY_KIND[kind], 4).looks for run in look.stripes}

    assert "×2" in flaws("doubled")
    assert "≠" in flaws("misplaced")
    assert flaws("lost") == {""}


def test_a_deadlock_is_its_wait_cycle():
    board = board_of(BY_KIND["deadlock"], 5)
    assert [(wait.rank, wait.peer) for wait in board.trouble.waits] == [(r, (r + 1) % 5) for r in range(5)]
    assert board.arrangements[0].name == "circle"


def test_a_function_with_no_verbs_is_only_its_start():
    board = board_of(cv.algorithm("allreduce")(lambda comm, data: None), 3)
    assert (board.last, board.trouble) == (0, None)


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("ring", "circle"),
        ("rabenseifner", "rows"),
        ("parameter_server", "star"),
        ("tree", "tree"),
        ("torus", "nodes"),
    ],
)
def test_a_learners_algorithm_gets_the_arrangement_that_the_built_in_has(name, layout):
    own = cv.algorithm("allreduce")(cv.get_algorithm(f"allreduce/{name}").function)
    assert board_of(own, 8).arrangements[0].name == layout


@pytest.mark.parametrize(
    ("name", "step", "caption"),
    [
        ("allreduce/ring", 1, "Every rank sends one chunk to the next rank, which adds it to its own."),
        ("allreduce/ring", 6, "Every rank sends one chunk to the next rank, which keeps it."),
        (
            "allreduce/recursive_doubling",
            2,
            "Ranks 2 apart swap the whole vector, and each adds what it receives.",
        ),
        ("allreduce/parameter_server", 2, "Rank 0 sends the whole vector to ranks 1 to 3, which keep it."),
        ("allreduce/one_shot", 2, "The ranks copy scratch into data, with no message."),
    ],
)
def test_captions(name, step, caption):
    assert board_of(name, 4).steps[step].caption == caption


def test_the_clock_follows_the_model():
    board = board_of(ring, 4, size=4000, network=cv.Link(latency=1.0, bandwidth=1000.0))
    assert (board.clock.basis, board.clock.seconds) == ("modelled", pytest.approx(6 * (1 + 1)))
    for step in range(7):
        assert board.holdings_at(2 * step + 0.01, clock=True) == board.holdings_at(step)


def test_nodes_are_those_of_the_modelled_cluster():
    board = board_of("allreduce/ring", 16, size="1MiB", network="dgx-h100", layout="nodes")
    assert [shape.text for shape in board.arrangements[0].scenery if hasattr(shape, "text")] == [
        "node 0",
        "node 1",
    ]


def test_a_race_names_its_entrants_by_what_differs():
    def names(what, network):
        return [board.title for board in board_of(what, 4, size="1MiB", network=network).boards]

    assert names(["allreduce/ring", "allreduce/tree"], "tcp-25g") == ["ring", "tree"]
    assert names("allreduce/ring", ["tcp-25g", "roce-100g"]) == ["tcp-25g", "roce-100g"]
    assert names({"mine": ring, "theirs": "allreduce/ring"}, "tcp-25g") == ["mine", "theirs"]
    assert names([ring, ring], "tcp-25g") == ["1: ring", "2: ring"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cv.animate("allreduce/ring", 129), "at most 128 ranks"),
        (lambda: cv.animate("allreduce/ring", 10**9), "at most 128 ranks"),
        (lambda: cv.animate("allreduce/ring", 0), "at least 1"),
        (lambda: cv.animate("allreduce/rng"), "Did you mean 'allreduce/ring'"),
        (lambda: cv.animate(ring, layout="circel"), "Did you mean 'circle'"),
        (lambda: cv.animate(ring, number=True), "Did you mean 'numbers'"),
        (lambda: cv.animate(ring, theme="drak"), "Did you mean 'dark'"),
        (lambda: cv.animate(ring, step=7), "at most 6"),
        (lambda: cv.animate(ring, length=0), "empty"),
        (lambda: cv.animate(ring, size=16, length=4), "not both"),
        (lambda: cv.animate(ring, clock=True), "no clock"),
        (lambda: cv.animate(cv.check(BY_KIND["lost"], 3), ranks=4), "leave out the ranks"),
        (
            lambda: cv.animate(
                cv.get_algorithm("broadcast/pipelined_chain").options(segments=300), length=600
            ),
            "300 chunks",
        ),
        (lambda: cv.race([ring], size=16, network="tcp-25g"), "2 to 6 entrants"),
        (lambda: cv.race(ring, size=16, network="tcp-25g"), "needs a list"),
        (lambda: cv.race([ring, ring]), "a size and a network"),
    ],
)
def test_bad_requests_name_their_cause(call, message):
    with pytest.raises(cv.InputError, match=message):
        call()
