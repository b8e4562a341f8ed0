"""`--voice`, which takes a value or none. Typer has no such option, so a bare one is given the default."""

import re
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from collviz.views.voice.names import DEFAULT_VOICE

VoiceOption = Annotated[
    str | None,
    typer.Option(
        "--voice",
        metavar="[NAME|FOLDER]",
        help=f"Narrate: with Piper's {DEFAULT_VOICE}, another Piper voice, or a folder of your recordings.",
    ),
]


class WithVoice(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        filled = [
            f"--voice={DEFAULT_VOICE}" if word == "--voice" and not _is_voice(following) else word
            for word, following in zip(args, [*args[1:], "--"], strict=False)
        ]
        return super().parse_args(ctx, filled)


def _is_voice(word: str) -> bool:
    """Rather than another option, a film or an algorithm."""
    from collviz.algorithms.lookup import NAMES
    from collviz.views.film.catalogue import FILMS

    return not (re.fullmatch(r"-.+|\d+|.*\.py(:\w+)?", word) or word.lower() in FILMS or word in NAMES)
