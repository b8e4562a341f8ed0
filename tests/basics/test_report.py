"""One Report, drawn four ways."""

import json

import pytest

from collviz.basics.report import (
    Aside,
    Bullets,
    Code,
    Folded,
    Lead,
    Printed,
    Prose,
    Report,
    Share,
    Strong,
    Table,
    Verbatim,
)
from collviz.cli.output import show
from collviz.views.card import card

THEIRS = "<i>[red]a**b**`c`"
PLACES = [
    Report(THEIRS),
    Report("", warnings=[THEIRS]),
    Report("", warnings=[f"Mind. {THEIRS}"]),
    Report("", warnings=["Mind.", THEIRS]),
    *(
        Report("", [part])
        for part in [
            *(kind(THEIRS) for kind in (str, Strong, Aside, Verbatim)),
            Lead(THEIRS, "x"),
            Lead("x", THEIRS),
            Table([THEIRS], [[1]]),
            Table([], [[THEIRS]]),
            Printed([("rank 0", THEIRS)]),
            Bullets([THEIRS]),
            Code([THEIRS]),
            Folded("More", [THEIRS], in_text=True),
        ]
    ),
]


@pytest.fixture
def printed(capsys):
    def print_it(report, **options):
        show(report, **options)
        return capsys.readouterr().out

    return print_it


@pytest.mark.parametrize("report", PLACES)
def test_users_text_stays_text(report, printed):
    assert THEIRS in str(report) and THEIRS in printed(report)
    assert "&lt;i&gt;[red]a**b**`c`" in card(report) and "<i>" not in card(report)


def test_our_prose_has_emphasis_but_no_html():
    assert "&lt;i&gt;[red]a<b>b</b><code" in card(Report("", [Prose(THEIRS)]))


def test_a_terminal_is_given_nothing_to_obey(printed):
    report = Report("\x1b[2J", ["\x1b[2J", Table(["\x1b[2J"], [["\x1b[2J"]])], ["\x1b[2J"])
    assert str(report).count(r"\x1b[2J") == printed(report).count(r"\x1b[2J") == 5


def test_warnings_come_first_everywhere(printed):
    report = Report("Fast", ["Detail"], ["", "Wrong. Truly.", "Noisy."], {"says": "Fast"}, "good")
    for drawn in (str(report), card(report), printed(report), printed(report, json=True)):
        places = [drawn.index(word) for word in ("Wrong", "Truly", "Noisy", "Fast")]
        assert places == sorted(places) and "✓" not in drawn
    assert json.loads(printed(report, json=True)) == {"warnings": ["Wrong. Truly.", "Noisy."], "says": "Fast"}


def test_text_leaves_out_what_is_empty_or_folded():
    table = Table(["link", "used"], [["up", Share(0.5)], ["downward", Share(1)]])
    parts = ["", None, False, Bullets([]), Code([]), Table([], []), Folded("More", ["hidden"]), table]
    assert str(Report("Done", parts, tone="good")).splitlines() == [
        "✓ Done",
        "link      used",
        "up         50%",
        "downward  100%",
    ]
