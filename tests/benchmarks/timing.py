"""The stopwatch and the report line that every benchmark shares."""

import os
import time


def cpu():
    """User and system seconds so far, of this process and of the children that it has awaited."""
    spent = os.times()
    return time.process_time() + spent.children_user + spent.children_system


def seconds(work, repeats=5, budget=10.0, clock=time.perf_counter):
    """The best time of several runs, stopping once they have used up the budget."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def report(work, ours, peer, target):
    """Print one row of a Markdown table. `ours` and `peer` are seconds."""
    ratio = peer / ours
    verdict = "met" if ratio >= target else "MISSED"
    times = f"{1e3 * ours:,.1f} ms", f"{1e3 * peer:,.1f} ms"
    cells = work, *times, f"{ratio:,.{1 + (ratio < 2)}f}×"
    print(f"| {' | '.join(cells)} | {target}× {verdict} |", flush=True)
