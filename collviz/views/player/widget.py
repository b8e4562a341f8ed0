"""The player in a notebook."""

from __future__ import annotations

import base64
from typing import Any

import anywidget
import traitlets

from collviz.algorithms.judging import gravest
from collviz.schedule.judgement import Judged, Judgement
from collviz.views.player import page
from collviz.views.storyboard.model import Race, described
from collviz.views.storyboard.subject import Subject
from collviz.views.storyboard.view import View

_ENTRY = '\nexport default { render: ({ model, el }) => mount(el, JSON.parse(model.get("_data"))) };\n'


class Player(Judged, anywidget.AnyWidget):
    """Plays in the browser, with no round trip to the kernel. Where widgets cannot run, it shows a still."""

    _esm = page.script() + _ENTRY
    _css = page.style()
    _data = traitlets.Unicode().tag(sync=True)

    def __init__(self, subject: Subject, view: View) -> None:
        view.check(subject.story)
        super().__init__(_data=page.data(subject.story, view))
        self.subject, self.view = subject, view

    @property
    def judgement(self) -> Judgement:
        """In a race, that of the first entrant that is wrong."""
        return gravest(self.subject.judgements)

    def html(self, *, whole_page: bool = False) -> str:
        """The player as HTML that needs no kernel and no network: a part of a page, or a whole one."""
        return (page.whole_page if whole_page else page.fragment)(self.subject.story, self.view)

    def png(self) -> bytes:
        """A still of the step at which the player opens, or of the first if it opens at the start."""
        from collviz.views.stills import pages, paint

        story, view = self.subject.story, self.view
        if isinstance(story, Race) or view.clock:
            moment = pages.duration(story, view)
        else:
            moment = view.opening_step(story) or min(story.last, int(view.step is None))
        return paint.encoded(pages.slide(story, moment, view), view.theme, "png")

    def _repr_mimebundle_(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        bundle, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        return bundle | {
            "image/png": base64.b64encode(self.png()).decode(),
            "text/plain": repr(self),
        }, metadata

    def __repr__(self) -> str:
        story = getattr(getattr(self, "subject", None), "story", None)
        return f"<Player of {story.title}: {described(story)}>" if story else "<Player>"
