"""A prediction's right answer says what the lesson's own experiment then shows."""

import math

import pytest

import collviz as cv
from collviz.course import load_lesson
from collviz.course.lesson import lesson_names

LINK = cv.Link(latency="5us", bandwidth="100Gb/s")


def time(algorithm, ranks, size, network=LINK, **options):
    return cv.simulate(algorithm, ranks=ranks, size=size, network=network, **options).seconds


def ring(*arguments, **options):
    return time("allreduce/ring", *arguments, **options)


def vectors(algorithm, ranks):
    card = cv.scorecard(algorithm, ranks)
    return card.busiest_bytes / card.size


def exposed_ms(cap, bandwidth, overhead, **shape):
    model = cv.toy_model(**shape)
    tuning = cv.tune(model, ranks=2, latency=0, bandwidth=bandwidth, bucket_overhead=overhead)
    return 1e3 * (tuning.seconds(cap) - model.seconds)


def logged(name, size):
    log = cv.sample_log(name)
    return log.seconds[list(log.sizes).index(size)]


SERVER, HALVING = "allreduce/parameter_server", "allreduce/rabenseifner"
DOUBLING = "allreduce/recursive_doubling"
LINE = cv.get_algorithm("broadcast/pipelined_chain").options(segments=64)
LARGE = {"layer_size": "10MB", "backward": "100ms"}

# Words of the right answer, the figure that they stand for, and the experiment.
CLAIMS = {
    "01/more_ranks": ("twentyfold", 20, lambda: time(SERVER, 64, "1GB") / time(SERVER, 4, "1GB")),
    "01/shared_evenly": ("two vectors", 2, lambda: vectors("allreduce/ring", 64)),
    "03/smaller_vector": ("Hardly any", 1, lambda: ring(64, "256KiB") / ring(64, "256B")),
    "03/race": ("over 400 µs", 400e-6 - 55e-6, lambda: time(DOUBLING, 8, "4MiB") - ring(8, "4MiB")),
    "03/halving": ("1.875", 1.875, lambda: vectors(HALVING, 16)),
    "03/thirteen": ("double", 2, lambda: time(HALVING, 13, "16MiB") / time(HALVING, 16, "16MiB")),
    "04/same_speed": ("a tenth", 1, lambda: ring(64, "1GiB", "tcp-100g") / ring(64, "1GiB", "infiniband-edr")),
    "04/ring_on_a_pod": ("50 GB/s", 50e9, lambda: 2**30 * 62 / 32 / ring(32, "1GiB", "dgx-h100")),
    "04/collisions": ("one chance in 400", 400, lambda: 8**8 / math.factorial(8)),
    "05/eight_buckets": ("4 ms", 4, lambda: exposed_ms(25, "7GB/s", 0, layers=8, layer_size="25MiB", backward="40ms")),
    "05/embedding": ("10 ms", 10, lambda: exposed_ms("40MB", "100GB/s", "4us", layers=300, embedding="1GB", **LARGE)),
    "05/slow_network": ("300 ms", 300, lambda: exposed_ms("10MB", "10GB/s", "4us", layers=400, **LARGE)),
    "07/sixteen_times": ("90 µs", 90e-6, lambda: min(cv.sample_log("alps-128").seconds)),
    "07/bump": ("seven times", 7, lambda: logged("alps-2", 2**20) / logged("alps-2", 2**21)),
    "07/long_vector": ("96 ms", 96e-3, lambda: logged("alps-128", 2**32)),
    "09/chain": ("three times", 3, lambda: time("broadcast/binomial", 16, "256MiB") / time(LINE, 16, "256MiB")),
    "09/bruck": ("three times", 3, lambda: vectors("alltoall/bruck", 64) / vectors("alltoall/pairwise", 64)),
    "11/one_slow": ("4 times", 4, lambda: ring(8, "1MiB", slow_ranks={3: 4}) / ring(8, "1MiB")),
}  # fmt: skip


@pytest.mark.parametrize("name", CLAIMS)
def test_the_right_answer_is_within_a_tenth_of_the_experiment(name):
    number, question = name.split("/")
    lesson = load_lesson(next(lesson for lesson in lesson_names() if lesson.startswith(number)))
    answer = next(answer for answer in lesson.predictions[question].answers if answer.is_right)
    words, figure, experiment = CLAIMS[name]
    assert words in f"{answer.text} {answer.why}"
    assert experiment() == pytest.approx(figure, rel=0.1)
