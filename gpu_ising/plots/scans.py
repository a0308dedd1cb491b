"""The figures of a scan: isotherms against the field or coupling, and a phase diagram."""

import math
from itertools import groupby
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from gpu_ising.analysis import format_estimate
from gpu_ising.analysis.glass import Q
from gpu_ising.errors import InputError
from gpu_ising.jobs.sweep.analyzing import Analysis, load_all
from gpu_ising.jobs.sweep.loading import axis_of, own_names, planned_part, rows_of, scan_of
from gpu_ising.jobs.sweep.scans import SYMBOLS
from gpu_ising.observables import plain, with_mean
from gpu_ising.observables.energy import ENERGY
from gpu_ising.observables.magnetization import SIGNED
from gpu_ising.plots import marks
from gpu_ising.plots.marks import CRITICAL, Drawn, entry
from gpu_ising.plots.style import new_figure, paper_style, series_styles

_LABELS = {"field": r"field $h$", "coupling": r"coupling $J$", "temperature": marks.TEMPERATURE}
_LABELS["beta"] = r"$\beta = 1/T$"
_ROW_INCHES = 2.0
_MOST_LINES = 40
_TRANSITION: dict[str, Any] = {"color": "crimson", "linestyle": "", "markersize": 4.5}
_TRANSITIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "critical": (r"$T_c$", _TRANSITION | {"marker": "o", "markerfacecolor": "white"}),
    "first_order": ("first order", _TRANSITION | {"marker": "s"}),
    "unresolved": ("order unresolved", _TRANSITION | {"marker": "D", "markerfacecolor": "white"}),
}
# A search begins far above Tc, where there is nothing to see.
_SHOWN_OVER_TC = 1.6


def isotherms(result: Drawn) -> Figure:
    """Each observable of a scan against the scanned value, for each size and temperature.

    In a field the signed magnetisation leads. Lines only join the points.
    """
    summary, rows, name = _read(result)
    lines, axis = _lines(rows, name), axis_of(rows[0])
    if len(lines) > _MOST_LINES:
        raise InputError("there are too many isotherms; select some, or draw the phase diagram")
    orders = dict.fromkeys(with_mean(row["order_parameter"].item()) for row in rows)
    built_in = (SIGNED, ENERGY, *orders) if name == "field" else (*orders, ENERGY)
    observables = (*built_in, *map(plain, own_names(rows[0])))
    panels = [one for each in observables for one in each.estimates if one.name in rows[0]]
    width = 4 if name == "field" else 3  # so that the order parameter has a row of its own
    labels = [f"{size}, {'T' if axis == 'temperature' else 'β'} = {at:.7g}" for size, at in lines]
    styles = dict(zip(labels, series_styles(len(lines)), strict=True))
    critical = summary.get("critical_fields", ())
    with paper_style():
        height = math.ceil(len(panels) / width)
        figure = new_figure(_ROW_INCHES * height + 0.4)
        for place, quantity in enumerate(panels, start=1):
            first = next(iter(figure.axes), None)
            panel = figure.add_subplot(height, width, place, label=quantity.name, sharex=first)
            panel.set(xlabel=_LABELS[name], ylabel=quantity.label)
            panel.locator_params(nbins=5)
            crosses = np.cumsum([not line["converged"].all() for line in lines.values()])
            for label, line, row in zip(labels, lines.values(), crosses, strict=True):
                named = line.assign_coords(model=label)
                marks.draw_points(panel, named, quantity.name, name, styles[label], row, True)
            for one in critical:
                panel.axvline(one["field"], **CRITICAL, zorder=0)
            values = [line[quantity.name].values for line in lines.values()]
            marks.choose_scale(panel, np.concatenate(values), quantity.logarithmic)
        handles = marks.model_entries(styles)
        handles += [entry(f"$h_c$ = {_estimate(one, 'field')}", **CRITICAL) for one in critical]
        if not all(line["converged"].all() for line in lines.values()):
            handles.append(entry("not converged", **marks.MISSING, color="0.35"))
        marks.add_legend(figure, handles)
    return figure


