"""Decide whether one point of a sweep has converged, and estimate its observables if so."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from numpy.typing import ArrayLike

from gpu_ising.analysis.binning import Bins, Floats, StoredSeries, as_replicas, bin_series, derived
from gpu_ising.analysis.correlation import Autocorrelation
from gpu_ising.analysis.estimate import Estimate
from gpu_ising.analysis.glass import connected_overlap, glass_susceptibility
from gpu_ising.analysis.moments import Moments, beside, measure, observable_names
from gpu_ising.analysis.rare_events import Excitation, effective_events, whole_reversal
from gpu_ising.analysis.resampling import blocks_per_replica
from gpu_ising.analysis.reversal import Reversal, is_nearly_uniform, uneven_errors, widened
from gpu_ising.analysis.stationarity import MIN_INDEPENDENT, MIN_STEPS, stationarity
from gpu_ising.checks import instance_of, instances_of, shown, whole_number
from gpu_ising.errors import InputError
from gpu_ising.models.values import as_array, finite_number
from gpu_ising.observables import leading, of_series, order_parameter
from gpu_ising.observables.energy import ENERGY
from gpu_ising.observables.magnetization import MAGNETIZATION, SIGNED
from gpu_ising.observables.observable import Observable, Role
from gpu_ising.observables.overlap import OVERLAP
from gpu_ising.observables.overlap_fluctuations import CONNECTED_OVERLAP

_ORDERED = 0.99
_HANDFUL = 10
_LARGEST = 1e100  # beyond it, a response or its error overflows


@dataclass(frozen=True)
class Assessment:
    """The verdict on one point. `estimates` is empty unless it has converged.

    `autocorrelation_times` has the keys "energy", "order" and those of a user's series, in steps;
    before convergence they are only lower bounds. `moments` holds the thermal moments behind each
    Binder cumulant and behind the length. `events`
    is the fewest that carry the variance of a series that moves.
    """

    converged: bool
    reason: str
    burn_in: int
    independent_samples: float
    estimates: dict[str, Estimate]
    autocorrelation_times: dict[str, Estimate]
    moments: dict[str, Moments] = field(default_factory=dict)
    events: float | None = None


def assess(
    series: Mapping[str, ArrayLike | StoredSeries],
    *,
    n_sites: int,
    beta: float,
    burn_in: int | None = None,
    has_field: bool = False,
    uniform_field: float | None = None,
    side: int | None = None,
    min_independent: float = MIN_INDEPENDENT,
    excitations: Sequence[Excitation] = (),
    domains: Sequence[Excitation] = (),
    ordering_field: float = 0.0,
    fields: Floats | None = None,
    coupled: bool = False,
) -> Assessment:
    """Find the burn-in of one point, judge its convergence and estimate its observables.

    Each series is (replica, step), per spin and signed, with its burn-in still in place: "energy"
    and "magnetization", and "staggered_magnetization" or "overlap" where the model has one. A
    point has converged if the energy, the absolute value of each other series and, in a field, the
    signed magnetisation do not drift, agree between replicas and have `min_independent`
    independent samples over all replicas. A given `burn_in` is used as it is. A series of any other
    name is judged likewise, and its mean is estimated. If a move has `coupled` the replicas, each
    block of the jackknife spans them all.

    With `uniform_field`, the value of h, each sample is averaged exactly with its reversal. With
    the lattice's `side` and a series "fourier_mode" or "overlap_mode", the correlation length is
    estimated too.

    Errors allow for unseen flips of one spin, for `excitations`, for `domains` as far as they are
    ordered, and for the reversal of all spins against an `ordering_field`, the mean along the
    ordered state of fields that are not uniform. If those `fields` are nearly uniform, a rare
    reversal is averaged over with their mean.
    """
    instance_of("series", series, Mapping)  # type: ignore[type-abstract]
    n_sites, beta = whole_number("n_sites", n_sites), finite_number("beta", beta)
    if not (1 <= n_sites <= _LARGEST and 0 <= beta <= _LARGEST):
        raise InputError(
            f"need n_sites from 1 and beta from 0, up to {_LARGEST:g}, "
            f"not {shown(n_sites)} and {beta}"
        )
    start = 0 if burn_in is None else whole_number("the burn-in", burn_in, least=0)
    side = None if side is None else whole_number("side", side, least=1)
    uniform_field = None if uniform_field is None else finite_number("uniform_field", uniform_field)
    min_independent = finite_number("min_independent", min_independent)
    ordering_field = finite_number("ordering_field", ordering_field)
    fields = None if fields is None else as_array("fields", fields)
    excitations = list(instances_of("excitations", excitations, Excitation))
    domains = list(instances_of("domains", domains, Excitation))
    has_field = has_field or bool(uniform_field)
    measured = [one for one in of_series(series, has_field) if side or not one.is_mode]
    given = {one.series: series[one.series] for one in measured}
    rows = {
        n: one if isinstance(one, StoredSeries) else as_replicas(one) for n, one in given.items()
    }
    shapes = {name: one.shape for name, one in rows.items()}
    if len(set(shapes.values())) > 1:
        raise InputError(f"the series must have one shape, not {shapes}")
    n_steps, timed = shapes[ENERGY.series][1], leading(measured)
    if n_steps - start < MIN_STEPS:
        unknown = dict.fromkeys(timed, Estimate(math.nan, math.nan))
        return Assessment(False, "too few steps", start, 0.0, {}, unknown)

    sources = {one: rows[one.series] for one in measured}
    unevenness = 0.0
    if fields is not None and SIGNED in sources:
        mean = float(fields.mean())
        spread = beta * float(abs(fields - mean).sum())
        if is_nearly_uniform(beta * mean * n_sites, spread, sources[SIGNED], start):
            uniform_field, unevenness, ordering_field = mean, spread, 0.0
    if uniform_field:
        pull = beta * uniform_field * n_sites
        reversal = Reversal(sources[ENERGY], sources[SIGNED], uniform_field, pull)
        sources |= {ENERGY: reversal.energy, SIGNED: reversal.magnetization}
    binned = {
        each: bin_series(one, absolute=each.absolute, start=start) for each, one in sources.items()
    }
    order = order_parameter(measured)
    judged = {ENERGY: ENERGY.title, order: "order parameter"}
    judged |= {
        each: each.title
        for each in measured[::-1]
        if each not in judged and each.role is not Role.AUXILIARY
    }

    found = stationarity(
        {name: binned[observable] for observable, name in judged.items()},
        cut=None if burn_in is None else 0,
        min_independent=min_independent,
        pooled=[name for one, name in judged.items() if one.paired or coupled],
    )
    cut, reason, independent = found.cut, found.reason, found.independent_samples
    kept = {observable: bins.after(cut) for observable, bins in binned.items()}
    autocorrelations = {
        observable: found.autocorrelations[name] for observable, name in judged.items()
    }
    if _lone_and_stuck({one: kept[one] for one in judged}):
        reason = "the chain is frozen without being ordered"
    times = {key: autocorrelations[one] for key, one in timed.items()}
    verdict = Assessment(
        converged=not reason,
        reason=reason,
        burn_in=n_steps - kept[ENERGY].n_steps,
        independent_samples=independent,
        estimates={},
        autocorrelation_times={name: Estimate(m.tau, m.error) for name, m in times.items()},
    )
    if reason:
        return verdict
    if uniform_field:
        within = reversal.binned_variance(start).after(cut)
        kept[ENERGY] = widened(kept[ENERGY], within, uniform_field**2)
        kept[SIGNED] = widened(kept[SIGNED], within, 1)
    n_samples = kept[ENERGY].n_replicas * kept[ENERGY].n_steps

    def worst(*more: Excitation) -> Excitation:
        every = Excitation(1), *excitations, *more
        return max(every, key=lambda one: one.share(n_samples) * one.spins**2)

    def scaled(mean: float) -> list[Excitation]:
        """Domains are those of the ordered state, and count only as far as it is there."""
        ordered = means[order_parameter([one for one in measured if not one.paired])]
        return [one.scaled(min(mean, ordered), max(ordered, means[order])) for one in domains]

    means = {observable: abs(bins.origin + bins.means()[0]) for observable, bins in kept.items()}
    unseen = {each: worst(*scaled(mean)) for each, mean in means.items()}
    paired = [one for one in measured if one.paired]
    for one in paired:  # no search bounds the droplets of a glass
        unseen[one] = worst(Excitation(n_sites).scaled(means[one]))
    unseen[ENERGY] = Excitation(1)
    if ordering_field and SIGNED in kept:
        whole = whole_reversal(n_sites, beta * ordering_field, means[MAGNETIZATION], means[order])
        unseen[SIGNED] = worst(unseen[SIGNED], whole)
    events = {observable: effective_events(kept[observable]) for observable in judged}
    if has_field and OVERLAP in kept and CONNECTED_OVERLAP not in kept:
        from_overlaps = derived(connected_overlap, rows[OVERLAP.series])
        kept[CONNECTED_OVERLAP] = bin_series(from_overlaps, start=start).after(cut)
    estimates, moments = _estimate(
        kept, autocorrelations, n_sites, side, beta, events, unseen, coupled
    )
    if uniform_field and unevenness:
        size = estimates[MAGNETIZATION.mean].value
        bounds = uneven_errors(within, size, uniform_field, unevenness, n_sites, beta)
        for name, bound in bounds.items():
            estimates[name] = Estimate(estimates[name].value, estimates[name].error + bound)
    if connected := kept.get(CONNECTED_OVERLAP):
        names = [each.name for each in OVERLAP.estimates if each.connected]
        n_blocks = blocks_per_replica(1, connected.n_steps, autocorrelations.values())
        response = glass_susceptibility(connected, n_blocks, n_sites, worst(*scaled(1)))
        estimates |= dict.fromkeys(names, response)
    ordered = {name: estimates[name] for name in observable_names(rows, has_field)}
    fewest = min(filter(None, events.values()), default=None)
    return replace(verdict, estimates=ordered, moments=moments, events=fewest)


def _lone_and_stuck(kept: dict[Observable, Bins]) -> bool:
    """Whether a single chain sits still in a state such as stripes, with none to confirm it."""
    if kept[ENERGY].n_replicas > 1:
        return False
    orders = [bins for observable, bins in kept.items() if observable.absolute]
    if any(bins.origin + bins.means()[0] > _ORDERED for bins in orders):
        return False
    for bins in kept.values():
        means = bins.deviations()[0]
        if (means[1:] != means[:-1]).sum() > 2 * _HANDFUL:
            return False
    return True


def _estimate(
    kept: dict[Observable, Bins],
    autocorrelations: dict[Observable, Autocorrelation],
    n_sites: int,
    side: int | None,
    beta: float,
    events: dict[Observable, float],
    unseen: dict[Observable, Excitation],
    coupled: bool,
) -> tuple[dict[str, Estimate], dict[str, Moments]]:
    estimates: dict[str, Estimate] = {}
    moments, order = {}, kept[order_parameter(list(kept))]
    order = order.pooled() if coupled else order
    for observable, bins in kept.items():
        if not observable.estimates:
            continue
        rows = bins.pooled() if observable.paired or coupled else bins
        n_blocks = blocks_per_replica(rows.n_replicas, rows.n_steps, autocorrelations.values())
        at_zero = None
        if observable.is_mode:
            connected = kept.get(CONNECTED_OVERLAP) if observable.paired else None
            own = (connected or order).pooled() if observable.paired else order
            at_zero = beside(own.merged(n_blocks), n_sites, side, squared=bool(connected))
        found, thermal = measure(
            observable,
            rows.merged(n_blocks),
            at_zero,
            n_samples=bins.n_replicas * bins.n_steps,
            n_sites=n_sites,
            side=side,
            beta=beta,
            events=events.get(observable, 0),
            unseen=unseen[observable],
        )
        estimates |= found
        if observable.role is Role.ORDER:
            moments[observable.binder] = thermal
        elif observable.is_mode:
            moments[observable.mean] = thermal
    return estimates, moments
