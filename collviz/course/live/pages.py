"""The front page and the playground: web/, with this installation's lessons and algorithms filled in."""

from __future__ import annotations

import json
import re
import shutil
from collections.abc import Mapping
from html import escape
from pathlib import Path
from string import Template

from collviz.algorithms.lookup import catalogue
from collviz.basics.wording import count
from collviz.course.folder import notebooks
from collviz.course.live.lessons import OWN_JOB
from collviz.course.live.site import Site
from collviz.course.live.starters import starters
from collviz.hardware.clusters import CLUSTERS
from collviz.hardware.links import LINKS
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.collectives import COLLECTIVES
from collviz.views.markup import prose
from collviz.views.player import page as player
from collviz.views.storyboard.subject import Subject
from collviz.views.storyboard.view import View

_WEB = Path(__file__).with_name("web")
_CORE_LESSONS = 6


def write_pages(site: Site, in_browser: Mapping[str, str]) -> None:
    """`in_browser` has the address of each lesson that runs in this site."""
    shutil.copytree(_WEB, site.folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    # The copy takes on the mode of an installation that may be read-only.
    for folder in (site.folder, site.folder / "playground", site.folder / "python"):
        folder.chmod(0o755)
    (site.folder / "player.js").write_text(f"{player.script()}\nexport {{ mount }};\n", encoding="utf-8")
    (site.folder / "player.css").write_text(player.style(), encoding="utf-8")
    source = f'<a href="{escape(site.repository.url)}">Source</a>' if site.repository else ""
    lessons, algorithms = notebooks(), catalogue()
    cards = [_lesson(path, site, in_browser.get(path.stem)) for path in lessons]
    _fill(
        site.folder / "index.html",
        source=source,
        ring=player.data(Subject("allreduce/ring", 4).story, View()),
        start=escape(in_browser.get(lessons[0].stem, "#lessons")),
        own_job=f'<a class="button" href="{in_browser[OWN_JOB]}">Open your own job</a>' if in_browser else "",
        core="".join(cards[:_CORE_LESSONS]),
        electives="".join(cards[_CORE_LESSONS:]),
        algorithms=count(len(algorithms), "algorithm"),
        catalogue="".join(map(_family, COLLECTIVES)),
    )
    _fill(site.folder / "playground" / "index.html", source=source, settings=_settings())


def _fill(page: Path, **html: str) -> None:
    page.write_text(Template(page.read_text(encoding="utf-8")).substitute(html), encoding="utf-8")


def _settings() -> str:
    networks = {"Links": list(LINKS), "Clusters": list(CLUSTERS)}
    return json.dumps({"networks": networks, "starters": starters()}).replace("<", "\\u003c")


def _lesson(path: Path, site: Site, address: str | None) -> str:
    opening = "".join(json.loads(path.read_text(encoding="utf-8"))["cells"][0]["source"])
    title = escape(re.sub(r"^# (\d+\. )?", "", opening.partition("\n")[0]))
    # A lesson opens with its question in bold.
    first = " ".join(opening.split("\n\n")[1].split())
    question = re.split(r"\*\*", first)[1] if first.startswith("**") else first.partition(". ")[0] + "."
    places = {"Open here": address}
    if site.repository:
        places |= {"Colab": site.repository.colab(path.stem), "Binder": site.repository.binder(path.stem)}
    links = "".join(f'<a href="{escape(link)}">{name}</a>' for name, link in places.items() if link)
    elsewhere = "<span>On your machine: <code>./run lab</code></span>"
    return (
        f'<li class="{"here" if address else "away"}"><span class="number">{int(path.stem[:2])}</span>'
        f"<h4>{title}</h4><p>{escape(re.sub('[*`]', '', question))}</p>"
        f'<div class="places">{links or elsewhere}</div></li>'
    )


def _family(collective: str) -> str:
    promise = escape(COLLECTIVES[collective].promise)
    return (
        f"<h3>{collective.replace('_', '-')} <small>{promise}</small></h3>"
        f'<ul class="cards">{"".join(map(_algorithm, catalogue(collective)))}</ul>'
    )


def _algorithm(algorithm: Algorithm) -> str:
    assert algorithm.about
    name = algorithm.name.partition("/")[2].replace("_", " ")
    return (
        f'<li class="here"><h4><a href="playground/index.html#start={algorithm.name}">{name}</a></h4>'
        f"<p>{prose(algorithm.about.idea)}</p></li>"
    )
