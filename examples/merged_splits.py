"""One confidence set from several sample splits, by majority vote. It writes merged_splits.png.

If each of k sets misses with chance α/2, then by Markov's inequality at least half of them miss
with chance at most α, however they depend on each other (Gasparin and Ramdas, "Merging uncertainty
sets via majority vote"). So the points in more than half of the sets form a set of level 1 - α.
It is the union, over all majorities, of their intersections.
"""

from functools import reduce
from itertools import combinations
from operator import and_, or_

import numpy as np

import setgeom as sg

ALPHA, SPLITS = 0.05, 5

rng = np.random.default_rng(0)
X = rng.normal(size=(500, 2))
truth = np.array([1.0, -1.0])
model = sg.Linear(X, X @ truth + rng.normal(size=500), names=["a", "b"])

votes = [sg.universal(model.fit(rng=seed), ALPHA / 2, sigma=1) for seed in range(SPLITS)]
majorities = [reduce(and_, chosen) for chosen in combinations(votes, SPLITS // 2 + 1)]
# The operators know only the union bound, so the sharper miss rate is stated here.
merged = reduce(or_, majorities).labelled("Majority vote", ALPHA)

for seed, vote in enumerate(votes):
    print(f"Split {seed}: a in {sg.project(vote, 'a')}, area {sg.polygon(vote).area:.4f}")
print(f"Merged:  a in {sg.project(merged, 'a')}, area {sg.polygon(merged).area:.4f}")
print("Covers the truth:", merged.contains(truth))
print("Within the union of the splits:", sg.is_subset(merged, reduce(or_, votes)))

splits = {f"Split {seed}": vote for seed, vote in enumerate(votes)}
ax = sg.plot({**splits, merged.label: merged}, truth=truth)
ax.figure.savefig("merged_splits.png", dpi=130)
print("Wrote merged_splits.png")
