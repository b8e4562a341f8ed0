"""Simulated jobs, whose planted fault is the truth that the diagnosis is held to."""

import random

import pytest

import collviz as cv
from collviz.measurements.dumps.job import Job
from collviz.measurements.dumps.records import parse_dump
from collviz.measurements.dumps.result import DumpDiagnosis
from collviz.views.stills.waits import wait_page
from collviz.views.storyboard.shapes import Box, Label
from tests.support import hangs
from tests.support.hangs import Op

SUM = Op("0", "all_reduce")
# Jobs in which another pipeline stage, or a wrapped dump, misleads a simple vote.
ONCE_WRONG = [1_000_050, 1_000_072, 1_000_354, 1_004_023, 1_006_364, 1_007_462]


def diagnosed(contents):
    return DumpDiagnosis(Job({rank: parse_dump(content, rank) for rank, content in contents.items()}))


def dumps_of(*programs, backend="nccl", **options):
    return hangs.dumps(dict(enumerate(programs)), hangs.mesh(1, len(programs)), backend, **options)


def test_no_innocent_rank_is_blamed_and_most_culprits_are_named():
    tally = hangs.trial([*range(300), *ONCE_WRONG], diagnosed)
    assert not (tally["innocent"] or tally["false alarm"]), tally
    assert tally["named"] > 3 * (tally["suspected"] + tally["missed"]) > 0, tally
    assert tally["healthy"] > 40


@pytest.mark.parametrize("backend", ["gloo", "nccl"])
@pytest.mark.parametrize("fault", ["stop", "skip", "size", "operation"])
def test_with_a_majority_and_every_dump_the_culprit_is_named(backend, fault):
    groups = hangs.mesh(3, 3)
    for seed in range(6):
        rng = random.Random(seed)
        programs, culprit = hangs.training(groups, rng), rng.randrange(9)
        programs[culprit] = hangs.spoil(programs[culprit], fault, rng.randrange(5, 11))
        assert diagnosed(hangs.dumps(programs, groups, backend)).culprits == [culprit]


