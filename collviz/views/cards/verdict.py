"""A Verdict: the proof, or each mistake beside the line that made it."""

from collviz.schedule.checker import Verdict
from collviz.schedule.problem import Problem
from collviz.views import markup
from collviz.views.markup import Markup

_CONTEXT_LINES = 2


def html(verdict: Verdict) -> Markup:
    tone: markup.Tone = "note" if verdict.vacuous else "good" if verdict.ok else "bad"
    return markup.card(verdict.headline, body(verdict), tone=tone)


def body(verdict: Verdict) -> Markup:
    parts = [_problem(problem) for problem in verdict.problems[:1]]
    parts += [markup.folded(f"Also: {more.title.lower()}", _problem(more)) for more in verdict.problems[1:]]
    if verdict.scope:
        parts.append(markup.paragraph(verdict.scope, faint=not verdict.ok))
    if verdict.schedule and verdict.printed:
        rows = [(f"rank {rank}", _output(text)) for rank, text in verdict.printed.items()]
        parts += [
            markup.paragraph(f"Printed with {verdict.schedule.case}:"),
            markup.table([], rows, align="ll"),
        ]
    return markup.join(parts)


def _output(text: str) -> Markup:
    return markup.tag("div", text.rstrip(), style="white-space:pre-wrap;font-family:monospace")


def _problem(problem: Problem) -> Markup:
    parts = [markup.paragraph(markup.tag("b", f"{problem.title}. "), problem.what)]
    if site := problem.site:
        index = site.line - site.source.first_line
        first = max(index - _CONTEXT_LINES, 0)
        if lines := site.source.lines[first : index + _CONTEXT_LINES + 1]:
            parts.append(markup.code(lines, first_line=site.source.first_line + first, marked=site.line))
        if site.source.file or not lines:
            parts.append(markup.paragraph(site.place, faint=True))
    if problem.hint:
        parts.append(markup.paragraph(markup.prose(problem.hint)))
    return markup.join(parts)
