"""The usual slips, made one at a time in the text of a right algorithm."""

import linecache
import re
from itertools import count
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
