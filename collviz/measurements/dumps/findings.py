"""A Cause in words."""

from __future__ import annotations

from dataclasses import dataclass

from collviz.basics.units import format_time
from collviz.basics.wording import join, sentence
from collviz.measurements.dumps.blame import Cause, Doubt, Kind
from collviz.measurements.dumps.job import Job, Meeting, ranks_named
from collviz.measurements.dumps.records import Call, Site
from collviz.measurements.dumps.waits import Waits, camps

_MOST_CAMPS = 4
_DOUBTS: dict[Doubt, str] = {
    "": "",
    "tie": "There is no majority to go by, so the dumps cannot say which is right.",
    "outnumbered": "Either the few made one call too many, as when they have more batches, or the many all stopped.",
    "many": "Most ranks were late, so it may be the others that came too early.",
    "peers": "This rests on what the other ranks did at the same point, and holds if all run the same program.",
    "habit": "There is no majority to go by. This rests on the earlier calls from that line, which were all alike.",
    "even": "As many ranks issued it as did not. The job has made this call before, but it may be one too many.",
    "message": "Sends and receives came before this call last time. gloo does not record those, so a rank that "
    "seems idle may be waiting in one.",
    "retired": "gloo does not say whether the others' calls failed. If the job did not hang, this dump is just older.",
    "unseen": "gloo does not list a group's members, so one that has no entry for it cannot be seen.",
}


@dataclass(frozen=True)
class Finding:
    """One fault. It has `culprits` or, if the dumps cannot single one out, `suspects`."""

    kind: Kind
    culprits: list[int]
    suspects: list[int]
    operation: str
    group: str
    collective_seq_id: int | None  # None for a send or a receive
    line: str | None  # "train.py:29"
    summary: str
    detail: str
    doubt: str


def call_named(job: Job, call: Call) -> str:
    """'all_reduce #11', 'send to rank 8'."""
    if not call.is_message:
        return f"{call.operation} #{call.number}"
    meeting = job.meeting_of.get(call)
    peer = meeting and min(meeting.members - {call.rank}, default=call.rank)
    way = "send to" if call.operation == "send" else "receive from"
    return f"{way} rank {peer}" if meeting else call.operation


def _in_full(job: Job, call: Call) -> str:
    name = call_named(job, call)
    return f"{'a ' * call.is_message}{name} in {job.meeting_of[call].group.title}"


def _at(site: Site | None) -> str:
    return f", at {site}" if site else ""


def finding(job: Job, waits: Waits, cause: Cause) -> Finding:
    meeting = cause.meeting
    call = cause.usual or cause.odd or meeting.first
    site = (cause.odd if cause.odd and cause.kind != "order" else call).site
    tell = _mismatch if cause.kind.endswith("mismatch") else _TELLERS[cause.kind]
    summary, detail = tell(job, waits, cause)
    return Finding(
        cause.kind,
        sorted(cause.culprits),
        sorted(cause.suspects),
        call.operation,
        meeting.group.name,
        None if call.is_message else call.number,
        site and f"{site.file}:{site.line}",
        sentence(summary),
        sentence(detail),
        _DOUBTS[cause.doubt],
    )


def _asked(call: Call) -> str:
    return call.operation + (f" of {call.amount}" if call.amount else "")


def _mismatch(job: Job, _: Waits, cause: Cause) -> tuple[str, str]:
    meeting, odd, usual = cause.meeting, cause.odd, cause.usual
    sides = camps(meeting)
    detail = " ".join(
        sentence(f"{ranks_named(call.rank for call in side)} issued {_asked(side[0])}{_at(side[0].site)}.")
        for side in sides[:_MOST_CAMPS]
    )
    place = "a message" if meeting.first.is_message else f"collective #{meeting.first.number}"
    place += f" in {meeting.group.title}"
    if not (odd and usual):
        return f"{ranks_named(meeting.calls)} disagree about {place}.", detail
    who = ranks_named(cause.culprits)
    if len(sides) > 2:
        return f"{who} differ from the others in {place}.", detail
    if cause.kind == "operation mismatch":
        return f"{who} issued {odd.operation} in place of {_in_full(job, usual)}.", detail
    return f"{who} issued {_in_full(job, odd)} with {odd.amount} in place of {usual.amount}.", detail


def _missing(job: Job, waits: Waits, cause: Cause) -> tuple[str, str]:
    meeting, call = cause.meeting, cause.meeting.first
    absent = (cause.culprits | cause.suspects) & waits.absent[meeting]
    issued = f"{ranks_named(meeting.calls)} issued it{_at(call.site)}."
    what = _in_full(job, call)
    if call.is_message:
        end = "receive for the send" if call.operation == "send" else "send for the receive"
        what, issued = f"the {end} that rank {call.rank} has in {meeting.group.title}", ""
    if cause.suspects:
        return (
            f"{ranks_named(meeting.calls)} issued {_in_full(job, call)}, and {ranks_named(absent)} did not.",
            (f"The call is at {call.site}." if call.site else ""),
        )
    rank = min(absent)
    earlier = job.dumps[rank].calls[-1:]
    last = "".join(f" Rank {rank}'s last call was {call_named(job, own)}{_at(own.site)}." for own in earlier)
    advice = (
        " A rank that waits in no recorded call has skipped this one, has left early, or is stuck outside "
        "communication, as in loading data."
    )
    return f"{ranks_named(absent)} never issued {what}.", (
        issued + last + advice + _slip(job, meeting, rank)
    ).strip()


