"""How intelligible the narration is: the share of its words that Whisper gets wrong.

./run python benchmarks/voice.py [NAME...] [--voice NAME] [--whisper MODEL]

Each film and export is rendered small, and Whisper hears every sentence as cut from the MP4 by its subtitle's
times, with no prompt. Its transcript is compared with the words that the voice was given. Both pass through
Whisper's own normaliser, which settles case, punctuation, British spellings and how numbers are written.
Before that, what cannot be heard is made alike: the transcript's symbols are read out as a caption's are ("2 ms"),
spelled letters are joined ("T-C-P"), and "rank's" is "ranks". Nothing else is forgiven: "all reduced" for
"all-reduce" is an error, and so is "megabytes" for "mebibytes".
"""

import argparse
import json
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import av
import numpy as np
import torch
from huggingface_hub import hf_hub_download

import collviz as cv
from collviz.views.exports.quality import get_quality
from collviz.views.exports.video import render
from collviz.views.film.catalogue import FILMS, load_film
from collviz.views.voice.choosing import get_voice
from collviz.views.voice.names import DEFAULT_VOICE
from collviz.views.voice.pronouncing import pronounced

TARGET = 0.10
RATE = 16_000
QUALITY = "144p1"


@cv.algorithm("allreduce")
def my_ring(comm, data):
    comm.send(data, to=(comm.rank + 1) % comm.size)
    comm.recv(data, source=(comm.rank - 1) % comm.size, reduce=True)


TIMED = {"ranks": 8, "size": "4MiB", "network": "roce-100g"}
EXPORTS = {
    "export-ring": ("allreduce/ring", {"ranks": 16}),
    "export-tree": ("allreduce/tree", TIMED),
    "export-race": (["allreduce/ring", "allreduce/tree", "allreduce/parameter_server"], TIMED),
    "export-wrong": (my_ring, {}),
}


def narrated(name: str, voice: str, folder: str) -> Path:
    path = Path(folder, f"{name}.mp4")
    if name in EXPORTS:
        what, options = EXPORTS[name]
        cv.export(what, path, voice=voice, quality=QUALITY, **options)
    else:
        shots, speaker = load_film(name).shots(), get_voice(voice, name)
        render(shots, path, get_quality(QUALITY), renderer="manim", theme="dark", voice=speaker)
    return path


def sentences(video: Path) -> list[tuple[str, np.ndarray]]:
    """Each subtitle, and the sound that plays while it shows."""
    resampler = av.AudioResampler("flt", "mono", RATE)
    with av.open(str(video)) as file:
        parts = [part for frame in file.decode(audio=0) for part in resampler.resample(frame)]
    sound = np.concatenate([part.to_ndarray()[0] for part in parts])

    def sample(stamp: str) -> int:
        return round(
            np.dot([float(part) for part in stamp.replace(",", ".").split(":")], [3600, 60, 1]) * RATE
        )

    found = re.findall(r"(\S+) --> (\S+)\n(.+)", video.with_suffix(".srt").read_text(encoding="utf-8"))
    return [(words, sound[sample(start) : sample(end)]) for start, end, words in found]


def listener(name: str) -> tuple[Callable[[np.ndarray], str], Callable[[str], str]]:
    """Whisper, and its normaliser."""
    from transformers import WhisperForConditionalGeneration, WhisperProcessor
    from transformers.models.whisper.english_normalizer import EnglishTextNormalizer

    spellings = Path(hf_hub_download(name, "normalizer.json")).read_text(encoding="utf-8")
    processor, model = (
        WhisperProcessor.from_pretrained(name),
        WhisperForConditionalGeneration.from_pretrained(name),
    )

    @torch.inference_mode()
    def hear(sound: np.ndarray) -> str:
        heard = processor(sound, sampling_rate=RATE, return_tensors="pt", return_attention_mask=True)
        tokens = model.generate(**heard, language="en", task="transcribe")
        return processor.batch_decode(tokens, skip_special_tokens=True)[0]

    return hear, EnglishTextNormalizer(json.loads(spellings))


def as_spoken(text: str) -> str:
    joined = re.sub(r"\b[A-Z](-[A-Z])+\b", lambda letters: letters[0].replace("-", ""), pronounced(text))
    return re.sub(r"['’]s\b", "s", joined)


def errors(said: list[str], heard: list[str]) -> int:
    """The fewest words to replace, add or drop."""
    row = list(range(len(heard) + 1))
    for place, word in enumerate(said, 1):
        above, row = row, [place]
        for column, other in enumerate(heard):
            row.append(min(above[column] + (word != other), above[column + 1] + 1, row[-1] + 1))
    return row[-1]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of: {', '.join([*FILMS, *EXPORTS])}")
    parser.add_argument("--voice", default=DEFAULT_VOICE)
    parser.add_argument("--whisper", default="openai/whisper-base")
    parser.add_argument("--verbose", action="store_true", help="print each sentence that was misheard")
    options = parser.parse_args()
    (hear, normalised), totals = listener(options.whisper), np.zeros(2, int)
    print(f"{options.voice}, heard by {options.whisper} (target: at most {TARGET:.0%} of words wrong)")
    for name in options.names or [*FILMS, *EXPORTS]:
        counts = np.zeros(2, int)
        with tempfile.TemporaryDirectory() as folder:
            for words, sound in sentences(narrated(name, options.voice, folder)):
                said, heard = (normalised(as_spoken(text)).split() for text in (words, hear(sound)))
                counts += (wrong := errors(said, heard), len(said))
                if wrong and options.verbose:
                    print(f"  said:  {' '.join(said)}\n  heard: {' '.join(heard)}")
        totals += counts
        print(f"{name}: {counts[0]} of {counts[1]} words wrong, {counts[0] / counts[1]:.1%}", flush=True)
    print(f"all: {totals[0]} of {totals[1]} words wrong, {totals[0] / totals[1]:.1%}")
    sys.exit(int(totals[0] > TARGET * totals[1]))


if __name__ == "__main__":
    main()
