"""Piper's neural voices, which run on this machine. Each sentence is made once and kept."""

from __future__ import annotations

import hashlib
import sys
import wave
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from collviz.basics.errors import InputError, RunError
from collviz.basics.files import explained, replacing
from collviz.basics.progress_bar import progress_bar
from collviz.views.cache import cached_file
from collviz.views.voice.names import VOICE_NAME
from collviz.views.voice.pronouncing import pronounced
from collviz.views.voice.sound import read_speech

REPOSITORY = "rhasspy/piper-voices"
# Piper's voices were trained on audiobooks, and a lecture is slower.
_SLOWNESS = 1.12
# Under half of Piper's usual noise, which blurs consonants.
_NOISE = 0.3
_FULL_STOP_SECONDS = 0.3


class NeuralVoice:
    """`model` is a Piper .onnx file, with its .onnx.json beside it."""

    def __init__(self, model: Path) -> None:
        _require("piper")
        self._model, self._digest = model, hashlib.sha256()
        for path in (model, Path(f"{model}.json")):
            with explained("read the voice's file", path), path.open("rb") as file:
                self._digest.update(hashlib.file_digest(file, "sha256").digest())

    def __call__(self, sentences: Sequence[str]) -> list[np.ndarray]:
        speeches: list[np.ndarray] = []
        with progress_bar(len(sentences), shown=True) as report:
            for sentence in sentences:
                report(len(speeches), f"sentences, spoken by {self._model.stem}")
                speeches.append(self._speech(pronounced(sentence)))
        return speeches

    def _speech(self, words: str) -> np.ndarray:
        if not any(map(str.isalnum, words)):
            return np.zeros(0, np.float32)
        digest = self._digest.copy()
        digest.update(repr((words, _SLOWNESS, _NOISE, _FULL_STOP_SECONDS)).encode())
        path = cached_file(digest.hexdigest(), ".wav")
        with suppress(InputError):
            return read_speech(path)
        samples, rate = self._synthesise(words)
        with replacing(path) as draft, wave.open(str(draft), "wb") as file:
            file.setparams((1, 2, rate, 0, "NONE", ""))
            file.writeframes(samples)
        return read_speech(path)

    def _synthesise(self, words: str) -> tuple[bytes, int]:
        """16-bit samples, and how many there are to a second."""
        from piper import SynthesisConfig

        config = self._piper.config
        manner = SynthesisConfig(length_scale=config.length_scale * _SLOWNESS, noise_scale=_NOISE)
        parts = self._piper.synthesize(words, manner)
        pause = bytes(2 * round(_FULL_STOP_SECONDS * config.sample_rate))
        return pause.join(part.audio_int16_bytes for part in parts), config.sample_rate

    @cached_property
    def _piper(self) -> Any:
        from piper import PiperVoice

        try:
            return PiperVoice.load(self._model)
        except Exception as error:  # ONNX Runtime's errors have no common class
            raise InputError(
                f"{self._model} and its .json are not a Piper voice ({type(error).__name__}: {error})."
            ) from None


def downloaded(name: str) -> Path:
    """The model of a voice on the Hugging Face hub. Once it has been fetched, the network is not used."""
    _require("piper", "huggingface_hub")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    parts = VOICE_NAME.fullmatch(name)
    assert parts
    model = "/".join([*parts.group(2, 1, 3, 4), f"{name}.onnx"])
    files = [f"{model}.json", model]
    kept = [try_to_load_from_cache(REPOSITORY, file) for file in files]
    if all(isinstance(path, str) for path in kept):
        return Path(str(kept[-1]))
    print(f"Downloading the voice {name} from {REPOSITORY} on Hugging Face, once.", file=sys.stderr)
    try:
        return [Path(hf_hub_download(REPOSITORY, file)) for file in files][-1]
    except Exception as error:  # the hub's client lets those of its HTTP library through
        if getattr(getattr(error, "response", None), "status_code", None) == 404:
            raise InputError(f"There is no voice {name} in https://huggingface.co/{REPOSITORY}.") from None
        raise RunError(
            f"Could not download the voice {name} ({type(error).__name__}). Check its name and the connection, or "
            f"put {name}.onnx and its .json from https://huggingface.co/{REPOSITORY} in a folder, and name that."
        ) from None


def _require(*modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise InputError(
            "A neural voice needs the extra `voice`. Install it with `pip install piper-tts huggingface-hub`, "
            "or `./run setup voice`. Piper is under the GPL. Your own recordings need neither."
        )
