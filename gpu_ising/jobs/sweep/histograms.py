"""From the stored series of converged points to the reweighting of each realisation."""

import json
from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from gpu_ising import analysis
from gpu_ising.analysis import Reweighting
from gpu_ising.analysis.reweighting.bonds import bond_histogram
from gpu_ising.jobs.sweep.loading import planned_part
from gpu_ising.jobs.sweep.result import tau_names
from gpu_ising.moves.houdayer import HOUDAYER
from gpu_ising.observables.overlap_fluctuations import LINK_OVERLAP, OVERLAP_MODE
from gpu_ising.storage.sweeps.reading import Reader

_NEAR = 0.005


class StoredPoint(NamedTuple):
    """A converged point of one realisation, and where its series are."""

    samples: int
    beta: float
    tau: float
    burn_in: int
    tempering: bool
    has_field: bool
    temperature: float
    read: Reader


# One model's chains: by realisation (fingerprint, number), and then by (seed, beta).
Draws = dict[tuple[str, int], dict[tuple[str, float], StoredPoint]]


def collect(row: xr.Dataset, read: Reader, draws: Draws) -> None:
    """Add a size's converged points. Of two runs of one chain, the longer stays."""
    row = planned_part(row)
    taus = np.fmax.reduce([row[name].values for name in tau_names(row.data_vars)])
    samples = (row["steps"].values - row["burn_in"].values) * row.attrs["replicas"]
    columns = [samples, row["beta"].values, taus, row["burn_in"].values]
    tempering = "round_trips" in row and bool(row["round_trips"].notnull().any())
    seed = str(row.attrs["seed"])
    fingerprint, temperatures = row["fingerprint"].item(), row["temperature"].values.tolist()
    has_field = bool(row["ordering_field"])
    for index in np.flatnonzero(row["converged"].values):
        count, beta, tau, burn_in = (column[index].item() for column in columns)
        chain = StoredPoint(
            count, beta, tau, burn_in, tempering, has_field, temperatures[index], read
        )
        drawn = (
            row["n_realisations"][index] if "n_realisations" in row else row.attrs["realisations"]
        )
        for draw in range(int(drawn)):
            chains = draws.setdefault((fingerprint, draw), {})
            if (seed, beta) not in chains or chains[seed, beta].samples < count:
                chains[seed, beta] = chain


def partly_measured(row: xr.Dataset) -> list[str]:
    """A glass's series, if some of a size's realisations were stored without them."""
    lacking = (
        LINK_OVERLAP.mean in row and (row[LINK_OVERLAP.mean].isnull() & row["converged"]).any()
    )
    return [OVERLAP_MODE.series, LINK_OVERLAP.series] if lacking else []


def is_coupled(row: xr.Dataset) -> bool:
    """Whether a move joined the replicas of this model."""
    return HOUDAYER.description in row["step"].item()


def reweighted(
    row: xr.Dataset,
    side: float,
    draw: int,
    chains: Collection[StoredPoint],
    left_out: Collection[str],
) -> Reweighting:
    """One realisation of the model of this row."""
    of_spins, of_bonds = [], []
    for chain in chains:
        stored = chain.read(row["model"].item(), chain.temperature, draw).series
        series = {
            name: one.after(chain.burn_in) for name, one in stored.items() if name not in left_out
        }
        # A run's own tau follows its fluctuations, and as a weight would bias many short runs.
        near = (one for one in chains if abs(one.beta - chain.beta) <= _NEAR * chain.beta)
        point: dict[str, Any] = {
            "beta": chain.beta,
            "n_sites": row["n_sites"].item(),
            "tau": max(one.tau for one in near),
            "burn_in": chain.burn_in * chain.tempering,
            "coupled": chain.tempering and is_coupled(row),
        }
        of_spins.append(analysis.histogram(series, has_field=chain.has_field, **point))
        if bonds := bond_histogram(series, **point):
            of_bonds.append(bonds)
    if row.attrs["realisations"] > 1:  # the jackknife is then over those, so spare the blocks
        of_spins = [replace(one, usable_blocks=2) for one in of_spins]
    joined = analysis.reweight(of_spins, size=side)
    if not of_bonds:
        return joined
    models = {one["fingerprint"]: one for one in json.loads(row.attrs["settings"])["models"]}
    return joined.with_bonds(of_bonds, models[row["fingerprint"].item()]["coupling"])
