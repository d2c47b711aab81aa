"""The long run of hostile problems: `python -m tests.benchmarks.hostile [FIRST LAST [JOBS]]`."""

import sys
from collections import Counter

from joblib import Parallel, delayed

from tests.hostile import check


def timed(seed):
    times = []
    return check(seed, times), times


def main(first=0, last=2000, jobs=-1):
    failed, times, totals = 0, [], Counter()
    runs = Parallel(jobs, return_as="generator")(map(delayed(timed), range(first, last)))
    for failures, spent in runs:
        failed += bool(failures)
        times += spent
        for line in failures:
            print(line, flush=True)
    for seconds, _, name in times:
        totals[name] += seconds
    print(f"{last - first} problems, {failed} with a failure, {totals.total():.0f} CPU seconds")
    print("Slowest calls:", *(f"{t:.1f} s, seed {s}, {n};" for t, s, n in sorted(times)[:-9:-1]))
    print("Costliest tasks:", *(f"{t:.1f} s, {n};" for n, t in totals.most_common(8)))
    return failed


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])) > 0)
