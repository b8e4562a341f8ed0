"""A profile: its facts, and how the gradients build up through backward."""

from collections.abc import Iterable, Sequence

from collviz.training.profiles.profile import Profile
from collviz.views import markup
from collviz.views.figures.bucket_lanes import readiness_figure


def html(profile: Profile) -> markup.Markup:
    picture = readiness_figure(profile).markup(
        "The bytes of gradient that are ready, against time in backward"
    )
    facts = markup.table([], profile.facts(), align="ll")
    return markup.card(f"{profile.name}, {profile.origin}", facts, picture, notes(profile.notes), tone="note")


def warnings(texts: Sequence[str]) -> markup.Markup:
    """A card of its own, to stand above the result."""
    paragraphs = [markup.paragraph(markup.tag("b", "Warning: "), markup.prose(text)) for text in texts]
    return markup.card("", *paragraphs, tone="bad") if texts else markup.Markup()


def notes(texts: Iterable[str]) -> markup.Markup:
    return markup.join(markup.paragraph(markup.tag("b", "Note: "), markup.prose(text)) for text in texts)
