"""The step graph, against the closed forms of prefetching and of pipelines."""

import pytest

from collviz.training.step import Contention, Deadlock, Task, schedule


def one_forward_one_backward(stages, batches, send=0.0):
    """Listed rank by rank, so that a backward comes before the one that it waits for."""
    tasks = {}
    for rank in range(stages):
        ahead = stages - rank - 1
        turns = [(k, "forward", k) for k in range(batches)]
        turns += [(k + ahead + 0.5, "backward", k) for k in range(batches)]
        for _, phase, batch in sorted(turns):
            source = rank - 1 if phase == "forward" else rank + 1
            after = ()
            if 0 <= source < stages:
                after = (("send", phase, source, batch),)
                tasks[after[0]] = Task("send", ((source, phase),), send, ((phase, source, batch),))
            tasks[phase, rank, batch] = Task(phase, (rank,), 1 if phase == "forward" else 2, after)
    return tasks


@pytest.mark.parametrize(("stages", "batches"), [(1, 3), (2, 2), (4, 8), (8, 9)])
def test_a_pipeline_has_the_textbook_bubble(stages, batches):
    timeline = schedule(one_forward_one_backward(stages, batches))
    assert timeline.seconds == 3 * (batches + stages - 1)
    assert sum(wait.end - wait.start for wait in timeline.waits(0)) == 3 * (stages - 1)


def test_contention_that_costs_nothing_changes_nothing():
    tasks = one_forward_one_backward(4, 8, send=0.25)
    harmless = {
        name: task._replace(contention=Contention(0, task.seconds, 0)) if task.kind == "send" else task
        for name, task in tasks.items()
    }
    assert schedule(harmless).ends == pytest.approx(schedule(tasks).ends)


@pytest.mark.parametrize(("gather", "exposed"), [(1, 1), (3, 3 + 4 * 1)])
def test_prefetching_exposes_the_first_gather_and_whatever_a_layer_cannot_hide(gather, exposed):
    tasks = {}
    for layer in range(5):
        room = (("layer", layer - 2),) * (layer > 1)
        tasks["gather", layer] = Task("allgather", ("network",), gather, room)
        tasks["layer", layer] = Task("compute", ("device",), 2, (("gather", layer),))
    waits = schedule(tasks).waits("device")
    assert sum(wait.end - wait.start for wait in waits) == exposed
    assert {wait.kind for wait in waits} == {"allgather"}


def test_an_exchange_starts_when_its_last_rank_arrives():
    tasks = {rank: Task("compute", (rank,), rank + 1) for rank in range(3)}
    timeline = schedule(tasks | {"sum": Task("allreduce", (0, 1, 2), 0.5)})
    assert (timeline.seconds, timeline.waits(0), timeline.waits(2)) == (3.5, [(1, 3, "compute")], [])


def test_a_deadlock_names_who_waits_for_whom():
    tasks = {
        "receive 0": Task("receive", (0,), 1, ("send 1",)),
        "send 0": Task("send", (0,), 1),
        "receive 1": Task("receive", (1,), 1, ("send 0",)),
        "send 1": Task("send", (1,), 1),
        "bystander": Task("compute", (2,), 1, ("send 1",)),
    }
    with pytest.raises(
        Deadlock, match="receive 0, which waits for send 1, which waits for receive 1"
    ) as caught:
        schedule(tasks)
    assert "bystander" not in caught.value.cycle
