"""The distribution of the energy at each size's transition, and how its peaks grow."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpu_ising.analysis import Curve
from gpu_ising.analysis.coexistence import Coexistence, coexistence
from gpu_ising.analysis.first_order import Discontinuity, Isotherm
from gpu_ising.errors import InputError
from gpu_ising.jobs.sweep.loading import rows_of, scan_of
from gpu_ising.plots import marks
from gpu_ising.plots.marks import Drawn, Style
from gpu_ising.plots.style import new_figure, paper_style, series_styles

_FAINTEST = 3e-3  # of a distribution's peak
_LABELS = {"temperature": "$T$", "field": "$h$", "magnetization_jump": r"$\Delta m$"}
_LABELS["latent_heat"] = "latent heat"


def histograms(result: Drawn) -> Figure:
    """The energy's distribution at each size's transition, beside the specific heat's peak.

    Along an isotherm, the same of the magnetisation and the susceptibility.
    Where replicas stay in their own phases, a panel shows the two branches. `result` is as for
    `plot`.
    """
    found = marks.analysed(result)
    if found.scan:
        raise InputError(f"histograms are of one {scan_of(found.results[0])}; choose one")
    sign = found.discontinuity
    plain = (one for one in found.reweightings.values() if one.copies == 1 and not one.averaged)
    sizes = sign.coexistences if sign else tuple(filter(None, map(coexistence, plain)))
    loops, along = (sign.hystereses, sign.along) if sign else ((), None)
    if not (sizes or loops):
        raise InputError(
            "there is no histogram to draw: that takes converged points about the peak of the "
            "specific heat, in a model without disorder"
        )
    rows = (row for one in found.results for row in rows_of(one))
    names = {row["n_sites"].item(): row["sides" if along else "model"].item() for row in rows}
    styles = dict(zip(sorted(names), series_styles(len(names)), strict=True))
    with paper_style():
        figure = new_figure(2.9)
        widths = [3, 2] * bool(sizes) + [2] * bool(loops)
        panels = figure.subplots(1, len(widths), width_ratios=widths, squeeze=False)[0]
        if sizes:
            _draw_distributions(panels[0], sizes, styles, along)
            _draw_heats(panels[1], sizes, styles, along)
        if sign and loops:
            _draw_branches(panels[-1], sign, styles)
        drawn = sorted({one.n_sites for one in sizes} | {one.n_sites for one in loops})
        marks.add_legend(figure, marks.model_entries({names[n]: styles[n] for n in drawn}))
        if sign:
            figure.supxlabel(_caption(sign), fontsize=9)
    return figure


def _draw_distributions(
    panel: Axes, sizes: tuple[Coexistence, ...], styles: dict[int, Style], along: Isotherm | None
) -> None:
    panel.set(label="distribution", xlabel=_jumping(along), ylabel="probability density")
    for one in sizes:
        seen = np.flatnonzero(one.distribution.value > _FAINTEST * one.distribution.value.max())
        x, value, error = (values[seen[0] : seen[-1] + 1] for values in one.distribution)
        x = -along.sign * x if along else x
        marks.draw_band(panel, Curve(x, value, error), styles[one.n_sites][0], line=False)
        barrier = f", barrier {one.barrier_in_words}" if one.barrier else ""
        place = f"$h$ = {along.field(one.temperature):z.4f}" if along else ""
        label = (place or f"$T$ = {one.temperature:.5g}") + barrier
        panel.plot(x, value, color=styles[one.n_sites][0], linewidth=0.9, label=label)
    panel.set_ylim(0, panel.get_ylim()[1] * (1.05 + 0.08 * len(sizes)))
    panel.legend(loc="upper right", fontsize=7, handlelength=1.2, labelspacing=0.2)


def _draw_heats(
    panel: Axes, sizes: tuple[Coexistence, ...], styles: dict[int, Style], along: Isotherm | None
) -> None:
    response = "susceptibility" if along else "specific heat"
    panel.set(label="peak", xlabel="sites $N$", ylabel=f"peak of the {response}")
    panel.set(xscale="log", yscale="log")
    sites, heights = [one.n_sites for one in sizes], []
    for one in sizes:
        unit = along.beta * one.heat.temperature.value**2 if along else 1
        value, error = (unit * number for number in one.heat.height)
        marks.draw_bars(panel, one.n_sites, value, error, styles[one.n_sites], "")
        heights.append(value)
    ends = np.array([min(sites[0], sites[-1] / 2), sites[-1]])
    for power, label, dashes in ((1, "$N$, first order", "--"), (0.5, r"$\sqrt{N}$", ":")):
        line = heights[-1] * (ends / sites[-1]) ** power
        panel.plot(ends, line, dashes, color="0.5", linewidth=0.7, label=label)
    panel.set_xticks(sites, map(str, sites))
    panel.set_yticks(heights, (f"{float(f'{height:.3g}'):g}" for height in heights))
    panel.minorticks_off()
    panel.legend(loc="lower right", fontsize=7)


def _draw_branches(panel: Axes, sign: Discontinuity, styles: dict[int, Style]) -> None:
    along = sign.along
    xlabel = "field $h$" if along else marks.TEMPERATURE
    panel.set(label="branches", xlabel=xlabel, ylabel=f"{_jumping(along)} of each replica")
    panel.locator_params(nbins=4)
    for one in sign.hystereses:
        for temperature, energies in one.energies.items():
            x = along.field(temperature) if along else temperature
            y = np.array(energies) * (-along.sign if along else 1)
            marks.draw_bars(panel, np.full_like(y, x), y, None, styles[one.n_sites], "")
    if sign.bracket:
        panel.axvspan(*sign.bracket, color="0.92", zorder=-1, lw=0, label="bracket")
        panel.legend(loc="center left", fontsize=7)


def _jumping(along: Isotherm | None) -> str:
    return "magnetisation $m$" if along else "energy per spin $e$"


def _caption(sign: Discontinuity) -> str:
    numbers = [f"{_LABELS[name]} = {estimate}" for name, estimate in sign.estimates.items()]
    return ", ".join(["First order" if sign.resolved else "Unresolved at these sizes", *numbers])
