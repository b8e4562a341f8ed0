"""The one model of NCCL: what it would choose, why, and how long that really takes.

Read the files in this order:
    job.py          what NCCL finds out about the machines
    tuning.py       its own estimates, by which it chooses
    rules.py        what it may choose from, and NCCL_ALGO and NCCL_PROTO
    timing.py       how long each choice really takes
    explanation.py  all of that for one size, in words
    model.py        the Library
"""

from collviz.costs.libraries.nccl.explanation import Explanation
from collviz.costs.libraries.nccl.job import COLLECTIVES, Choice
from collviz.costs.libraries.nccl.model import Nccl

__all__ = ["COLLECTIVES", "Choice", "Explanation", "Nccl"]
