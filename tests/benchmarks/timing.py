"""The stopwatch and the report line that every benchmark shares."""

import time


def seconds(work, repeats=5, budget=10.0):
    """The best wall time of several runs, stopping once they have used up the budget."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def report(work, ours, peer, target):
    """Print one row of a Markdown table. `ours` and `peer` are seconds."""
    ratio = peer / ours
    verdict = "met" if ratio >= target else "MISSED"
    cells = work, f"{1e3 * ours:,.1f} ms", f"{1e3 * peer:,.1f} ms", f"{ratio:,.1f}×"
    print(f"| {' | '.join(cells)} | {target}× {verdict} |", flush=True)
