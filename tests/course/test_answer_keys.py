"""Each exercise's solution is held against something that shares no code with it."""

import itertools
import math
import statistics
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.distributed as dist
from pytest import approx
from scipy.optimize import brentq

import collviz as cv
from collviz.basics.units import parse_bandwidth, parse_size, parse_time
from tests.support.course import EXERCISES
from tests.support.keys import CHECKS, key_of, runs_like_numpy, seconds, sent

for path in Path(__file__).with_name("keys").glob("*.py"):
    import_module(f"tests.course.keys.{path.stem}")


@pytest.mark.parametrize("name", EXERCISES)
def test_the_key_agrees_with_something_independent(name):
    assert name in CHECKS, "Every exercise needs an independent check, here or in keys/."
    CHECKS[name](EXERCISES[name].solution)


key_of("02/there_and_back")(lambda key: runs_like_numpy(key, 2))
key_of("03/doubling")(lambda key: runs_like_numpy(key, 8))
key_of("04/two_level")(lambda key: runs_like_numpy(key.options(per_node=2), 6))
key_of("09/broadcast")(lambda key: runs_like_numpy(key.options(root=3), 6))
key_of("02/reduce_scatter", "02/allgather", "03/folding", "06/ring", "08/two_shot", "09/alltoall")(
    lambda key: runs_like_numpy(key, 6)
)


@key_of("10/average")
def average_on_real_ranks(average):
    on_real_ranks(average, np.mean)


@key_of("10/ring_by_hand")
def sum_on_real_ranks(ring_by_hand):
    on_real_ranks(ring_by_hand, np.sum)


def on_real_ranks(function, combined):
    vectors = np.random.default_rng(0).normal(size=(4, 10))

    def attempt(rank):
        x = torch.tensor(vectors[rank.rank])
        function(x)
        return x.numpy()

    with cv.World(4, distributed=True) as world:
        np.testing.assert_allclose(world.call(attempt), [combined(vectors, axis=0)] * 4)


@key_of("01/uneven_shards")
def autograd_on_the_whole_batch(combine):
    examples = torch.tensor(np.random.default_rng(0).normal(size=(12, 3)))

    def gradient(batch):
        return torch.func.grad(lambda w: (batch @ w).tanh().square().mean())(examples[0]).numpy()

    counts = [7, 1, 4]
    assert combine([gradient(shard) for shard in examples.split(counts)], counts) == approx(
        gradient(examples)
    )


@key_of("01/server_time")
def simulated_server(key):
    assert parse_time(key) == approx(seconds("allreduce/parameter_server", 16, 4e9))


@key_of("02/bytes_sent")
def counted_ring(bytes_sent):
    for p, n in [(2, 64), (5, 4000), (12, 4800)]:
        assert bytes_sent(p, n) == sent("allreduce/ring", p, n)


@key_of("03/crossover")
def simulated_tie_of_ring_and_butterfly(key):
    def lead(n):
        return seconds("allreduce/ring", 16, n, "5us") - seconds("allreduce/recursive_doubling", 16, n, "5us")

    assert parse_size(key) == approx(brentq(lead, 1e4, 1e7, xtol=100), rel=1e-3)


@key_of("04/data_sheet")
def line_rates_of_the_presets(key):
    assert key == approx(cv.networks()["nvlink4"].line_rate / cv.networks()["infiniband-ndr"].line_rate)


@key_of("04/half_speed")
def simulated_ring_takes_twice_as_long(half_speed_size):
    for p, latency, bandwidth in [(3, 2e-6, 5e10), (16, 5e-5, 1e9)]:
        n = half_speed_size(p, latency, bandwidth)
        with_latency, without = (seconds("allreduce/ring", p, n, a, bandwidth) for a in (latency, 0))
        assert with_latency == approx(2 * without)


@key_of("05/finish_time")
def queue_played_tick_by_tick(finish_time):
    rng = np.random.default_rng(0)
    for _ in range(50):
        ready, durations = rng.integers(1, 6, 4).cumsum(), rng.integers(1, 6, 4)
        now = backlog = 0
        while now <= ready[-1] or backlog:
            backlog = max(backlog + durations[ready == now].sum() - 1, 0)
            now += 1
        assert finish_time(ready, durations) == now


@key_of("05/best_bucket")
def best_of_simulated_steps(key):
    model = cv.toy_model(layers=400, layer_size="10MB", backward="100ms")
    tuning = cv.tune(model, ranks=2, latency=0, bandwidth="100GB/s", bucket_overhead="4us")
    # Caps that divide the model evenly, as the rule assumes.
    caps = [10e6, 20e6, 40e6, 50e6, 80e6, 100e6]
    assert parse_size(key) == min(caps, key=lambda cap: tuning.seconds(f"{cap} B"))


@key_of("05/pack")
def ddps_own_packing(pack):
    rng = np.random.default_rng(0)
    for _ in range(50):
        sizes, cap = rng.integers(1, 10, 8).tolist(), int(rng.integers(1, 20))
        tensors = [torch.empty(size, dtype=torch.uint8) for size in sizes]
        buckets, _ = dist._compute_bucket_assignment_by_size(tensors, [cap])
        assert pack(sizes, cap) == [sum(sizes[i] for i in bucket) for bucket in buckets]


