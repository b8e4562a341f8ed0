"""Small pieces of English for messages and captions."""

import re
from collections.abc import Iterable, Sequence

# Control characters but tab and newline, and the marks that reverse the direction of writing.
_ACTIVE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """`text` with the characters that a terminal would obey spelled out, as Python does."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text)


def count(number: int, noun: str) -> str:
    """'1 rank', '4 ranks'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def join(words: Sequence[str]) -> str:
    """'a', 'a and b', 'a, b and c'."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def number_list(numbers: Iterable[int]) -> str:
    """'0 to 3, 5 and 6': runs of three or more are shortened."""
    runs: list[list[int]] = []
    for number in sorted(set(numbers)):
        if runs and runs[-1][-1] == number - 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    words = [[f"{run[0]} to {run[-1]}"] if len(run) > 2 else list(map(str, run)) for run in runs]
    return join([word for run in words for word in run])


def numbered(noun: str, numbers: Iterable[int]) -> str:
    """'rank 2', 'ranks 0 to 3'."""
    distinct = set(numbers)
    return f"{noun}{'' if len(distinct) == 1 else 's'} {number_list(distinct)}"


def sentence(text: str) -> str:
    """`text` with a capital first letter, and the rest left alone."""
    return text[:1].upper() + text[1:]
