"""Pictures of sets and of tables of intervals."""

from setgeom.plotting.forest import plot_intervals
from setgeom.plotting.regions import notebook_svg, plot, plot_pairs
from setgeom.plotting.style import PALETTE, plain

__all__ = ["PALETTE", "notebook_svg", "plain", "plot", "plot_intervals", "plot_pairs"]
