"""How often the checker marks the line of a slip in a lesson's solution, and whether its advice cures it.

./run python benchmarks/blame.py
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.mutants import SOLUTIONS, blame, mutants


def main() -> None:
    for name, (text, ranks) in SOLUTIONS.items():
        print(f"{name}: {blame(mutants(text), ranks)}")


if __name__ == "__main__":
    main()
