"""Six confidence sets for a regression on two covariates, from one sample of 200 rows.

This is the comparison in Figure 1 of "Assumption-Lean Honest Inference for Z-functionals", on a
simulated sample of our own. It writes regions.png.
"""

import matplotlib.pyplot as plt
import numpy as np
import shapely

import setgeom as sg

rng = np.random.default_rng(1)
X = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], size=200)
truth = np.array([1.0, 1.0])
y = X @ truth + rng.normal(size=200)
fit = sg.Linear(X, y, names=["θ₁", "θ₂"]).fit()

panels = {
    "Self-normalised": {"SeN": sg.sen(fit, orient="identity"), "O-SeN": sg.sen(fit)},
    "Split-normalised": {"SpN": sg.spn(fit, orient="identity"), "O-SpN": sg.spn(fit)},
    "Gateaux-normalised": {"GaN": sg.gan(fit)},
}
shapes = [sg.polygon(region) for sets in panels.values() for region in sets.values()]
window = shapely.union_all(shapes).buffer(0.03).bounds

figure, axes = plt.subplots(1, 3, figsize=(11, 4.2), sharey=True, layout="constrained")
for ax, (title, sets) in zip(axes, panels.items(), strict=True):
    pinch = {"Pilot estimate": fit.pilot_estimate} if "GaN" in sets else {}
    sg.plot({"Wald": sg.wald(fit)} | sets, ax=ax, window=window, truth=truth, points=pinch)
    ax.set(title=title)
    ax.label_outer()
figure.suptitle("95% confidence sets for two regression coefficients, N = 200")
figure.savefig("regions.png", dpi=130)
print("Wrote regions.png")