def phase_diagram(result: Drawn) -> Figure:
    """The largest size's order parameter over the scanned value and T, with the transitions found.

    Each point colours the area that is nearest to it. A scan that holds several order parameters
    shows at each value its own, and a field that leaves none shows the signed magnetisation.
    """
    summary, rows, name = _read(result)
    largest = max(row["n_sites"].item() for row in rows if planned_part(row)["beta"].size)
    columns = {row[name].item(): row for row in rows if row["n_sites"] == largest}
    columns = {value: planned_part(columns[value]) for value in sorted(columns)}
    if len({t for row in columns.values() for t in row["temperature"].values}) < 2:
        raise InputError("a phase diagram needs several temperatures; draw the isotherm")
    axis = "beta" if any((row["beta"] == 0).any() for row in rows) else axis_of(rows[0])
    shown = {value: with_mean(row["order_parameter"].item()) for value, row in columns.items()}
    if is_signed := name == "field" and {one.series for one in shown.values()} == {SIGNED.series}:
        shown = dict.fromkeys(shown, SIGNED)
    colours = {
        "cmap": "PuOr" if is_signed else "viridis",
        "vmin": -1 if is_signed else 0,
        "vmax": 1,
    }
    with paper_style():
        figure = new_figure(4.4)
        panel = figure.add_subplot(label="phase diagram", facecolor="0.85")
        panel.set(xlabel=_LABELS[name], ylabel=_LABELS[axis])
        edges, missing = _edges(np.array(list(columns))), False
        for at, (value, row) in enumerate(columns.items()):
            row = row.sortby(axis)
            y, failed = row[axis].values, ~row["converged"].values
            if len(y):
                order = row[shown[value].mean].values[:, None]
                mesh = panel.pcolormesh(edges[at : at + 2], _edges(y), order, **colours)  # type: ignore[arg-type]
                panel.plot([value] * failed.sum(), y[failed], **marks.MISSING, color="0.35")
                missing |= bool(failed.any())
        labels = {one.estimates[0].label for one in shown.values()}
        label = labels.pop() if len(labels) == 1 else "order parameter of each value"
        figure.colorbar(mesh, ax=panel, label=label)
        _name_orders(panel, list(columns.values()), edges)
        figure.supxlabel(_size_name(row, name), fontsize=8, color="0.3", parse_math=False)
        handles = _draw_transitions(panel, summary.get("scan", ()), name, axis)
        if handles and "planned" in rows[0]:
            highest = max(
                np.max(line.get_ydata())
                for line in panel.lines
                if line.get_color() == _TRANSITION["color"]
            )
            panel.set_ylim(top=min(_SHOWN_OVER_TC * highest, panel.get_ylim()[1]))
        handles += [entry("not converged", **marks.MISSING, color="0.35")] * int(missing)
        if handles:
            marks.add_legend(figure, handles)
    return figure


def _read(given: Drawn) -> tuple[dict[str, Any], list[xr.Dataset], str]:
    results = given.results if isinstance(given, Analysis) else load_all(given)
    if not all(map(scan_of, results)):
        raise InputError("this figure needs a scan of the field or of a coupling")
    found = marks.analysed_if_possible(given)
    return (
        found.summary(),
        [row for one in results for row in rows_of(one)],
        str(scan_of(results[0])),
    )


def _lines(rows: list[xr.Dataset], name: str) -> dict[tuple[str, float], xr.Dataset]:
    """The points of each size and temperature, as datasets over the scanned value."""
    axis, points = axis_of(rows[0]), dict[tuple[str, float], list[tuple[xr.Dataset, int]]]()
    for row in map(planned_part, rows):
        for at, value in enumerate(row[axis].values.tolist()):
            points.setdefault((_size_name(row, name), value), []).append((row, at))
    variables = set.intersection(
        *(set(row.drop_dims(Q, errors="ignore").data_vars) for row in rows)
    )
    return {
        key: xr.Dataset(
            {one: (name, [row[one].values[at] for row, at in own]) for one in variables},
            {name: [row[name].item() for row, _ in own]},
        )
        for key, own in points.items()
    }


def _size_name(row: xr.Dataset, name: str) -> str:
    return str(row["model"].item()).replace(f", {SYMBOLS[name]} = {row[name].item():.10g}", "")


def _edges(centres: Any) -> Any:
    """Half-way between these, and as far beyond the ends."""
    if len(centres) == 1:
        return centres + np.array([-0.05, 0.05]) * (abs(centres[0]) or 1)
    middles = (centres[1:] + centres[:-1]) / 2
    return np.r_[2 * centres[0] - middles[0], middles, 2 * centres[-1] - middles[-1]]


def _name_orders(panel: Axes, columns: list[xr.Dataset], edges: Any) -> None:
    """Above the frame, over each stretch of values with one order that has a name."""
    names = [row["order_name"].item() if "order_name" in row else "" for row in columns]
    place: dict[str, Any] = {"transform": panel.get_xaxis_transform(), "ha": "center", "size": 8}
    for name, group in groupby(range(len(names)), names.__getitem__):
        first, *others = group
        panel.text(
            (edges[first] + edges[first + len(others) + 1]) / 2, 1.02, name.split(", k")[0], **place
        )
        if first:
            panel.axvline(edges[first], color="white", linewidth=0.7)


def _draw_transitions(panel: Axes, parts: Any, name: str, axis: str) -> list[Any]:
    handles = []
    for key, (label, look) in _TRANSITIONS.items():
        found = [(one[name], one[key]) for one in parts if (one.get(key) or {}).get("temperature")]
        if found:
            table = [(x, one["temperature"], one.get("temperature_error") or 0) for x, one in found]
            x, y, error = np.transpose(table)
            y, error = (y, error) if axis == "temperature" else (1 / y, error / y**2)
            panel.errorbar(x, y, error, **look, elinewidth=0.8, label=label)
            handles.append(Line2D([], [], label=label, **look))
    return handles


def _estimate(found: dict[str, Any], name: str) -> str:
    return format_estimate(found[name], found[f"{name}_error"])
