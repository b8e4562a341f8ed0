"""The usual slips, made one at a time in the text of a right algorithm."""

import linecache
import re
from collections.abc import Sequence
from functools import cache
from itertools import count
from pathlib import Path
from typing import NamedTuple

import collviz as cv

_FILES = count()
# Each pattern, wherever it matches, gives one mutant for each replacement.
_SLIPS = {
    "index": [
        (r"(?<=\()([\w. ]+[-+][\w. +-]+)(?=\) % )", [r"\1 + 1", r"\1 - 1"]),
        (r"(?<=\[)([\w. +-]+)(?=\])", [r"\1 + 1", r"\1 - 1"]),
        (r"((?:to|source)=[\w. ^+-]+)(?=[,)])", [r"\1 + 1", r"\1 - 1"]),
        (r"(to=|source=)([\w. ^+-]+)(?=[,)])", [r"\1(\2 + 1) % comm.size", r"\1(\2 - 1) % comm.size"]),
        (r"(?<![\w.])(\d+)\b", [lambda m: str(int(m[1]) + 1), lambda m: str(int(m[1]) - 1)]),
        (r"^( +(?:if|elif) .*):$", [r"\1 + 1:", r"\1 - 1:"]),
        (r"^( +\w+ = [^\[]*[-+^*] .*)$", [r"\1 + 1", r"\1 - 1"]),
    ],
    "direction": [
        (r"(?<==)left\b", ["right"]),
        (r"(?<==)right\b", ["left"]),
        (r"left, right", ["right, left"]),
        (r" \+ ", [" - "]),
        (r" - ", [" + "]),
        (r" \^ ", [" + ", " | "]),
    ],
    "reduce": [(r", reduce=True", [""]), (r"(\.recv\((?!.*reduce).*)\)$", [r"\1, reduce=True)"])],
    "loop": [
        (r"(range\(.*)\):$", [r"\1 + 1):", r"\1 - 1):"]),
        (r"(while .* [<>]=? )(.*):$", [r"\1\2 - 1:", r"\1\2 + 1:", r"\1\2 // 2:", r"\1\2 * 2:"]),
        (r" < ", [" <= "]),
        (r" >= ", [" > "]),
    ],
}


class Mutant(NamedTuple):
    kind: str
    line: int
    text: str


def load(text):
    """The last algorithm in `text`."""
    file = f"<mutant {next(_FILES)}>"
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    names = {"cv": cv}
    exec(compile(text, file, "exec"), names)
    return [value for value in names.values() if hasattr(value, "collective")][-1]


def mutants(text):
    lines, found = text.splitlines(), {}
    for index, line in enumerate(lines):
        if ".step(" in line:
            depth, end = len(line) - len(line.lstrip()), index + 1
            while end < len(lines) and lines[end].startswith(" " * (depth + 1)):
                end += 1
            changed = [*lines[:index], *(inner[4:] for inner in lines[index + 1 : end]), *lines[end:]]
            found["\n".join(changed)] = "step", index + 1
        elif line.startswith(" "):
            for kind, slips in _SLIPS.items():
                for pattern, replacements in slips:
                    for match in re.finditer(pattern, line):
                        for new in replacements:
                            middle = new(match) if callable(new) else match.expand(new)
                            written = line[: match.start()] + middle + line[match.end() :]
                            found["\n".join([*lines[:index], written, *lines[index + 1 :]])] = kind, index + 1
    return [Mutant(kind, line, changed + "\n") for changed, (kind, line) in found.items()]


def follow(advice, line, text):
    """`text` after doing as `advice` says about `line`; None if it asks for no particular change."""
    lines = text.splitlines()
    indent = re.match(" *", lines[line - 1])[0]
    if match := re.search(r"Write `(.*)` instead", advice):
        lines[line - 1] = indent + match[1]
    elif match := re.search(r"Put lines (\d+) to (\d+) in one `(.*?)`", advice):
        block = slice(int(match[1]) - 1, int(match[2]))
        lines[block] = [indent + match[3], *("    " + inner for inner in lines[block])]
    else:
        return None
    return "\n".join(lines) + "\n"


class Tally(NamedTuple):
    failing: int
    # Of those: the changed line is marked; a change is advised; making that change gives a right algorithm.
    marked: int
    advised: int
    cured: int


def blame(slips, ranks):
    is_right = cache(lambda text: cv.check(load(text), ranks).ok)
    rows = []
    for mutant in slips:
        for problem in cv.check(load(mutant.text), ranks).problems[:1]:
            cure = follow(problem.hint, problem.site.line, mutant.text)
            rows.append((True, problem.site.line == mutant.line, bool(cure), bool(cure) and is_right(cure)))
    return Tally(*map(sum, zip(*rows, strict=True)))


class Solution(NamedTuple):
    text: str
    ranks: Sequence[int]


def _solution(name):
    files = (Path(__file__).parents[2] / "lessons/solutions").glob("0[23]*.py")
    text = "".join(file.read_text("utf-8") for file in files)
    return re.search(rf"@cv.algorithm\(.*\)\ndef {name}\(.*\n(?: .*\n)+", text)[0]


SOLUTIONS = {
    "there_and_back": Solution(_solution("there_and_back"), [2]),
    "my_reduce_scatter": Solution(_solution("my_reduce_scatter"), range(1, 6)),
    "my_allgather": Solution(_solution("my_allgather"), range(1, 6)),
    "my_doubling": Solution(_solution("my_doubling"), [1, 2, 4, 8]),
    "my_folded": Solution(
        f"{_solution('my_doubling')}doubling = my_doubling\n{_solution('my_folded')}", range(1, 8)
    ),
}
