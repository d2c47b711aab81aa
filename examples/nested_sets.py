"""The bias-corrected set lies inside the studentized one. It writes nested_sets.png.

The correction adds a semidefinite term to the statistic, so the inclusion is proved, although both
boundaries pass through the pilot estimate.
"""

import numpy as np

import setgeom as sg

rng = np.random.default_rng(0)
X = rng.normal(size=(500, 2))
truth = np.array([1.0, -1.0])
fit = sg.Linear(X, X @ truth + rng.normal(size=500), names=["a", "b"]).fit()
inner, outer = sg.bias_corrected(fit), sg.studentized(fit)

print("Bias-corrected inside studentized:", sg.is_subset(inner, outer))
print("Studentized inside bias-corrected:", sg.is_subset(outer, inner))
kept = inner.contains(sg.sample(outer, 10_000)).mean()
print(f"The correction keeps {kept:.0%} of the area")
print(f"It takes off up to {sg.hausdorff(outer, inner, directed=True, rtol=1e-2):.3g}")

ax = sg.plot([outer, inner], truth=truth, points={"Pilot estimate": fit.pilot_estimate})
ax.figure.savefig("nested_sets.png", dpi=130)
print("Wrote nested_sets.png")
