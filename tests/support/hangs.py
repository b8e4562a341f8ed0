"""Simulated jobs with a planted fault, and the dumps that gloo's and NCCL's recorders would leave of them."""

import json
import pickle
import random
from collections import Counter
from itertools import product
from typing import NamedTuple

FAULTS = ["stop", "skip", "swap", "size", "operation", "extra"]
_LIBRARY = {"name": "wrapper", "filename": "/env/site-packages/torch/distributed/c10d_logger.py", "line": 83}


class Op(NamedTuple):
    group: str
    name: str
    elements: int = 8
    line: int = 1
    peer: int | None = None


def mesh(tensor, data, pipeline=1):
    """Each group's description and members, by name."""
    ranks = list(product(range(pipeline), range(data), range(tensor)))
    groups = {"0": ("default_pg", list(range(len(ranks))))}
    for axis, description in [(2, "tensor"), (1, "data"), (0, "pipeline")]:
        lines = {}
        for rank, place in enumerate(ranks):
            lines.setdefault(place[:axis] + place[axis + 1 :], []).append(rank)
        for members in lines.values():
            if len(members) > 1:
                groups[str(len(groups))] = (description, members)
    return groups


def training(groups, rng, steps=4):
    """Every rank's program: a random step, repeated. Each pipeline stage has a step of its own."""
    kinds = sorted({description for description, _ in groups.values()} - {"pipeline", "default_pg"})
    names = ["all_reduce", "all_gather", "broadcast"]
    bodies, programs = {}, {}
    for rank in groups["0"][1]:
        own = {description: name for name, (description, members) in groups.items() if rank in members}
        stages = groups[own["pipeline"]][1] if "pipeline" in own else [rank]
        stage = stages.index(rank)
        if stage not in bodies:
            used = [*kinds, *(rng.choice(kinds) for _ in range(rng.randrange(3)))]
            bodies[stage] = [
                (kind, rng.choice(names), rng.choice([8, 16])) for kind in rng.sample(used, len(used))
            ]
        step = [Op(own[kind], name, size, 10 + i) for i, (kind, name, size) in enumerate(bodies[stage])]
        if stage:
            step.insert(0, Op(own["pipeline"], "recv", line=5, peer=stages[stage - 1]))
        if stage + 1 < len(stages):
            step.append(Op(own["pipeline"], "send", line=30, peer=stages[stage + 1]))
        programs[rank] = [*step, Op("0", "all_reduce", 1, 40)] * steps
    return programs


def spoil(program, fault, at):
    before, op, after = program[:at], program[at], program[at + 1 :]
    return {
        "stop": before,
        "skip": before + after,
        "swap": [*before, *after[:1], op, *after[1:]],
        "size": [*before, op._replace(elements=op.elements + 3), *after],
        "operation": [*before, op if op.peer is not None else op._replace(name="barrier"), *after],
        "extra": [*before, op, op, *after],
    }[fault]


def _keys(rank, program, groups):
    """What each operation must meet on the other ranks, and who those are."""
    seen = Counter()
    for op in program:
        ends = None if op.peer is None else (rank, op.peer)[:: 1 if op.name == "send" else -1]
        seen[op.group, ends] += 1
        yield (op.group, ends, seen[op.group, ends]), ends or groups[op.group][1]


def run(programs, groups):
    """How many operations each rank finishes, if each needs all its members to come with the same call."""
    keys = {rank: list(_keys(rank, program, groups)) for rank, program in programs.items()}
    done = dict.fromkeys(programs, 0)

    def asked(rank):
        if done[rank] < len(programs[rank]):
            op = programs[rank][done[rank]]
            return keys[rank][done[rank]][0], op.peer is None and op.name, op.elements
        return None

    queue = list(programs)
    for rank in queue:
        if (call := asked(rank)) and all(asked(each) == call for each in keys[rank][done[rank]][1]):
            members = keys[rank][done[rank]][1]
            for each in members:
                done[each] += 1
            queue += members
    return done


