"""The player as one HTML file."""

from pathlib import Path

from collviz.basics.files import replacing
from collviz.views.exports.job import Job
from collviz.views.player.page import whole_page


def write_page(job: Job) -> list[Path]:
    with replacing(job.path) as draft:
        draft.write_text(whole_page(job.story, job.view), encoding="utf-8", errors="replace")
    return [job.path]
