"""How far an estimate of serving can be trusted: its likely range, and its warnings."""

from __future__ import annotations

from collviz.basics.units import format_size
from collviz.basics.wording import count, join
from collviz.hardware.links import LINKS
from collviz.inference import experts
from collviz.inference.served import Served
from collviz.models.transformer import WORKING_ROOM

# A light load has at most this batch, and this many tokens in its caches, or else a single sequence.
LIGHT_BATCH, LIGHT_TOKENS = 16, 16 * 5120
# Nine in ten of the published times per token, at light loads, lie between these multiples of the model's.
BAND = (0.85, 1.25)
_MEASURED_RANKS, _MEASURED_WEIGHTS, _MEASURED_KV = 8, (4, 8, 16), (8, 16)
# Beyond this, a model whose own limit is unknown gets a warning.
_USUAL_CONTEXT = 131_072
_HEAVY = (
    "Heavy serving loads are not modelled. On a busy server, other requests' prefills interrupt decoding, and the "
    "time of a token can be out by a factor of two or more."
)
# A longer context in a batch may be a long answer to a short prompt, which the range covers, or a long prompt.
_SHORT_CONTEXT = 2048
_LONG_PROMPTS = (
    "The likely range is for prompts up to 1,024 tokens. With longer ones, other requests' prefills interrupt "
    "decoding, and a third of the published times of dense models fall outside it, nearly all above."
)


def band_of(served: Served) -> tuple[float, float] | None:
    if served.hindrance or unmeasured(served) or not (seconds := served.decode.seconds):
        return None
    low, high = experts.BAND if served.model.experts else BAND
    return low * seconds, high * seconds


def unmeasured(served: Served) -> str:
    """What sets this apart from all the runs that the likely range comes from, or ''."""
    cluster, ranks = served.cluster, served.ranks
    widened = served.weight_bits < served.precision.arithmetic
    features = {
        "several copies of attention": served.spread.copies > 1,
        "a heavy load": _is_heavy(served),
        "so long a context": served.context > LIGHT_TOKENS,
        f"more than {_MEASURED_RANKS} GPUs": ranks > _MEASURED_RANKS,
        "GPUs in several nodes": cluster.nodes_for(ranks) > 1,
        "GPUs without NVLink": ranks > 1 and not cluster.inside.is_nvlink,
        "a popular expert": served.spread.popular is not None,
        "this precision": bool(_odd_widths(served)),
        "a dense model whose weights have to be widened": widened and not served.model.experts,
    }
    return next(filter(features.get, features), "")


def warnings_of(served: Served) -> list[str]:
    model, gpu, cluster, spread = served.model, served.gpu, served.cluster, served.spread
    found = [served.obstacle, _lack_of_room(served), _too_long(served)]
    if model.quantised_bits == 0 and served.weight_bits == 16:
        found.append(
            "The config is quantised, but not to one stated number of bits, so 16 stand in. Give the weight bits."
        )
    if odd := _odd_widths(served):
        found.append(f"Engines may have no fast kernels for {join(odd)}. Here only the bytes change.")
    if _is_heavy(served) and not served.hindrance:
        found.append(_HEAVY)
    elif served.batch > 1 and served.context > _SHORT_CONTEXT and band_of(served):
        found.append(_LONG_PROMPTS)
    if served.batch < spread.copies:
        found.append(
            f"With {count(served.batch, 'sequence')}, {spread.copies - served.batch:,} of the {spread.copies:,} "
            "copies of attention are idle. Raise batch, or tensor."
        )
    own, inside = LINKS[gpu.link], cluster.inside
    if (
        served.ranks > 1
        and inside.is_nvlink
        and (not own.is_nvlink or inside.bandwidth > 1.2 * own.bandwidth)
    ):
        found.append(
            f"The {gpu} comes with {own.name}, and this network gives it a faster NVLink than it has."
        )
    if cluster.fit and served.ranks > 1:
        found += cluster.fit.warnings
    return [*filter(None, found), *experts.cautions(gpu, cluster, spread), *model.notes]


def _is_heavy(served: Served) -> bool:
    batch = served.spread.own(served.batch)
    return batch > LIGHT_BATCH or (batch > 1 and batch * served.context > LIGHT_TOKENS)


def _odd_widths(served: Served) -> list[str]:
    weights = [f"{served.weight_bits}-bit weights"] * (served.weight_bits not in _MEASURED_WEIGHTS)
    return weights + [f"a KV cache of {count(served.kv_bits, 'bit')}"] * (served.kv_bits not in _MEASURED_KV)


def _too_long(served: Served) -> str:
    model = served.model
    if longest := model.positions or model.longest:
        return f"{model} has positions for only {longest:,} tokens." * (served.context > longest)
    unknown = f"Few models take {served.context:,} tokens, and {model}'s own limit was not checked."
    return unknown * (served.context > _USUAL_CONTEXT)


def _lack_of_room(served: Served) -> str:
    if not (memory := served.memory) or (memory.fits and not memory.tight):
        return ""
    if memory.fits:
        return (
            f"It is a tight fit: weights and KV cache take {memory.held / memory.capacity:.0%} of each GPU. An "
            "engine's default limit on memory is likely to be lower."
        )
    return (
        f"It does not fit. Each GPU would hold {format_size(memory.weights)} of weights and "
        f"{format_size(memory.kv_cache)} of KV cache, and needs about {format_size(WORKING_ROOM)} to work in: "
        f"{format_size(memory.needed)} in all, against its {format_size(memory.capacity)}."
    )
