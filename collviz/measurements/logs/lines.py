"""Undoes what launchers, terminals, web pages and spreadsheets do to a log's lines."""

from __future__ import annotations

import csv
import math
import re
import unicodedata
from typing import NamedTuple

_MAX_LINE = 2_000
_COLOUR = re.compile(r"(?:\x1b|\^\[|␛|\\033|\\x1b|\\e)(?:\[[0-9;?]*[A-Za-z]|\(B)")
_LOOKALIKES = {0xFEFF: None, 0x200B: None, 0: None, 0x1A: None, 0x2212: "-"}
_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
_PREFIX = re.compile(
    r"\s*(?:"
    r"[^<#]{0,120}<std(?:out|err|diag)>:?"  # mpirun --tag-output, with or without a time
    rf"|(?:\d{{4}}[-/]\d\d[-/]\d\d[T ]|[A-Z][a-z]{{2}} +\d+ )?{_CLOCK}(?: std(?:out|err) [FP])?:?"
    r"|\[[^\]\[]{1,120}\]:?(?=\s|#|$)"  # [0], [rank0]:, [pod/launcher], [a time]
    r"|\([^()]{0,80}(?:pid|rank)=[^()]{0,80}\)"  # Ray, SkyPilot
    r"|(?:[\w.-]{1,80} +)??\d+:(?!\d\d:)"  # srun --label, PALS, grep -n
    r"|[\w./-]{1,200}:(?=\s*[\d#])(?!\d+:\d+ \[)"  # pdsh, grep over several files
    r"|[A-Za-z][\w.-]{0,80}[-_]\d+ +\|(?![^|]*\|)"  # docker compose
    r"|>"  # a quotation in Markdown or an email
    r")"
)
# A launcher writes its tag at each flush, and a benchmark flushes in the middle of a row.
_TAG = re.compile(
    rf"(?:(?:[A-Z][a-z]{{2}} ){{2}} ?\d+ {_CLOCK} \d{{4}})?"  # mpirun: a time, and a tag
    rf"(?:\[[^\]\[]{{1,120}}\]){{1,3}}<std(?:out|err|diag)>:?"
    r"|\[[a-z_]{1,30}\d{1,7}\]:"  # torchrun
)
SPEAKER = r"([\w.-]{1,100}):\d+:\d+ \[\d+\]"
_FENCE = re.compile(r"^\s*(?:`{3,}|~{3,})[A-Za-z]*|`+\s*$")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([,. '’_])\d{3})(?:\1\d{3})*")
_PLAIN = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")


class Line(NamedTuple):
    number: int
    text: str

    def unreadable(self, why: str = "") -> str:
        """The report for a row that is left out."""
        shown = "".join(c if c.isprintable() else "?" for c in " ".join(self.text.split()))
        shown = shown if len(shown) <= 90 else f"{shown[:89]}…"
        return f"line {self.number}: left out, as {why or 'it cannot be read as a row'}: {shown}"


def plain_text(text: str) -> str:
    """`text` without colour codes or unusual forms of spaces and digits, and with one kind of line end."""
    text = text if text.isascii() else unicodedata.normalize("NFKC", text)
    return _COLOUR.sub("", text).translate(_LOOKALIKES).replace("\r\n", "\n").replace("\r", "\n")


def clean_lines(text: str) -> list[Line]:
    """The lines that hold something, without prefixes and fences, under their numbers in the file."""
    lines = []
    for number, line in enumerate(text.split("\n"), 1):
        line = line[:_MAX_LINE]
        if "`" in line or "~~~" in line:
            line = _FENCE.sub("", line)
        line = _untagged(line)
        if line.strip(' \t,;"'):
            lines.append(Line(number, line.strip(" ")))
    return lines


def _untagged(line: str) -> str:
    if "]:" in line or "<std" in line:
        line = _TAG.sub("", line)
    while line and (prefix := _PREFIX.match(line)):
        line, tag = line[prefix.end() :], prefix[0].strip()
        # Tags as plain as `0:` and `[0]` are known only by standing at the line's start too.
        if re.fullmatch(r"\[\d+\]", tag):
            line = re.sub(r"(:\d+:\d+ \[\d+\])|\[\d+\](?: |$)", r"\1", line)
        elif tag.endswith(":") and ":" in line:
            line = re.sub(rf"(?<= )\d+: (?={SPEAKER})", "", line)
            line = re.sub(r"(?<= )\d+:(?: |$)", "", f"{line} ".replace(f"{tag} ", ""))
    return line


def words(text: str) -> list[str]:
    """The fields of a benchmark's row, whether spaces, semicolons, commas, tabs or bars divide them."""
    if re.search(r"[;|]", text) or not re.search(r"[A-Za-z\"],|, |^[^\s]*,[^\s]*$", text.strip()):
        return re.sub(r'[;|"]', " ", text).split()
    return [word for cell in next(csv.reader([text], skipinitialspace=True)) for word in cell.split()]


def decimal(word: str) -> float | None:
    """A finite number. A lone comma is a decimal comma; of a comma and a point, the later one is the mark."""
    if "," in word:
        comma_is_mark = word.count(",") == 1 and word.rfind(",") > word.rfind(".")
        word = word.replace(".", "").replace(",", ".") if comma_is_mark else word.replace(",", "")
    return float(word) if _PLAIN.fullmatch(word) and math.isfinite(float(word)) else None


def byte_count(word: str) -> int | None:
    """A whole number of bytes, in which any separator groups thousands."""
    value = decimal(re.sub(r"\D", "", word) if _GROUPED.fullmatch(word) else word)
    return int(value) if value is not None and 0 <= value < 2**62 and value.is_integer() else None
