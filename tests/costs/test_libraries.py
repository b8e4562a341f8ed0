"""Asking for a library's time, and timing algorithms that switch their method."""

import numpy as np
import pytest

import collviz as cv
from collviz.costs.libraries.choosing import library_on
from tests.support.cli import collviz

GPUS = {"ranks": 16, "network": "dgx-h200"}
LINK = {"latency": "1ms", "bandwidth": "1MB/s"}


@cv.algorithm("allreduce")
def switching(comm, data):
    middling = 1_000 < len(data) <= 50_000
    cv.get_algorithm(
        "allreduce/tree"
        if middling
        else "allreduce/recursive_doubling"
        if len(data) <= 1_000
        else "allreduce/ring"
    )(comm, data)


@pytest.mark.parametrize("collective", ["allreduce", "allgather", "reduce_scatter", "alltoall", "broadcast"])
def test_nccl_at_several_sizes_is_nccl_at_each(collective):
    sizes = ["1KiB", "1MiB", "1GiB"]
    several = cv.estimate(collective, size=sizes, library="nccl", **GPUS)
    each = [cv.estimate(collective, size=size, library="nccl", **GPUS) for size in sizes]
    assert several.choice == [one.choice for one in each] and several.choice[-1][1] == "Simple"
    assert several.seconds == pytest.approx([one.seconds for one in each])
    assert str(several.choice[0]) in several._repr_html_() and "not NCCL's" not in str(each[0])


def test_nccl_is_forced_by_options_and_never_by_the_environment(monkeypatch):
    command = ["simulate", "allreduce", "--size", "1GiB", "-p", 16, "--network", "dgx-h200", "--json"]
    free = collviz(*command, "--library", "nccl").json
    monkeypatch.setenv("NCCL_PROTO", "LL")
    assert collviz(*command, "--library", "nccl").json == free
    forced = collviz(*command, "--nccl-algo", "tree", "--nccl-proto", "LL").json
    assert forced["choice"] == ["Tree", "LL"] and forced["seconds"] > free["seconds"]


@pytest.mark.parametrize(
    ("algorithm", "options", "cause"),
    [
        ("allreduce/ring", {"library": "nccl"}, "give 'allreduce'"),
        ("allreduce", {"library": "ncl"}, "Did you mean 'nccl'"),
        ("allreduce", {"library": "mpi", "nccl_algo": "Ring"}, "do not apply to MPICH"),
        ("broadcast", {"nccl_algo": "Tree"}, "cannot run"),
    ],
)
def test_requests_that_make_no_sense(algorithm, options, cause):
    with pytest.raises(cv.InputError, match=cause):
        cv.estimate(algorithm, size=8, **GPUS, **options)


def test_mpi_takes_the_time_of_mpichs_choice():
    result = cv.estimate("allgather", size=[8_000, 8_000_000], ranks=8, library="mpi", **LINK)
    assert result.choice == ["allgather/recursive_doubling", "allgather/ring"]
    assert result.seconds == pytest.approx([3e-3 + 7e-3, 7e-3 + 7])


def test_only_gpus_run_nccl_and_are_told_so():
    assert [library_on(cv.get_network(name)).title == "NCCL" for name in ("dgx-h100", "tcp-25g")] == [
        True,
        False,
    ]
    for network, told in [("dgx-h100", True), ("tcp-25g", False)]:
        assert ("NCCL" in str(cv.estimate("allreduce", size=8, ranks=16, network=network))) == told
        assert ("NCCL" in cv.explore_networks(network)._picture.caption) == told
        assert ("NCCL" in cv.map_winners(["allreduce/ring"], network=network)._picture.caption) == told


def test_the_explorer_draws_nccl():
    explorer = cv.explore_networks("dgx-h200", ranks=16)
    explorer.set(algorithm="NCCL")
    sizes, seconds = explorer.figure.axes[0].lines[0].get_data()
    assert seconds == pytest.approx(cv.estimate("allreduce", size=sizes, library="nccl", **GPUS).seconds)


def test_each_method_of_an_algorithm_has_its_own_time():
    lengths = np.array([*range(8, 2_000, 8), *range(49_000, 51_000, 8), 2**20])
    times = cv.estimate(switching, ranks=8, size=4 * lengths, **LINK).seconds
    flowing = 4e-6 * lengths
    expected = np.select(
        [lengths <= 1_000, lengths <= 50_000],
        [3 * (1e-3 + flowing), 6 * (1e-3 + flowing)],
        14 * (1e-3 + flowing / 8),
    )
    assert times == pytest.approx(expected)


def test_the_map_times_and_checks_each_method():
    @cv.algorithm("allreduce")
    def mine(comm, data):
        if comm.size > 32:
            raise cv.Unsupported("This is for small jobs.")
        if comm.size < 32 or len(data) > 1_000:
            switching(comm, data)

    winners = cv.map_winners(["allreduce/tree", mine], **LINK)
    assert [winners.winner(16, size) for size in (8, "1GiB")] == ["mine", "mine"]
    assert winners.winner(32, 8) == "tree" and "mine is wrong on 32 ranks" in winners._picture.caption


def test_a_fits_warnings_lead_in_the_widgets():
    sizes = 2 ** np.arange(3, 31)
    rows = [(int(size), 5e-5 + size / 3e8) for size in sizes]
    fit = cv.fit(rows, collective="allreduce", ranks=16, nodes=2, hardware="dgx-h100")
    opening = fit.warnings[0].split(". ")[0][:25]
    for widget in (cv.explore_networks(fit), cv.map_winners(["allreduce/ring"], network=fit)):
        caption = widget._picture.caption.lower()
        assert caption.index(opening.lower()) < caption.rindex("modelled by")
        assert "See the warning" in widget._warning.get_text()
