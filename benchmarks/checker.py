"""How long a proof takes, beside the recording that it starts from.

./run python benchmarks/checker.py
"""

import statistics
import timeit
from collections.abc import Callable

import collviz as cv
from collviz.schedule.record import record

RANKS = 64


def median_seconds(work: Callable[[], object]) -> float:
    return statistics.median(timeit.repeat(work, number=1, repeat=5))


def main() -> None:
    ring = cv.get_algorithm("allreduce/ring")
    cases = cv.check(ring, RANKS).proved
    checking = median_seconds(lambda: cv.check(ring, RANKS))
    recording = median_seconds(lambda: [record(ring, case.ranks, case.length) for case in cases])
    short, long = (median_seconds(lambda n=n: cv.check(ring, RANKS, length=n)) for n in (RANKS, 10**9))
    print(f"{RANKS}-rank ring, measured, median of 5")
    print(
        f"check, {len(cases)} lengths: {checking:.2f} s (target: under 1 s), {checking / recording:.1f}× recording"
    )
    print(f"10^9 elements against {RANKS}: {long / short:.2f}× the time")


if __name__ == "__main__":
    main()
