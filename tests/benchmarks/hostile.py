"""The long run of hostile problems: `python -m tests.benchmarks.hostile --help`."""

import argparse
import sys
from collections import Counter

from joblib import Parallel, delayed

from tests.hostile import FAMILIES, run


def outcomes(family, seed):
    return seed, list(run(family, seed))


def report(family, seeds, jobs):
    """Print each failure and a summary, and return the number of problems that failed."""
    failed, refused, calls, totals = 0, 0, [], Counter()
    problems = (delayed(outcomes)(family, seed) for seed in seeds)
    for seed, found in Parallel(jobs, return_as="generator")(problems):
        failed += any(outcome.failure for outcome in found)
        for outcome in found:
            refused += outcome.refused
            totals[outcome.task] += outcome.seconds
            calls.append((outcome.seconds, seed, outcome.task))
            if outcome.failure:
                print(outcome.failure, flush=True)
    print(
        f"{family}: {len(seeds)} problems, {failed} with a failure; {len(calls)} tasks, "
        f"{refused} rightly refused; {totals.total():.0f} CPU seconds"
    )
    print("  Slowest:", *(f"{t:.1f} s, seed {s}, {n};" for t, s, n in sorted(calls)[:-5:-1]))
    print("  Costliest:", *(f"{t:.1f} s, {n};" for n, t in totals.most_common(4)), flush=True)
    return failed


def main():
    parser = argparse.ArgumentParser(description="Run hostile problems, and print each failure.")
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--seeds", nargs=2, type=int, default=[0, 500], metavar=("FIRST", "STOP"))
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    return sum(report(name, range(*options.seeds), options.jobs) for name in options.families)


if __name__ == "__main__":
    sys.exit(main() > 0)