@pytest.mark.parametrize("ranks", [2, 4])
@pytest.mark.parametrize("other", [[SUM._replace(elements=9)], [Op("0", "broadcast")], []])
def test_an_even_split_names_no_culprit(ranks, other):
    found = diagnosed(dumps_of(*[[SUM], other] * (ranks // 2)))
    assert (found.culprits, found.suspects, found.certainty) == ([], list(range(ranks)), "uncertain")


def test_of_two_ranks_the_one_that_breaks_its_lines_habit_is_the_likely_culprit():
    short = SUM._replace(elements=5)
    found = diagnosed(dumps_of([SUM] * 3, [SUM, SUM, short]))
    assert (found.culprits, found.certainty) == ([1], "likely")
    # Rank 0 may have skipped another line's call; and a line whose size varies has no habit.
    for before, odd in [([SUM] * 2, short._replace(line=2)), ([SUM, SUM._replace(elements=7)], short)]:
        assert diagnosed(dumps_of([*before, SUM], [*before, odd])).suspects == [0, 1]


def test_a_call_on_one_rank_alone_is_not_the_fault_of_the_rest():
    found = diagnosed(dumps_of([SUM, Op("0", "barrier")], [SUM], [SUM], [SUM]))
    assert (found.culprits, found.findings[0].kind) == ([0], "extra")
    more_batches = diagnosed(dumps_of([SUM] * 4, *[[SUM] * 3] * 3))
    assert not more_batches.culprits and "more batches" in str(more_batches)


def test_a_skip_that_is_matched_with_the_next_call_is_traced_back():
    step = [SUM._replace(line=line) for line in (11, 12, 13, 14)]
    found = diagnosed(dumps_of(step, step, [step[0], *step[2:]]))
    assert found.culprits == [2] and "may have skipped train.py:12" in str(found)


def test_ranks_that_all_receive_first_are_a_circle():
    ring = [[Op("0", "recv", peer=(rank - 1) % 5), Op("0", "send", peer=(rank + 1) % 5)] for rank in range(5)]
    found = diagnosed(dumps_of(*ring, ahead=1))
    assert (found.culprits, found.suspects, found.findings[0].kind) == ([], list(range(5)), "deadlock")


def test_batched_messages_share_the_state_of_their_batch():
    contents = dumps_of([Op("0", "send", peer=1), SUM], [Op("0", "recv", peer=0), SUM], [SUM])
    for rank in (0, 1):
        message, total = contents[rank]["entries"]
        closer = message | {"profiling_name": "nccl:coalesced", "record_id": 1}
        message |= {"state": "scheduled", "retired": False}
        contents[rank]["entries"] = [message, closer, total | {"record_id": 2}]
    assert not diagnosed(contents).findings


def test_a_collective_that_all_issued_blames_nobody_unless_one_gpu_never_began_it():
    contents = dumps_of(*[[SUM]] * 3)
    for content in contents.values():
        content["entries"][0] |= {"state": "started", "retired": False}
    found = diagnosed(contents)
    assert (found.culprits, found.suspects, found.findings[0].kind) == ([], [], "unfinished")
    contents[1]["entries"][0]["state"] = "scheduled"
    assert diagnosed(contents).culprits == [1]


@pytest.mark.parametrize("backend", ["gloo", "nccl"])
def test_an_older_dump_is_not_a_hang(backend):
    step = [SUM, Op("0", "broadcast")]
    contents = dumps_of(*[step * 4] * 3, backend=backend)
    contents[1] = dumps_of(*[step] * 3, backend=backend)[1]
    found = diagnosed(contents)
    assert (found.findings, found.stale) == ([], [1]) and "older than the rest" in str(found)


def test_calls_that_fail_at_once_because_a_rank_has_left_do_not_excuse_it():
    step = [Op("0", "broadcast"), SUM, SUM, SUM]
    contents = dumps_of(*[step * 3] * 3, backend="gloo")
    contents[1] = dumps_of(*[step * 2] * 3, backend="gloo")[1]
    assert diagnosed(contents).culprits == [1]


def test_lost_and_wrapped_dumps_lower_the_certainty():
    programs = [[SUM] * 9] * 3 + [[SUM] * 8]
    whole = dumps_of(*programs)
    lost, wrapped = (
        diagnosed({rank: whole[rank] for rank in (1, 2, 3)}),
        diagnosed(dumps_of(*programs, keep=3)),
    )
    assert [(each.culprits, each.certainty) for each in (diagnosed(whole), lost, wrapped)] == [
        ([3], "certain"),
        ([3], "likely"),
        ([3], "likely"),
    ]
    assert "no dump from rank 0" in lost.report().warnings[0]
    assert "wrapped round" in wrapped.report().warnings[0]
    crashed = diagnosed({rank: whole[rank] for rank in (0, 1, 2)})
    assert (crashed.culprits, crashed.suspects) == ([], [3])


def test_gloo_ranks_that_may_be_in_a_receive_are_only_suspects():
    contents = dumps_of([SUM] * 3, [SUM] * 2, [SUM] * 2, [SUM] * 3, [SUM] * 3, backend="gloo")
    assert diagnosed(contents).culprits == [1, 2]
    for entry in (entry for content in contents.values() for entry in content["entries"]):
        entry["op_id"] *= 2
    found = diagnosed(contents)
    assert (found.culprits, found.suspects) == ([], [1, 2])


def test_a_gloo_job_that_sends_and_receives_gets_no_all_clear():
    contents = dumps_of([SUM], [SUM], backend="gloo")
    assert diagnosed(contents).report().tone == "good"
    contents[1]["entries"][0]["op_id"] += 1
    found = diagnosed(contents)
    assert (found.findings, found.certainty) == ([], "uncertain") and "would not show" in found.headline


def test_a_slow_rank_is_told_from_a_clock_that_is_ahead():
    def stragglers(step):
        contents = dumps_of(*[[SUM] * 8] * 3, backend="gloo")
        for rank, content in contents.items():
            for number, entry in enumerate(content["entries"]):
                entry["time_created_ns"] = 10**18 + 10**6 * (number * step + 100 * (rank == 2))
        return diagnosed(contents).stragglers

    assert (stragglers(step=110), stragglers(step=10)) == ([2], [])


def test_the_picture_of_512_ranks_has_a_few_cards_that_do_not_overlap(tmp_path):
    groups = hangs.mesh(8, 16, 4)
    programs = hangs.training(groups, random.Random(1), steps=2)
    programs[301] = programs[301][:7]
    found = diagnosed(hangs.dumps(programs, groups, "nccl"))
    page = wait_page(found)
    cards = [shape for shape in page.shapes if isinstance(shape, Box) and shape.fill == "card"]
    assert found.culprits == [301] and 3 <= len(cards) <= 12 and page.height < 620
    for index, card in enumerate(cards):
        assert card.x >= 0 and card.x + card.width <= page.width
        assert all(abs(card.x - b.x) > card.width or abs(card.y - b.y) > card.height for b in cards[:index])
    assert {"rank 301", "✗ culprit", "✗"} <= {shape.text for shape in page.shapes if isinstance(shape, Label)}
    assert "rank 301" in cv.export(found, tmp_path / "waits.svg").read_text(encoding="utf-8")
    with pytest.raises(cv.InputError, match="can be written as"):
        cv.export(found, tmp_path / "waits.mp4")
