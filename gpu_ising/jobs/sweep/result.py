"""The result of a sweep as an xarray.Dataset over (size, temperature), and what it scans."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from gpu_ising.analysis import Assessment, Estimate, average_realisations, observable_names
from gpu_ising.analysis.disorder import average_distributions
from gpu_ising.analysis.glass import DISTRIBUTION, OVERLAP_EDGES, Q
from gpu_ising.jobs.sweep.outdated import without_outdated
from gpu_ising.observables import leading, of_series
from gpu_ising.observables.bulk import BULK
from gpu_ising.observables.magnetization import MAGNETIZATION, SIGNED
from gpu_ising.observables.overlap import BINDER_FORMS, OVERLAP
from gpu_ising.observables.overlap_fluctuations import LINK_OVERLAP
from gpu_ising.storage.sweeps.chain_groups import Outcome
from gpu_ising.storage.sweeps.manifest import Manifest

UNFINISHED = "this point has not finished; run the same command again to go on"

_OF_THE_SIZE_ALONE = "size", "sides", "n_sites"
_MIX = "cluster_steps", "sweeps_alone"
_UNPLANNED: dict[str, Any] = {
    "converged": False,
    "steps": 0,
    "burn_in": 0,
    "message": "",
    "planned": False,
}
_UNPLANNED["n_realisations"] = 0


def assemble(manifest: Manifest) -> xr.Dataset:
    """Combine the outcomes of a run's points. Points without one are marked as unfinished."""
    outcomes: dict[tuple[str, float], dict[int, Outcome]] = {}
    scan: dict[str, list[float]] = manifest.settings.get("scan", {})
    fields = {model["key"]: model["has_field"] for model in manifest.models}
    n_sites = dict(zip(fields, manifest.coordinates["n_sites"][1], strict=True))
    batched = {model["key"] for model in manifest.models if "batched" in model}
    # The first batch of a ladder speaks for all of them.
    groups = [
        group
        for group in manifest.groups.values()
        if group.model not in batched or (group.count and not group.realisation)
    ]
    for group in groups:
        found = group.outcomes or [Outcome(group.steps, message=UNFINISHED)] * len(group.betas)
        for beta, outcome in zip(group.betas, found, strict=True):
            if "field" in scan and not fields[group.model]:
                outcome = _with_signed_estimates(outcome, beta * n_sites[group.model])
            outcomes.setdefault((group.model, beta), {})[group.realisation] = outcome
    betas = manifest.coordinates["beta"][1]
    draws = [outcomes.get((model["key"], beta)) for model in manifest.models for beta in betas]
    sides = np.repeat(manifest.coordinates["size"][1], len(betas)).tolist()
    cells = [
        _combine([one[k] for k in sorted(one)], side) if one else _UNPLANNED
        for one, side in zip(draws, sides, strict=True)
    ]

    mixed = {group.model for group in groups if group.mixes}
    places = {key: at for at, key in enumerate(product((m["key"] for m in manifest.models), betas))}
    realisations = manifest.attributes["realisations"]
    for at in (at for point, at in places.items() if point[0] in batched and draws[at]):
        cells[at]["n_realisations"] = realisations
    for group in (one for one in groups if one.model in mixed):
        at = places[group.model, group.betas[0]]
        cells[at] = cells[at] | {name: getattr(group, name) for name in _MIX}

    measured = {
        (group.names or ("energy", "magnetization"), fields[group.model] or "field" in scan)
        for group in groups
    } or {(("energy", "magnetization"), False)}
    observables = dict.fromkeys(
        name for kind in sorted(measured) for name in observable_names(*kind)
    )
    times = dict.fromkeys(
        f"tau_{key}" for names, _ in sorted(measured) for key in leading(of_series(names))
    )
    bulk = [one.name for one in BULK if any(one.name in cell for cell in cells)]
    estimates = [*observables, *bulk, *times]
    columns = ["converged", *(name + suffix for name in estimates for suffix in ("", "_error"))]
    columns += ["lowest_energy", "independent_samples", "steps", "burn_in"]
    columns += _MIX if mixed else ()
    if any(model["tempering"] for model in manifest.models):
        columns += ["swap_rate", "round_trips"]
    columns += ["slow_realisations"] if batched else []
    if any(0 < cell["n_realisations"] < realisations for cell in cells):
        columns.append("n_realisations")
    if not all(draws):
        columns.append("planned")
    dims, shape = ("size", *scan), (-1, *map(len, scan.values()))
    variables = {
        name: (
            (*dims, "temperature"),
            np.reshape([cell.get(name, np.nan) for cell in cells], (*shape, len(betas))),
        )
        for name in [*columns, "message"]
    }
    coordinates = {name: (dims, values) for name, (dims, values) in manifest.coordinates.items()}
    for name, (along, values) in manifest.coordinates.items() if scan else ():
        if along == "size":  # the manifest lists every model along it
            folded = np.reshape(values, shape)
            coordinates[name] = (
                (along, folded[:, 0]) if name in _OF_THE_SIZE_ALONE else (dims, folded)
            )
    coordinates |= {name: (name, values) for name, values in scan.items()}
    expected = LINK_OVERLAP.mean in observables or any(DISTRIBUTION in cell for cell in cells)
    if expected and realisations > 1:
        coordinates[Q] = Q, (centres := (OVERLAP_EDGES[:-1] + OVERLAP_EDGES[1:]) / 2)
        for name in DISTRIBUTION, f"{DISTRIBUTION}_error":
            values = [cell.get(name, centres * np.nan) for cell in cells]
            values = np.reshape(values, (*shape, len(betas), len(centres)))
            variables[name] = (*dims, "temperature", Q), values
    attributes = {**manifest.attributes, "finished": int(manifest.finished)}
    return with_binder_forms(without_outdated(xr.Dataset(variables, coordinates, attributes)))


