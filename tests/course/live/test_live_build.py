"""Building the live site, and the playground's answers, without a browser."""

import gzip
import json

import pytest

import collviz as cv
from collviz.algorithms.lookup import NAMES
from collviz.basics.errors import InputError
from collviz.course.live import build
from collviz.course.live.site import PYODIDE_URL, Repository
from collviz.course.live.starters import RING, starters
from collviz.views.playground import answer


@pytest.fixture
def built(monkeypatch, tmp_path):
    monkeypatch.setattr(build, "build_lessons", lambda site: {})
    return lambda pyodide=None, repository=None: build.build_live_site(tmp_path, pyodide, repository, print)


def updates(code, network="dgx-h100"):
    request = {"code": code, "ranks": 4, "network": network, "size": "1 KiB", "rival": ""}
    return map(json.loads, answer(json.dumps(request)))


def answered(code, **choices):
    return {key: value for update in updates(code, **choices) for key, value in update.items()}


def test_a_rebuild_replaces_only_its_own_files(built):
    folder = built(repository="git@github.com:ada/collviz.git")
    front = (folder / "index.html").read_text(encoding="utf-8")
    assert "https://mybinder.org/v2/gh/ada/collviz/HEAD?labpath=lessons%2F10_real_ranks.ipynb" in front
    assert "https://colab.research.google.com/github/ada/collviz/blob/colab/10_real_ranks.ipynb" in front
    assert (folder / "colab" / "10_real_ranks.ipynb").exists()
    (folder / "playground" / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not a copy of Pyodide"):
        built(pyodide=folder / "playground")
    assert (folder / "index.html").read_text(encoding="utf-8") == front

    built()
    assert (folder / "playground" / "notes.txt").read_text() == "mine"
    assert not (folder / "colab").exists()
    assert PYODIDE_URL in (folder / "python" / "settings.json").read_text()
    assert b'"collviz/views/playground.py"' in gzip.decompress((folder / "python" / "core.bin").read_bytes())


def test_someone_elses_folder_is_refused(built, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(InputError, match="not a live site"):
        built()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("index.html", "mine")]


@pytest.mark.parametrize(
    "address",
    ["javascript:alert(1)", "https://me:word@example.org/a/b", "https://github.com/a/b/tree/main", ""],
)
def test_only_a_repositorys_own_public_address_is_taken(address):
    with pytest.raises(InputError, match="--repository"):
        Repository.at(address)


def test_each_starter_scores_as_its_built_in():
    for name, code in starters().items():
        if name in NAMES:
            exec(code, names := {})
            copy = [each for each in names.values() if isinstance(each, cv.Algorithm)][-1]
            ours, theirs = (vars(cv.scorecard(each, 4)) | {"algorithm": ""} for each in (copy, name))
            assert ours == theirs and ours["correct"], name


def test_a_network_that_cannot_run_it_takes_away_only_the_time():
    result = answered(starters()["allreduce/nvls"], network="pcie4")
    assert "no time for this case" in result["time"] and {"player", "scorecard"} <= result.keys()


def test_the_verdict_comes_before_the_search_for_a_cure():
    code = RING.replace("source=left)", "source=right)")
    first, second, *_ = updates(code)
    assert not first["ok"] and first["line"] is None and "tried this change" not in first["verdict"]
    assert "tried this change" in second["verdict"]
    assert "source=right)" in code.splitlines()[second["line"] - 1]


def test_an_algorithm_that_suits_only_the_chosen_ranks_is_not_called_correct():
    result = answered(RING.replace("data.split(p)", "data.split(4)"))
    assert not result["ok"] and "right for the 4 ranks" in result["others"]


@pytest.mark.parametrize(
    ("code", "words", "line"),
    [
        ("x = 1\ndef f(:", "SyntaxError", 2),
        ("\n\nimport no_such_thing", "has collviz and NumPy", 3),
        ("raise SystemExit", "SystemExit", 1),
        ("def f(comm, data): ...", "There is no algorithm here", None),
    ],
)
def test_code_that_does_not_run_is_explained(code, words, line):
    result = answered(code)
    assert words in result["verdict"] and result["line"] == line
