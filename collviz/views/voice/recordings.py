"""A script for a lecturer to read, and the recordings made from it.

A script gives each sentence a name, which is also that of its recording. A name never passes to another
sentence, so a recording is never played under words that it was not made for.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import count, groupby
from pathlib import Path

import numpy as np

from collviz.basics.errors import InputError
from collviz.basics.files import check_writable, explained, read_text, replacing
from collviz.basics.wording import count as counted
from collviz.basics.wording import printable
from collviz.views.film.shots import Shot
from collviz.views.voice.pronouncing import pronounced
from collviz.views.voice.sound import read_speech

SOUNDS = (".wav", ".flac", ".mp3", ".m4a", ".ogg", ".opus", ".aif", ".aiff", ".aac", ".webm")
_MAX_BYTES = 5_000_000
_LISTED = 5
_ENTRY = re.compile(r"^[ \t]*\[(.+?-\d+)\]\s(.+)$", re.MULTILINE)
_PREFACE = """\
# Record each line that has a name as one file in this folder, such as {example}.wav (or .m4a, .mp3, .flac, .ogg).
# Then render with --voice and this folder. Keep this file as it is: it says which words each recording is for.
"""


def write_script(shots: Sequence[Shot], path: Path) -> None:
    """Sentences keep the names that an earlier script at `path` gave them, and new ones get unused names."""
    check_writable(path)
    earlier = _entries(path) if path.exists() else []
    names = {sentence: name for name, sentence in earlier}
    used = [*(name for name, _ in earlier), *_recordings(path.parent)]
    numbered = re.compile(rf"{re.escape(path.stem)}-(\d+)", re.IGNORECASE)
    numbers = count(
        max((int(found[1]) for name in used if (found := numbered.fullmatch(name))), default=0) + 1
    )
    lines, written = [], set()
    for scene, members in groupby(shots, lambda shot: shot.scene):
        lines.append(f"\n# {_plain(scene)}\n" if scene else "")
        for sentence in (_plain(shot.caption) for shot in members):
            if sentence and sentence not in written:
                written.add(sentence)
                name = names[sentence] = names.get(sentence) or f"{path.stem}-{next(numbers):02}"
                lines.append(f"[{name}] {sentence}")
                if any(not character.isascii() for character in sentence):
                    lines.append(f"    say: {pronounced(sentence)}")
    preface = _PREFACE.format(example=next(iter(names.values()), path.stem))
    with replacing(path) as draft:
        draft.write_text(preface + "\n".join(lines) + "\n", "utf-8", "replace")


class Recordings:
    """A folder of scripts and their recordings. The script called `preferred` is searched first."""

    def __init__(self, folder: Path, preferred: str) -> None:
        self._folder, self._files = folder, _recordings(folder)
        self._names: dict[str, list[str]] = {}
        for script in sorted(_files(folder, (".txt",)), key=lambda script: script.stem != preferred):
            for name, sentence in _entries(script):
                self._names.setdefault(sentence, []).append(name)
        if not self._names:
            raise InputError(
                f"{folder} has neither a Piper voice (.onnx) nor a script (.txt) for recordings. Write the script "
                "there with `collviz film NAME --script -o FOLDER`, or export to a .txt file in it."
            )

    def __call__(self, sentences: Sequence[str]) -> list[np.ndarray]:
        sentences = [_plain(sentence) for sentence in sentences]
        if changed := [sentence for sentence in sentences if sentence not in self._names]:
            raise InputError(
                f"The script in {self._folder} is out of date, or for another video: it lacks "
                f"{_listed(changed, 'sentence')}\nWrite the script again in the same place, and record its new "
                "lines. The other recordings stay valid."
            )
        names = [
            min(self._names[sentence], key=lambda name: name.lower() not in self._files)
            for sentence in sentences
        ]
        pairs = zip(names, sentences, strict=True)
        if missing := [f"[{name}] {sentence}" for name, sentence in pairs if name.lower() not in self._files]:
            raise InputError(
                f"{self._folder} lacks {_listed(missing, 'recording')}\n"
                f"A recording has its line's name, and ends in one of: {', '.join(SOUNDS)}."
            )
        return [self._read(name) for name in names]

    def _read(self, name: str) -> np.ndarray:
        first, *others = self._files[name.lower()]
        if others:
            raise InputError(f"{first} and {others[0].name} are both recordings of {name}. Keep one.")
        return read_speech(first)


def _plain(text: str) -> str:
    return printable(" ".join(text.split())).encode(errors="replace").decode()


def _listed(items: list[str], noun: str) -> str:
    more = [f"and {len(items) - _LISTED} more"] * (len(items) > _LISTED)
    return "\n  ".join([f"{counted(len(items), noun)}:", *items[:_LISTED], *more])


def _entries(script: Path) -> list[tuple[str, str]]:
    return [(name, _plain(words)) for name, words in _ENTRY.findall(read_text(script, max_bytes=_MAX_BYTES))]


def _files(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    with explained("read", folder):
        return sorted(path for path in folder.iterdir() if path.suffix.lower() in suffixes and path.is_file())


def _recordings(folder: Path) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    for path in _files(folder, SOUNDS):
        found.setdefault(path.stem.lower(), []).append(path)
    return found
