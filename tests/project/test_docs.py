"""The manual is true: its examples run, its links lead somewhere, and its generated pages are current."""

import re
import runpy
import subprocess
import sys

import pytest

from tests.support.needs import ROOT

PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
EXAMPLE = re.compile(r"(<!-- not run:[^\n]*-->\n+)?```python\n(.*?)```", re.DOTALL)


def examples(name):
    return [code for excuse, code in EXAMPLE.findall(PAGES[name].read_text(encoding="utf-8")) if not excuse]


@pytest.mark.parametrize("name", [name for name in PAGES if examples(name)])
def test_examples_run(name, tmp_path):
    (tmp_path / "example.py").write_text("\n".join(examples(name)), encoding="utf-8")
    result = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    links = [
        (page.parent / (target or page.name), anchor)
        for page in PAGES.values()
        for target, anchor in re.findall(
            r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")
        )
    ]
    assert links
    assert [file for file, _ in links if not file.exists()] == []
    assert [(file.name, anchor) for file, anchor in links if anchor and anchor not in anchors(file)] == []


@pytest.mark.parametrize("name", ["catalogue", "reference"])
def test_generated_pages_are_current(name):
    page = runpy.run_path(str(ROOT / "docs" / f"make_{name}.py"))["page"]()
    assert PAGES[f"{name}.md"].read_text(encoding="utf-8") == page, f"run docs/make_{name}.py"
