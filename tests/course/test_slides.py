"""Decks, opened with python-pptx and held against the notebook and the storyboard."""

import io
import re
import sys
from itertools import combinations
from zipfile import ZipFile

import av
import nbformat
import pytest
from lxml import etree
from nbformat.v4 import new_code_cell as code
from nbformat.v4 import new_markdown_cell as prose
from PIL import Image
from pptx import Presentation
from pptx.util import Pt

import collviz as cv
from collviz.course import load_lesson
from collviz.course.folder import notebooks
from collviz.course.site.wording import for_reading
from collviz.course.slides import capture, content, films
from collviz.course.slides.content import plain, word_count, words_of
from collviz.course.slides.deck import write_deck
from collviz.course.slides.fitting import fitted
from collviz.course.slides.formulas import formula_runs
from collviz.course.slides.outline import outline
from collviz.views.exports.quality import Quality
from collviz.views.film.catalogue import FILMS
from collviz.views.stills.picture import picture
from collviz.views.storyboard.shapes import Label
from tests.support import hangs, needs
from tests.support.cli import collviz

LESSON = "02_build_the_ring"
MARKUP = "</a:t> & vector<float>"
CELLS = [
    prose("# Week 3\n\n**Who adds?**\n\nIn this lesson you will\n\n- add,\n- count."),
    code(f"import collviz as cv\nfrom collviz.course import load_lesson\nlesson = load_lesson({LESSON!r})"),
    prose("## Sends\n\nRanks talk.\n\nNobody is in charge. The other end is your **peer**."),
    prose("It takes\n\n$$t = \\frac{n}{w}$$"),
    code('lesson.predict("one_send")'),
    prose("### Exercise: there and back\n\nAdd a second message."),
    code('def mine(comm, data):\n    ...\n\nlesson.check("there_and_back", mine)'),
    code('lesson.solution("there_and_back")'),
    prose("## The ring"),
    code('cv.animate("allreduce/ring", ranks=4)'),
    prose("## Times"),
    code('cv.simulate("allreduce/ring", ranks=4, size="1MiB", network="roce-100g")'),
    prose("## Lanes"),
    code('with cv.World(2) as world:\n    run = world.run("allreduce/ring", [[1, 2], [3, 4]])\nrun.timeline'),
    prose("## A chart"),
    code('import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.xlabel("ranks")\nplt.show()'),
    prose(f"## `{MARKUP}` \x07"),
    code('print(open("beside.txt").read())'),
    prose("## Much"),
    code('for n in range(5000):\n    print("line", n)'),
]


def saved(path, cells):
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path)
    return path


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slides")
    (folder / "beside.txt").write_text(f"{MARKUP}\x00\x1b[31m red")
    notebook, deck = saved(folder / "week3.ipynb", CELLS), folder / "week3.pptx"
    before = notebook.read_bytes()
    deck.write_text("old")
    result = collviz("slides", notebook, "-o", deck, "--steps", 5, "--force")
    assert result.status == 0, result.err
    assert notebook.read_bytes() == before
    return deck


@pytest.fixture(scope="module")
def slides(path):
    return list(Presentation(path).slides)


def titled(slides, start):
    return [slide for slide in slides if slide.shapes.title.text.startswith(start)]


def shown(slide):
    return "\n".join("".join(p.xpath(".//a:t/text()")) for p in slide.element.xpath(".//a:p"))


def notes(slide):
    return slide.notes_slide.notes_text_frame.text


def written(folder, source):
    write_deck(outline([prose(source)], "mine", folder), folder / "mine.pptx")
    return list(Presentation(folder / "mine.pptx").slides)


