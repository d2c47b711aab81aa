"""Who voted for Dole in 1996? Honest, Wald and profile intervals for a logistic regression."""

from pathlib import Path

import pandas as pd

import setgeom as sg

frame = pd.read_csv(Path(__file__).parent / "data" / "anes96.csv")
fit = sg.GLM.from_formula("vote ~ selfLR + age + educ + income", frame, family="logistic").fit()
print(sg.intervals(fit).round(3).to_string())

print("\nProfile intervals, which assume that the model is right:")
profile = sg.likelihood_ratio(fit, df=1)
for name in fit.names:
    found = sg.project(profile, name)
    print(f"  {name:<10} {found}  {found.status}")
