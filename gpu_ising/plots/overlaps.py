"""The distribution P(q) of the overlap between two replicas."""

import math

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpu_ising.analysis.glass import OVERLAP_EDGES
from gpu_ising.errors import InputError
from gpu_ising.jobs.sweep.analyzing import Analysis, load_all
from gpu_ising.jobs.sweep.loading import rows_of, scan_of, selection
from gpu_ising.jobs.sweep.overlaps import distribution_at
from gpu_ising.observables.overlap import OVERLAP
from gpu_ising.plots import marks
from gpu_ising.plots.marks import Drawn, Style
from gpu_ising.plots.style import new_figure, paper_style, series_styles

_MOST_PANELS, _COLUMNS, _ROW_INCHES = 6, 3, 2.3


def overlap_distribution(
    result: Drawn,
    *,
    size: int | str | None = None,
    temperature: float | str | None = None,
    realisation: int | None = None,
) -> Figure:
    """P(q) of each size within one standard error, with a panel for each of up to six temperatures.

    It is the average over the realisations, unless one is given. `result` is as for `plot`, and
    `size` and `temperature` choose as for `gpu_ising.series`.
    """
    results = result.results if isinstance(result, Analysis) else load_all(result)
    if name := scan_of(results[0]):
        raise InputError(f"this figure is of one {name} of a scan; select it, or give `{name}`")
    rows = [row for one in results for row in rows_of(selection(one, size, temperature))]
    if not (rows := [row for row in rows if OVERLAP.mean in row]):
        raise InputError(
            "this sweep did not measure the overlap: that takes two replicas or more, and a "
            "frustrated model or `order='overlap'`"
        )
    points: dict[float, dict[str, xr.Dataset]] = {}
    for row in sorted(rows, key=lambda row: row["n_sites"].item()):
        for index in np.flatnonzero(row[OVERLAP.mean].notnull()):
            point = row.isel(temperature=index)
            points.setdefault(point["temperature"].item(), {})[row["model"].item()] = point
    if not points:
        raise InputError("no point has converged, so there is nothing to draw")

    # After a search, few temperatures have every size.
    most = max(map(len, points.values()))
    shown = sorted(
        points if len(points) <= _MOST_PANELS else (at for at in points if len(points[at]) == most)
    )
    spread = np.linspace(0, len(shown) - 1, min(len(shown), _MOST_PANELS))
    shown = [shown[round(place)] for place in spread]
    sites = {name: point["n_sites"].item() for at in shown for name, point in points[at].items()}
    styles = dict(zip(sorted(sites, key=sites.__getitem__), series_styles(len(sites)), strict=True))
    lines = math.ceil(len(shown) / _COLUMNS)
    with paper_style():
        figure = new_figure(_ROW_INCHES * lines + 0.5)
        for place, at in enumerate(shown, start=1):
            panel = figure.add_subplot(lines, math.ceil(len(shown) / lines), place, label=f"{at:g}")
            panel.set_title(f"$T$ = {at:.5g}", fontsize=9)
            for model, point in points[at].items():
                _draw(panel, point, realisation, styles[model])
            panel.set(xlabel="overlap $q$", ylabel="$P(q)$", xlim=(-1, 1), ylim=(0, None))
            panel.locator_params(nbins=5)
        marks.add_legend(
            figure, [marks.entry(_text(name), color=own[0]) for name, own in styles.items()]
        )
        counts = {row.attrs["realisations"] for row in rows}
        if realisation is not None:
            figure.supxlabel(f"realisation {realisation}", fontsize=9)
        elif len(counts) == 1 and max(counts) > 1:
            figure.supxlabel(f"averaged over {max(counts):,} realisations", fontsize=9)
    return figure


def _draw(panel: Axes, point: xr.Dataset, realisation: int | None, style: Style) -> None:
    (values, errors), colour = distribution_at(point, realisation), style[0]
    panel.stairs(
        values + errors,
        OVERLAP_EDGES,
        baseline=values - errors,
        fill=True,
        color=colour,
        alpha=0.3,
        lw=0,
    )
    panel.stairs(
        values, OVERLAP_EDGES, baseline=None, color=colour, lw=0.8, label=point["model"].item()
    )


def _text(name: str) -> str:
    return name.replace("$", r"\$")
