"""`collviz film`."""

import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from collviz.basics.errors import InputError
from collviz.basics.files import make_folder, user_path
from collviz.basics.wording import count, join, printable
from collviz.cli.exporting import QUALITIES, report_video
from collviz.cli.output import print_table
from collviz.cli.stopping import tidy_when_terminated
from collviz.cli.user_code import is_file_reference, run_file
from collviz.cli.voice_option import VoiceOption, WithVoice


@tidy_when_terminated()
def film(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME...]",
            help="Films, by name or number, or your own as file.py. With none, they are listed.",
        ),
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Render every film.")] = False,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where NAME.mp4 and NAME.srt go.")
    ] = Path("films"),
    quality: Annotated[str, typer.Option(help=QUALITIES)] = "medium",
    draft: Annotated[bool, typer.Option("--draft", help="Short for --quality draft.")] = False,
    theme: Annotated[str | None, typer.Option(help="dark, the default, or light.")] = None,
    voice: VoiceOption = None,
    script: Annotated[
        bool, typer.Option("--script", help="Only write the words, as NAME.txt, to record them yourself.")
    ] = False,
) -> None:
    """Render the films for lectures, with captions and chapters, and a voice if you like."""
    from collviz.views.exports.quality import get_quality
    from collviz.views.exports.renderers import require
    from collviz.views.film.catalogue import FILMS, SOURCE, film_named
    from collviz.views.storyboard.shapes import theme_named

    if names and every:
        raise InputError("Name some films or give --all, not both.")
    if draft and quality not in ("medium", "draft"):
        raise InputError("Give --draft or --quality, not both.")
    if script and voice is not None:
        raise InputError(
            "--script only writes the words, so leave out --voice. The folder for it is --output."
        )
    given = FILMS if every else names or []
    chosen = list(dict.fromkeys(name if is_file_reference(name) else film_named(name) for name in given))
    settings = get_quality("draft" if draft else quality)
    if theme is not None:
        theme_named(theme)
    if not chosen:
        if script or voice is not None:
            raise InputError(f"Name a film, or give --all. The films are {join(list(FILMS))}.")
        print_table(
            ["", "name", "film"], [(n, *film) for n, film in enumerate(FILMS.items(), 1)], align="rll"
        )
        print(f"Render one with `collviz film ring`, or all with --all. The scripts are in {SOURCE}.")
        return
    if output.suffix.lower() in (".mp4", ".gif") and not user_path(output, "write").is_dir():
        raise InputError(f"--output is the folder for the films, not a file such as {output}.")
    require("manim", "typst", purpose="Rendering a film")

    from collviz.views.exports.video import render
    from collviz.views.film.shots import chapters
    from collviz.views.voice.choosing import get_voice
    from collviz.views.voice.recordings import write_script

    scenes = [_load(name) for name in chosen]
    stems = [stem for stem, _, _ in scenes]
    if twice := next((stem for stem in stems if stems.count(stem) > 1), None):
        raise InputError(
            f"Two of these films would be written to {twice}.mp4. Render them to different folders."
        )
    for stem, scene, source in scenes:
        speaker = get_voice(voice, stem)
        path = make_folder(output) / f"{stem}.{'txt' if script else 'mp4'}"
        try:
            if not (shots := scene.shots()):
                raise InputError(f"{scene.__name__}.narrate says nothing, so there is no film.")
            if script:
                write_script(shots, path)
                print(
                    printable(f"Wrote {path}. Record its lines beside it, then render with --voice {output}.")
                )
                continue
            done = render(
                shots,
                path,
                settings,
                renderer="manim",
                theme=theme or scene.theme,
                voice=speaker,
                cached=True,
            )
        except Exception as error:
            raise _located(error, source) from None
        report_video(path, "manim")
        if (kept := len(list(chapters(done.shots))) - len(done.drawn)) > 0 and done.shots[0].scene:
            redrawn = f" Drawn anew: {'; '.join(done.drawn)}." if done.drawn else ""
            print(printable(f"{count(kept, 'scene')} came from the cache.{redrawn}"))


def _load(name: str) -> tuple[str, Any, Path | None]:
    """The output's name, the Film, and its file if that is the user's."""
    from collviz.views.film.catalogue import film_in, load_film

    if not is_file_reference(name):
        return name, load_film(name), None
    file, _, wanted = (name, "", "") if name.endswith(".py") else name.rpartition(":")
    path = user_path(file)
    return wanted or path.stem, film_in(vars(run_file(path)), file, wanted), path


def _located(error: Exception, source: Path | None) -> Exception:
    """A mistake in the user's film, with its line."""
    file = source and str(source.resolve())
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    return InputError(f"{source}, line {lines[-1]}: {kind}{error}") if lines else error


film.command_class = WithVoice  # type: ignore[attr-defined]
COMMANDS: dict[str, Callable[..., None]] = {"film": film}
