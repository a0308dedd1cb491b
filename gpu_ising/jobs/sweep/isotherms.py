"""The critical fields of an isotherm, from the same reweighting and scaling that give Tc.

At one temperature the weight is exp(beta h N m) times a part that h leaves alone. So -m plays the
energy and beta h the inverse temperature, up to a sign and an offset that keeps it positive.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from gpu_ising import analysis
from gpu_ising.analysis import CriticalEstimate, Histogram, Reweighting
from gpu_ising.analysis.binning import Floats, derived
from gpu_ising.jobs.sweep.families import scaling_sides
from gpu_ising.jobs.sweep.histograms import is_coupled
from gpu_ising.jobs.sweep.result import tau_names
from gpu_ising.observables.fourier_mode import FOURIER_MODE
from gpu_ising.storage.sweeps.reading import Reader

# A model's row of a result, at one temperature, and the reader of its series.
Point = tuple[xr.Dataset, Reader]

BOND_ENERGY = "bond_energy"


def critical_fields(points: Sequence[Point]) -> list[dict[str, Any]]:
    """Where the sizes cross as the order sets in, and where it ends, each with its exponents."""
    by_size: dict[int, dict[float, Point]] = {}
    for side, point in zip(scaling_sides([row for row, _ in points]), points, strict=True):
        if point[0]["converged"]:
            by_size.setdefault(side, {})[point[0]["field"].item()] = point
    beta, fields = points[0][0]["beta"].item(), np.array([row["field"] for row, _ in points])
    found = []
    for sign in (1, -1) if beta else ():
        offset = max(beta * np.ptp(fields), 1) - (sign * beta * fields).min()
        joined = (in_the_field(own, side, sign, offset) for side, own in by_size.items())
        scaling = analysis.finite_size_scaling(joined)
        if not (estimates := dict(scaling.estimates)):
            continue
        value, *errors = estimates.pop("temperature")
        slope = 1 / (beta * value**2)
        field = CriticalEstimate(sign * (1 / value - offset) / beta, *(slope * e for e in errors))
        found.append({"field": field, **estimates, "sizes": scaling.sizes})
    return sorted(found, key=lambda one: one["field"].value)


def in_the_field(
    points: dict[float, Point], side: int, sign: int, offset: float, plain: bool = False
) -> Reweighting:
    """Join one size's points. If `plain`, with m and the couplings' energy alone, in any order."""

    def histograms(draw: int) -> Iterator[Histogram]:
        for field, (row, read) in points.items():
            stored = read(row["model"].item(), row["temperature"].item(), draw)
            series = {name: one.after(stored.burn_in) for name, one in stored.series.items()}
            if plain:
                m = series["magnetization"]
                bonds = derived(partial(_without_field, field), series["energy"], m)
                series = {"magnetization": m, BOND_ENERGY: bonds}
            series["energy"] = derived(lambda m: -sign * m, series["magnetization"])
            if side != row["size"]:  # the mode runs across a film
                series.pop(FOURIER_MODE.series, None)
            tempering = "round_trips" in row and bool(row["round_trips"].notnull())
            yield analysis.histogram(
                series,
                beta=offset + sign * stored.beta * field,
                n_sites=row["n_sites"].item(),
                tau=np.nanmax([row[name].item() for name in tau_names(row.data_vars)]),
                burn_in=stored.burn_in * tempering,
                coupled=is_coupled(row),
            )

    draws = range(min(row.attrs["realisations"] for row, _ in points.values()))
    return analysis.average_reweightings(
        analysis.reweight(histograms(draw), size=side) for draw in draws
    )


def _without_field(field: float, energy: Floats, magnetization: Floats) -> Floats:
    return energy + field * magnetization