def with_binder_forms(result: xr.Dataset) -> xr.Dataset:
    """The result with the field's forms of the overlap's Binder cumulant, if it has that."""
    if OVERLAP.binder not in result or BINDER_FORMS.keys() & result.keys():
        return result
    value, error = (result[OVERLAP.binder + suffix].variable for suffix in ("", "_error"))
    forms: dict[str, xr.Variable] = {}
    for name, (offset, slope) in BINDER_FORMS.items():
        forms |= {name: offset + slope * value, f"{name}_error": abs(slope) * error}
    return result.assign(forms)


def tau_names(variables: Iterable[Any]) -> list[str]:
    """Those of a result's variables that are autocorrelation times."""
    return [name for name in variables if name.startswith("tau_") and not name.endswith("_error")]


def how_far(result: xr.Dataset, path: Path | None) -> str:
    """Such as "3 of 8 points have a result; ...", for a run that has stopped early."""
    planned = int(result["planned"].sum()) if "planned" in result else result["message"].size
    left = int((result["message"] == UNFINISHED).sum())
    line = f"{planned - left} of {planned} points have a result"
    return f"{line}; the same command again goes on with '{path}'" if path else line


def _with_signed_estimates(outcome: Outcome, beta_n: float) -> Outcome:
    """Without a field <m> is exactly 0, and so its susceptibility is beta N <m^2>."""
    if not ((found := outcome.assessment) and found.converged):
        return outcome
    moments = found.moments[MAGNETIZATION.binder]
    response = Estimate(beta_n * moments.second, beta_n * math.sqrt(moments.second_variance))
    signed = {SIGNED.mean: Estimate(0.0, 0.0), SIGNED.response: response}
    return replace(outcome, assessment=replace(found, estimates=found.estimates | signed))


def _combine(outcomes: Sequence[Outcome], side: int) -> dict[str, Any]:
    """One cell of the result from its realisations; diagnostics are those of the worst."""
    cell: dict[str, Any] = {
        "converged": all(outcome.converged for outcome in outcomes),
        "steps": max(outcome.steps for outcome in outcomes),
        "burn_in": 0,
        "planned": True,
        "n_realisations": len(outcomes),
        "message": _message(outcomes),
    }
    if found := [outcome.assessment for outcome in outcomes if outcome.assessment]:
        average = average_realisations(_with_shared_observables(found), side)
        cell["burn_in"] = average.burn_in
        if cell["converged"]:
            times = {f"tau_{name}": tau for name, tau in average.autocorrelation_times.items()}
            for name, estimate in (average.estimates | times).items():
                cell[name], cell[f"{name}_error"] = estimate
            cell["independent_samples"] = average.independent_samples
    known = [one.overlap_distribution for one in outcomes if one.overlap_distribution]
    if cell["converged"] and len(known) == len(outcomes):
        cell[DISTRIBUTION], cell[f"{DISTRIBUTION}_error"] = average_distributions(known)
    lowest = [one.lowest_energy for one in outcomes if one.lowest_energy is not None]
    if len(lowest) == len(outcomes):
        cell["lowest_energy"] = float(np.mean(lowest))
    if all(outcome.tempering for outcome in outcomes):
        for name in outcomes[0].tempering:
            cell[name] = min(outcome.tempering[name] for outcome in outcomes)
    return cell


def _with_shared_observables(found: Sequence[Assessment]) -> list[Assessment]:
    """On a small or sparse model some draws are frustrated and some not, with other observables."""
    shared = set.intersection(*(set(one.estimates) for one in found))
    return [
        replace(
            one,
            estimates={name: value for name, value in one.estimates.items() if name in shared},
            moments={name: value for name, value in one.moments.items() if name in shared},
        )
        for one in found
    ]


def _message(outcomes: Sequence[Outcome]) -> str:
    if any(outcome.assessment is None for outcome in outcomes):
        return UNFINISHED
    index, worst = min(enumerate(outcomes), key=lambda one: (one[1].converged, one[1].satisfied))
    if len(outcomes) == 1 or worst.satisfied:
        return worst.message
    count = sum(not outcome.satisfied for outcome in outcomes)
    return f"{count} of {len(outcomes)} realisations, such as number {index}: {worst.message}"
