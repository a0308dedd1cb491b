"""The average over realisations of the disorder."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from gpu_ising.analysis.assessment import Assessment
from gpu_ising.analysis.estimate import Estimate
from gpu_ising.analysis.moments import Moments
from gpu_ising.analysis.resampling import covariance, replicates
from gpu_ising.checks import instances_of
from gpu_ising.errors import InputError
from gpu_ising.observables import built_in
from gpu_ising.observables.fourier_mode import correlation_length
from gpu_ising.observables.observable import Floats, Observable, binder

_STEP = 1e-7  # relative, for slopes


def average_realisations(assessments: Sequence[Assessment], side: int | None = None) -> Assessment:
    """Average the points of several realisations, with errors that include their spread.

    Binder cumulants are ratios of averaged moments, 1 - [<x^4>] / (3 [<x^2>]^2), and so is the
    correlation length, which takes the lattice's `side`. No error is
    smaller than the thermal one. The burn-in and the autocorrelation times are the longest of
    any realisation, and the independent samples the fewest.
    """
    assessments = list(instances_of("assessments", assessments, Assessment))
    if not assessments:
        raise InputError("there are no realisations to average")
    if len(assessments) == 1:
        return assessments[0]
    first = assessments[0]
    failed = [one for one in assessments if not one.converged]
    reason = ""
    estimates = {}
    if failed:
        reason = f"{failed[0].reason} ({len(failed)} of {len(assessments)} realisations fail)"
    else:
        for name in first.estimates:
            estimates[name] = _average([one.estimates[name] for one in assessments])
        modes = {one.mean: one for one in built_in() if one.is_mode}
        for name in first.moments.keys() - modes.keys():
            estimates[name] = _average_ratio(
                [one.moments[name] for one in assessments],
                binder,
                bound=_thermal_error([one.estimates[name] for one in assessments]),
            )
        for name in modes.keys() & estimates.keys():
            estimates[name] = _average_length(modes[name], assessments, side)
    return Assessment(
        converged=not failed,
        reason=reason,
        burn_in=max(one.burn_in for one in assessments),
        independent_samples=min(one.independent_samples for one in assessments),
        estimates=estimates,
        autocorrelation_times={
            name: max(one.autocorrelation_times[name] for one in assessments)
            for name in first.autocorrelation_times
        },
    )


def average_distributions(found: Sequence[tuple[ArrayLike, ArrayLike]]) -> tuple[Floats, Floats]:
    """Average each realisation's densities, given with their errors, as for any other mean."""
    densities, errors = np.array(found, np.float64).swapaxes(0, 1)
    spread = densities.std(axis=0, ddof=1) / math.sqrt(len(found)) if len(found) > 1 else 0
    return densities.mean(axis=0), np.maximum(spread, np.hypot.reduce(errors) / len(found))


def _thermal_error(estimates: Sequence[Estimate]) -> float:
    return math.hypot(*(one.error for one in estimates)) / len(estimates)


def _average(estimates: Sequence[Estimate]) -> Estimate:
    # The spread already holds the thermal noise, so the two are not added.
    values = np.array([one.value for one in estimates])
    spread = float(values.std(ddof=1)) / math.sqrt(len(values))
    return Estimate(float(values.mean()), max(spread, _thermal_error(estimates)))


def _average_length(
    mode: Observable, assessments: Sequence[Assessment], side: int | None
) -> Estimate:
    moments = [one.moments.get(mode.mean) for one in assessments]
    if side and all(moments):
        formula = partial(correlation_length, side=side)
        length = _average_ratio(list(filter(None, moments)), formula, bound=0)
        if mode.is_meaningful and mode.is_meaningful(*length, side):
            return length
    return Estimate(math.nan, math.nan)


def _average_ratio(
    moments: Sequence[Moments], formula: Callable[[Floats, Floats], Floats], bound: float
) -> Estimate:
    """`bound` is the thermal error to use if no realisation ever moved."""
    table = np.array(moments).T
    second, fourth = replicates(table[:2], np.ones(len(moments)))
    values = formula(second, fourth)
    if math.isnan(values[0]):
        return Estimate(math.nan, math.nan)
    stepped = formula(second[0] * np.array([1 + _STEP, 1]), fourth[0] * np.array([1, 1 + _STEP]))
    by_second, by_fourth = (stepped - values[0]) / _STEP / (second[0], fourth[0])
    weights = np.array([by_second**2, by_fourth**2, 2 * by_second * by_fourth])
    thermal = math.sqrt(max(weights @ table[2:].sum(axis=1), 0)) / len(moments)
    error = np.fmax(math.sqrt(covariance(values, values)), thermal or bound)
    return Estimate(float(values[0]), float(error))
