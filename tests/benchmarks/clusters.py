"""Coverage and width with few clusters."""

import numpy as np

import setgeom as sg
from tests.instruments import clustered

DRAWS = 600
METHODS = ("leave_out", "sen", "spn", "wald")

if __name__ == "__main__":
    print("| Clusters | Leave-out | SeN | SpN | Wald | Width / Wald: leave-out | SeN |")
    for count in 10, 20, 40:
        covers, ratios = [], []
        for seed in range(DRAWS):
            X, y, labels = clustered(count, seed=seed)
            fit = sg.Linear(X, y, clusters=labels).fit()
            found = [sg.interval(fit, "x1", method=method) for method in METHODS]
            covers.append([1 in interval for interval in found])
            ratios.append([honest.width / found[-1].width for honest in found[:2]])
        shares = " | ".join(f"{share:.3f}" for share in np.mean(covers, axis=0))
        widths = " | ".join(f"{ratio:.2f}" for ratio in np.median(ratios, axis=0))
        print(f"| {count} | {shares} | {widths} |", flush=True)
