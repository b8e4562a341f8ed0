"""A rank that keeps the others waiting without ever stopping them."""

from __future__ import annotations

from collections import defaultdict
from itertools import pairwise
from statistics import median

from collviz.measurements.dumps.job import Job

_LEAST_SECONDS = 0.02
_LEAST_TIMES = 4
_LEAST_SHARE = 0.4


def stragglers(job: Job) -> dict[int, float]:
    """Those that are last by themselves for much of the job, and by how long as a rule.

    Only gloo's: under NCCL the CPU runs ahead, so when it issues a call says nothing of the GPU.
    """
    delays: dict[int, list[float]] = defaultdict(list)
    waited: dict[int, float] = defaultdict(float)
    for group in job.groups.values():
        for (_, before), (_, meeting) in pairwise(sorted(group.meetings.items())):
            if meeting.first.backend != "gloo" or len(meeting.calls) < 2:
                continue
            *others, last = sorted(meeting.calls.values(), key=lambda call: call.created)
            for call in others:
                waited[call.rank] += last.created - call.created
            # A clock that is ahead would make a rank later than the time since its own last call.
            since = last.created - before.calls.get(last.rank, last).created
            if _LEAST_SECONDS <= (delay := last.created - others[-1].created) <= since:
                delays[last.rank].append(delay)
    found = {}
    for rank, own in sorted(delays.items()):
        calls = job.dumps[rank].calls
        steady = len(own) * median(own) >= _LEAST_SHARE * (calls[-1].created - calls[0].created)
        if len(own) >= _LEAST_TIMES and steady and waited[rank] < sum(own) / _LEAST_TIMES:
            found[rank] = median(own)
    return found
