"""The checker and real execution must agree on which Schedules are wrong."""

from collections import Counter

import numpy as np
import pytest

import collviz as cv
from collviz.schedule.diagnose import diagnose
from collviz.schedule.progress import obstacle
from collviz.schedule.record import record
from collviz.schedule.schedule import COPY, RECV, SEND
from tests.support.runs import large_integers, matches_numpy


def as_lists(schedule):
    """For each rank, its steps; each a list of verbs that can be changed."""
    ops = schedule.ops

    def verb(op):
        source = schedule.pieces[ops.source[op]] if ops.kind[op] == COPY else None
        fields = {"kind": ops.kind[op], "peer": int(ops.peer[op]), "reduce": bool(ops.reduce[op])}
        return fields | {"spans": schedule.spans(op), "source": source}

    return [
        [[verb(op) for op in schedule.ops_of(step)] for step in schedule.steps_of(rank)]
        for rank in range(schedule.ranks)
    ]


def as_algorithm(program, schedule):
    @cv.algorithm(schedule.collective.name)
    def mutant(comm, data):
        scratch, n = comm.scratch(int(schedule.scratch[comm.rank])), len(data)

        def piece(spans):
            parts = [(data[min(a, n) : min(b, n)], scratch[max(a - n, 0) : max(b - n, 0)]) for a, b in spans]
            return [data[:0], *(part for pair in parts for part in pair)]

        for step in program[comm.rank]:
            with comm.step():
                for verb in step:
                    if verb["kind"] == SEND:
                        comm.send(piece(verb["spans"]), to=verb["peer"])
                    elif verb["kind"] == RECV:
                        comm.recv(piece(verb["spans"]), source=verb["peer"], reduce=verb["reduce"])
                    else:
                        comm.copy(piece(verb["source"]), into=piece(verb["spans"]), reduce=verb["reduce"])

    return mutant


def mutate(program, length, rng):
    steps = program[rng.integers(len(program))]
    at = rng.integers(len(steps))
    step = steps[at]
    verb = step[rng.integers(len(step))]
    size = sum(stop - start for start, stop in verb["spans"])
    match rng.integers(6):
        case 0:
            verb["reduce"] = not verb["reduce"]
        case 1 if size <= length:
            start = int(rng.integers(length - size + 1))
            verb["spans"] = ((start, start + size),)
        case 2:
            rng.shuffle(step)
        case 3:
            steps[at : at + 2] = [[verb for step in steps[at : at + 2] for verb in step]]
        case 4:
            steps[at : at + 2] = steps[at : at + 2][::-1]
        case 5:
            steps[at : at + 1] = [[verb] for verb in step]


def test_the_checker_and_real_ranks_agree_on_mutants(shared_world, backend):
    rng, seen = np.random.default_rng(4), Counter()
    # A barrier leaves no values to compare, and a mutant takes no counts.
    algorithms = [a for a in cv.catalogue() if a.collective.name not in ("barrier", "alltoallv")]
    for _ in range(600 if backend == "shm" else 200):
        algorithm, ranks = algorithms[rng.integers(len(algorithms))], int(rng.choice([3, 4]))
        inputs = large_integers(algorithm.collective.name, ranks, int(rng.integers(3, 14)), rng)
        length = sum(map(len, inputs)) if algorithm.collective.given == "block" else len(inputs[0])
        try:
            original = record(algorithm, ranks, length)
        except cv.Unsupported:
            continue
        program = as_lists(original)
        for _ in range(rng.integers(1, 4)):
            mutate(program, length, rng)
        mutant, world = as_algorithm(program, original), shared_world(ranks, backend)
        schedule = record(mutant, ranks, length)
        if obstacle(schedule):
            with pytest.raises(cv.AlgorithmError):
                world.run(mutant, inputs)
            seen["refused"] += 1
            continue
        proved = not diagnose(schedule)
        right = matches_numpy(world.run(mutant, inputs), inputs)
        # Touching unset memory is a mistake even where the rubbish is overwritten later.
        harmless = not proved and right and diagnose(schedule)[0].kind == "unset"
        assert right == proved or harmless, (algorithm, program)
        seen["proved" if proved else "harmless" if harmless else "wrong"] += 1
    assert min(seen["refused"], seen["proved"], seen["wrong"]) >= 15
    assert seen["harmless"] < seen["wrong"] / 4
