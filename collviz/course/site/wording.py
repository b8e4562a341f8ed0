"""A lesson's prose, for a reader who has no kernel."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

# Sections, by heading, that are about the notebook and not about the subject.
_SECTIONS = re.compile(r"## (Does this machine work|Keeping your work|Take it with you|Your own log)")
_HEADINGS = re.compile(r"^(?=#{1,2} )", re.MULTILINE)
_BLOCKS = re.compile(r"(```.*?```|\n\n+|\n(?=[-*] |\d\. |\|))", re.DOTALL)
_SENTENCE_END = re.compile(r"(?:(?<=[.?!])|(?<=[.?!][)*])|(?<=[.?!]\*\*))(\s+)(?=[A-Z(*`])")
# Sentences that only work the notebook are left out.
_CHORE = re.compile(
    r"<kbd>Shift|Run All|^Replace (each|the|every) `\.\.\.`|^Run (this|one|the) cell|^If the check fails"
    r"|^\(Change it back"
)
# Experiments are worth knowing of, so they stay, and say where they can be done.
_EXPERIMENT = re.compile(
    r"^\(?(Then |Now )?(change (the |`)|raise \*\*|break it|add `|paste|upload|drag|move the"
    r"|try (these|it\.|`)|in the explorer)"
    r"|\brun (the|both|this|that) cells?\b|race again|into the box|\btry `cv\.|\bsliders?\b",
    re.IGNORECASE,
)
IN_THE_NOTEBOOK = '<span class="elsewhere">In the notebook</span> '


def for_reading(cells: Sequence[Any]) -> list[Any]:
    """The cells without the sections, or the cells tagged `needs-kernel`, that only work in a notebook."""
    kept, skipping = [], False
    for cell in cells:
        if cell.cell_type == "markdown":
            sections = []
            for section in _HEADINGS.split(cell.source):
                skipping = bool(_SECTIONS.match(section)) if _HEADINGS.match(section) else skipping
                sections += [section] * (not skipping)
            cell.source = "".join(map(_block, _BLOCKS.split("".join(sections)))).strip()
        elif skipping:
            continue
        if cell.source and "needs-kernel" not in cell.metadata.get("tags", []):
            kept.append(cell)
    return kept


def _block(text: str) -> str:
    if not text.strip() or text.startswith(("```", "|", "#")):
        return text
    marker = re.match(r"([-*] |\d\. )?", text)[0]  # type: ignore[index]
    sentences = _SENTENCE_END.split(text.removeprefix(marker))[::2]
    kept = [sentence for sentence in sentences if not _CHORE.search(" ".join(sentence.split()))]
    for number, sentence in enumerate(kept):
        if _EXPERIMENT.search(" ".join(sentence.split())):
            kept[number] = IN_THE_NOTEBOOK + sentence
            break
    return text if kept == sentences else marker + " ".join(kept) if kept else ""
