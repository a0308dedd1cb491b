"""The runs of a search at Tc: how long each size's is, and how it is split into chains.

Steps are counted as if a size ran at one temperature, and `spread` then shares them out.
"""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from gpu_ising.jobs.sweep.loading import rows_of
from gpu_ising.jobs.sweep.plan import Plan
from gpu_ising.jobs.sweep.search.scan import rounded
from gpu_ising.jobs.sweep.settings import FEW_REALISATIONS

# Samples on the largest size, over all replicas, and the spin updates that they may cost.
_SAMPLES_PER_SITE = 9
_SAMPLES = 2**16, 2**19
_AFFORDABLE_UPDATES = 1e10
_FEWEST_SAMPLES = 2**14
# Smaller sizes pin down the corrections to scaling. Each gets this share of the largest's spin
# updates, within these multiples of its independent samples.
_SHARE_OF_UPDATES = 1 / 4
_MULTIPLES = 0.5, 4.0
_GROWTH = 1.15, 8.0
_MARGIN = 1.1
# Those figures suit a cluster move. A longer tau than its own lengthens the runs, up to this cost.
_USUAL_TAU = 5.0
_AFFORDABLE_FOR_SLOW_CHAINS = 2e9
# A large GPU has a multiprocessor for each chain. Burn-in is a few percent of the shortest.
_MOST_CHAINS = 128
_SHORTEST_CHAIN = 4096
# The temperatures then stay within a quarter of a reweighting window, and lose a few percent.
_SPACINGS_PER_WINDOW = 64


def default_steps(plan: Plan) -> list[int]:
    """Each size's steps where no precision is asked for."""
    sites = max(model.n_sites for model in plan.models)
    samples = min(max(_SAMPLES_PER_SITE * sites, _SAMPLES[0]), _SAMPLES[1])
    samples = max(min(samples, int(_AFFORDABLE_UPDATES / sites)), _FEWEST_SAMPLES)
    slower = min(samples * _slowness(plan, sites), _AFFORDABLE_FOR_SLOW_CHAINS / sites)
    return _shared_out(plan, max(samples, slower) / plan.settings.replicas)


def lengthened(plan: Plan, excess: float) -> list[int]:
    """Each size's steps if the error is now `excess` times what was asked for."""
    growth = min(max(_MARGIN * excess**2, _GROWTH[0]), _GROWTH[1])
    return _shared_out(plan, made(plan) * growth)


def made(plan: Plan) -> float:
    """The steps of the largest size so far."""
    largest = max(range(len(plan.models)), key=lambda index: plan.models[index].n_sites)
    return max(sum(plan.least_steps[largest].values()), _FEWEST_SAMPLES / plan.settings.replicas)


def final_steps(plan: Plan, variance: float, goal: float) -> list[int]:
    """For a forecast: each size's steps in the end, if Tc has this variance after one step."""
    return _shared_out(plan, _MARGIN * variance / goal**2)


def taus_at(result: xr.Dataset, centre: float) -> dict[str, float]:
    """For the `choices`: by the number of sites, tau at the converged point nearest to Tc."""
    taus = {}
    for row in rows_of(result):
        distances = abs(row["temperature"] - centre).where(row["converged"]).values
        if np.isfinite(distances).any():
            near = row.isel(temperature=np.nanargmin(distances))
            tau = max(near[name].item() for name in ("tau_energy", "tau_order"))
            taus[str(row["n_sites"].item())] = float(f"{tau:.2g}")
    return taus


def spacing(window: float) -> float:
    """That of the temperatures of a long run, given the narrowest reweighting window."""
    return float(f"{window / _SPACINGS_PER_WINDOW:.1g}")


def spread(
    plan: Plan, steps: Sequence[int], centre: float, spacing: float
) -> dict[int, dict[float, int]]:
    """Each size's temperatures and their least steps. Reweighting joins them into one run.

    All points of a sweep have as many replicas, and the scan needs few. So it is temperatures that
    give a GPU its many chains, except under tempering, which has them already.
    """
    points, settings, sites = {}, plan.settings, max(model.n_sites for model in plan.models)
    for index, total in enumerate(steps):
        most = 1 if plan.methods[index].tempering else _MOST_CHAINS // settings.replicas
        shortest = int(_SHORTEST_CHAIN * _slowness(plan, plan.models[index].n_sites))
        count = max(min(total // shortest, most), 1)
        # 0, 1, -1, 2, ..., so that a longer run keeps the temperatures of a shorter one.
        places = [(k + 1) // 2 * (1 if k % 2 else -1) for k in range(count)]
        if total and settings.realisations > 1 and plan.models[index].n_sites == sites and most > 1:
            # An average reaches only as far as its worst draw, and must show both sides of Tc.
            places = [-_SPACINGS_PER_WINDOW // 2, _SPACINGS_PER_WINDOW // 2]
        each = total // count + (settings.burn_in or 0) if total else 0
        points[index] = {rounded(centre + place * spacing, spacing): each for place in places}
    return points


def _shared_out(plan: Plan, steps: float) -> list[int]:
    """Each size's steps if the largest makes these. Longer runs do not help a disorder average."""
    settings, most = plan.settings, max(model.n_sites for model in plan.models)
    if settings.sweeps or settings.realisations > 1:
        # Any least number of steps gives a point all its realisations.
        return [int(not settings.sweeps and settings.realisations >= FEW_REALISATIONS)] * len(
            plan.models
        )
    shares = (_multiple(plan, one.n_sites, most) for one in plan.models)
    cap = settings.max_sweeps or 0
    return [min(int(float(f"{steps * share:.3g}")), cap) for share in shares]


def _multiple(plan: Plan, sites: int, most: int) -> float:
    if sites == most:
        return 1
    wanted = _MULTIPLES[1] * _slowness(plan, sites) / _slowness(plan, most)
    return min(max(_SHARE_OF_UPDATES * most / sites, _MULTIPLES[0]), wanted)


def _slowness(plan: Plan, sites: int) -> float:
    return max(1.0, float(plan.choices.get("taus", {}).get(str(sites), 0)) / _USUAL_TAU)
