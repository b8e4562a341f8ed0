"""The player in a notebook."""

from __future__ import annotations

import base64
import sys
from typing import Any

import anywidget
import traitlets

from collviz.algorithms.judging import gravest
from collviz.schedule.judgement import Judged, Judgement
from collviz.views.player import page
from collviz.views.player.still import still
from collviz.views.reopened import OutlivesKernel
from collviz.views.storyboard.model import described
from collviz.views.storyboard.subject import Subject
from collviz.views.storyboard.view import View

_ENTRY = '\nexport default { render: ({ model, el }) => mount(el, JSON.parse(model.get("_data"))) };\n'


class Player(Judged, OutlivesKernel, anywidget.AnyWidget):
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
        from collviz.views.stills import paint

        return paint.encoded(still(self.subject.story, self.view), self.view.theme, "png")

    def _repr_mimebundle_(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        bundle, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        # A browser's Python would spend many seconds loading matplotlib for it.
        if sys.platform != "emscripten":
            bundle["image/png"] = base64.b64encode(self.png()).decode()
        return bundle | {"text/plain": repr(self)}, metadata

    def _saved_html(self) -> str:
        return page.fragment(self.subject.story, self.view, mount="mountWhenSeen", no_script="")

    def __repr__(self) -> str:
        story = getattr(getattr(self, "subject", None), "story", None)
        return f"<Player of {story.title}: {described(story)}>" if story else "<Player>"


class StepPlayer(Player):
    """For a step across ranks."""

    _esm = page.script(step=True) + _ENTRY
    _css = page.style(step=True)
