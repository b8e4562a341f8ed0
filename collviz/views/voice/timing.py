"""Fits a video's shots to its speech, and lays the speech along them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

import numpy as np

from collviz.views.film.shots import Shot, cues, playing_seconds
from collviz.views.voice.sound import RATE

_SECONDS_BEFORE = 0.15
_SECONDS_AFTER = 0.45
_SECONDS_AT_THE_END = 1.0
# A movement slows to last as long as its sentence, but not to a crawl.
_MOST_STRETCH = 1.5
# Long enough to see where a movement has ended.
_SHORTEST_REST = 1.2


def paced(shots: Sequence[Shot], speech: Mapping[str, np.ndarray]) -> list[Shot]:
    """Each caption stays until it has been said and its movement is over. Shots without one are left alone."""
    timed: list[Shot] = []
    for caption, alike in groupby(shots, lambda shot: shot.caption):
        sentence = list(alike)
        timed += _fitted(sentence, len(speech[caption]) / RATE) if caption in speech else sentence
    return [*timed[:-1], timed[-1]._replace(resting=timed[-1].resting + _SECONDS_AT_THE_END)]


def _fitted(shots: list[Shot], speaking: float) -> Iterator[Shot]:
    moving, resting = sum(shot.moving for shot in shots), sum(shot.resting for shot in shots)
    stretch = min(max(speaking / moving, 1), _MOST_STRETCH) if moving else 1
    least = _SHORTEST_REST if shots[-1].moving and shots[-1].resting else 0
    spare = max(_SECONDS_BEFORE + speaking + _SECONDS_AFTER - moving * stretch, least)
    for place, shot in enumerate(shots, 1):
        share = shot.resting / resting if resting else place == len(shots)
        yield shot._replace(moving=shot.moving * stretch, resting=spare * share)


def soundtrack(shots: Sequence[Shot], speech: Mapping[str, np.ndarray]) -> np.ndarray:
    sound = np.zeros(round(playing_seconds(shots) * RATE), np.float32)
    for start, _, caption in cues(shots):
        if caption in speech:
            first = round((start + _SECONDS_BEFORE) * RATE)
            sound[first : first + len(speech[caption])] = speech[caption]
    return sound
