"""How often the checker marks the line of a slip in a lesson's solution, and whether its advice cures it.

./run python -m benchmarks.blame
"""

from tests.support.mutants import SOLUTIONS, blame, mutants


def main() -> None:
    for name, (text, ranks) in SOLUTIONS.items():
        print(f"{name}: {blame(mutants(text), ranks)}")


if __name__ == "__main__":
    main()
