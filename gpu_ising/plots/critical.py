"""Finite-size scaling: the crossings of U and xi/L, and the collapse onto one curve."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpu_ising.analysis import Curve
from gpu_ising.errors import InputError
from gpu_ising.jobs.sweep.analyzing import Analysis
from gpu_ising.jobs.sweep.loading import scan_of
from gpu_ising.observables import quantities, with_mean
from gpu_ising.observables.fourier_mode import FOURIER_MODE, XI_OVER_L
from gpu_ising.observables.overlap import BINDER_RATIO
from gpu_ising.observables.overlap_fluctuations import OVERLAP_MODE
from gpu_ising.plots import marks
from gpu_ising.plots.marks import CRITICAL, Drawn, Style
from gpu_ising.plots.style import new_figure, paper_style, series_styles

# The range shown about a crossing, in reweighting windows of the largest size.
_CROSSING_WINDOWS = 2.5
_COLLAPSE_WINDOWS = 5.0
_POWERS_OF_L = {1: (r"\beta", r"-\gamma"), 2: (r"2\beta", r"(2\beta - \gamma)")}
_SCALED_TEMPERATURE = r"$(T/T_c - 1)\,L^{1/\nu}$"


def crossings(result: Drawn) -> Figure:
    """The Binder cumulant and, where it was measured, xi/L of each size, about their crossing.

    A glass has the Binder ratio g in the place of the cumulant.
    Without a crossing, the whole range is shown. `result` is as for `plot`.
    """
    return _figure(marks.analysed(result), crossing=True, collapsed=())


def collapse(result: Drawn) -> Figure:
    """U, |m| L^(beta/nu) and chi L^(-gamma/nu) against (T/Tc - 1) L^(1/nu), as measured."""
    return _figure(marks.analysed(result), crossing=False, collapsed=("binder", "mean", "response"))


def scaling(result: Drawn) -> Figure:
    """The crossings above the collapse."""
    return _figure(marks.analysed(result), crossing=True, collapsed=("mean", "response"))


def _figure(found: Analysis, crossing: bool, collapsed: Sequence[str]) -> Figure:
    if name := scan_of(found.results[0]):
        raise InputError(f"this figure is of one {name} of a scan; select it, or give `{name}`")
    if not found.reweightings:
        raise InputError("no point has converged, so there is nothing to draw")
    if collapsed and not found.critical:
        raise InputError(f"there is no collapse without a critical point. {found.scaling.reason}")
    order = next(iter(found.reweightings.values())).order
    ratios = [
        name for name in (order.binder, XI_OVER_L) if all(name in c for c in found.curves.values())
    ]
    points = marks.points_by_model(found)
    if order.paired and all(one["disordered"] for one in points.values()):
        # In a field, the length has its points and no curve.
        lengths = (marks.column(one, OVERLAP_MODE.mean) for one in points.values())
        ratios = [XI_OVER_L] * any(np.isfinite(own).any() for own in lengths) + [BINDER_RATIO.name]
    rows = [(_draw_crossing, ratios)] if crossing else []
    if collapsed:
        rows.append((_draw_collapse, [getattr(order, role) for role in collapsed]))
    styles = dict(zip(found.reweightings, series_styles(len(found.reweightings)), strict=True))
    with paper_style():
        figure = new_figure(2.45 * len(rows) + 0.4)
        grid = figure.add_gridspec(len(rows), 6)
        for row, (draw, names) in enumerate(rows):
            width = 6 // len(names)
            for column, name in enumerate(names):
                panel = figure.add_subplot(grid[row, column * width : (column + 1) * width])
                panel.set_label(name)
                panel.locator_params(nbins=6)
                draw(panel, found, points, styles, name)
        handles = marks.model_entries(styles)
        if estimate := found.scaling.estimates.get("temperature"):
            handles.append(marks.entry(f"$T_c$ = {estimate}", **CRITICAL))
        marks.add_legend(figure, handles)
    return figure


def _draw_crossing(
    panel: Axes, found: Analysis, points: dict[str, xr.Dataset], styles: dict[str, Style], name: str
) -> None:
    panel.set(xlabel=marks.TEMPERATURE, ylabel=quantities()[name].label)
    low, high = 0.0, float(np.finfo(float).max)
    if crossed := [one.temperature.value for one in found.scaling.crossings]:
        reach = _CROSSING_WINDOWS * _window(found, crossed[-1])
        low, high = min(crossed) - reach, max(crossed) + reach
        panel.set_xlim(low, high)
    for model, joined in found.reweightings.items():
        dense = joined.curves(np.linspace(low, high, 81)) if crossed else found.curves[model]
        if name in dense:
            marks.draw_band(panel, _within(dense[name], low, high), styles[model][0])
        shown = _within(_measured(points[model], name), low, high)
        marks.draw_bars(panel, *shown, styles[model], model)
    if tc := found.scaling.estimates.get("temperature"):
        panel.axvline(tc.value, **CRITICAL, zorder=0)
        panel.axvspan(tc.value - tc.error, tc.value + tc.error, color="0.92", zorder=-1, lw=0)


def _draw_collapse(
    panel: Axes, found: Analysis, points: dict[str, xr.Dataset], styles: dict[str, Style], name: str
) -> None:
    scaling, largest = found.scaling, list(found.reweightings.values())[-1]
    tc, nu = (scaling.estimates[key].value for key in ("temperature", "nu"))
    reach = _COLLAPSE_WINDOWS * _window(found, tc) / tc * scaling.sizes[-1] ** (1 / nu)
    for model, joined in found.reweightings.items():
        band = scaling.scaled(joined, name, found.curves[model][name])
        marks.draw_band(panel, _within(band, -reach, reach), styles[model][0])
        shown = scaling.scaled(joined, name, _measured(points[model], name))
        marks.draw_bars(panel, *_within(shown, -reach, reach), styles[model], model)
    of_mean, of_response = _POWERS_OF_L[largest.order_power]
    factor, symbol, key = {
        largest.order.mean: (rf"\,L^{{{of_mean}/\nu}}", r"\beta/\nu", "beta_over_nu"),
        largest.order.response: (rf"\,L^{{{of_response}/\nu}}", r"\gamma/\nu", "gamma_over_nu"),
    }.get(name, ("", r"\nu", "nu"))
    shown_exponents = {r"\nu": "nu", symbol: key}.items()
    text = "\n".join(f"${one}$ = {scaling.estimates[which]}" for one, which in shown_exponents)
    peaked = name == largest.order.response and not largest.order.paired
    height, side = (0.95, "top") if peaked else (0.05, "bottom")
    panel.annotate(text, (0.05, height), xycoords="axes fraction", va=side, fontsize=8)
    panel.set(xlabel=_SCALED_TEMPERATURE, ylabel=f"{quantities()[name].label[:-1]}{factor}$")
    panel.set_xlim(-reach, reach)
    panel.axvline(0, **CRITICAL, zorder=0)


def _window(found: Analysis, temperature: float) -> float:
    windows = (joined.window(temperature) for joined in found.reweightings.values())
    return min(temperature / 8, *windows)


def _measured(points: xr.Dataset, name: str) -> Curve:
    mode = OVERLAP_MODE if with_mean(points["order_parameter"].item()).paired else FOURIER_MODE
    stored, unit = (mode.mean, points["size"].item()) if name == XI_OVER_L else (name, 1)
    values, errors = (marks.column(points, stored + suffix) / unit for suffix in ("", "_error"))
    return Curve(points["temperature"].values, values, errors)


def _within(curve: Curve, low: float, high: float) -> Curve:
    kept = (low <= curve.x) & (curve.x <= high)
    return Curve(*(values[kept] for values in curve))