def dumps(programs, groups, backend, *, ahead=0, timed_out=False, keep=2000, only_unfinished=False):
    """`ahead` is how far NCCL's CPUs run on. With `timed_out`, gloo has given up and retired the stuck calls."""
    done, found = run(programs, groups), {}
    for rank, program in programs.items():
        own = [name for name, (_, members) in groups.items() if rank in members]
        entries, status, counts = [], {}, Counter()
        for record, op in enumerate(program[: done[rank] + 1 + ahead]):
            description, members = groups[op.group]
            finished, is_message, name = record < done[rank], op.peer is not None, op.name
            counts[op.group, is_message] += 1
            if is_message:
                name += f" {members.index(rank)}{'->' if name == 'send' else '<-'}{members.index(op.peer)}"
            counters = status.setdefault(str(own.index(op.group)), {"last_completed_collective": -1})
            counters["last_enqueued_collective"] = counts[op.group, is_message]
            if finished:
                counters["last_completed_collective"] = counts[op.group, is_message]
            entries.append({
                "record_id": record,
                "pg_id": own.index(op.group),
                "process_group": (op.group, description if backend == "nccl" or op.group == "0" else "undefined"),
                "collective_seq_id": counts[op.group, False],
                "p2p_seq_id": counts[op.group, True],
                "op_id": counts[op.group, False] + counts[op.group, True],
                "profiling_name": f"{backend}:{name}",
                "input_sizes": [[op.elements]],
                "output_sizes": [[len(members), op.elements] if name == "all_gather" else [op.elements]],
                "input_dtypes": ["Float"],
                "output_dtypes": ["Float"],
                "state": "completed" if finished and backend == "nccl" else "scheduled",
                "retired": finished or timed_out,
                "time_created_ns": 10**18 + record * 10**6,
                "timeout_ms": 60_000,
                "frames": [_LIBRARY, {"name": "step", "filename": "train.py", "line": op.line}],
            })  # fmt: skip
        used = [name for name in own if str(own.index(name)) in status and backend == "nccl"]
        found[rank] = {
            "version": "2.10",
            "pg_config": {name: {"desc": groups[name][0], "ranks": str(groups[name][1])} for name in used},
            "pg_status": status,
            "entries": [entry for entry in entries[-keep:] if not (only_unfinished and entry["retired"])],
        }
    return found


def write(contents, folder, suffix=""):
    folder.mkdir(exist_ok=True)
    for rank, content in contents.items():
        raw = json.dumps(content).encode() if suffix == ".json" else pickle.dumps(content, 2)
        (folder / f"rank_{rank}{suffix}").write_bytes(raw)
    return folder


def trial(seeds, diagnose):
    """Counts how random jobs fare. Half of them have dumps that are lost, wrapped round or cut to the unfinished."""
    tally = Counter()
    for seed in seeds:
        rng = random.Random(seed)
        backend = rng.choice(["gloo", "nccl"])
        stages = rng.choice([1, 1, 2, 3]) if backend == "nccl" else 1
        groups = mesh(rng.choice([1, 2, 2, 3, 4]), rng.choice([2, 3, 4]), stages)
        programs = training(groups, rng)
        culprit = rng.choice(list(programs))
        if fault := rng.choice([*FAULTS, None]):
            programs[culprit] = spoil(programs[culprit], fault, rng.randrange(len(programs[culprit])))
        options = (
            {"ahead": rng.choice([0, 1, 3, 50])} if backend == "nccl" else {"timed_out": rng.random() < 0.5}
        )
        damage = rng.choice(["lost", "wrapped", "unfinished"]) if rng.random() < 0.5 else None
        options["keep"] = rng.choice([2, 4, 8]) if damage == "wrapped" else 2000
        contents = dumps(
            programs, groups, backend, only_unfinished=damage == "unfinished" and backend == "nccl", **options
        )
        if damage == "lost":
            del contents[rng.choice(list(contents))]
        found = diagnose(contents)
        assert found.headline in str(found)
        if all(done == len(programs[rank]) for rank, done in run(programs, groups).items()):
            tally["false alarm" if found.findings else "healthy"] += 1
        elif found.culprits:
            tally["named" if found.culprits == [culprit] else "innocent"] += 1
        else:
            tally["suspected" if culprit in found.suspects else "missed"] += 1
    return tally
