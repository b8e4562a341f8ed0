"""Copies of the lessons for Colab, where collviz has to be installed first."""

from __future__ import annotations

import json
import re
from typing import Any

from nbformat.v4 import new_code_cell

from collviz.course.folder import notebooks
from collviz.course.live.site import Repository, Site

_INSTALL = """\
# Run this first. It installs collviz, and lets Colab show its players and sliders.
%pip install --quiet "collviz @ {requirement}"

from google.colab import output

output.enable_custom_widget_manager()"""
_LINK_TO_A_LESSON = re.compile(r"(?<=\]\()\w+\.ipynb")


def write_colab(site: Site) -> None:
    """Write FOLDER/colab, for a site that has a repository."""
    assert site.repository
    (site.folder / "colab").mkdir(exist_ok=True)
    for path in notebooks():
        copy = _for_colab(json.loads(path.read_bytes()), site.repository)
        (site.folder / "colab" / path.name).write_text(json.dumps(copy, indent=1))


def _for_colab(notebook: dict[str, Any], repository: Repository) -> dict[str, Any]:
    def linked(cell: dict[str, Any]) -> dict[str, Any]:
        source = "".join(cell["source"])
        return cell | {
            "source": _LINK_TO_A_LESSON.sub(lambda link: repository.colab(link[0]) or link[0], source)
        }

    install = new_code_cell(_INSTALL.format(requirement=repository.requirement), id="install")
    code = "".join("".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code")
    # Colab lends a GPU to a notebook that asks for one, and rations them.
    wants = {"accelerator": "GPU"} if "cuda.is_available" in code else {}
    return notebook | {
        "cells": [install, *map(linked, notebook["cells"])],
        "metadata": notebook["metadata"] | wants,
    }
