"""Monte Carlo studies of confidence sets: designs, the runner, summaries and figures."""

from setgeom.studies import designs, theory
from setgeom.studies.figures import plot_study
from setgeom.studies.runner import study
from setgeom.studies.store import load_study
from setgeom.studies.summary import summarize

__all__ = ["designs", "load_study", "plot_study", "study", "summarize", "theory"]
