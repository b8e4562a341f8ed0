"""`collviz film`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from collviz.basics.errors import InputError
from collviz.basics.files import make_folder, user_path
from collviz.cli.exporting import QUALITIES, report_video
from collviz.cli.output import print_table
from collviz.cli.stopping import tidy_when_terminated


@tidy_when_terminated()
def film(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME...]", help="Films, by name or number. With none, they are listed."),
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Render every film.")] = False,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where NAME.mp4 and NAME.srt go.")
    ] = Path("films"),
    quality: Annotated[str, typer.Option(help=QUALITIES)] = "medium",
    theme: Annotated[str | None, typer.Option(help="dark, the default, or light.")] = None,
) -> None:
    """Render the captioned films for lectures, with manim."""
    from collviz.views.exports.quality import get_quality
    from collviz.views.exports.renderers import require
    from collviz.views.film.catalogue import FILMS, SOURCE, film_named, load_film
    from collviz.views.storyboard.shapes import theme_named

    if names and every:
        raise InputError("Name some films or give --all, not both.")
    chosen = list(FILMS if every else dict.fromkeys(map(film_named, names or [])))
    settings = get_quality(quality)
    if theme is not None:
        theme_named(theme)
    if not chosen:
        print_table(
            ["", "name", "film"], [(n, *film) for n, film in enumerate(FILMS.items(), 1)], align="rll"
        )
        print(f"Render one with `collviz film ring`, or all with --all. The scripts are in {SOURCE}.")
        return
    if output.suffix.lower() in (".mp4", ".gif") and not user_path(output, "write").is_dir():
        raise InputError(f"--output is the folder for the films, not a file such as {output}.")
    require("manim", "typst", purpose="Rendering a film")
    output = make_folder(output)

    from collviz.views.exports.video import render

    for name in chosen:
        scene, path = load_film(name), output / f"{name}.mp4"
        render(scene.shots(), path, settings, renderer="manim", theme=theme or scene.theme)
        report_video(path, "manim")


COMMANDS: dict[str, Callable[..., None]] = {"film": film}
