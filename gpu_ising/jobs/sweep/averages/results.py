"""What a result's batches give beyond its table: curves, and each realisation's moments."""

from collections.abc import Iterator, Sequence

import numpy as np
import xarray as xr

from gpu_ising.analysis import Reweighting
from gpu_ising.analysis.averages import DisorderSample
from gpu_ising.analysis.reweighting.density import Flags
from gpu_ising.analysis.reweighting.splines import splines
from gpu_ising.errors import InputError
from gpu_ising.jobs.sweep.averages.records import (
    TRACKED,
    Record,
    ensemble_of,
    joined,
    round_trips,
)
from gpu_ising.jobs.sweep.loading import chosen_model, is_batched, planned_part, rows_of
from gpu_ising.observables import with_mean
from gpu_ising.observables.fourier_mode import FOURIER_MODE
from gpu_ising.observables.overlap_fluctuations import OVERLAP_MODE
from gpu_ising.storage.outputs import PathLike
from gpu_ising.storage.sweeps.reading import stored_ladders

# The moments that users get, and the power of the energy in each.
_SHOWN = {"energy": 1, "energy_variance": 2} | dict.fromkeys(
    (
        *("magnetization", "abs_magnetization", "magnetization_2", "magnetization_4"),
        *("order", "order_2", "order_4", "mode", "connected_order_2", "link_overlap"),
    ),
    0,
)


def interpolated(rows: Sequence[xr.Dataset], side: float, with_mode: bool) -> Reweighting | None:
    """The curves of one model, over the range of its converged points; None if it has none."""
    if not (parts := [part for row in rows for part in _converged_rungs(row)]):
        return None
    row = rows[0]
    order, has_field = with_mean(row["order_parameter"].item()), bool(row["ordering_field"])
    mode = OVERLAP_MODE if order.paired else FOURIER_MODE
    has_mode = with_mode and not has_field and bool(parts[0][0].moments["mode"].values.any())
    kind = row["n_sites"].item(), side, order, 1
    return Reweighting(*kind, [splines(parts)], has_field, (mode,) * has_mode, averaged=True)


def _converged_rungs(row: xr.Dataset) -> Iterator[tuple[DisorderSample, Flags]]:
    """Hidden rungs count if they are hotter than a converged point of their own ladder."""
    row = planned_part(row)
    betas, converged = row["beta"].values, row["converged"].values
    for shown, records in stored_ladders(row, row["model"].item()):
        if good := set(shown) & set(betas[converged].tolist()):
            rungs = records[0]["betas"]
            used = (betas[converged].min() <= rungs) & (rungs <= max(good))
            yield ensemble_of(records), used & ~np.isin(rungs, betas[~converged])


def moments(
    result: xr.Dataset | PathLike,
    *,
    size: int | str | None = None,
    field: float | str | None = None,
    coupling: float | str | None = None,
) -> xr.Dataset:
    """The thermal moments of each realisation of one size, over (temperature, realisation).

    They are kept by a sweep that ran its realisations in batches. The arguments are as for
    `series`. Points that have not converged are here too; docs/glasses.md lists the variables.
    """
    chosen, model = chosen_model(result, size, field, coupling)
    (row,) = (one for one in rows_of(chosen) if one["model"] == model)
    if not is_batched(row):
        raise InputError(f"{model} did not run in batches of realisations; see `series` instead")
    temperatures = dict(zip(row["beta"].values.tolist(), row["temperature"].values, strict=True))
    parts = [
        _of_a_ladder(records, betas).assign_coords(temperature=list(map(temperatures.get, betas)))
        for shown, records in stored_ladders(row, model)
        if (betas := [beta for beta in shown if beta in temperatures])
    ]
    if not parts:
        raise InputError(f"no batch of {model} has been stored yet")
    whole: xr.Dataset = xr.concat(parts, "temperature", join="outer").sortby("temperature")
    return whole.assign_attrs(model=model, order_parameter=row["order_parameter"].item())


def _of_a_ladder(records: Sequence[Record], betas: Sequence[float]) -> xr.Dataset:
    ensemble, dims = ensemble_of(records), ("temperature", "realisation")
    rungs, count = np.searchsorted(ensemble.betas, betas), ensemble.lengths.shape[1]

    def values(name: str, place: int = 0) -> np.ndarray:
        return np.asarray(
            ensemble.bins[place][name].values[:, rungs].T * ensemble.energy_scale ** _SHOWN[name]
        )

    variables: dict[str, tuple[tuple[str, ...], np.ndarray]] = {
        name: (dims, values(name)) for name in _SHOWN if name in ensemble.moments
    }
    places = range(len(ensemble.bins))[::-1]
    for name in TRACKED:
        by_bin = [np.where(ensemble.lengths[at], values(name, at), np.nan) for at in places]
        variables[f"{name}_by_bin"] = (*dims, "bin"), np.stack(by_bin, axis=-1)
    counts = {
        "steps": joined(records, "steps"),
        "burn_in": joined(records, "bin_starts")[:, 0],
        "round_trips": round_trips(joined(records, "tallies")),
    }
    variables |= {name: (dims, np.tile(own, (len(rungs), 1))) for name, own in counts.items()}
    return xr.Dataset(variables, {"realisation": np.arange(count), "bin": -np.array(places)})
