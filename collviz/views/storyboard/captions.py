"""One sentence for each step, found from its messages alone."""

from __future__ import annotations

from collections import Counter

from collviz.basics.wording import count, numbered, sentence
from collviz.schedule.schedule import COPY, Schedule
from collviz.views.storyboard import two_trees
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
    if collective.exchanges:
        held = "Each rank has one block for every rank"
    elif collective.is_barrier:
        held = "Each rank knows only that it has arrived itself"
    if schedule.ranks > MAX_DETAILED_RANKS:
        key = "A chunk turns bluer as it fills, and green when it is finished."
    elif collective.reduces:
        key = "A stripe takes a rank's colour once that rank's contribution is in."
    elif collective.is_barrier:
        key = "A stripe takes a rank's colour once word from that rank has come."
    elif collective.exchanges:
        key = "A block has its sender's colour, and 1→0 is the block from rank 1 for rank 0."
    else:
        key = "A chunk has the colour and number of the rank that it came from."
    if 1 < chunks <= MAX_DETAILED_RANKS >= schedule.ranks:
        key += " A green bar marks a finished chunk."
    if roots := two_trees.roots_of(schedule):
        key = f"{two_trees.idea(roots)} {key}"
    if not len(schedule.ops.kind):
        key = "Nothing is sent, so there are no steps to play."
    return f"{held}. The goal: {collective.promise}.", key


def caption(schedule: Schedule, action: Action, ranks_per_node: int | None) -> str:
    ops = schedule.ops
    copies = [op for op in action.ops if ops.kind[op] == COPY]
    moves = [move for move in action.moves if move.src != move.dst]
    if not moves:
        return _copying(schedule, copies) + ", with no message." if copies else "Nothing can move."
    on_two_trees = two_trees.roots_of(schedule) and any(move.parts for move in moves)
    text = two_trees.sending(moves) if on_two_trees else _sending(schedule, moves, action.lengths)
    if ranks_per_node:
        inside = {move.src // ranks_per_node == move.dst // ranks_per_node for move in moves}
        if len(inside) == 1:
            text = f"{'inside' if inside.pop() else 'between'} the nodes, {text}"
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
    if schedule.collective.is_barrier:
        return "word of who has arrived", False
    if not any(lengths):
        return "an empty message", False
    if set(lengths) == {schedule.length}:
        return "the whole vector", False
    cells = {tuple(part.source for part in move.parts) for move in moves}
    only = cells.pop()
    if not cells and max(only) < chunks and len(listed := numbered("chunk", only)) <= _LONGEST_LIST:
        return listed, len(only) > 1
    if sizes == {1}:
        return "one chunk", False
    if len(sizes) > 1:
        return f"up to {count(max(sizes), 'chunk')}", max(sizes) > 1
    size = sizes.pop()
    if size and chunks % size == 0 and chunks // size in _SHARES:
        return f"{_SHARES[chunks // size]} of the vector", False
    return count(size, "chunk"), True


def _sending(schedule: Schedule, moves: list[Move], lengths: list[int]) -> str:
    p, (cargo, plural) = schedule.ranks, _cargo(schedule, moves, lengths)
    pairs = Counter((move.src, move.dst) for move in moves)
    senders, receivers = {src for src, _ in pairs}, {dst for _, dst in pairs}
    adding = sum(move.adds for move in moves)
    it = "them" if plural else "it"

    def outcome(*, many: bool, what: str = it) -> str:
        s, its = ("", "their") if many else ("s", "its")
        if schedule.collective.is_barrier:
            return f"note{s} it"
        return f"add{s} {what} to {its} own" if adding else f"keep{s} {what}"

    takes = f"{'notes' if schedule.collective.is_barrier else 'adds' if adding else 'keeps'} what it receives"
    if len(pairs) == p * (p - 1) and p > 2:
        return f"every rank sends {cargo} to every other rank at once, and {takes}"
    if 0 < adding < len(moves):
        kept = count(len(moves) - adding, "other")
        return f"adding and passing on overlap: receivers add {count(adding, 'message')} and keep {kept}"
    if all((dst, src) in pairs for src, dst in pairs) and len(pairs) == len(senders):
        distances = {abs(src - dst) for src, dst in pairs}
        who = _names(senders) if len(senders) == 2 else "pairs of ranks"
        if len(senders) > 2 and len(distances) == 1:
            who = "neighbouring ranks" if distances == {1} else f"ranks {distances.pop()} apart"
        return f"{who} swap {cargo}, and each {takes}"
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
    whom = _names(receivers, "other " * senders.isdisjoint(receivers))
    if len({dst - src for src, dst in pairs}) == 1:
        distance = min(receivers) - min(senders)
        whom = f"the rank {count(abs(distance), 'place')} {'on' if distance > 0 else 'back'}"
        whom = {1: "the next rank", -1: "the previous rank"}.get(distance, whom)
        return f"{who} {cargo} to {whom}, which {outcome(many=False)}"
    return f"{who} {cargo} to {whom}, which {outcome(many=True)}"
