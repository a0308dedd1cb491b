"""Figures, as matplotlib objects. Nothing here touches pyplot's state."""

from gpu_ising.plots.chains import autocorrelation, series
from gpu_ising.plots.configurations import animate, snapshots
from gpu_ising.plots.critical import collapse, crossings, scaling
from gpu_ising.plots.distributions import histograms
from gpu_ising.plots.dynamics import hysteresis, time_series
from gpu_ising.plots.edge_states import representations
from gpu_ising.plots.mixing import mixing_times
from gpu_ising.plots.observables import plot
from gpu_ising.plots.overlaps import overlap_distribution
from gpu_ising.plots.scans import isotherms, phase_diagram
from gpu_ising.plots.structure import correlations
from gpu_ising.plots.style import save

__all__ = [
    "animate",
    "autocorrelation",
    "collapse",
    "correlations",
    "crossings",
    "histograms",
    "hysteresis",
    "isotherms",
    "mixing_times",
    "overlap_distribution",
    "phase_diagram",
    "plot",
    "representations",
    "save",
    "scaling",
    "series",
    "snapshots",
    "time_series",
]
