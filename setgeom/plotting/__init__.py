"""Pictures of sets and of tables of intervals."""

from setgeom.plotting.forest import plot_intervals
from setgeom.plotting.regions import notebook_svg, plot, plot_pairs

__all__ = ["notebook_svg", "plot", "plot_intervals", "plot_pairs"]
