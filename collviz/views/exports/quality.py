"""The size and frame rate of a video."""

from __future__ import annotations

import re
from typing import NamedTuple

from collviz.basics.errors import InputError, unknown_name

PRESETS = {"draft": "360p10", "low": "480p15", "medium": "720p30", "high": "1080p60"}
_HEIGHTS = range(144, 1081, 2)
_RATES = range(1, 61)


class Quality(NamedTuple):
    height: int
    rate: int  # frames a second

    @property
    def width(self) -> int:
        """Even, as H.264 requires."""
        return 2 * round(self.height * 8 / 9)

    def __str__(self) -> str:
        return f"{self.height}p{self.rate}"


def get_quality(name: object) -> Quality:
    """From a preset, or from a height and a frame rate such as '1080p30'. '1080p' has 30 frames a second."""
    text = str(name).strip().lower()
    if not (match := re.fullmatch("([0-9]{1,6})p([0-9]{1,6})?", PRESETS.get(text, text))):
        raise unknown_name("quality", name, [*PRESETS, *PRESETS.values()])
    quality = Quality(int(match[1]), int(match[2] or 30))
    if quality.height not in _HEIGHTS or quality.rate not in _RATES:
        raise InputError(
            f"The quality {name} is out of range. Give an even height from {_HEIGHTS[0]} to {_HEIGHTS[-1]} and "
            f"{_RATES[0]} to {_RATES[-1]} frames a second, such as 1080p60."
        )
    return quality
