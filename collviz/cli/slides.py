"""`collviz slides`."""

import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from collviz.basics.errors import InputError
from collviz.basics.files import make_folder, user_path
from collviz.basics.wording import count, printable
from collviz.cli.exporting import QUALITIES
from collviz.cli.stopping import tidy_when_terminated
from collviz.cli.voice_option import VoiceOption, WithVoice


@tidy_when_terminated()
def slides(
    lesson: Annotated[
        str | None,
        typer.Argument(
            metavar="[LESSON]", help="A lesson's number or name, or your own notebook, which is run."
        ),
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Write a deck for every lesson.")] = False,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The .pptx file, or with --all the folder (collviz-slides)."),
    ] = None,
    steps: Annotated[
        int | None,
        typer.Option(
            min=2, help="The most slides for one algorithm. By default all of up to 8, and otherwise 5."
        ),
    ] = None,
    film: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Embed this film, and not the lesson's own.")
    ] = None,
    no_films: Annotated[bool, typer.Option("--no-films", help="Leave the films out.")] = False,
    quality: Annotated[str, typer.Option(help=QUALITIES)] = "medium",
    voice: VoiceOption = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace a deck that exists, edits and all.")
    ] = False,
) -> None:
    """Write a lesson as PowerPoint slides that you can edit, with its films and speaker notes."""
    if not find_spec("pptx"):
        raise InputError("Slides need python-pptx. Install it with `pip install python-pptx`.")
    from collviz.course.folder import notebooks
    from collviz.course.slides.build import build_deck, find_notebook, usual_films
    from collviz.views.exports.quality import get_quality
    from collviz.views.film.catalogue import film_named

    if every == (lesson is not None):
        raise InputError("Name one lesson or notebook, as in `collviz slides 2`, or else give --all.")
    if no_films and (film or voice is not None):
        raise InputError("--film and --voice are for films, so leave them out with --no-films.")
    if output and (output.suffix.lower() == ".pptx") == every:
        wanted = "a folder, with --all" if every else "a file whose name ends in .pptx"
        raise InputError(f"--output must be {wanted}, not {output}.")
    settings, named = get_quality(quality), list(dict.fromkeys(map(film_named, film or [])))
    books = notebooks() if lesson is None else [find_notebook(lesson)]
    films = {book: [] if no_films else named or usual_films(book) for book in books}
    if any(films.values()):
        _require_video()
    elif voice is not None:
        raise InputError(f"--voice narrates films, and {books[0].name} has none. Add one with --film.")
    folder = make_folder(output or "collviz-slides") if every else Path()
    for book in books:
        path = user_path(output, "write") if output and not every else folder / f"{book.stem}.pptx"
        if every and path.is_file() and not force:
            print(printable(f"Kept {path}, which may have been edited. --force replaces it."))
            continue
        written = build_deck(
            book,
            path,
            steps=steps,
            films=films[book],
            quality=settings,
            voice=voice,
            overwrite=force,
            report=lambda text: print(printable(text), file=sys.stderr, flush=True),
        )
        print(printable(f"Wrote {path}: {count(written, 'slide')}."), flush=True)


def _require_video() -> None:
    from collviz.views.exports.renderers import require

    try:
        require("manim", "typst", purpose="Embedding a film")
    except InputError as error:
        raise InputError(f"{error} Or leave the films out, with --no-films.") from None


slides.command_class = WithVoice  # type: ignore[attr-defined]
COMMANDS: dict[str, Callable[..., None]] = {"slides": slides}
