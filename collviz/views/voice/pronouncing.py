"""A caption as the English words that a lecturer would say. Plain numbers are left to the voice."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable

_PREFIXES = {"": "", "k": "kilo", "K": "kilo", "M": "mega", "G": "giga", "T": "tera", "P": "peta"}
# The h keeps the g hard.
_BINARY = {"Ki": "kibi", "Mi": "mebi", "Gi": "ghibi", "Ti": "tebi", "Pi": "pebi"}
UNITS = {
    **{f"{symbol}B": f"{prefix}byte" for symbol, prefix in (_PREFIXES | _BINARY).items()},
    **{f"{symbol}{bit}": f"{_PREFIXES[symbol]}bit" for symbol in "MGT" for bit in ("b", "bit")},
    **{f"{symbol}FLOP": f"{_PREFIXES[symbol]}flop" for symbol in "GTP"},
    "ns": "nanosecond",
    "μs": "microsecond",
    "us": "microsecond",
    "ms": "millisecond",
    "s": "second",
    "min": "minute",
}
# Where case tells a name from a word, the name is listed as it is written. The rest are in lower case.
NAMES = {
    "ZeRO": "zero",
    "MoE": "M-O-E",
    "LL": "L-L",
    "LL128": "L-L one twenty-eight",
    "SM": "S-M",
    "SMs": "S-M's",
    "IB": "InfiniBand",
    "PAT": "pat",
    "SHARP": "sharp",
    "gpu": "G-P-U",
    "gpus": "G-P-U's",
    "nvidia": "envidia",
    "collviz": "coll viz",
    "nccl": "nickel",
    "rccl": "rickle",
    "roce": "rocky",
    "cuda": "kooda",
    "nic": "nick",
    "nics": "nicks",
    "1f1b": "one F one B",
    "gpipe": "G pipe",
    "pcie": "P-C-I-E",
    "nvlink": "N-V link",
    "nvswitch": "N-V switch",
    "nvls": "N-V-L-S",
    "nvl": "N-V-L",
    "vllm": "V-L-L-M",
    "sglang": "S-G lang",
    "tensorrt": "tensor R-T",
    "pytorch": "pie torch",
    "infiniband": "InfiniBand",
    "flops": "flops",
    "deepep": "deep E-P",
    "deepseek": "deep seek",
    "qwen": "kwen",
    "rmsnorm": "R-M-S norm",
    "allreduce": "all-reduce",
    "allreduces": "all-reduces",
    "allgather": "all-gather",
    "allgathers": "all-gathers",
    "alltoall": "all-to-all",
    "alltoallv": "all-to-all V",
    "recv": "receive",
    "comm": "com",
    "rabenseifner": "Rahben-zife-ner",
    "vs": "versus",
    **{
        name: "-".join(name.upper())
        for name in ("tcp", "dgx", "ndr", "hdr", "edr", "fsdp", "ddp", "rdma", "kv")
    },
}
SYMBOLS = {
    "α": "alpha",
    "β": "beta",
    "γ": "gamma",
    "×": "times",
    "÷": "divided by",
    "−": "minus",
    "+": "plus",
    "=": "equals",
    "≈": "about",
    "~": "about",
    "≠": "is not",
    "≤": "is at most",
    "≥": "is at least",
    "<": "is less than",
    ">": "is more than",
    "→": "to",
    "%": "percent",
    "&": "and",
    "√": "root",
    "∞": "infinity",
    "½": "a half",
    "¼": "a quarter",
    "¾": "three quarters",
    "²": "squared",
    "³": "cubed",
    "₂": "2",
}

_NUMBER = r"\d+(?:,\d{3})*(?:\.\d+)?"
_UNIT = "|".join(sorted(UNITS, key=len, reverse=True))
_LONG_UNIT = "|".join(unit for unit in UNITS if len(unit) > 1 and unit not in ("us", "min"))
_SYMBOL = r"(?<![A-Za-z'’])[pnkmαβγ](?![A-Za-z])"
# Words after which a quantity is a noun, as against "a 25 MiB bucket".
_ARTICLE = r"(?:\b(?:[Aa]n?|[Ee]ach|[Ee]very|[Oo]ne) )?"
_AFTER_A_NOUN = re.compile(r" (?:of|in|on|to|and|or|for|from|at|per|an?|is|each)\b|[^ ]|$")


def _quantity(found: re.Match[str]) -> str:
    article, number, unit, rate = found.groups()
    adjective = article and not _AFTER_A_NOUN.match(found.string, found.end())
    plural = number != "1" and not adjective
    return f"{article}{number} {UNITS[unit]}{'s' * plural}{' per second' * bool(rate)}"


_RULES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"µ", "μ"),
    (r"\(\)|`|[✗✓]", ""),
    (r"_|(?<=comm)\.(?=\w)|:(?= block\b)", " "),
    (r"\be\.g\.", "for example"),
    (r"\bi\.e\.", "that is"),
    # A model's parameters, as in 70B, and then every other quantity.
    (r"(?<=[ -])(\d+)B\b(?!/)", r"\1-B"),
    (rf"(?<![\w.,])({_ARTICLE})({_NUMBER})\s?({_UNIT})(/s|ps|S)?(?!\w)", _quantity),
    (rf"\b({_LONG_UNIT})(/s)?\b", lambda found: f"{UNITS[found[1]]}s{' per second' * bool(found[2])}"),
    (r"(?<=-)(\d+)g\b", r"\1 gig"),
    (r"\b(tokens|bytes|FLOP)/s\b", r"\1 per second"),
    # Formulas: products that are written without a sign, brackets, and fractions.
    (r"\b([pnkm])\s?-\s?(?=\d)", r"\1 − "),
    (r"(?:(?<=[\d)])|(?<=\b[pnkm])|(?<=[αβγ]))\((?=[^()]*[−+])", " × ("),
    (rf"(?<=\))\s?(?={_SYMBOL}|[pn][αβγ])", " × "),
    (rf"(?<=/[pnkm]) (?={_SYMBOL}|[pn][αβγ])", " × "),
    (r"(?<=\d)(?=[pnαβγ](?![a-z]))", " "),
    (rf"(?:(?<=[\d)αβγ])|(?<=\b[pnkm])|(?<=\d[pnkm]))\s?/\s?(?=[\d(]|{_SYMBOL}|[pn][αβγ])", " over "),
    (r"\(([^()]*)\)", r", \1,"),
    (r"(?<=\d)\s?–\s?(?=\d)", " to "),
    (r"(?<!\w)-(?=\d)", "minus "),
    (r"(?<=\d)x\b", " times"),
    (r"\^", " to the power "),
    (r"(?<=[\dpnαβγ)])\s?[·*]\s?(?=[\dαβγ(]|[pn](?![a-z]))", " × "),
    (f"[{re.escape(''.join(SYMBOLS))}]", lambda found: f" {SYMBOLS[found[0]]} "),
    (r"\b(?i:(nvlink|nvl|pcie|log|float))(?=\d)", r"\1 "),
    (r"\b(?i:(bf|fp))(?=\d)", lambda found: "-".join(found[0].upper()) + " "),
    (r"\b[A-Za-z\d]+\b", lambda found: NAMES.get(found[0]) or NAMES.get(found[0].lower(), found[0])),
    # Between double square brackets, Piper would read phonemes.
    (r"[/\\|*#{}\[\]()$@\"“”]", " "),
    (r"[·—–…]", ", "),
    (r"\s+", " "),
    (r" (?=[,.;:?!](?!\d))", ""),
    (r",+(?=[,.;:?!]|\s*$)|^[ ,]+", ""),
]


def pronounced(caption: str) -> str:
    words = " ".join(unicodedata.normalize("NFC", caption).split())
    words = "".join(character for character in words if unicodedata.category(character)[0] != "C")
    for pattern, replacement in _RULES:
        words = re.sub(pattern, replacement, words)
    # Whatever pictures are left, such as emoji, would be read out by their names.
    return "".join(character for character in words if unicodedata.category(character) != "So").strip()
