"""The simulator against SimGrid's SMPI."""

import pytest

import collviz as cv
from tests.support import needs, smpi

LATENCY, BANDWIDTH, SIZE = 5e-6, 1e9, 12 * 16 * 4096
LINK = {"latency": LATENCY, "bandwidth": BANDWIDTH}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    for program in ("smpicc", "cc"):
        needs.program(program, "apt install libsimgrid-dev gcc")
    path = tmp_path_factory.mktemp("smpi")
    smpi.build(path, smpi.REPLAY)
    return path


@pytest.mark.parametrize(
    ("name", "ranks"),
    [
        ("allreduce/ring", 16),
        ("allreduce/rabenseifner", 13),
        ("allreduce/binary_blocks", 13),
        ("allreduce/parameter_server", 8),
        ("allreduce/double_binary_tree", 12),
    ],
)
def test_a_flat_network(folder, name, ranks):
    ours = cv.simulate(name, ranks=ranks, size=SIZE, **LINK)
    smpi.write_verbs(folder, ours.schedule)
    theirs = smpi.run(folder, smpi.flat_platform(ranks, LATENCY, BANDWIDTH), ranks, SIZE)
    assert ours.seconds == pytest.approx(theirs, rel=0.01)


@pytest.mark.parametrize(
    ("name", "ranks"),
    [
        ("allreduce/rabenseifner", 16),
        ("allreduce/recursive_doubling", 13),
        ("allreduce/double_binary_tree", 14),
        ("alltoall/scattered", 12),
        ("alltoall/pairwise", 12),
    ],
)
def test_oversubscribed_leaves(folder, name, ranks):
    ours = cv.simulate(name, ranks=ranks, size=SIZE, **LINK, nodes_per_leaf=4, oversubscription=4)
    smpi.write_verbs(folder, ours.schedule)
    platform = smpi.leaf_platform(ranks, LATENCY, BANDWIDTH, per_leaf=4, uplink=BANDWIDTH)
    assert ours.seconds == pytest.approx(smpi.run(folder, platform, ranks, SIZE), rel=0.01)
    assert ours.seconds > 1.1 * cv.simulate(name, ranks=ranks, size=SIZE, **LINK).seconds


@pytest.mark.parametrize(
    ("name", "sides"),
    [
        ("allreduce/recursive_doubling", (16,)),
        ("allreduce/swing", (16,)),
        ("allreduce/rabenseifner", (8, 4)),
        ("allreduce/bidirectional_ring", (5, 3)),
        ("allreduce/double_binary_tree", (4, 3, 2)),
        ("alltoall/scattered", (4, 4)),
        ("alltoall/pairwise", (4, 4, 3)),
    ],
)
def test_simgrids_own_torus(folder, name, sides):
    ours = cv.simulate(name, size=SIZE, **LINK, topology="x".join(map(str, sides)))
    smpi.write_verbs(folder, ours.schedule)
    theirs = smpi.run(folder, smpi.torus_platform(sides, LATENCY, BANDWIDTH), ours.schedule.ranks, SIZE)
    assert ours.seconds == pytest.approx(theirs, rel=0.02)
