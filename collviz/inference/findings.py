"""An estimate of serving in words and tables, for the report and the explorer."""

from __future__ import annotations

from collviz.basics.report import Aside, Part, Strong, Table
from collviz.basics.units import format_size, format_time
from collviz.basics.wording import count
from collviz.inference import experts
from collviz.inference.cautions import band_of, unmeasured
from collviz.inference.served import Served
from collviz.inference.strategies import USER_BUFFERS
from collviz.inference.winners import map_table
from collviz.models.architecture import Architecture
from collviz.models.transformer import Memory

NO_ROOM = "No strategy can run it. Try more ranks, fewer or shorter sequences, or fewer bits to a weight."
_COLUMNS = (
    "Memory traffic is the wait for memory beyond the arithmetic. Engine is its own small kernels, sampling "
    "and scheduling. One call is an allreduce with its residual add and norm, without the wait for the slowest rank."
)
_RANGE = (
    "The likely range holds nine in ten of the published times at light loads: batches up to 16, and prompts up to "
    "1,024 tokens."
)
_LEFT_OUT = "Heavy serving loads, queueing and speculative decoding are not modelled."
_BUFFERS = (
    "User buffers must be switched on. A lead of a few per cent in decode is within the model's error, and "
    "NVIDIA's end-to-end run found none."
)


def headline(served: Served) -> str:
    load = f"{count(served.batch, 'sequence')} of {count(served.context, 'token')}"
    load += f", {served.weight_bits}-bit weights" * (served.weight_bits != 16)
    load += f", {served.kv_bits}-bit KV cache" * (served.kv_bits != 16)
    return f"{served.model} on {served.ranks:,} × {served.gpu} with {served.engine}: {load} (modelled)"


def tables(served: Served) -> list[Part]:
    """What stands for the picture in a terminal."""
    runs, parts = not served.hindrance, list[Part]()
    if not served.obstacle:
        parts += served.prefill.table("Prefill", runs=runs)
        parts += [*served.decode.table("Decode, per token", runs=runs), Aside(_COLUMNS)]
    parts += [Strong("By tensor-parallel degree, with the fastest strategies"), _degrees(served)]
    return [*parts, map_table(served.winner_map())]


def findings(served: Served) -> list[Part]:
    """The verdict, the memory and the small print."""
    notes = [str(served.crossover)] * bool(served.crossover) + [f"Topology: {served.setting}."]
    if not served.hindrance:
        unlike = unmeasured(served)
        notes.append(
            f"There is no likely range, as the runs behind it did not have {unlike}." if unlike else _RANGE
        )
    notes.append(_LEFT_OUT)
    if USER_BUFFERS in (served.decode.best, served.prefill.best):
        notes.append(_BUFFERS)
    if (bits := served.precision.arithmetic) < 16:
        notes.append(
            f"The layers' products are taken to run in FP{bits}, each after a kernel that rounds its input."
        )
    elif served.weight_bits < 16:
        notes.append("Here the quantised weights save memory traffic, but are multiplied in 16 bits.")
    if served.model.quantised_experts and served.weight_bits < 16 and not any(served.model.quantised_shares):
        notes.append("Only the routed experts are quantised.")
    if served.model.dtype in ("float32", "float64") and served.weight_bits == 16:
        notes.append(f"The config's {served.model.dtype} is taken to be served in 16 bits.")
    if not (served.memory and served.memory.fits):
        return [NO_ROOM if served.memory else "No strategy is available.", Aside(" ".join(notes))]
    decode, layer = served.decode, served.decode.experts
    verdict = f"{decode.verdict('Each token', band_of(served))} {served.prefill.verdict('The prefill')}"
    routing = [experts.describe(served.model, served.spread, layer)] if layer else []
    return [verdict, *routing, _holdings(served.model, served.memory), Aside(" ".join(notes))]


def _holdings(model: Architecture, memory: Memory) -> str:
    copies = f"; with only {count(model.kv_heads, 'KV head')}, {memory.kv_copies} GPUs hold each one"
    if model.latent:
        copies = f", as latent vectors that all {memory.kv_copies} GPUs of a tensor-parallel group hold"
    return (
        f"Each GPU holds {format_size(memory.weights)} of weights and {format_size(memory.kv_cache)} of KV cache, "
        f"within its {format_size(memory.capacity)}. A token's keys and values take "
        f"{format_size(memory.kv_per_token)}{copies * (memory.kv_copies > 1)}."
    )


def _degrees(served: Served) -> Table:
    rows = []
    for other in served.other_degrees():
        if (memory := other.memory) and (best := other.decode.best):
            step = other.decode[best]
            times = map(format_time, [other.prefill.seconds or 0, step.seconds])
            cells = (
                [*times, f"{step.allreduce / step.seconds:.0%}"] if memory.fits else ["does not fit", "", ""]
            )
            rows.append([other.spread.tensor, *cells, format_size(memory.held)])
    degree = "tensor" if served.spread.copies > 1 else "ranks"
    return Table([degree, "prefill", "decode", "allreduce in decode", "memory on a GPU"], rows)
