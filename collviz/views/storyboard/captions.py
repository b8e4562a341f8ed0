"""One sentence for each step, found from its messages alone."""

from __future__ import annotations

from collections import Counter

from collviz.schedule.schedule import COPY, Schedule
from collviz.schedule.wording import count, numbered, sentence
from collviz.views.storyboard.action import Action
from collviz.views.storyboard.model import MAX_DETAILED_RANKS, Move

_LONGEST_LIST = 30
_SHARES = {2: "half", 4: "a quarter", 8: "an eighth"}


def opening(schedule: Schedule) -> tuple[str, str]:
    """The caption before the first step, and a note on how to read the picture."""
    collective, chunks = schedule.collective, len(schedule.cuts) - 1
    cut = f", cut into {chunks} chunks" if chunks > 1 else ""
    held = {
        "root": f"Only rank {schedule.root} has the vector{cut}",
        "block": "Each rank has only its own block",
        "all": f"Each rank has its own vector{cut}",
    }[collective.given]
    if collective.name == "alltoall":
        held = "Each rank has one block for every rank"
    if schedule.ranks > MAX_DETAILED_RANKS:
        key = "A chunk turns bluer as it fills, and green when it is finished."
    elif collective.reduces:
        key = "A stripe takes a rank's colour once that rank's contribution is in."
    elif collective.name == "alltoall":
        key = "A block has its sender's colour, and 1→0 is the block from rank 1 for rank 0."
    else:
        key = "A chunk has the colour and number of the rank that it came from."
    if not len(schedule.ops.kind):
        key = "Nothing is sent, so there are no steps to play."
    return f"{held}. The goal: {collective.promise}.", key


def caption(schedule: Schedule, action: Action, ranks_per_node: int | None) -> str:
    ops = schedule.ops
    copies = [op for op in action.ops if ops.kind[op] == COPY]
    moves = [move for move in action.moves if move.src != move.dst]
    if not moves:
        return _copying(schedule, copies) + ", with no message." if copies else "Nothing can move."
    text = _sending(schedule, moves, action.lengths)
    if ranks_per_node:
        inside = {move.src // ranks_per_node == move.dst // ranks_per_node for move in moves}
        text = {(True,): "inside the nodes, ", (False,): "between the nodes, "}.get(tuple(inside), "") + text
    return sentence(text) + "."


def _copying(schedule: Schedule, copies: list[int]) -> str:
    ops = schedule.ops
    ranks = set(ops.rank[copies].tolist())
    read, written = schedule.pieces[ops.source[copies[0]]], schedule.spans(copies[0])
    verb = "add" if ops.reduce[copies].all() else "copy" if len(ranks) > 1 else "copie"
    source, target = ("scratch" if s and s[0][0] >= schedule.length else "data" for s in (read, written))
    who = "The ranks" if len(ranks) == schedule.ranks > 1 else sentence(_names(ranks))
    what = "chunks to other places in the vector" if source == target == "data" else f"{source} into {target}"
    return f"{who} {verb}{'s' * (len(ranks) == 1)} {what}"


def _names(ranks: set[int], other: str = "") -> str:
    listed = numbered("rank", ranks)
    return listed if len(listed) <= _LONGEST_LIST else f"{len(ranks)} {other}ranks"


def _cargo(schedule: Schedule, moves: list[Move], lengths: list[int]) -> tuple[str, bool]:
    """What each message carries, and whether that is plural."""
    chunks, sizes = len(schedule.cuts) - 1, {len(move.parts) for move in moves}
    if not any(lengths):
        return "an empty message", False
    if set(lengths) == {schedule.length}:
        return "the whole vector", False
    cells = {tuple(part.source for part in move.parts) for move in moves}
    if len(cells) == 1 and max(only := cells.pop()) < chunks:
        if len(listed := numbered("chunk", only)) <= _LONGEST_LIST:
            return listed, len(only) > 1
    if sizes == {1}:
        return "one chunk", False
    if len(sizes) > 1:
        return f"up to {count(max(sizes), 'chunk')}", max(sizes) > 1
    size = sizes.pop()
    if len(set(lengths)) == 1 and (share := _SHARES.get(schedule.length / lengths[0])):  # type: ignore[call-overload]
        return f"{share} of the vector", False
    return count(size, "chunk"), True


def _sending(schedule: Schedule, moves: list[Move], lengths: list[int]) -> str:
    p, (cargo, plural) = schedule.ranks, _cargo(schedule, moves, lengths)
    pairs = Counter((move.src, move.dst) for move in moves)
    senders, receivers = {src for src, _ in pairs}, {dst for _, dst in pairs}
    adding = sum(move.adds for move in moves)
    it = "them" if plural else "it"

    def outcome(*, many: bool, what: str = it) -> str:
        s, its = ("", "their") if many else ("s", "its")
        return f"add{s} {what} to {its} own" if adding else f"keep{s} {what}"

    if len(pairs) == p * (p - 1) and p > 2:
        ending = "adds up what it receives" if adding else "keeps what it receives"
        return f"every rank sends {cargo} to every other rank at once, and {ending}"
    if 0 < adding < len(moves):
        return (
            f"{count(adding, 'message')} with partial sums {'is' if adding == 1 else 'are'} added on arrival, "
            f"while {len(moves) - adding} more {'is kept as it is' if len(moves) - adding == 1 else 'are kept as they are'}"
        )
    if all((dst, src) in pairs for src, dst in pairs) and len(pairs) == len(senders):
        distances = {abs(src - dst) for src, dst in pairs}
        who = _names(senders) if len(senders) == 2 else "ranks pair up and"
        if len(senders) > 2 and len(distances) == 1:
            everyone = "ranks" if len(senders) == p else _names(senders)
            who = f"{everyone} pair up at a distance of {distances.pop()} and"
        return f"{who} swap {cargo}, and each {outcome(many=False, what='what it receives')}"
    shifts = {(dst - src) % p for src, dst in pairs}
    if len(senders) == p and len(shifts) == 1:
        shift = shifts.pop()
        near = {1: "the next rank", p - 1: "the previous rank"}
        far = f"the rank {shift} places on" if shift <= p // 2 else f"the rank {p - shift} places back"
        return f"every rank sends {cargo} to {near.get(shift, far)}, which {outcome(many=False)}"
    if len(receivers) == 1 and len(senders) > 1:
        ending = outcome(many=False, what="them all")
        return f"{_names(senders)} each send {cargo} to {_names(receivers)}, which {ending}"
    if len(senders) == 1:
        return f"{_names(senders)} sends {cargo} to {_names(receivers)}, which {outcome(many=len(receivers) > 1)}"
    who = "every rank sends" if len(senders) == p else f"{_names(senders)} each send"
    if len(pairs) > len(senders) or senders == receivers:
        whom = "one or more peers" if len(pairs) > len(senders) else "a peer"
        return f"{who} {cargo} to {whom}, which {outcome(many=len(pairs) > len(senders))}"
    return f"{who} {cargo}, to {_names(receivers, 'other ' * senders.isdisjoint(receivers))}, which {outcome(many=True)}"
