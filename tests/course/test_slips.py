"""What a learner meets in the lessons' own cells, when things go a little wrong."""

from unittest import mock

import nbformat
import numpy as np
import pytest
import torch
from pytest import approx

import collviz as cv
from collviz.course import kernel_bypass, load_lesson
from collviz.course.folder import SOURCE
from collviz.views.storyboard import lateness
from tests.course.test_shortcuts import answer_to, rewritten
from tests.support.browser import browser_page
from tests.support.course import EXERCISES


def run_cells(number, beginnings, **names):
    cells = nbformat.read(next(SOURCE.glob(f"{number}_*.ipynb")), 4).cells
    names |= {"cv": cv, "__name__": "__main__"}
    for beginning in beginnings:
        (cell,) = (cell for cell in cells if cell.cell_type == "code" and cell.source.startswith(beginning))
        exec(cell.source, names)
    return names


def test_lesson_2_exports_only_the_learners_own_ring(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lesson = load_lesson.__wrapped__("02_build_the_ring")
    halves = {f"my_{name}": rewritten(f"02/{name}") for name in ("reduce_scatter", "allgather")}
    build, export = "reduce_scatter = lesson.yours", "if reduce_scatter is"
    lesson.check("allgather", halves["my_allgather"])
    stale = run_cells("02", [build, export], lesson=lesson, **halves)
    lesson.check("reduce_scatter", halves["my_reduce_scatter"])
    run_cells("02", [export], **stale)
    assert not list(tmp_path.iterdir())
    run_cells("02", [build, export], **stale)
    assert "my_reduce_scatter" in (tmp_path / "my_ring.html").read_text(encoding="utf-8")


def test_lesson_2s_bound_is_met_by_the_ring_and_passed_by_a_switch():
    ring, switch = cv.scorecard(["allreduce/ring", "allreduce/nvls"], ranks=16, size="16MiB")
    assert ring.busiest_bytes == 2 * 15 / 16 * ring.size
    assert switch.correct and switch.busiest_bytes == approx(switch.size, rel=0.1)


@pytest.mark.browser
@pytest.mark.parametrize(("width", "ink"), [(800, "rgb(0, 0, 0)"), (360, "rgb(238, 238, 238)")])
def test_lesson_4s_diagram_takes_the_themes_colour_and_fits(width, ink):
    with browser_page(width) as page:
        page.set_content(f'<body style="color:{ink};font-family:sans-serif">{kernel_bypass()._repr_html_()}')
        labels = page.eval_on_selector_all(
            "text",
            """texts => texts.map(text => [getComputedStyle(text).fill, text.getBoundingClientRect().right,
                text.ownerSVGElement.getBoundingClientRect().right])""",
        )
    assert labels and all(fill == ink and right <= edge <= width for fill, right, edge in labels)


def test_lesson_6_trains_a_model_with_two_inputs():
    def trainer(form):
        def make_model():
            inputs = {"input1": torch.randn(4, 3), "input2": torch.randn(4, 3)}
            return torch.nn.Bilinear(3, 3, 1), form(inputs), lambda out: out.square().mean()

        return run_cells("06", ["def forward"], torch=torch, nn=torch.nn, make_model=make_model)["train"]

    with cv.World(2, distributed=True) as world:
        by_name, in_order = (
            world.call(trainer(form), "allreduce/ring")[0]
            for form in (dict, lambda named: tuple(named.values()))
        )
    assert by_name == in_order and by_name[-1] < by_name[0]


def test_lesson_5s_rule_and_explorer_do_what_its_prose_says():
    model = cv.toy_model(layers=4000, layer_size="1MB", backward="100ms")
    tuning = cv.tune(model, ranks=2, latency=0, bandwidth="100GB/s", bucket_overhead="100us")
    assert tuning.seconds("200MB") < 1.01 * tuning.best_seconds < tuning.seconds("40MB")
    resnet = cv.tune("resnet-50", ranks=8, network="infiniband-ndr")
    assert min(resnet.seconds(0.1), resnet.seconds(100)) > 1.2 * resnet.best_seconds


def test_lesson_8s_crossovers_are_where_its_prose_says():
    four, eight = (cv.estimate_inference("qwen2.5-72b", gpu="h100", ranks=p).crossover for p in (4, 8))
    for found in (four, eight):
        assert all(0.5 < found.modelled / rule < 2 for rule in (found.vllm, found.tensorrt_llm))
    assert eight.modelled < four.modelled


def test_lesson_8s_gains_from_user_buffers_are_what_its_prose_says():
    qwen = cv.estimate_inference("qwen2.5-72b", gpu="h200", ranks=8, engine="tensorrt-llm")
    decode, prefill = qwen.decode, qwen.prefill
    assert 7.5e-3 < decode.seconds < 8e-3
    assert decode["one_shot"].seconds - decode["user_buffers"].seconds == approx(0.2e-3, abs=0.03e-3)
    assert decode["user_buffers"].seconds > 0.97 * decode["one_shot"].seconds
    rival = min(
        (prefill[name] for name in prefill if name != "user_buffers"), key=lambda times: times.seconds
    )
    assert rival.call - prefill["user_buffers"].call > 50e-6
    assert prefill["user_buffers"].seconds < 0.95 * rival.seconds
    assert 0.8 < prefill["user_buffers"].seconds / prefill["ring"].seconds < 0.83
    assert qwen.with_ranks(16).decode.seconds > decode.seconds > qwen.with_ranks(4).decode.seconds / 2


def test_lesson_9_blames_the_block_that_was_overwritten_before_it_left():
    def one_peer_a_step(comm, data):
        p, r, block = comm.size, comm.rank, data.split(comm.size)
        for k in range(1, p):
            with comm.step():
                comm.send(block[(r + k) % p], to=(r + k) % p)
                comm.recv(block[(r - k) % p], source=(r - k) % p)

    said = repr(EXERCISES["09/alltoall"].check(answer_to("09/alltoall", one_peer_a_step)))
    assert "In step 1" in said and "before the block that was there has left" in said


def late_ring(rank):
    link = cv.Link(latency="5us", bandwidth="100Gb/s")
    return cv.simulate("allreduce/ring", ranks=8, size="1MiB", network=link, late_ranks={rank: "150us"})


@pytest.mark.parametrize("rank", [0, 3, 7])
def test_lesson_11s_critical_path_follows_the_late_ranks_chunk(rank):
    late = late_ring(rank)
    path = late.critical_path
    assert late.schedule.messages.src[path].tolist() == [(rank + hop) % 8 for hop in range(14)]
    np.testing.assert_allclose([*late.message_start[path], late.seconds], [150e-6, *late.message_end[path]])
    assert lateness.waiting(late, (0, 0, 800, 80))[0].text == "150 µs late"


def test_lesson_11s_captions_name_the_ranks_that_wait():
    page = cv.animate(late_ring(3), clock=True).html()
    assert "so ranks 2 and 3 cannot send" in page and "so ranks 1 to 4 cannot send" in page


def test_an_object_that_equals_everything_is_no_answer():
    assert not EXERCISES["05/finish_time"].check(lambda ready, seconds: mock.ANY)


def test_a_forgotten_placeholder_does_not_hide_the_feedback():
    def bytes_sent(p, n):
        ...  # noqa: PIE790
        return 2 * n

    outcome = EXERCISES["02/bytes_sent"].check(bytes_sent)
    assert outcome.status == "unanswered" and "but should give" in outcome._repr_html_()


def test_an_error_names_its_line_and_a_cell_that_was_skipped():
    def bytes_sent(p, n):
        return steps * n / p  # noqa: F821

    message = EXERCISES["02/bytes_sent"].check(bytes_sent).message
    assert "at `return steps * n / p" in message and "run that cell first" in message


@pytest.mark.parametrize(
    ("name", "bare", "unit"), [("01/server_time", 9.6, "s"), ("05/best_bucket", 40e6, "B")]
)
def test_the_advice_for_a_bare_number_works_when_it_is_followed(name, bare, unit):
    assert f'f"{{x}} {unit}"' in EXERCISES[name].check(bare).message
    assert EXERCISES[name].check(f"{bare} {unit}")
