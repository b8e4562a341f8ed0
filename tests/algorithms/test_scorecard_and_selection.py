import pytest

import collviz as cv
from collviz.algorithms.lookup import NAMES


def test_the_ring_meets_the_bound_on_bytes_and_doubling_that_on_rounds():
    ring, doubling = cv.scorecard(["allreduce/ring", "allreduce/recursive_doubling"], 8, "8MiB")
    assert (ring.rounds, ring.busiest_bytes, ring.min_bytes, ring.staging_bytes) == (
        14,
        14 * 2**20,
        14 * 2**20,
        0,
    )
    assert (doubling.rounds, doubling.min_rounds, doubling.busiest_bytes) == (3, 3, 24 * 2**20)
    assert doubling.staging_bytes == 8 * 2**20


@pytest.mark.parametrize("name", NAMES)
def test_no_built_in_beats_the_bound_on_bytes_or_differs_in_bits(name):
    card = cv.scorecard(name, 8 if "recursive_doubling" in name else 6)
    assert card.correct and card.same_bits
    # Even with a switch that adds, each rank must send its vector.
    assert card.busiest_bytes >= (card.size if card.in_switch else card.min_bytes - 1e-6)


def test_adding_own_data_first_gives_ranks_different_bits():
    @cv.algorithm("allreduce")
    def all_to_all_sum(comm, data):
        with comm.step():
            for peer in set(range(comm.size)) - {comm.rank}:
                comm.send(data, to=peer)
                comm.recv(data, source=peer, reduce=True)

    assert cv.scorecard(all_to_all_sum, 2).same_bits
    assert not cv.scorecard(all_to_all_sum, 3).same_bits
    assert cv.scorecard("allreduce/one_shot", 3, 400).scratch_bytes == 400


def test_a_wrong_algorithm_is_marked():
    assert "wrong result" in str(cv.scorecard(cv.algorithm("allreduce")(lambda comm, data: None), 2))


@pytest.mark.parametrize(
    ("choose", "collective", "ranks", "last_size", "below", "above"),
    [
        (cv.mpich_choice, "allreduce", 2, 8, "recursive_doubling", "rabenseifner"),
        (cv.mpich_choice, "allreduce", 70, 63 * 4, "recursive_doubling", "rabenseifner"),
        (cv.paper_choice, "allreduce", 8, 2048, "recursive_doubling", "rabenseifner"),
        (cv.mpich_choice, "reduce", 8, 2048, "binomial", "rabenseifner"),
        (cv.mpich_choice, "allgather", 8, 524284, "recursive_doubling", "ring"),
        (cv.mpich_choice, "allgather", 6, 81916, "bruck", "ring"),
        (cv.mpich_choice, "broadcast", 9, 12288, "binomial", "scatter_ring_allgather"),
        (cv.mpich_choice, "broadcast", 7, 12288, "binomial", "binomial"),
        (cv.mpich_choice, "alltoall", 8, 8 * 256, "bruck", "scattered"),
        (cv.mpich_choice, "alltoall", 4, 4 * 256, "scattered", "scattered"),
        (cv.paper_choice, "alltoall", 4, 4 * 32768, "scattered", "pairwise"),
        (cv.mpich_choice, "reduce_scatter", 5, 524284, "recursive_halving", "pairwise"),
    ],
)
def test_selection_changes_at_the_published_sizes(choose, collective, ranks, last_size, below, above):
    for size, name in [(last_size, below), (last_size + 4, above)]:
        choice = choose(collective, ranks=ranks, size=size)
        assert choice.algorithm == f"{collective}/{name}"
        assert cv.check(choice.algorithm, min(ranks, 8))


def test_a_choice_outside_the_catalogue_is_not_passed_off():
    assert "recursive-doubling allgather" in str(cv.mpich_choice("broadcast", ranks=8, size="64KiB"))