def assert_laid_out(slides):
    for slide in slides:
        boxes = [(s.left, s.top, s.left + s.width, s.top + s.height) for s in slide.shapes]
        assert all(min(box) >= 0 and box[2] <= Pt(960) and box[3] <= Pt(540) for box in boxes), shown(slide)
        for a, b in combinations(boxes, 2):
            assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1], shown(slide)
        assert all(shape.text_frame.text for shape in slide.placeholders)
        assert all(int(size) >= 1400 for size in slide.element.xpath(".//a:rPr[not(ancestor::p:grpSp)]/@sz"))


def test_the_deck_follows_the_notebook(slides):
    titles = [slide.shapes.title.text for slide in slides]
    assert titles[:7] == [
        *("Week 3", "Who adds?", "In this lesson you will", "Sends"),
        *("Predict", "The answer is C", "Your turn: There and back"),
    ]
    assert slides[2].placeholders[1].text == "add,\ncount."
    assert "The other end is your peer." in shown(slides[3])
    assert "Nobody is in charge." in notes(slides[3]) and "Nobody" not in shown(slides[3])
    assert_laid_out(slides)


def test_a_prediction_is_asked_before_it_is_answered(slides):
    asked, answered = slides[4:6]
    for answer in load_lesson(LESSON).predictions["one_send"].answers:
        text, why = (re.sub("[`*]", "", words) for words in (answer.text, answer.why))
        assert text in shown(asked) and why not in shown(asked)
        assert (f"{text} ✓" in shown(answered)) == (why in shown(answered)) == answer.is_right
        assert why in notes(answered)
    assert "✓" not in shown(asked)


def test_a_solution_is_only_in_its_exercises_notes(slides):
    line = "comm.send(data, to=1)"
    assert [slide for slide in slides if line in shown(slide) + notes(slide)] == [slides[6]]
    assert line not in shown(slides[6])
    assert "def mine" in shown(slides[6]) and "Hint 2" in notes(slides[6])


def test_steps_are_the_storyboards_shapes(slides):
    player = cv.animate("allreduce/ring", ranks=4)
    board = player.subject.story
    drawn = titled(slides, board.title + ": St")
    for slide, number in zip(drawn, [0, 1, 3, 4, 6], strict=True):
        (group,) = (shape for shape in slide.shapes if shape.name == "Drawing")
        shapes = picture(board, player.view.arrangement(board), number)
        labels = [shape.text for shape in shapes if isinstance(shape, Label) and shape.fade < 1]
        assert group.element.xpath(".//a:t/text()") == list(filter(None, labels))
        assert len(group.shapes) > 2 * len(labels)
        assert board.steps[number].caption in shown(slide)
    assert "Left out: step 2" in shown(drawn[2]) and board.steps[2].title in notes(drawn[2])


def test_a_result_keeps_its_headline_and_its_table(slides):
    report = cv.simulate("allreduce/ring", ranks=4, size="1MiB", network="roce-100g").report()
    (slide,) = titled(slides, "Times")
    assert "modelled" in report.headline and report.headline in shown(slide)
    assert any(shape.has_table for shape in slide.shapes)


def test_pictures_are_sharp_and_described(slides):
    pictures = [shape for slide in slides for shape in slide.shapes if hasattr(shape, "image")]
    formula, lanes, chart = (shape.element.nvPicPr.cNvPr.get("descr") for shape in pictures)
    assert (formula, chart) == ("t\u00a0=\u00a0(n/w)", "A chart. ranks") and "rank" in lanes
    assert all(shape.image.size[0] >= 2 * shape.width.pt for shape in pictures)


def test_a_step_and_a_wait_graph_become_pictures(tmp_path):
    call = hangs.Op("0", "all_reduce")
    dumps = hangs.dumps({0: (call, call), 1: (call, call), 2: (call,)}, hangs.mesh(1, 3), "nccl")
    step = cv.estimate_training("llama-3-8b", ranks=8, pipeline=2, zero=1, global_batch=8)
    for result in (step, cv.diagnose(hangs.write(dumps, tmp_path))):
        assert sum(isinstance(block, content.Image) for block in capture._blocks(result, None)) == 1


