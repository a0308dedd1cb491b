"""The distribution P(q) of a result's overlap: the stored average, or else from its series."""

import xarray as xr

from gpu_ising.analysis.binning import Floats
from gpu_ising.analysis.disorder import average_distributions
from gpu_ising.analysis.glass import DISTRIBUTION, overlap_distribution
from gpu_ising.errors import InputError
from gpu_ising.jobs.sweep.loading import series
from gpu_ising.observables.overlap import OVERLAP


def distribution_at(point: xr.Dataset, realisation: int | None = None) -> tuple[Floats, Floats]:
    """The densities and their errors at one converged point, averaged or of one realisation."""
    if realisation is None and DISTRIBUTION in point and point[DISTRIBUTION].notnull().all():
        return point[DISTRIBUTION].values, point[f"{DISTRIBUTION}_error"].values
    count = int(point.get("n_realisations", point.attrs["realisations"]))
    n_sites, tau = point["n_sites"].item(), point["tau_order"].item()
    has_field = bool(point["ordering_field"])
    found = []
    for draw in range(count) if realisation is None else [realisation]:
        raw = series(point, realisation=draw)
        if OVERLAP.series not in raw:
            raise InputError(f"realisation {draw} of {raw.attrs['model']} has no overlap")
        kept = raw[OVERLAP.series].values[:, raw.attrs["burn_in"] :]
        found.append(overlap_distribution(kept, n_sites, tau, has_field=has_field))
    return average_distributions(found)
