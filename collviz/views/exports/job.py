"""What every writer is given."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from collviz.basics.files import PathLike
from collviz.views.storyboard.model import Story
from collviz.views.storyboard.subject import Subject
from collviz.views.storyboard.view import View


@dataclass(frozen=True)
class Job:
    subject: Subject
    view: View
    path: Path
    slides: bool = False
    quality: str | None = None
    renderer: str | None = None
    voice: bool | PathLike = False

    @property
    def story(self) -> Story:
        self.view.check(self.subject.story)
        return self.subject.story