def test_a_short_list_is_not_cut(tmp_path):
    source = (
        f"## Steps\n\n**A** {'word ' * 25}.\n\n**B** {'word ' * 20}:\n\n" + "1. one of five short items\n" * 5
    )
    assert [shown(slide).count("short items") for slide in written(tmp_path, source)][-2:] == [0, 5]


def test_markup_and_control_characters_stay_text(slides):
    (slide,) = titled(slides, MARKUP)
    assert f"{MARKUP}� red" in shown(slide)


def test_long_output_ends_in_the_notes(slides):
    _, last = titled(slides, "Much")
    assert "The rest is in the notes" in shown(last)
    assert "line 500\n" in notes(last) and "more characters" in notes(last)


def test_the_package_is_whole(path):
    with ZipFile(path) as package:
        names = set(package.namelist())
        xml = {
            name: etree.fromstring(package.read(name)) for name in names if name.endswith((".xml", ".rels"))
        }
    types = {entry.get("PartName") or entry.get("Extension") for entry in xml["[Content_Types].xml"]}
    assert all(f"/{name}" in types or name.rpartition(".")[2] in types for name in names)
    order = [etree.QName(child).localname for child in xml["ppt/presentation.xml"]]
    assert order[:4] == ["sldMasterIdLst", "notesMasterIdLst", "sldIdLst", "sldSz"]
    for name in filter(re.compile("ppt/slides/slide").match, names):
        ids = xml[name].xpath("//*[local-name()='cNvPr']/@id")
        assert len(ids) == len(set(ids))
        related = {entry.get("Id") for entry in xml[name.replace("slides/", "slides/_rels/") + ".rels"]}
        assert set(xml[name].xpath("//@*[local-name()='embed']")) <= related


@pytest.mark.parametrize("notebook", notebooks()[2::5], ids=lambda path: path.stem)
def test_a_lessons_prose_is_brief_on_slides_and_whole_in_the_notes(notebook):
    cells = [cell for cell in for_reading(nbformat.read(notebook, 4).cells) if cell.cell_type == "markdown"]
    made = fitted(outline(cells, notebook.stem, notebook.parent))
    kept = " ".join(text for s in made for text in [plain(s.title), *s.notes, *map(words_of, s.blocks)])
    text = re.sub(
        r"\$\$.*?\$\$|\$.*?\$|\]\(.*?\)|<.*?>|```\w*", " ", "\n".join(c.source for c in cells), flags=re.S
    )
    assert {
        word for word in re.findall(r"[a-z]{5,}", re.sub("(?m)^#.*", "", text)) if word not in kept
    } == set()
    assert max(word_count(slide.blocks) for slide in made if slide.kind == "prose") <= 80


@pytest.mark.parametrize(
    "source",
    [
        "# " + "A long title " * 60,
        "## List\n\n" + "- an item of a list\n" * 60,
        "## Word\n\n**" + "x" * 3000 + "**",
        "## Wide\n\n" + "\n".join("|" + f"{cell}|" * 30 for cell in ["heading", "-", "1,000,000"]),
        "## Tall\n\n|a|b|\n|-|-|\n" + "|1|2|\n" * 50,
        "## Code\n\n```python\n" + ("x = " + "1 + " * 60 + "1\n") * 20 + "```",
        "## TeX\n\n$$\\begin{matrix}1\\\\2\\end{matrix}$$\n\n![gone](missing.png)",
        "## Part two\n\n## Exercise\n\nAllow ten minutes.\n\n##\n\n-\n- (aside)",
    ],
    ids=["title", "list", "word", "wide", "tall", "code", "unreadable", "empty"],
)
def test_awkward_content_stays_on_its_slides(source, tmp_path):
    assert_laid_out(written(tmp_path, source))


