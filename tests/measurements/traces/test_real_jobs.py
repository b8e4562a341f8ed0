"""Real gloo ranks under PyTorch's profiler. A straggler sleeps for far longer than a busy machine delays a rank."""

import pytest

import collviz as cv
from tests.support.traced_jobs import pairs_then_all, train

DELAY = 0.5
LAYER = 4 * (128 * 128 + 128)


@pytest.fixture
def traced(shared_world, tmp_path):
    def run(ranks, job, **options):
        shared_world(ranks, distributed=True).call(job, str(tmp_path), **options)
        return cv.diagnose(tmp_path)

    return run


def test_a_healthy_job_raises_no_alarm_and_gives_its_buckets(traced):
    found = traced(2, train, steps=12)
    assert not found.stragglers and len(found.ranks[0].steps) == 12
    assert [each[:4] for each in found.collectives] == [("allreduce", 2 * LAYER, 2, 24)]
    profile = cv.tune(found).profile
    assert sorted(p.bytes for p in profile.parameters) == [4 * 128] * 4 + [4 * 128 * 128] * 4
    assert [bucket.bytes for bucket in cv.buckets(found, cap_mb=0.1)] == [2 * LAYER] * 2
    # On so slow a link, sending the gradients once is nearly all of the step.
    slowed = cv.what_if(found, latency="50us", bandwidth="10kB/s")
    assert slowed.seconds == pytest.approx(4 * LAYER / 10e3, rel=0.1)


@pytest.mark.parametrize(
    ("slow", "buffers"), [(1, False), (0, True)], ids=["in an allreduce", "in a broadcast"]
)
def test_a_sleeping_rank_is_named_and_its_peer_is_seen_to_wait(traced, slow, buffers):
    found = traced(2, train, steps=4, slow=slow, delay=DELAY, buffers=buffers, shapes=False)
    assert found.stragglers == [slow] and "record_shapes=True" in str(found)
    assert found.ranks[1 - slow].waiting > 2 * DELAY > found.ranks[slow].waiting
    assert found.ranks[slow].idle > 3 * DELAY


def test_a_rank_that_only_waited_for_its_partner_is_not_named(traced):
    found = traced(4, pairs_then_all, slow=2, delay=DELAY)
    assert found.stragglers == [2]
    assert [rank.waiting > 2 * DELAY for rank in found.ranks] == [True, True, False, True]
    assert all(each.busbw is None for each in found.collectives) and "which process group" in str(found)
