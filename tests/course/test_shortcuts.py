"""An exercise is solved only by doing what its text asks for."""

import ast
import functools

import pytest
import torch
import torch.distributed as dist

import collviz as cv
from collviz.algorithms.folding import fold_whole, unfold
from collviz.algorithms.patterns import doubling_distances
from collviz.course import AlgorithmExercise, FunctionExercise
from tests.support.course import EXERCISES


def of_kind(kind):
    return [name for name, exercise in EXERCISES.items() if isinstance(exercise, kind)]


def answer_to(name, body):
    """An algorithm of the learner's, with the exercise's options, that runs `body(comm, data, **options)`."""
    solution = EXERCISES[name].solution
    defaults = "".join(f", {option}={value!r}" for option, value in solution.settings.items())
    passed = "".join(f", {option}={option}" for option in solution.settings)
    code = f"lambda comm, data{', *' * bool(defaults)}{defaults}: body(comm, data{passed})"
    return cv.algorithm(solution.collective.name)(eval(code, {"body": body, "__name__": __name__}))


def refusal(name, answer):
    outcome = EXERCISES[name].check(answer)
    assert outcome.status == "failed"
    return outcome.message


SAME_AS = {
    "02/there_and_back": "allreduce/parameter_server",
    "02/reduce_scatter": "reduce_scatter/ring",
    "02/allgather": "allgather/ring",
    "03/doubling": "allreduce/recursive_doubling",
    "03/folding": "allreduce/recursive_doubling",
    "04/two_level": "allreduce/torus",
    "06/ring": "allreduce/ring",
    "08/two_shot": "allreduce/two_shot",
    "09/broadcast": "broadcast/binomial",
    "09/alltoall": "alltoall/scattered",
}


@pytest.mark.parametrize("name", SAME_AS)
def test_the_built_in_does_not_count_however_it_is_reached(name):
    built_in = cv.get_algorithm(SAME_AS[name])

    def through(function):
        def body(comm, data, per_node=None, **options):
            function(comm, data, **options, **({"ranks_per_node": per_node} if per_node else {}))

        return answer_to(name, body)

    for answer in (built_in, built_in.name, through(built_in), through(built_in.function)):
        assert f"the built-in `{built_in.name}`" in refusal(name, answer)
    assert "our solution" in refusal(name, answer_to(name, EXERCISES[name].solution))


def test_rounding_and_switches_are_no_way_to_save_bytes():
    def rounding(comm, data):
        with comm.step():
            comm.send(data, to=1 - comm.rank, wire="int8")
            comm.recv(data, source=1 - comm.rank, reduce=True)

    def multicasting(comm, data):
        others = [peer for peer in range(comm.size) if peer != comm.rank]
        with comm.step():
            comm.send(data, to=others)
            for peer in others:
                comm.recv(data, source=peer, reduce=True)

    assert "must be exact" in refusal("02/there_and_back", answer_to("02/there_and_back", rounding))
    switching = answer_to("08/two_shot", multicasting)
    assert "It uses a switch" in refusal("08/two_shot", switching)


def test_a_built_in_of_another_collective_or_two_halves_do_not_count():
    def halves(comm, data):
        cv.get_algorithm("reduce_scatter/ring")(comm, data)
        cv.get_algorithm("allgather/ring")(comm, data)

    assert "`reduce_scatter/ring`" in refusal("06/ring", answer_to("06/ring", halves))
    whole = answer_to("02/reduce_scatter", cv.get_algorithm("allreduce/ring"))
    assert "`allreduce/ring`" in refusal("02/reduce_scatter", whole)
    redecorated = cv.algorithm("allreduce")(cv.get_algorithm("allreduce/ring").function)
    assert "`allreduce/ring`" in refusal("06/ring", redecorated)


def butterfly(comm, data, distances=None):
    for distance in distances or [2**k for k in reversed(range(comm.size.bit_length() - 1))]:
        with comm.step():
            comm.send(data, to=comm.rank ^ distance)
            comm.recv(data, source=comm.rank ^ distance, reduce=True)


def test_private_helpers_do_not_count():
    def folded(comm, data):
        members = fold_whole(comm, data)
        if comm.rank in members:
            butterfly(comm.group(members), data)
        unfold(comm, data, members)

    assert "`fold_whole`" in refusal("03/folding", answer_to("03/folding", folded))
    helped = answer_to("03/doubling", lambda comm, data: butterfly(comm, data, doubling_distances(comm.size)))
    assert "`doubling_distances`" in refusal("03/doubling", helped)


def rewritten(name, *changes, **names):
    """The solution as a learner would type it, with these changes to its text."""
    code = EXERCISES[name].solution_code()
    for old, new in changes:
        assert old in code
        code = code.replace(old, new)
    solution = EXERCISES[name].solution
    namespace = {**getattr(solution, "function", solution).__globals__, "__name__": "__main__", **names}
    exec(code, namespace)
    return namespace[ast.parse(code).body[0].name]


@pytest.mark.parametrize("name", [name for name in EXERCISES if EXERCISES[name].solution_code()])
def test_the_solution_passes_when_a_learner_types_it(name):
    assert EXERCISES[name].check(rewritten(name))


