"""SVG, PNG and PDF: step sheets for handouts, and 16:9 pictures for slides."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from matplotlib.backends.backend_pdf import PdfPages

from collviz.basics.errors import InputError
from collviz.basics.files import replacing
from collviz.views.exports.job import Job
from collviz.views.stills import paint
from collviz.views.stills.pages import HEIGHT, WIDTH, duration, sheets, slide
from collviz.views.storyboard.flipbook import Flipbook
from collviz.views.storyboard.model import Race
from collviz.views.storyboard.shapes import Page, moved
from collviz.views.storyboard.step.model import StepBoard

_FULL_HD = 1920 / WIDTH
_MOST_PANELS = 64
_MOST_CELLS = 400_000
_SLIDES_ON_A_CLOCK = 10
_A4_WIDTH = 595
_PAGE_MARGIN = 20


def write_pictures(job: Job) -> list[Path]:
    kind = job.path.suffix.lower()[1:]
    paths = []
    with ExitStack() as drafts:  # all the files appear together, or none
        pages = _pages(job, paged=False)
        for number, page in enumerate(_with_progress(pages)):
            digits = max(len(str(len(pages) - 1)), 2)
            paths.append(
                job.path.with_stem(f"{job.path.stem}-{number:0{digits}}") if job.slides else job.path
            )
            scale = _FULL_HD if page.height == HEIGHT else 1.25
            drafts.enter_context(replacing(paths[-1])).write_bytes(
                paint.encoded(page, job.view.theme, kind, scale=scale)
            )
    return paths


def write_pdf(job: Job) -> list[Path]:
    with (
        replacing(job.path) as draft,
        paint.painting(),
        PdfPages(draft, metadata={"CreationDate": None}) as file,
    ):
        for page in _with_progress(_pages(job, paged=True)):
            figure = paint.figure(page if page.height == HEIGHT else _on_a4(page), job.view.theme)
            file.savefig(figure, facecolor=figure.get_facecolor())
    return [job.path]


def _on_a4(page: Page) -> Page:
    width, height = _A4_WIDTH, _A4_WIDTH * 2**0.5
    scale = min((width - 2 * _PAGE_MARGIN) / page.width, (height - 2 * _PAGE_MARGIN) / page.height)
    return Page(width, height, moved(page.shapes, (width - page.width * scale) / 2, _PAGE_MARGIN, scale))


def _pages(job: Job, *, paged: bool) -> list[Page]:
    story, view = job.story, job.view
    if view.step is not None and (job.slides or view.clock):
        raise InputError("`step` asks for one picture of a step, so it cannot go with `slides` or `clock`.")
    if isinstance(story, StepBoard | Flipbook) and not job.slides:
        return [slide(story, story.telling, view)]
    if isinstance(story, Flipbook):
        return [slide(story, act.end, view) for act in story.acts]
    if isinstance(story, Race | StepBoard) or view.clock:
        shares = [k / _SLIDES_ON_A_CLOCK for k in range(_SLIDES_ON_A_CLOCK + 1)] if job.slides else [1]
        return [slide(story, duration(story, view) * share, view) for share in shares]
    if view.step is not None:
        return [slide(story, view.opening_step(story), view)]
    if len(story.steps) * story.ranks * len(story.cells) > _MOST_CELLS:
        raise InputError(
            f"{story.last} steps of {story.ranks} ranks are too much to print. Choose a step, or export HTML."
        )
    if job.slides:
        return [slide(story, number, view) for number in range(story.last + 1)]
    if len(story.steps) > _MOST_PANELS and not paged:
        raise InputError(
            f"{story.last} steps do not fit on one sheet. Export a PDF or slides, or choose a step."
        )
    return sheets(story, view, paged=paged)


def _with_progress(pages: list[Page]) -> Iterable[Page]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    quiet = len(pages) < 4 or not (console.is_terminal or console.is_jupyter)
    return pages if quiet else track(pages, "Drawing", console=console, transient=True)
