"""Coverage and width with few clusters."""

import numpy as np

import setgeom as sg
from tests.instruments import clustered

DRAWS = 600

if __name__ == "__main__":
    print("| Clusters | SeN slab | SpN slab | Wald | Median width of SeN / Wald |")
    for count in 10, 20, 40:
        covers, ratios = [], []
        for seed in range(DRAWS):
            X, y, labels = clustered(count, seed=seed)
            fit = sg.Linear(X, y, clusters=labels).fit()
            found = [sg.interval(fit, "x1", method=method) for method in ("sen", "spn", "wald")]
            covers.append([1 in interval for interval in found])
            ratios.append(found[0].width / found[-1].width)
        shares = " | ".join(f"{share:.3f}" for share in np.mean(covers, axis=0))
        print(f"| {count} | {shares} | {np.median(ratios):.2f} |", flush=True)