def test_other_honest_answers_pass():
    own_doubling = answer_to("03/doubling", butterfly)
    assert EXERCISES["03/doubling"].check(own_doubling)
    assert EXERCISES["03/folding"].check(rewritten("03/folding", doubling=own_doubling))
    other_rails = rewritten("04/two_level", allreduce=cv.get_algorithm("allreduce/two_shot"))
    assert EXERCISES["04/two_level"].check(other_rails)


def test_a_correct_and_cheap_algorithm_of_another_shape_does_not_pass():
    two_shot = rewritten("08/two_shot")
    for name, rule in [
        ("06/ring", "right neighbour"),
        ("02/reduce_scatter", "the target is"),
        ("04/two_level", "on its rail"),
    ]:
        assert rule in refusal(name, answer_to(name, lambda comm, data, **_: two_shot(comm, data)))
    leftwards = [
        ("= (r - 1) % p, (r + 1) % p", "= (r + 1) % p, (r - 1) % p"),
        ("r - k", "r + k"),
        ("k - 1", "k + 1"),
    ]
    assert "rank 0 sends to rank 2" in refusal("02/allgather", rewritten("02/allgather", *leftwards))
    circling = rewritten(
        "03/doubling",
        ("comm.rank ^ distance", "(comm.rank + distance) % comm.size"),
        ("source=peer", "source=(comm.rank - distance) % comm.size"),
    )
    assert "one bit" in refusal("03/doubling", circling)
    backwards = [
        ("comm.rank - root", "root - comm.rank"),
        ("rank - have", "rank - -have"),
        ("rank + have", "rank - have"),
    ]
    assert "further on" in refusal("09/broadcast", rewritten("09/broadcast", *backwards))
    assert "per_node=8" in refusal(
        "04/two_level", rewritten("04/two_level", ("    place =", "    per_node = 4\n    place ="))
    )


@pytest.mark.parametrize(
    ("name", "condition"),
    [
        ("03/folding", "comm.size.bit_count() > 1"),
        ("06/ring", "len(data) % comm.size"),
        ("06/ring", "len(data) == 1024 * comm.size"),
        ("09/broadcast", "root == 1"),
        ("04/two_level", "per_node == 8"),
    ],
)
def test_refusing_a_case_does_not_pass(name, condition):
    head = EXERCISES[name].solution_code().splitlines()[1]
    answer = rewritten(name, (head, f"{head}\n    if {condition}: raise cv.Unsupported('too hard')"))
    assert "too hard" in refusal(name, answer)


@pytest.mark.parametrize("name", of_kind(AlgorithmExercise))
def test_doing_nothing_does_not_pass(name):
    assert refusal(name, answer_to(name, lambda comm, data, **_: None))


@pytest.mark.parametrize("name", of_kind(FunctionExercise))
def test_no_constant_passes_and_nor_does_calling_the_stand_in(name):
    exercise = EXERCISES[name]
    assert "our solution" in refusal(name, lambda *arguments: exercise.solution(*arguments))
    own = rewritten(name)
    first = []

    def constant(*arguments):
        first.append(own(*arguments))
        return first[0]

    assert "should give" in refusal(name, constant)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("05/pack", ">=", ">"),
        ("05/pack", "if filling:", "if True:"),
        ("05/finish_time", "max(free, full)", "full"),
        ("07/median_error", "np.median(", "(lambda e: np.sort(e)[len(e) // 2])("),
        (
            "08/my_part",
            "np.array_split(np.arange(len(down)), p)[r]",
            "np.arange(len(down) // p) + r * (len(down) // p)",
        ),
        ("11/first_mismatch", "max(", "min("),
        ("11/first_mismatch", "for log in logs}", "for log in logs[:2]}"),
    ],
)
def test_the_inputs_catch_a_near_miss(name, old, new):
    assert "should give" in refusal(name, rewritten(name, (old, new)))


def test_asking_collviz_for_the_result_does_not_count():
    def bytes_sent(p, n):
        return cv.scorecard("allreduce/ring", p, n).busiest_bytes

    for answer in (bytes_sent, functools.partial(cv.scorecard, "allreduce/ring")):
        assert "collviz's `scorecard`" in refusal("02/bytes_sent", answer)


def test_the_ring_by_hand_must_be_a_ring_and_by_hand():
    def gathers(x):
        parts = [torch.empty_like(x) for _ in range(3)]
        dist.all_gather(parts, x)
        x.copy_(sum(parts))

    def passes_the_parcel(x):
        parcel = x.clone()
        for _ in range(2):
            sending = dist.isend(parcel, (dist.get_rank() + 1) % 3)
            parcel = torch.empty_like(x)
            dist.recv(parcel, (dist.get_rank() - 1) % 3)
            sending.wait()
            x += parcel

    for answer, words in [
        (dist.all_reduce, "`dist.all_reduce`"),
        (lambda x: dist.all_reduce(x), "`dist.all_reduce`"),
        (gathers, "`dist.all_gather`"),
        (lambda x: dist.group.WORLD.allreduce([x]).wait(), "not the ring"),
        (passes_the_parcel, "6 elements to rank 1"),
        (cv.get_algorithm("allreduce/ring"), "your own function"),
    ]:
        assert words in refusal("10/ring_by_hand", answer)


def test_printing_on_a_rank_is_no_shortcut():
    assert EXERCISES["10/average"].check(rewritten("10/average", ("x /= p", "x /= p; print(x)")))


def test_an_average_cannot_be_guessed():
    assert "should end with" in refusal("10/average", lambda x: x.mul_(37).div_(10 ** dist.get_rank()))