def _slip(job: Job, meeting: Meeting, rank: int) -> str:
    """A skipped call is matched with the next if they look alike, so the hang may come much later."""
    meetings, number, found = meeting.group.meetings, meeting.first.number, ""
    witness, shifts = meeting.first.rank, 0
    while (number := number - 1) in meetings and {rank, witness} <= meetings[number].calls.keys():
        own, theirs = (meetings[number].calls[each].site for each in (rank, witness))
        following = meetings.get(number + 1)
        if not (following and witness in following.calls and own == following.calls[witness].site):
            break
        if own != theirs:
            shifts += 1
            found = f" Its lines have been one call ahead since #{number}, so it may have skipped {theirs}."
    return found * bool(shifts)


def _extra(job: Job, waits: Waits, cause: Cause) -> tuple[str, str]:
    call = cause.meeting.first
    others = ranks_named(waits.absent[cause.meeting])
    return f"only {ranks_named(cause.culprits)} issued {_in_full(job, call)}.", (
        f"{others} never did, nor any call like it. Look for a condition on the rank{_at(call.site)}."
    )


def _late(job: Job, waits: Waits, cause: Cause) -> tuple[str, str]:
    calls, late = cause.meeting.calls, cause.culprits or waits.late[cause.meeting]
    who, call = ranks_named(late), calls[min(late)]
    if (delay := call.created - min(each.created for each in calls.values())) < call.timeout / 2:
        return f"{who} never started {_in_full(job, call)}.", (
            f"It was issued{_at(call.site)}, and the other GPUs began it. This one is stuck in earlier work."
        )
    return f"{who} came too late for {_in_full(job, call)}.", (
        f"It was issued {format_time(delay)} after the first rank's{_at(call.site)}, as measured by their own "
        f"clocks, and the timeout is {format_time(call.timeout)}."
    )


def _order(job: Job, _: Waits, cause: Cause) -> tuple[str, str]:
    odd, usual = cause.odd, cause.usual
    assert odd and usual
    return (
        f"{ranks_named(cause.culprits)} issued {_in_full(job, odd)} when {_in_full(job, usual)} was due.",
        (
            f"Rank {odd.rank} issued the former{_at(odd.site)}. Like most ranks, rank {usual.rank} issued the latter"
            f"{_at(usual.site)}. A call was skipped, added or swapped, and now they wait for one another."
        ),
    )


def _deadlock(job: Job, waits: Waits, cause: Cause) -> tuple[str, str]:
    places: dict[Meeting, list[Call]] = {}
    for rank in sorted(cause.suspects & waits.heads.keys()):
        places.setdefault(job.meeting_of[waits.heads[rank]], []).append(waits.heads[rank])
    told = [
        sentence(
            f"{ranks_named(call.rank for call in calls)}: {_in_full(job, calls[0])}{_at(calls[0].site)}."
        )
        for calls in list(places.values())[:_MOST_CAMPS]
    ]
    more = f" And {len(places) - _MOST_CAMPS:,} more." * (len(places) > _MOST_CAMPS)
    return f"{ranks_named(cause.suspects)} wait for one another in a circle.", " ".join(told) + more


def _no_dump(job: Job, _: Waits, cause: Cause) -> tuple[str, str]:
    call, missing = cause.meeting.first, ranks_named(cause.suspects & job.missing)
    return f"{missing} left no dump, and may be what {_in_full(job, call)} waits for.", (
        f"{ranks_named(cause.meeting.calls)} issued it{_at(call.site)}. A rank that crashes or is killed writes no "
        "dump, so read its log first."
    )


def _unfinished(job: Job, waits: Waits, cause: Cause) -> tuple[str, str]:
    meeting, call = cause.meeting, cause.meeting.first
    what = _in_full(job, call)
    if cause.doubt:
        unseen = waits.unseen[meeting]
        others = ranks_named(unseen) if unseen else f"a rank after {job.ranks - 1} that left no dump"
        return f"a rank that cannot be seen may be what {what} waits for.", (
            f"{ranks_named(meeting.calls)} issued it{_at(call.site)}. "
            f"It may also need {'one of ' * (len(unseen) > 1)}{others}."
        )
    if cause.suspects:
        return f"{ranks_named(cause.suspects)} did not finish {what}, though others did.", (
            f"The calls agree{_at(call.site)}. Look at the GPUs and links there."
        )
    causes = ["the network", "a GPU", "arguments that are not recorded (a root, or all-to-all's splits)"]
    causes += ["a further rank that left no dump"] * (not job.ranks_known)
    return f"no rank stands out: {what} is unfinished, but no member is absent from it.", (
        f"The calls agree{_at(call.site)}. It may simply have been under way. If the job hung there, the "
        f"causes left are {join(causes)}."
    )


_TELLERS = {
    "missing": _missing,
    "extra": _extra,
    "late": _late,
    "order": _order,
    "deadlock": _deadlock,
    "no dump": _no_dump,
    "unfinished": _unfinished,
}
