"""The warning that comes before the time of an algorithm that is wrong, or was not fully checked."""

from collviz.schedule.judgement import Judged, Judgement
from collviz.views import markup
from collviz.views.markup import Markup, Tone


def judged_card(result: Judged, title: str, *children: object, tone: Tone = "plain") -> Markup:
    """A result's card. Any warning comes before the title."""
    if not result.warning:
        return markup.card(title, *children, tone=tone)
    children = (markup.paragraph(markup.tag("b", title)), *children)
    if result.correct:
        return markup.card("", markup.paragraph(result.warning), *children, tone="note")
    return wrong_card(result.judgement, *map(markup.paragraph, result.cautions), *children)


def wrong_card(judgement: Judgement, *children: object) -> Markup:
    assert judgement.problem
    why = markup.paragraph(f"Checked with {judgement.checked}. ", markup.prose(judgement.problem.what))
    return markup.card(judgement.headline, why, *children, tone="bad")
