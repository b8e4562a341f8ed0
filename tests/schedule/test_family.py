"""What the checker and the scorecard make of barrier, gather, scatter and alltoallv."""

import numpy as np
import pytest

import collviz as cv

COUNTS = [[1, 2, 0], [0, 0, 5], [3, 1, 1]]


def signalling(offsets):
    @cv.algorithm("barrier")
    def barrier(comm, data):
        for offset in offsets:
            with comm.step():
                comm.send(data[:0], to=(comm.rank + offset) % comm.size)
                comm.recv(data[:0], source=(comm.rank - offset) % comm.size)

    return barrier


def test_a_barrier_is_proved_when_its_offsets_can_add_up_to_every_rank():
    rng, seen = np.random.default_rng(0), set()
    for _ in range(40):
        offsets, reached = rng.integers(1, 6, 3).tolist(), {0}
        for offset in offsets:
            reached |= {(rank + offset) % 6 for rank in reached}
        seen.add(right := len(reached) == 6)
        assert cv.scorecard(signalling(offsets), 6).correct == right
    assert seen == {True, False}


def test_leaving_a_barrier_early_names_who_was_not_heard_from():
    problem = cv.check(signalling([1, 1]), 4).problems[0]
    assert problem.kind == "early"
    assert "Rank 0 leaves after step 2, but no chain of messages has reached it from rank 1" in problem.what


def test_having_sent_is_not_having_heard():
    @cv.algorithm("barrier")
    def report_in(comm, data):
        for peer in [] if comm.rank else range(1, comm.size):
            comm.recv(data, source=peer)
        if comm.rank:
            comm.send(data, to=0)

    assert "Rank 1 leaves without receiving anything" in cv.check(report_in).problems[0].what


def test_gather_and_scatter_are_right_only_for_their_root():
    def line(comm, data, root, verbs):
        blocks = data.split(comm.size)
        for peer in set(range(comm.size)) - {root}:
            if comm.rank in (root, peer):
                verbs[comm.rank == root](blocks[peer], root + peer - comm.rank)

    @cv.algorithm("gather")
    def gather(comm, data, *, root=0):
        line(comm, data, root, (comm.send, comm.recv))

    @cv.algorithm("scatter")
    def scatter(comm, data, *, root=0):
        line(comm, data, root, (comm.recv, comm.send))

    for algorithm in (gather, scatter):
        assert cv.check(algorithm, range(1, 6))
        card = cv.scorecard(algorithm, 4, 4000)
        assert card.busiest_bytes == card.min_bytes == 3000

        @cv.algorithm(algorithm.collective.name)
        def always_rank_0(comm, data, *, root=0, right=algorithm):
            right(comm, data)

        assert cv.check(always_rank_0, 3).schedule.root == 1


def test_the_counts_set_the_case_and_the_bound():
    algorithm = cv.get_algorithm("alltoallv/scattered").options(counts=np.array(COUNTS))
    assert cv.check(algorithm).proved == ((3, 6, 0),)
    card = cv.scorecard(algorithm, 3)
    # Rank 1 sends five elements to others, and rank 2 receives five from them.
    assert (card.size, card.busiest_bytes, card.min_bytes) == (24, 20, 20)
    with pytest.raises(cv.InputError, match="3 rows"):
        cv.scorecard(algorithm, 4)


def test_receiving_by_the_row_is_caught_without_being_given_counts():
    @cv.algorithm("alltoallv")
    def by_rows(comm, data, *, counts=None):
        blocks = data.split(counts[comm.rank])
        with comm.step():
            for peer in set(range(comm.size)) - {comm.rank}:
                comm.send(blocks[peer], to=peer)
                comm.recv(blocks[peer], source=peer)

    assert not cv.check(by_rows)


@pytest.mark.parametrize("counts", [[1, 2], [[1, 2], [3]], [[1, 2]], [[1, -2], [0, 0]], [[0.5]], "3"])
def test_bad_counts(counts):
    with pytest.raises(cv.InputError, match="counts must be"):
        cv.get_algorithm("alltoallv/scattered").options(counts=counts)
