"""Writes docs/catalogue.md from the algorithm files: ./run python docs/make_catalogue.py"""

from pathlib import Path

from collviz.algorithms.lookup import catalogue
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.collectives import COLLECTIVES

PAGE = Path(__file__).with_name("catalogue.md")
OPENING = """\
<!-- Made by docs/make_catalogue.py from the algorithm files. Edit those, and run it again. -->
# The catalogue

Use an algorithm by its name, such as `"allreduce/ring"`, or get it with `cv.get_algorithm(name)`; `cv.catalogue()`
lists them all. Each works for any number of ranks, length and root unless its restrictions say otherwise, and
then it refuses and names the one to use. Set options with `.options(segments=16)` or `--option segments=16`.

Costs are modelled times on a flat network, for a length that divides evenly. Each rank has one full-duplex
port, and latencies within a step overlap. Tests hold every formula against the recorded Schedule and the simulator.

| Symbol | Meaning |
|---|---|
| p, n | ranks; bytes of the whole vector |
| α, β, γ | time per message; per byte sent; per byte added |
| lg(x) | log₂ x, rounded up |
| q, e | the largest power of two up to p; 1 if p > q, else 0 |
| f, g | (p − 1) / p; (q − 1) / q |
| S | the option `segments` |
| G, N | the option `ranks_per_node`; nodes, p / G rounded up. G defaults to the cluster's, or without one to the smallest divisor of p that is at least √p |
| h | the sum of 1 / size over all binary blocks but the largest (13 = 8 + 4 + 1 gives 1/4 + 1) |
| ones(p) | how many 1s the binary forms of 0 to p − 1 have in all |

"Thakur, Rabenseifner and Gropp (2005)" is *Optimization of Collective Communication Operations in MPICH*, IJHPCA 19(1).
The schedules follow the source of MPICH 5.0.1, NCCL 2.30 and gloo; what is credited to a paper alone is known at second hand.
"""  # noqa: E501
CLOSING = """\
## Which one would MPICH choose?

```python
import collviz as cv

today = cv.mpich_choice("allreduce", ranks=8, size="1KiB")  # MPICH 5.0.1's generic table
then = cv.paper_choice("allreduce", ranks=8, size="1KiB")  # the 2005 paper's cut-offs
print(today.algorithm, then.algorithm, then.reason)
```

Both assume a built-in, commutative operation. Where MPICH runs an algorithm that is not in the catalogue,
`algorithm` is the nearest one and `stands_in_for` names the real one.
"""


def entry(algorithm: Algorithm) -> str:
    about = algorithm.about
    assert about
    options = ", ".join(f"`{name}={value}`" for name, value in algorithm.settings.items())
    fields = {"Cost": about.cost.summary, "Restrictions": about.restrictions, "Options": options}
    lines = [f"- **{name}:** {text}" for name, text in (fields | {"Source": about.source}).items() if text]
    heading = f"### [{algorithm.name}](../collviz/algorithms/{algorithm.name}.py)"
    return "\n".join([heading, "", about.idea, "", *lines, ""])


def page() -> str:
    parts = [OPENING]
    for name, collective in COLLECTIVES.items():
        parts += [f"## {name}\n\nIn {name}, {collective.promise}.\n", *map(entry, catalogue(name))]
    return "\n".join([*parts, CLOSING])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
