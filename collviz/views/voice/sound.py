"""Sound as mono samples from -1 to 1, at one rate."""

from __future__ import annotations

from pathlib import Path

import av
import numpy as np

from collviz.basics.errors import InputError

RATE = 44_100
MAX_SECONDS = 120
_WINDOW = RATE // 50
# Breath and soft consonants lie just outside what counts as speech.
_MARGIN = 6 * _WINDOW
_SILENCE = 1e-3
_QUIET = 0.04  # of the loudest moment
_LOUDNESS, _PEAK = 0.12, 0.95


def read_speech(path: Path) -> np.ndarray:
    """One sentence from any file that FFmpeg reads, without the silence around it and at a common loudness."""
    samples = _decoded(path)
    windows = samples[: len(samples) // _WINDOW * _WINDOW].reshape(-1, _WINDOW)
    levels = windows.std(axis=1)
    if not levels.max(initial=0) > _SILENCE:
        raise InputError(f"{path} is silent.")
    loud = np.flatnonzero(levels > _QUIET * levels.max())
    speech = samples[max(loud[0] * _WINDOW - _MARGIN, 0) : (loud[-1] + 1) * _WINDOW + _MARGIN]
    return speech * np.float32(min(_LOUDNESS / windows[loud].std(), _PEAK / np.abs(speech).max()))


def _decoded(path: Path) -> np.ndarray:
    resampler, parts, length = av.AudioResampler("flt", "mono", RATE), [np.zeros(0, np.float32)], 0
    try:
        # A playlist that is named like a recording must not make FFmpeg open anything else.
        with path.open("rb") as raw, av.open(raw, "r", options={"protocol_whitelist": "none"}) as file:
            if not file.streams.audio:
                raise InputError(f"{path} has no sound in it.")
            for frame in file.decode(audio=0):
                parts += [part.to_ndarray()[0] for part in resampler.resample(frame)]
                length += frame.samples
                if length > MAX_SECONDS * frame.sample_rate:
                    raise InputError(f"{path} is longer than {MAX_SECONDS} s, the limit for one sentence.")
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"Cannot read {path} as sound: {error.strerror or error}.") from None
    return np.concatenate([*parts, *(part.to_ndarray()[0] for part in resampler.resample(None))])
