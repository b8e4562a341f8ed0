"""Reading videos and their captions back."""

import re
from typing import NamedTuple

import av
import numpy as np


class Video(NamedTuple):
    frames: np.ndarray
    seconds: float
    comment: str

    @property
    def changes(self):
        """How many frames differ from the one before by more than an encoder's noise."""
        return sum(
            np.abs(a.astype(int) - b).max() > 80 for a, b in zip(self.frames, self.frames[1:], strict=False)
        )


def decode(path):
    with av.open(str(path)) as file:
        frames = np.array([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)])
        return Video(frames, file.duration / av.time_base, file.metadata.get("comment", ""))


def captions(path):
    """(start, end, words) for each cue of a SubRip file."""

    def seconds(stamp):
        hours, minutes, rest = stamp.replace(",", ".").split(":")
        return int(hours) * 3600 + int(minutes) * 60 + float(rest)

    cues = re.findall(r"^\d+\n(\S+) --> (\S+)\n(.+)\n", path.read_text(encoding="utf-8"), re.MULTILINE)
    return [(seconds(start), seconds(end), words) for start, end, words in cues]


def chapters(path):
    with av.open(str(path)) as file:
        return [
            (*(float(each[key] * each["time_base"]) for key in ("start", "end")), each["metadata"]["title"])
            for each in file.chapters()
        ]


def sound(path):
    """The samples, and how many there are to a second."""
    with av.open(str(path)) as file:
        frames = list(file.decode(audio=0))
        return np.concatenate([frame.to_ndarray()[0] for frame in frames]), frames[0].sample_rate
