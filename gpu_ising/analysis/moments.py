"""The estimates of one observable at one point, from the moments of its series."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gpu_ising.analysis.binning import Bins
from gpu_ising.analysis.estimate import Estimate
from gpu_ising.analysis.rare_events import FEW_EVENTS, Excitation, widening
from gpu_ising.analysis.resampling import block_replicates, covariance
from gpu_ising.checks import instances_of
from gpu_ising.observables import of_series
from gpu_ising.observables.observable import Averages, Observable, Role


class Moments(NamedTuple):
    """The thermal means <x^2> and <x^4> behind a Binder cumulant, with their (co)variances.

    Behind the correlation length, they are the order parameter's <x^2> and the mean of its mode.
    """

    second: float
    fourth: float
    second_variance: float
    fourth_variance: float
    covariance: float


def observable_names(series_names: Iterable[str], has_field: bool) -> tuple[str, ...]:
    """The keys of `Assessment.estimates` for a point with these series, in order."""
    observables = of_series(instances_of("series_names", series_names, str), has_field)
    names = [one.mean for one in observables[:2]]
    return tuple(dict.fromkeys(names + [q.name for one in observables for q in one.estimates]))


def measure(
    observable: Observable,
    blocks: Bins,
    order: Averages | None,
    *,
    n_samples: int,
    n_sites: int,
    side: int | None,
    beta: float,
    events: float,
    unseen: Excitation,
) -> tuple[dict[str, Estimate], Moments]:
    """Jackknife an observable's estimates over `blocks`, and a mode's `beside` those of the order.

    The variance rests on so many `events`. No error is smaller than the shift that the `unseen`
    excitation could cause, which is what bounds a series that never moves.
    """
    resampled = block_replicates(blocks)
    mean, share = blocks.origin + resampled[0, 0], unseen.share(n_samples)
    excited = mean
    if observable.role is Role.ENERGY:
        # Turning one spin of an ordered state costs at most 4|e| on average. Of the excitations
        # that are too rare to be seen, those at T ln(n / 3) add the most to the specific heat.
        rarest = -math.log(share) / beta if beta and mean and events < FEW_EVENTS else 0
        excited = mean + max(4 * abs(mean), rarest) / n_sites
    elif observable.role in (Role.ORDER, Role.SIGNED):
        jump, least = 2 * unseen.spins / n_sites, 0 if observable.absolute else -1
        ends = max(mean - jump, least), min(mean + jump, 1)
        excited = max(ends, key=lambda end: round(abs(end - mean), 12))
    else:
        share = 0
    event = np.array([excited - blocks.origin, (excited - blocks.origin) ** 2, excited**4])
    shifted = resampled[:, 0] + (event - resampled[:, 0]) * share
    deviation, square, fourth = np.column_stack([resampled, shifted])
    mean = blocks.origin + deviation
    variance = np.maximum(square - deviation * deviation, 0)
    averages = Averages(
        n_sites,
        side,
        mean,
        second=variance + mean * mean,
        fourth=fourth,
        fluctuation=lambda power: n_sites * beta**power * variance,
        order=order,
    )

    estimates = {}
    for quantity in observable.estimates:
        values = quantity.formula(averages)
        scatter = widening(events) * math.sqrt(covariance(values[:-1], values[:-1]))
        error = np.fmax(scatter, abs(values[-1] - values[0]))
        if observable.role is Role.PLAIN and not events:
            error = math.nan  # nothing tells how far it would move in a longer run
        estimates[quantity.name] = Estimate(float(values[0]), float(error))
    if (test := observable.is_meaningful) and not test(*estimates[observable.mean], side or 0):
        estimates = dict.fromkeys(estimates, Estimate(math.nan, math.nan))
    x2, x4 = (order.second, mean) if order else (averages.second, fourth)
    x2, x4 = x2[:-1], x4[:-1]
    spreads = covariance(x2, x2), covariance(x4, x4), covariance(x2, x4)
    return estimates, Moments(float(x2[0]), float(x4[0]), *spreads)


def beside(order: Bins, n_sites: int, side: int | None, *, squared: bool = False) -> Averages:
    """The order parameter's averages, with the full sample again where the shifted one stands.

    A `squared` series stands for the order parameter's square.
    """
    resampled = block_replicates(order)
    deviation, square, fourth = np.column_stack([resampled, resampled[:, 0]])
    mean, second = order.origin + deviation, square + order.origin * (2 * deviation + order.origin)
    return Averages(n_sites, side, mean, mean if squared else second, fourth)
