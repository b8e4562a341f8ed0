"""`collviz export`."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from collviz.basics.errors import InputError
from collviz.cli.arguments import Dtype, Options, load_algorithms
from collviz.cli.network_arguments import Layout, with_network_options
from collviz.cli.stopping import tidy_when_terminated
from collviz.cli.voice_option import VoiceOption, WithVoice

QUALITIES = "draft (360p10), low (480p15), medium (720p30), high (1080p60), or your own, such as 1080p30."


@tidy_when_terminated()
@with_network_options
def export(
    algs: Annotated[
        list[str],
        typer.Argument(metavar="ALG...", help="collective/name, or file.py:function. Several race."),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="The file: .html, .svg, .png, .pdf, .gif, .mp4, .json for a trace, or .txt for the narration. "
            "Only --voice can do without, and names an MP4 after the algorithm.",
        ),
    ] = None,
    ranks: Annotated[
        int | None, typer.Option("--ranks", "-p", help="Number of ranks; 4 if not given.")
    ] = None,
    size: Annotated[str | None, typer.Option(help="Bytes of the whole vector, such as 25MiB.")] = None,
    dtype: Dtype = "float32",
    option: Options = None,
    arrangement: Annotated[
        str | None, typer.Option("--layout", help="circle, rows, tree, star or nodes.")
    ] = None,
    numbers: Annotated[bool, typer.Option("--numbers", help="Show numbers in place of stripes.")] = False,
    clock: Annotated[bool, typer.Option("--clock", help="Go by modelled time in place of steps.")] = False,
    step: Annotated[int | None, typer.Option(help="Draw only this step, or open the player there.")] = None,
    slides: Annotated[bool, typer.Option("--slides", help="One 16:9 picture for each step.")] = False,
    theme: Annotated[str | None, typer.Option(help="light or dark.")] = None,
    quality: Annotated[str | None, typer.Option(help=f"Of a video: {QUALITIES}")] = None,
    renderer: Annotated[
        str | None, typer.Option(help="manim or pyav. By default, manim draws an MP4 if it is installed.")
    ] = None,
    voice: VoiceOption = None,
    network: Annotated[
        str | None,
        typer.Option(
            metavar="A,B", help="Model the times on this network. Several race.", rich_help_panel="Network"
        ),
    ] = None,
    *,
    layout: Layout,
) -> None:
    """Save an algorithm or a race as an offline player, pictures, a video or a trace."""
    from collviz.views import exports
    from collviz.views.storyboard.subject import Subject

    if output is None:
        if voice is None:
            raise InputError("Name the file to write with --output or -o, such as -o ring.html.")
        output = Path("-".join(re.split("[/:]", alg)[-1] for alg in algs) + ".mp4")
    algorithms = load_algorithms(algs, option)
    networks = [name.strip() for name in network.split(",")] if network is not None else [None]
    subject = Subject(
        algorithms if len(algorithms) > 1 else algorithms[0],
        ranks=ranks,
        size=size,
        dtype=dtype,
        network=networks if len(networks) > 1 else networks[0],
        layout=arrangement,
        network_options=layout,
    )
    written = exports.export(
        subject,
        output,
        numbers=numbers,
        clock=clock,
        step=step,
        slides=slides,
        theme=theme,
        quality=quality,
        renderer=renderer,
        voice=voice,
    )
    for judgement in {each.warning: each for each in subject.judgements if each.warning}.values():
        print("✗ " * (not judgement.correct) + judgement.warning)
    if output.suffix.lower() in exports.VIDEOS:
        report_video(output, renderer)
    else:
        paths = written if isinstance(written, list) else [written]
        names = " and ".join(map(str, paths)) if len(paths) <= 2 else f"{paths[0]} to {paths[-1]}"
        print(f"Wrote {names}.")
    raise typer.Exit(0 if all(judgement.correct for judgement in subject.judgements) else 1)


def report_video(path: Path, renderer: str | None) -> None:
    from collviz.views.exports.renderers import RENDERERS, choose_renderer
    from collviz.views.exports.video import captions_beside

    names = " and ".join(str(file) for file in (path, captions_beside(path)) if file)
    print(f"Wrote {names}, rendered by {RENDERERS[choose_renderer(renderer, path.suffix)]}.", flush=True)


export.command_class = WithVoice  # type: ignore[attr-defined]
COMMANDS: dict[str, Callable[..., None]] = {"export": export}
