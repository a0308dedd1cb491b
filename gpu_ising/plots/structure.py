"""The correlation function, the distribution of cluster sizes, and the means on a graph."""

import textwrap

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gpu_ising.errors import InputError
from gpu_ising.plots.given import require_result_of
from gpu_ising.plots.style import new_figure, paper_style, series_styles

_LABELS = {
    "correlation": (r"distance $r$ (cells)", r"correlation $G(r)$"),
    "cluster_density": (r"cluster size $s$", r"clusters a site, $n_s$"),
}
# What each mean is drawn against, and the two labels.
_MEANS = {
    "edge_correlation": ("edge_coupling", r"coupling $J$", r"$\langle s s' \rangle$ on an edge"),
    "mean_spin": ("node_field", r"field $h$", r"$\langle s \rangle$ at a node"),
}
_MOST_MARKERS = 2000
# In characters. The legend takes its width from the panels.
_TITLE_WIDTH = 20
# In errors. Noise alone may put a decayed correlation so far below zero.
_NOISE = 4


def correlations(result: xr.Dataset) -> Figure:
    """What `gpu_ising.correlations` returned. Logarithmic axes leave out what is lost in noise."""
    require_result_of("correlations", result)
    names = [name for name in _LABELS if name in result]
    if "mean_spin" in result and "correlation" not in result:
        names += ["edge_correlation", *["mean_spin"] * bool(result["node_field"].any())]
    if not names:
        raise InputError("there is nothing to draw, since no temperature converged")
    shown = result if "temperature" in result.dims else result.expand_dims("temperature")
    shown = shown.isel(temperature=shown["converged"].values)
    with paper_style():
        figure = new_figure(2.9)
        for panel, name in zip(
            figure.subplots(1, len(names), squeeze=False)[0], names, strict=True
        ):
            (_draw_means if name in _MEANS else _draw)(panel, shown, name)
        handles, labels = figure.axes[0].get_legend_handles_labels()
        title = textwrap.fill(str(result.attrs["model"]), _TITLE_WIDTH).replace("$", r"\$")
        if (count := result.attrs.get("realisations", 1)) > 1:
            title += f"\n{count} realisations"
        figure.legend(handles, labels, loc="outside right center", title=title)
    return figure


def _draw_means(panel: Axes, result: xr.Dataset, name: str) -> None:
    """Against the coupling or field, or in their order if those hardly differ."""
    against, x_label, y_label = _MEANS[name]
    places, dimension = result[against].values, result[name].dims[1]
    if len(np.unique(places)) <= min(2, len(places) - 1):
        places, x_label = np.arange(len(places)), f"number of the {dimension}"
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    many, styles = len(places) > _MOST_MARKERS, series_styles(len(result["temperature"]))
    for row, temperature in enumerate(result["temperature"].values):
        colour, marker = next(styles)
        panel.errorbar(
            places,
            result[name].values[row],
            None if many else result[f"{name}_error"].values[row],
            color=colour,
            marker="." if many else marker,
            markersize=1 if many else 2.5,
            markerfacecolor=colour if many else "none",
            markeredgewidth=0 if many else 0.6,
            linestyle="none",
            elinewidth=0.6,
            rasterized=many,
            label=f"$T$ = {temperature:.4g}",
        )
    panel.set(xlabel=x_label, ylabel=y_label)


def _draw(panel: Axes, result: xr.Dataset, name: str) -> None:
    values, errors = result[name].values, result[f"{name}_error"].values
    places = result[result[name].dims[1]].values.astype(float)
    if name == "cluster_density":  # the middle of a bin, on a logarithmic axis
        places = np.sqrt(places * np.minimum(2 * places - 1, result.attrs["n_sites"]))
    logarithmic = (values >= -_NOISE * errors).all() and (values[:, places > 0] > 0).any()
    styles = series_styles(len(values))
    for row, temperature in enumerate(result["temperature"].values):
        lost = logarithmic & ((places == 0) | (values[row] <= 2 * errors[row]))
        colour, marker = next(styles)
        panel.errorbar(
            np.where(lost, np.nan, places),
            np.where(lost, np.nan, values[row]),
            errors[row],
            color=colour,
            marker=marker,
            markersize=2.5,
            markerfacecolor="none",
            markeredgewidth=0.6,
            linewidth=0.6,
            label=f"$T$ = {temperature:.4g}",
        )
    scale = "log" if logarithmic else "linear"
    panel.set(xlabel=_LABELS[name][0], ylabel=_LABELS[name][1], xscale=scale, yscale=scale)
    if name == "correlation" and result.attrs.get("correlation_is_squared"):
        kind = "connected" if result.attrs.get("correlation_is_connected") else "spin-glass"
        panel.set_ylabel(rf"{kind} correlation $G_\mathrm{{SG}}(r)$")
    elif name == "correlation" and result.attrs.get("spins_are_staggered"):
        panel.set_ylabel(r"staggered correlation $G(r)$")
    if logarithmic and name == "correlation":  # under a decade, 2 x 10^0 and the like would collide
        panel.set_xscale("log", base=2)
        panel.xaxis.set_major_formatter("{x:g}")
