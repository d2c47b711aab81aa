"""The three sets of "On the Precise Asymptotics of Universal Inference", on one simulated sample.

Studentizing guards against a wrong model, and the bias correction then takes back the width that
is not needed. It writes universal_sets.png.
"""

import numpy as np

import setgeom as sg

rng = np.random.default_rng(0)
X = rng.normal(size=(500, 2))
truth = np.array([1.0, 1.0]) / np.sqrt(2)
fit = sg.Linear(X, X @ truth + rng.normal(size=500), names=["θ₁", "θ₂"]).fit()

sets = {
    "Universal": sg.universal(fit, sigma=1),
    "Studentized": sg.studentized(fit),
    "Bias-corrected": sg.bias_corrected(fit),
}
for label, region in sets.items():
    print(f"{label:15} area {sg.polygon(region).area:.4f}, covers: {region.contains(truth)}")

ax = sg.plot(sets, truth=truth, points={"Pilot estimate": fit.pilot_estimate})
ax.figure.savefig("universal_sets.png", dpi=130)
print("Wrote universal_sets.png")
