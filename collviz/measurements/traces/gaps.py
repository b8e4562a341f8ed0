"""What these files cannot tell, and how to record it."""

from __future__ import annotations

import re

import numpy as np

from collviz.basics.report import Prose
from collviz.basics.units import format_time
from collviz.basics.wording import count, numbered
from collviz.measurements.traces.job import TracedJob

_OTHER_COLLECTIVES = re.compile(
    r"(?i)all_?reduce|all_?gather|reduce_?scatter|all_?to_?all|cross_device_reduce|deep_ep"
)


def warnings(job: TracedJob) -> list[str]:
    """Those gaps that change what the figures mean."""
    traces = list(job.traces.values())
    found: list[str] = []
    if job.recordings > 1:
        found.append(
            f"The files hold {job.recordings:,} recordings. This is the last of those with the most ranks, which "
            f"begins with step {job.first.steps[0].number}. To read another, name its files."
        )
    operations = sum(len(trace.operations) for trace in traces)
    if unseen := sum(trace.unseen for trace in traces):
        found.append(
            Prose(
                f"Communication is undercounted: the trace has no kernel for {count(unseen, 'collective')} that "
                "the job asked for. "
                + (
                    "It may have been thinned out, or stopped before the GPU had finished."
                    if job.on_gpu
                    else "Record with `activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]`."
                )
            )
        )
    if job.matching.strays > 0.25 * operations:
        found.append(
            "These files may be incomplete, or not from the same steps of one job. "
            f"Of {count(operations, 'collective')}, "
            f"{job.matching.strays:,} have no counterpart at that moment on the other ranks, so their waiting is "
            "unknown."
        )
    first = job.first
    others = [place for place, word in enumerate(first.words) if _OTHER_COLLECTIVES.search(word)]
    if first.on_gpu and (chosen := np.isin(first.compute.name, others)).any():
        seconds = float((first.compute.end - first.compute.start)[chosen].sum())
        name = first.words[int(first.compute.name[chosen][0])].removeprefix("void ")
        found.append(
            f"Some communication is counted as compute. By their names, {count(int(chosen.sum()), 'kernel')} that "
            f"took {format_time(seconds)} on rank {first.rank or 0} are collectives of some other library: "
            f"{name[:60]}…"
        )
    return found


def unknowns(job: TracedJob) -> list[str]:
    traces, found = list(job.traces.values()), []
    operations = [each for trace in traces for each in trace.operations]
    if not operations:
        return ["The trace has no collectives, so it says nothing of the network."]
    if len(traces) == 1:
        found.append(
            "One rank's file cannot tell waiting for a late rank from transfer, nor show a straggler. So each "
            "time includes any waiting, and each busbw is a lower bound. Save a trace on every rank, with "
            '`prof.export_chrome_trace(f"rank{dist.get_rank()}.json")`, and give the folder.'
        )
    elif missing := set(range(job.world_size or 0)) - set(job.traces):
        which = numbered("rank", missing) if len(missing) < 200 else count(len(missing), "rank")
        found.append(
            f"There is no file from {which}. Waiting for a missing rank looks like transfer, and a straggler "
            "among them cannot be seen. Give a file from every rank."
        )
    found += unsized(job)
    if not job.first.groups and job.world_size and any(each.ranks and not each.group for each in operations):
        found.append(
            f"This older trace does not list its process groups, so collectives are assumed to span all "
            f"{job.world_size:,} ranks. If some do not, their busbw and modelled time are wrong."
        )
    if len(traces) > 1 and any(each.collective == "sendrecv" for each in operations):
        found.append(
            "Sends and receives are not matched with their peers, so a pipeline's waiting counts as "
            "transfer, and its slow stage is not named."
        )
    if not job.steps:
        found.append(
            "No steps are marked. Give the profiler a `schedule`, and call `prof.step()` after each."
        )
    if not job.on_gpu:
        found.append(
            "On a CPU, compute is the time inside PyTorch's operators, and idle includes Python itself. "
            "Overlapped work may only have taken turns on one core."
        )
    return list(map(Prose, found))


def unsized(job: TracedJob) -> list[str]:
    """Why some collectives have no size, or no number of ranks."""
    operations, found = [each for trace in job.traces.values() for each in trace.operations], []
    if any(each.ranks is None for each in operations):
        found.append(
            "The trace does not say which process group each collective used, so busbw and the model's time are "
            "unknown. A recent PyTorch records it for NCCL, but not for gloo."
            if job.first.groups
            else "The trace does not say how many ranks there were. Start the profiler after `init_process_group`."
        )
    # A gathered size needs the number of ranks too.
    sized = [
        each
        for each in operations
        if each.collective != "barrier" and (each.ranks or "gather" not in each.collective)
    ]
    if sizeless := sum(each.size is None for each in sized):
        found.append(
            f"The sizes of {'the' if sizeless == len(sized) else f'{sizeless:,}'} collectives were not "
            "recorded, so their busbw and modelled time are unknown. Record with `record_shapes=True`."
        )
    return found