@pytest.mark.parametrize(
    ("tex", "text"),
    [
        (r"\alpha + n\beta", "α + nβ"),
        (r"\frac{p-1}{p}", "(p − 1)/p"),
        (r"\frac{a}{bc}", "a/(bc)"),
        (r"\sqrt{s o w}", "√(sow)"),
        (r"2^{k+1}", "2^k^(+)^1"),
        (r"\unknown{x}", r"\unknown{x}"),
    ],
)
def test_a_formula_in_a_sentence_keeps_its_meaning(tex, text):
    assert plain(formula_runs(tex)).replace("\u00a0", " ") == text


def test_a_film_is_embedded_with_a_poster_and_its_script(tmp_path, monkeypatch):
    needs.manim()
    from collviz.film import Film, Vectors

    class Short(Film):
        @staticmethod
        def narrate(film):
            run = cv.simulate("allreduce/ring", ranks=2, size="1MiB", network="roce-100g")
            film.scene("The start", "Two GPUs")
            film.say("Both need the totals.", Vectors(run, numbers=[[3, 1], [5, 4]]).at(0))

    monkeypatch.setenv("COLLVIZ_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(films, "load_film", lambda name: Short)
    write_deck([films.film_slide("ring", tmp_path, Quality(144, 2), None)], tmp_path / "film.pptx")
    (slide,) = Presentation(tmp_path / "film.pptx").slides
    (movie,) = (shape for shape in slide.shapes if hasattr(shape, "poster_frame"))
    video = slide.part.related_part(movie.element.xpath(".//a:videoFile/@r:link")[0])
    with av.open(io.BytesIO(video.blob)) as opened:
        assert (video.content_type, opened.streams.video[0].name) == ("video/mp4", "h264")
    assert len(Image.open(io.BytesIO(movie.poster_frame.blob)).convert("L").getcolors()) > 20
    assert "0:00 The start\nBoth need the totals." in notes(slide)
    assert_laid_out([slide])


def test_every_film_has_a_lesson():
    assert {name for lesson in range(len(notebooks())) for name in films.films_of(lesson)} == set(FILMS)


def test_a_lesson_that_fails_leaves_the_old_deck(tmp_path):
    notebook, deck = saved(tmp_path / "bad.ipynb", [code("1 / 0")]), tmp_path / "bad.pptx"
    deck.write_text("edited")
    result = collviz("slides", notebook, "-o", deck, "--force")
    assert result.status and "cell 1, with ZeroDivisionError" in result.err and "1 / 0" in result.err
    assert "[31m" not in result.err
    assert deck.read_text() == "edited" and set(tmp_path.iterdir()) == {notebook, deck}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "Name one lesson"),
        ("99", "99"),
        ("1 -o old.pptx", "--force"),
        ("1 -o old.pdf", ".pptx"),
        ("1 --voice", "has none"),
        ("2", "--no-films"),
        ("gone.ipynb", "gone.ipynb"),
        ("old.pptx -o new.pptx", "not a notebook"),
        ("empty.ipynb", "nothing in its cells"),
    ],
)
def test_refusals_name_their_cause_and_lose_nothing(arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "manim", None)
    old, empty = tmp_path / "old.pptx", saved(tmp_path / "empty.ipynb", [])
    old.write_text("edited")
    result = collviz("slides", *arguments.split())
    assert result.status and cause in " ".join(result.err.split())
    assert old.read_text() == "edited" and set(tmp_path.iterdir()) == {old, empty}


def test_all_keeps_the_decks_that_exist(tmp_path):
    for notebook in notebooks():
        (tmp_path / f"{notebook.stem}.pptx").write_text("edited")
    result = collviz("slides", "--all", "--no-films", "-o", tmp_path)
    assert (result.status, result.out.count("Kept")) == (0, len(notebooks()))
    assert {deck.read_text() for deck in tmp_path.iterdir()} == {"edited"}


def test_without_python_pptx_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pptx", None)
    assert "pip install python-pptx" in collviz("slides", 1).err
