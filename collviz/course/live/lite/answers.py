"""Mends a race in how JupyterLite's page and kernel answer each other through shared memory.

The asker stops waiting once an answer's first word is not zero, and that word is written first. On a busy machine
it then reads half an answer, which kills the kernel. So the first word is made the last to be written.
"""

from __future__ import annotations

import re
from pathlib import Path

_FORWARDS = re.compile(
    r"for\(let (?P<units>\w+)=new (?P<array>\w+)\((?P<words>\w+)\.buffer\),(?P<i>\w+)=0;(?P=i)<(?P<text>\w+)\.length;"
    r"(?P=i)\+\+\)(?P=units)\[(?P=i)\]=(?P=text)\.charCodeAt\((?P=i)\)"
)
_FIRST_WORD_LAST = (
    "for(let {units}=new {array}({words}.buffer),{i}=2;{i}<{text}.length;{i}++){units}[{i}]={text}.charCodeAt({i});"
    "Atomics.store({words},0,{text}.charCodeAt(0)|{text}.charCodeAt(1)<<16)"
)


def mend_answers(scripts: Path) -> None:
    for script in scripts.glob("*.js"):
        source = script.read_text(encoding="utf-8")
        mended = _FORWARDS.sub(lambda loop: _FIRST_WORD_LAST.format(**loop.groupdict()), source)
        script.write_text(mended, encoding="utf-8")
