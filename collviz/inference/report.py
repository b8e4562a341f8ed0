"""An inference estimate in words and table rows, for the command line, the card and the explorer alike."""

from __future__ import annotations

from itertools import groupby
from typing import TYPE_CHECKING

from collviz.basics.units import format_size, format_time
from collviz.basics.wording import count, join, sentence
from collviz.inference.assumptions import SUMMARY
from collviz.inference.phases import PARTS, Phase, title
from collviz.inference.strategies import USER_BUFFERS

if TYPE_CHECKING:
    from collviz.inference.estimates import InferenceEstimate, MapRow

_LEVEL = 1.02
STRATEGY_HEADER = ["strategy", *PARTS.values(), "total", "one call"]
DEGREE_HEADER = ["ranks", "prefill", "decode", "allreduce in decode", "memory on a GPU"]
COLUMNS_NOTE = (
    "Memory traffic is the wait for memory beyond the arithmetic. One call is an allreduce with its residual "
    "add and norm."
)


def headline(estimate: InferenceEstimate) -> str:
    e = estimate
    weights = f", {e.weight_bits}-bit weights" * (e.weight_bits != 16)
    load = f"{count(e.batch, 'sequence')} of {count(e.context, 'token')}"
    return f"{e.model} on {e.ranks:,} × {e.gpu}: {load}{weights} (modelled)"


def phase_heading(estimate: InferenceEstimate, phase: Phase) -> str:
    what = "Prefill" if phase.name == "prefill" else "Decode, per token"
    what += ", if it did fit" * bool(estimate._hindrance)
    return f"{what}: {_sums(phase) if phase.allreduces else 'no allreduce'}"


def _sums(phase: Phase) -> str:
    return f"{count(phase.allreduces, 'allreduce')} of {format_size(phase.size)}"


def warnings(estimate: InferenceEstimate) -> list[str]:
    """What rules the set-up out or puts the figures in doubt, and so comes before them."""
    model, found = estimate.model, [estimate.obstacle] * bool(estimate.obstacle)
    if estimate.memory and not estimate.memory.fits:
        found.append(f"It does not fit. {_memory(estimate)}")
    if model.quantised_bits == 0 and estimate.weight_bits == 16:
        found.append(
            "The config is quantised, but not to one stated number of bits, so 16 stand in. Give the weight bits."
        )
    if estimate.context > (longest := model.positions or model.longest or estimate.context):
        found.append(f"{model} has positions for only {longest:,} tokens.")
    return found + model.notes


def verdict(estimate: InferenceEstimate) -> str:
    """The fastest way through each phase, and whatever is too close to it for the model to tell apart."""
    if estimate.memory and not estimate.memory.fits:
        return (
            "No strategy can run it. Try more ranks, fewer or shorter sequences, or fewer bits to a weight."
        )
    parts = []
    for phase, what in ((estimate.decode, "Each token"), (estimate.prefill, "The prefill")):
        if phase.best is None:
            return "No strategy is available."
        least = phase[phase.best].seconds
        level = [title(name) for name in phase if name != phase.best and phase[name].seconds < least * _LEVEL]
        text = f"{what} takes {format_time(least)}"
        if phase.allreduces:
            text += f" with {title(phase.best)}" + f" (level with {join(level)})" * bool(level)
            text += f", {phase[phase.best].allreduce / least:.0%} of it in {_sums(phase)}"
        parts.append(f"{text}.")
    return " ".join(parts)


def strategy_rows(estimate: InferenceEstimate, phase: Phase) -> list[list[str]]:
    """A row under STRATEGY_HEADER for each strategy that is available."""
    return [
        [
            title(name)
            + " (fastest)" * (name == phase.best and len(phase.times) > 1 and not estimate._hindrance)
        ]
        + [format_time(getattr(times, part)) for part in (*PARTS, "seconds", "call")]
        for name, times in phase.times.items()
    ]


def reasons(phase: Phase) -> list[str]:
    return [f"{sentence(title(name))} not available: {why}." for name, why in phase.unavailable.items()]


def degree_rows(estimate: InferenceEstimate) -> list[list[str]]:
    """A row under DEGREE_HEADER for each usual degree that the model allows, with its fastest strategies."""
    rows = []
    for other in estimate.other_degrees():
        if (memory := other.memory) and (best := other.decode.best):
            step = other.decode[best]
            used = format_size(memory.weights + memory.kv_cache)
            times = map(format_time, [other.prefill.seconds or 0, step.seconds])
            figures = (
                [*times, f"{step.allreduce / step.seconds:.0%}"] if memory.fits else ["does not fit", "", ""]
            )
            rows.append([str(other.ranks), *figures, used])
    return rows


def map_label(row: MapRow) -> str:
    return f"{row.ranks} ranks" + f", {row.nodes} nodes" * (row.nodes > 1)


def runs_of(row: MapRow) -> list[tuple[str, int, int]]:
    """Each winner, with the first and the last column that it holds without a break."""
    runs = [
        (name, [column for column, _ in run]) for name, run in groupby(enumerate(row.winners), lambda w: w[1])
    ]
    return [(name, columns[0], columns[-1]) for name, columns in runs if name]


def memory_text(estimate: InferenceEstimate) -> str:
    """For a set-up that runs. Any other has its warning."""
    return "" if estimate._hindrance else _memory(estimate)


def _memory(estimate: InferenceEstimate) -> str:
    memory = estimate.memory
    assert memory
    verdict = "within" if memory.fits else f"{format_size(memory.weights + memory.kv_cache)} in all, against"
    copies = f"; with only {count(estimate.model.kv_heads, 'KV head')}, {memory.kv_copies} GPUs hold each one"
    return (
        f"Each GPU holds {format_size(memory.weights)} of weights and {format_size(memory.kv_cache)} of KV cache, "
        f"{verdict} its {format_size(memory.capacity)}. A token's keys and values take "
        f"{format_size(memory.kv_per_token)}{copies * (memory.kv_copies > 1)}."
    )


def footnotes(estimate: InferenceEstimate) -> list[str]:
    notes = [f"Topology: {estimate.setting}.", SUMMARY]
    if estimate.weight_bits < 16:
        notes.append("Quantised weights are taken to save memory traffic, but no arithmetic.")
    if estimate.model.dtype in ("float32", "float64") and estimate.weight_bits == 16:
        notes.append(f"The config's {estimate.model.dtype} is taken to be served in 16 bits.")
    if {"nvls", USER_BUFFERS} & set(estimate.decode):
        notes.append("NCCL multicast and user buffers add inside the NVSwitch, which collviz can only model.")
    return notes


def summary(estimate: InferenceEstimate) -> str:
    lines = [headline(estimate), *warnings(estimate)]
    for phase in () if estimate.obstacle else (estimate.prefill, estimate.decode):
        times = ", ".join(f"{title(name)} {format_time(phase[name].seconds)}" for name in phase)
        lines += [
            f"{phase_heading(estimate, phase)}. {sentence(times)}.",
            *(f"  {line}" for line in reasons(phase)),
        ]
    return "\n".join([*lines, memory_text(estimate)]).rstrip()
