"""Pictures of sets and of tables of intervals."""

from setgeom.plotting.band import plot_band
from setgeom.plotting.forest import plot_intervals
from setgeom.plotting.pairs import plot_pairs
from setgeom.plotting.regions import notebook_svg, plot

__all__ = ["notebook_svg", "plot", "plot_band", "plot_intervals", "plot_pairs"]
