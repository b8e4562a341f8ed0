"""Verbs that list their peers: the switch adds and multicasts."""

import pytest

import collviz as cv


def through_rank_0(*, reduce=True, sources=lambda others: others, listeners=lambda others: others):
    @cv.algorithm("allreduce")
    def star(comm, data):
        others = list(range(1, comm.size))
        if comm.rank == 0:
            comm.recv(data, source=sources(others), reduce=reduce)
            comm.send(data, to=listeners(others))
        else:
            comm.send(data, to=0)
            comm.recv(data, source=0)

    return star


def test_a_list_of_peers_crosses_a_link_once():
    verdict = cv.check(through_rank_0())
    assert verdict.ok and verdict.uses_switch
    card = cv.scorecard(through_rank_0(), 8, 4000)
    assert (card.rounds, card.busiest_messages, card.busiest_bytes, card.total_bytes) == (2, 1, 4000, 32000)
    assert not cv.check("allreduce/two_shot", 3).uses_switch


def test_the_scorecard_says_why_busbw_can_pass_the_links_rate():
    cards = cv.scorecard(["allreduce/two_shot", "allreduce/nvls"], 8, "8MiB")
    assert [card.busbw_limit for card in cards] == [1, 1.75]
    assert "1.75 times the link's rate" in str(cards)
    assert "switch" not in str(cards[0])


def test_each_group_has_its_own_switch():
    nvls, ring = cv.get_algorithm("allreduce/nvls"), cv.get_algorithm("allreduce/ring")

    @cv.algorithm("allreduce")
    def by_nodes(comm, data):
        first = comm.rank - comm.rank % 3
        nvls(comm.group(range(first, first + 3)), data)
        ring(comm.group(range(comm.rank % 3, comm.size, 3)), data)

    assert cv.check(by_nodes, [3, 6, 9])


@pytest.mark.parametrize(
    ("slip", "kind", "words"),
    [
        ({"reduce": False}, "overwritten", "replaces its vector with the switch's sum"),
        ({"sources": lambda others: [0, *others]}, "bad_peer", "include itself"),
        ({"sources": lambda others: others * 2}, "bad_peer", "listed twice"),
        ({"sources": set}, "bad_peer", "give them as a list"),
        ({"listeners": lambda others: others[:-1]}, "unsent", "each rank that a multicast lists"),
    ],
)
def test_mistakes(slip, kind, words):
    problem = cv.check(through_rank_0(**slip), 3).problems[0]
    assert problem.kind == kind
    assert words in problem.message


def test_a_switch_does_not_add_lossy_messages():
    with pytest.raises(cv.Unsupported, match="two_shot"):
        cv.scorecard(cv.get_algorithm("allreduce/nvls").options(wire="int8"), 4)


def test_simulated_busbw_passes_the_links_rate():
    size, rate = 2**30, 400e9
    run = cv.simulate("allreduce/nvls", ranks=8, size=size, latency="2us", bandwidth=rate)
    # Five steps, of which the first and the last have no rank's own chunk on the busy link.
    assert run.seconds == pytest.approx(5 * 2e-6 + (3 + 2 * 7 / 8) / 4 * size / rate)
    assert run.busbw > 1.4 * rate
