"""Merging intervals over splits by majority vote.

If each of k intervals misses with chance α/2, then by Markov's inequality at least half of them
miss with chance at most α, however they depend on each other.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from setgeom.errors import FitError
from setgeom.models.fit import Fit
from setgeom.results import Interval, Pair, Status, weakest


def resplit(fit: Fit, count: int) -> Iterator[Fit | FitError]:
    """New splits with the same share and estimator. A larger count extends a smaller one."""
    share = fit.counts[0] / fit.model.units.count
    for seed in np.random.SeedSequence(fit.seed).spawn(count):
        try:
            new = fit.model.fit(share, np.random.default_rng(seed), fit.estimator)
            _ = new.pilot_solution, new.evaluation.solution
            yield new
        except FitError as error:
            yield error


def abstention(error: FitError) -> Interval:
    """The vote of a split that has no estimate, as under separation: it rules nothing out."""
    return Interval(-np.inf, np.inf, notes=(str(error).partition(";")[0],))


def majority(votes: Sequence[Interval], rtol: float) -> Interval:
    """The values in more than half of the intervals.

    The vote is monotone, so outer bounds give outer bounds and inner ones give inner ones.
    """
    outer = _covered((piece for vote in votes for piece in vote.pieces), len(votes))
    attained = (
        (max(low, vote.inner[0]), min(high, vote.inner[1]))
        for vote in votes
        for low, high in vote.pieces
    )
    inner = _covered(attained, len(votes))
    status = weakest(vote.status for vote in votes)
    # The ends of a gap have no attained values to show how sharp they are.
    is_blurred = any(vote.status != Status.EXACT and vote.width == np.inf for vote in votes)
    if status != Status.LOCAL and outer.width < np.inf and not is_blurred:
        gaps = [abs(a - b) for a, b in zip(outer, inner, strict=True) if a != b]
        status = Status.EXACT if max(gaps, default=0) <= rtol * outer.width else Status.BOUNDED
    low, high = (
        next((vote.witnesses[side] for vote in votes if vote.inner[side] == end), None)
        for side, end in enumerate(inner)
    )
    notes = Counter(note for vote in votes for note in vote.notes)
    return replace(
        outer,
        inner=(inner.low, inner.high),
        status=status,
        witnesses=(low, high),
        notes=tuple(
            note if count == len(votes) else f"in {count} of {len(votes)} splits, {note}"
            for note, count in notes.items()
        ),
    )


def _covered(pieces: Iterable[Pair], voters: int) -> Interval:
    """Sweep over the ends. Pieces are closed, so at a tie one opens before another closes."""
    ends = sorted(end for low, high in pieces if low <= high for end in ((low, -1), (high, 1)))
    depth, edges = 0, []
    for place, closing in ends:
        before, depth = depth, depth - closing
        if (2 * before > voters) != (2 * depth > voters):
            edges.append(place)
    return Interval.union(zip(edges[::2], edges[1::2], strict=True))
