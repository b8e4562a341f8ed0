"""Messages that travel as bfloat16 or 8-bit blocks."""

import numpy as np
import pytest
import torch

import collviz as cv
from tests.support.cli import collviz

WIRES = ["bfloat16", "int8"]


def lossy(name, wire):
    return cv.get_algorithm(name).options(wire=wire)


def by_torch(values, wire):
    tensor = torch.as_tensor(values)
    if wire == "bfloat16":
        return tensor.bfloat16().float()
    blocks = [(block, block.abs().max() / 127) for block in tensor.split(128)]
    return torch.cat([(block / scale).round().to(torch.int8) * scale for block, scale in blocks])


def noise(ranks, length):
    return np.random.default_rng(ranks).standard_normal((ranks, length), np.float32)


@pytest.mark.parametrize("wire", WIRES)
def test_every_hop_rounds_as_torch_does(shared_world, backend, wire):
    @cv.algorithm("reduce")
    def chain(comm, data):
        if comm.rank < comm.size - 1:
            comm.recv(data, source=comm.rank + 1, reduce=True)
        if comm.rank:
            comm.send([data[:100], data[:0], data[100:]], to=comm.rank - 1, wire=wire)

    inputs = noise(3, 1000) * np.logspace(-20, 20, 1000, dtype=np.float32)
    a, b, c = torch.from_numpy(inputs)
    wanted = a + by_torch(b + by_torch(c, wire), wire)
    np.testing.assert_array_equal(shared_world(3, backend).run(chain, inputs).outputs[0], wanted)


def test_zeros_stay_and_an_infinity_spoils_only_its_block(shared_world):
    vector = np.repeat(np.float32([0, 1, 127]), 128)
    vector[130] = np.inf
    got = shared_world(2).run(lossy("broadcast/binomial", "int8"), [vector, None]).outputs[1].reshape(3, 128)
    assert (got[0] == 0).all() and np.isnan(got[1]).all() and (got[2] == 127).all()


@pytest.mark.parametrize("wire", WIRES)
def test_the_promise_of_the_same_bits_is_kept(shared_world, wire):
    inputs = noise(4, 3001)
    for algorithm in cv.catalogue("allreduce"):
        if not algorithm.about.in_switch:
            chosen = algorithm.options(wire=wire)
            run = shared_world(4).run(chosen, inputs)
            same = all(np.array_equal(output, run.outputs[0]) for output in run.outputs)
            assert same == cv.scorecard(chosen, 4, 4 * 3001).same_bits, algorithm
            assert 0 < run.error < 0.03


def test_recutting_8_bit_blocks_rounds_again_and_parts_the_ranks(shared_world):
    @cv.algorithm("broadcast")
    def recut(comm, data):
        for sender, cuts in enumerate([1, 3]):
            for piece in data.split(cuts):
                if comm.rank == sender:
                    comm.send(piece, to=sender + 1)
                elif comm.rank == sender + 1:
                    comm.recv(piece, source=sender)

    for wire, times in [("bfloat16", 1), ("int8", 2)]:
        rounding = cv.check(recut.options(wire=wire), 3, length=1000).rounding
        first, _, last = shared_world(3).run(recut.options(wire=wire), noise(3, 1000)).outputs
        assert rounding.times == times
        assert rounding.same_bits == np.array_equal(first, last) == (times == 1)


def test_the_rings_error_grows_with_its_hops_and_two_shots_does_not(shared_world):
    ring, two_shot = (
        [shared_world(p).run(lossy(name, "int8"), noise(p, 16_384)).error for p in (2, 8)]
        for name in ("allreduce/ring", "allreduce/two_shot")
    )
    # Squared errors add, each in proportion to the contributions rounded: (p + 1)/2 and 2 - 1/p in all.
    assert ring[1] / ring[0] == pytest.approx((4.5 / 1.5) ** 0.5, rel=0.05)
    assert two_shot[1] / two_shot[0] == pytest.approx((1.875 / 1.5) ** 0.5, rel=0.05)


def test_the_verdict_and_the_scorecard():
    verdict = cv.check(lossy("allreduce/ring", "int8"), [2, 6])
    assert verdict.ok and "up to rounding" in verdict.headline
    assert "With 6 ranks, a contribution is rounded at most 6 times" in verdict.scope
    assert cv.check("allreduce/ring", 2).rounding is None
    cards = cv.scorecard([lossy("allreduce/two_shot", wire) for wire in [None, *WIRES]], 4, 4 * 4 * 129)
    assert [card.busiest_bytes for card in cards] == [6 * 129 * 4, 6 * 129 * 2, 6 * (129 + 2 * 4)]
    assert [card.roundings for card in cards] == [0, 2, 2]


def test_the_simulator_costs_the_scales_and_warns():
    run = cv.simulate(lossy("allreduce/ring", "int8"), ranks=4, size=4 * 4 * 1280, latency=0, bandwidth=1e9)
    assert run.seconds == pytest.approx(6 * (1280 + 40) / 1e9)
    assert run.correct and "only up to rounding" in run.warning


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_bench_verifies_other_floats_up_to_rounding(shared_world, dtype):
    algorithms = [lossy("allreduce/ring", wire) for wire in WIRES]
    result = cv.bench(algorithms, sizes=[4000], dtype=dtype, world=shared_world(3, "gloo"), progress=False)
    assert result.correct and "only up to rounding" in str(result) and "no saving" in str(result)


def test_the_command():
    result = collviz("run", "allreduce/ring", "-p", 3, "--size", "8KiB", "--option", "wire=int8")
    assert result.status == 0 and "correct on every rank, up to rounding" in result.out


def test_refusals(shared_world):
    with pytest.raises(cv.InputError, match="needs floats, not int64"):
        shared_world(2).run(lossy("allreduce/ring", "int8"), [[1], [2]])
    network = {"network": "roce-100g"}
    for model, where in [(cv.simulate, network), (cv.estimate, network), (cv.scorecard, {})]:
        with pytest.raises(cv.InputError, match="needs floats, not int32"):
            model(lossy("allreduce/ring", "int8"), ranks=4, size="1MiB", dtype="int32", **where)
    with pytest.raises(cv.InputError, match="bfloat16"):
        lossy("allreduce/ring", "float8")
