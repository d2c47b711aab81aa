"""Monte Carlo studies of confidence sets: designs, the runner, summaries and figures."""

from setgeom.studies import designs, theory

__all__ = ["designs", "theory"]
