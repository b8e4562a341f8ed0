"""How well fits predict runs that they have not seen, beside the textbook ring formula.

    python benchmarks/prediction.py

It uses the measurements that ship with collviz. Errors are medians over sizes of |modelled / measured − 1|.
"""

import time

import numpy as np

import collviz as cv
from collviz.measurements.fitting import median_error
from collviz.measurements.logs import SAMPLES, sample_log

CASES = [("alps", (2, 4, 8)), ("polaris", (2, 8)), ("alps", (2,)), ("polaris", (2,))]


def textbook_ring(fitted, run):
    """2(p−1)α + 2(p−1)/p·nβ, with α and β read off the two ends of the largest fitted run."""
    p, q = fitted.ranks, run.ranks
    alpha = fitted.seconds.min() / (2 * (p - 1))
    beta = 1 / fitted.busbw.max()
    return 2 * (q - 1) * alpha + 2 * (q - 1) / q * run.sizes * beta


def main():
    print(
        "| Cluster | Fitted on | Nodes | Error | Uncorrected | Worst point | In band | Band | Textbook ring |"
    )
    print("|---|---|--:|--:|--:|--:|--:|---|--:|")
    slowest = 0.0
    for cluster, counts in CASES:
        seen = [sample_log(f"{cluster}-{nodes}") for nodes in counts]
        start = time.perf_counter()
        fit = cv.fit(seen)
        slowest = max(slowest, time.perf_counter() - start)
        for run in (sample_log(name) for name in SAMPLES if name.startswith(f"{cluster}-")):
            result = fit.compare(run)
            uncorrected = fit.physical_seconds(fit.job("allreduce", run.sizes, run.ranks, run.nodes))
            down, up = (np.median(edge / result.seconds) - 1 for edge in (result.low, result.high))
            cells = [
                cluster.capitalize(),
                ", ".join(map(str, counts)),
                f"{run.nodes} (fitted)" if run.nodes in counts else f"**{run.nodes}**",
                f"{result.median_error:.0%}",
                f"{median_error(uncorrected, run.seconds):.0%}",
                f"{max(result.errors, key=lambda error: abs(np.log1p(error))):+.0%}",
                f"{result.coverage:.0%}",
                f"{down:+.0%} to {up:+.0%}",
                f"{median_error(textbook_ring(seen[-1], run), run.seconds):,.0%}",
            ]
            print(f"| {' | '.join(cells).replace('-', '−')} |")
    print(f"\nThe slowest fit took {slowest:.1f} s (measured).")


if __name__ == "__main__":
    main()
