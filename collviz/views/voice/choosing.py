"""From what a user gives as `voice` to something that speaks."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

import numpy as np

from collviz.basics.errors import InputError
from collviz.basics.files import PathLike, user_path
from collviz.basics.wording import join
from collviz.views.voice.names import DEFAULT_VOICE, VOICE_NAME
from collviz.views.voice.neural import NeuralVoice, downloaded
from collviz.views.voice.recordings import Recordings

# The sound of each sentence.
Voice = Callable[[Sequence[str]], list[np.ndarray]]


def get_voice(voice: bool | PathLike | None, video: str) -> Voice | None:
    """True, a Piper voice's name or file, or a folder with one such file or with recordings for `video`."""
    if voice is None or voice is False:
        return None
    named = DEFAULT_VOICE if voice is True else voice
    if isinstance(named, str | os.PathLike) and named != "":
        path = user_path(named)
        if path.is_dir():
            models = sorted(path.glob("[!.]*.onnx"))
            if len(models) > 1:
                raise InputError(
                    f"{path} has several voices: {join([m.name for m in models])}. Name one file."
                )
            return NeuralVoice(models[0]) if models else Recordings(path, video)
        if path.suffix == ".onnx":
            return NeuralVoice(path)
        if VOICE_NAME.fullmatch(str(named)):
            return NeuralVoice(downloaded(str(named)))
    raise InputError(
        f"The voice {str(voice)!r} is not a folder, an .onnx file, or a Piper voice's name such as {DEFAULT_VOICE}."
    )