@key_of("06/premium")
def price_at_which_the_bills_are_equal(premium):
    def bill(step_seconds, hourly_price):
        return 10_000 * step_seconds / 3600 * hourly_price

    for slow, fast in [(0.3, 0.25), (5, 1)]:
        assert bill(fast, 98 * (1 + premium(slow, fast))) == approx(bill(slow, 98))


@key_of("07/busbw")
def counted_bytes_over_the_logged_time(key):
    log = cv.sample_log("alps-8")
    assert log.sizes[17] == 2**20
    assert parse_bandwidth(key) == approx(
        sent("allreduce/ring", log.ranks, 2**20) / log.seconds[17], rel=1e-3
    )


@key_of("07/tree_latency")
def simulated_chains_and_tree(tree_latency):
    nodes, gpus, launch, inside, between = 8, 4, 7e-6, 1e-6, 5e-6

    @cv.algorithm("allreduce")
    def chains_and_tree(comm, data):
        has_next, leads = (comm.rank + 1) % gpus, comm.rank % gpus == 0
        if has_next:
            comm.recv(data, source=comm.rank + 1, reduce=True)
        if leads:
            cv.get_algorithm("allreduce/tree")(comm.group(range(0, comm.size, gpus)), data)
        else:
            comm.send(data, to=comm.rank - 1)
            comm.recv(data, source=comm.rank - 1)
        if has_next:
            comm.send(data, to=comm.rank + 1)

    fabric, nvlink = (cv.Link(latency=latency, bandwidth=1e12) for latency in (between, inside))
    cluster = cv.Cluster(fabric=fabric, inside=nvlink, ranks_per_node=gpus)
    hops = cv.simulate(chains_and_tree, ranks=nodes * gpus, size=4, network=cluster).seconds
    assert tree_latency(nodes, gpus, launch, inside, between) == approx(launch + hops, rel=1e-4)


@key_of("07/median_error")
def the_standard_librarys_median(median_error):
    predicted, measured = np.random.default_rng(0).uniform(1, 9, (2, 10))
    errors = [abs(guess - truth) / truth for guess, truth in zip(predicted, measured, strict=True)]
    assert median_error(predicted, measured) == approx(statistics.median(errors))


@key_of("08/my_part")
def torch_with_the_other_units_silenced(my_part):
    rng = np.random.default_rng(0)
    x, up, down = (torch.tensor(rng.normal(size=shape)) for shape in [(3, 4), (4, 8), (8, 4)])
    parts = [my_part(x.numpy(), up.numpy(), down.numpy(), r, 3) for r in range(3)]
    assert sum(parts) == approx(((x @ up).relu() @ down).numpy())
    for r, part in enumerate(parts):
        owned = torch.tensor([0, 0, 0, 1, 1, 1, 2, 2]) == r
        assert part == approx((((x @ up).relu() * owned) @ down).numpy())


@key_of("08/message_size")
def output_of_one_ranks_slice(key):
    like = {"dtype": torch.bfloat16, "device": "meta"}
    newest_tokens = torch.empty(4, 1, 29_568 // 8, **like)
    assert parse_size(key) == torch.nn.Linear(29_568 // 8, 8192, **like)(newest_tokens).nbytes
    assert parse_size(key) == cv.estimate_inference("qwen2.5-72b", gpu="h100", ranks=8, batch=4).decode.size


@key_of("08/crossover")
def simulated_tie_of_one_shot_and_two(crossover):
    for p in (3, 8):
        n = crossover(p, 3e-6, 1 / 400e9)
        one, two = (seconds(f"allreduce/{name}", p, n, 3e-6, 400e9) for name in ("one_shot", "two_shot"))
        assert one == approx(two, rel=1e-4)


@key_of("09/full_sharding")
def counted_collectives(key):
    step = ["allgather/ring", "allgather/ring", "reduce_scatter/ring"]
    assert parse_size(key) == sum(sent(name, 8, "16GB") for name in step)


@key_of("10/busbw")
def link_on_which_a_ring_takes_that_long(key):
    assert seconds("allreduce/ring", 8, 1e9, bandwidth=key) == approx(0.05)


@key_of("11/first_mismatch")
def common_prefix_of_all_short_logs(first_mismatch):
    short = [list(calls) for length in range(3) for calls in itertools.product("ab", repeat=length)]
    for logs in itertools.product(short, repeat=3):
        shared = [n for n in range(3) if logs[0][:n] == logs[1][:n] == logs[2][:n]]
        assert first_mismatch(logs) == (-1 if logs[0] == logs[1] == logs[2] else max(shared))


@key_of("11/held_up")
def every_way_to_be_late(held_up):
    for p, q in [(1, 0.3), (7, 0.2)]:
        ways = filter(any, itertools.product([False, True], repeat=p))
        assert held_up(p, q) == approx(sum(math.prod(q if late else 1 - q for late in way) for way in ways))


@key_of("11/stuck_sum")
def torch_adding_one_after_another(key):
    assert key == sum(torch.ones(1024, dtype=torch.bfloat16).unbind()).item()
