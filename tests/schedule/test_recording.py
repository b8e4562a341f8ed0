import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import collviz as cv
from collviz.schedule.piece import PieceTable
from collviz.schedule.record import TooLarge, record
from collviz.schedule.rounds import rounds_of


def positions(piece):
    return [x for start, stop in piece._spans for x in range(start, stop)]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.integers(0, 40), st.integers(1, 9), st.integers(-45, 45), st.integers(-45, 45), st.randoms())
def test_pieces_cut_like_numpy(length, parts, start, stop, random):
    table = PieceTable(length)
    order = random.sample(range(parts), parts)
    chunks, arrays = table.piece([(0, length)]).split(parts), np.array_split(np.arange(length), parts)
    piece = table.join([chunks[i] for i in order], "test")[start:stop]
    array = np.concatenate([arrays[i] for i in order])[start:stop]
    assert len(piece) == len(array)
    assert [positions(part) for part in piece.split(3)] == [
        part.tolist() for part in np.array_split(array, 3)
    ]


def test_messages_between_two_ranks_match_in_order_empty_ones_too():
    @cv.algorithm("broadcast")
    def in_three(comm, data):
        with comm.step():
            for piece in data.split(3):
                comm.send(piece, to=1) if comm.rank == 0 else comm.recv(piece, source=0)

    schedule = record(in_three, 2, 2)
    assert schedule.messages.length.tolist() == [1, 1, 0]
    assert schedule.messages.recv.tolist() == [3, 4, 5]
    assert rounds_of(schedule).count == 1


def test_groups_renumber_in_list_order_and_nest():
    @cv.algorithm("allreduce")
    def nested(comm, data):
        pair = comm.group([3, 1, 2]).group([2, 0])
        if comm.rank in (2, 3):
            pair.send(data, to=1) if pair.rank == 0 else pair.recv(data, source=0)

    messages = record(nested, 4, 1).messages
    assert (messages.src.tolist(), messages.dst.tolist()) == ([2], [3])


def test_sends_carry_the_values_from_the_start_of_the_step():
    @cv.algorithm("allreduce")
    def receive_written_first(comm, data):
        with comm.step():
            comm.recv(data, source=1 - comm.rank, reduce=True)
            comm.send(data, to=1 - comm.rank)

    assert cv.check(receive_written_first, 2)


def test_an_algorithm_takes_a_list_of_pieces():
    @cv.algorithm("allreduce")
    def back_to_front(comm, data):
        cv.get_algorithm("allreduce/rabenseifner")(comm, data.split(3)[::-1])

    assert cv.check(back_to_front)


def test_a_huge_vector_costs_no_more_to_prove():
    assert cv.check("allreduce/ring", 5, length=10**15)


def test_too_large_is_refused_after_a_few_ranks():
    seen = []

    @cv.algorithm("allreduce")
    def ring(comm, data):
        seen.append(comm.rank)
        cv.get_algorithm("allreduce/ring")(comm, data)

    with pytest.raises(TooLarge):
        record(ring, 4096, 4096)
    assert len(seen) < 10


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: cv.algorithm("allreduse"), "Did you mean 'allreduce'"),
        (lambda: cv.algorithm(lambda comm, data: None), "which collective"),
        (lambda: cv.algorithm("reduce")(lambda comm, data, root=0: None), "after a star"),
        (lambda: cv.algorithm("reduce")(lambda comm, data, *, root: None), "needs a default"),
        (lambda: cv.algorithm("reduce")(lambda comm, data: (yield)), "yield"),
        (lambda: cv.check(lambda comm, data: None), "@cv.algorithm"),
        (lambda: cv.check("ring"), "'allreduce/ring' or 'allgather/ring'"),
        (lambda: cv.check("allreduce/ring", 0), "at least 1"),
        (lambda: cv.check("allreduce/ring", 2.5), "whole number"),
        (lambda: cv.check("allreduce/ring", 10**6), "at most 256"),
        (lambda: cv.check("alltoall/bruck", 3, length=4), "divide"),
        (lambda: cv.get_algorithm("reduce/binomial").options(rot=1), "Did you mean 'root'"),
        (lambda: cv.check(cv.get_algorithm("reduce/binomial").options(root=4), 4), "root can be at most 3"),
        (lambda: cv.get_algorithm("allreduce/ring")(4, [1.0]), "World.run"),
    ],
)
def test_bad_input_names_its_cause(call, words):
    with pytest.raises(cv.InputError) as error:
        call()
    assert words in str(error.value)
